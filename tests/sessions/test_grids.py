"""Grids of embeddings, the published design, and pinning the model to explain."""

import numpy as np
import polars as pl
import pytest
from town import edit, edit_table, key

import tiescope
from sessions.planning import make_plan
from sessions.store import Workspace
from sessions.study_file import read_study

GRID = "[[embeddings]]\ndimension = 4\nnum_walks = 20\n"


def planned(study):
    return list(make_plan(read_study(study)[0], Workspace(study.with_name("unused"))).steps.values())


def test_the_paper_preset_plans_the_published_design(town):
    years = "".join(f'[networks.{year}]\nties = "ties.csv"\n' for year in (2021, 2022))
    town.write_text(
        town.read_text().replace("quick", "paper").replace("networks.town", "networks.2020").split("[[")[0]
        + years
    )
    steps = planned(town)
    embedded = [step for step in steps if step.stage == "embed"]
    assert [step.labels["method"] for step in embedded].count("line") == 9
    assert len({step.labels["embedding"] for step in embedded}) == 171
    walks = {
        (s.num_walks, s.epochs)
        for step in embedded
        if hasattr(s := step.call.arguments["settings"], "num_walks")
    }
    assert walks == {(10, 20), (100, 2)}
    models = [step for step in steps if "scores" in step.tables]
    sets = [step.labels["feature_set"] for step in models]
    assert (sets.count("covariates"), sets.count("embeddings"), sets.count("embeddings_covariates")) == (
        3,
        1026,
        1026,
    )
    assert {(step.call.arguments["model"].trials, step.call.arguments["model"].prune) for step in models} == {
        (100, False)
    }
    assert "choose vote (second best)" in [step.name for step in steps]


def test_each_method_takes_its_own_settings_and_overlapping_cells_are_made_once(town):
    both = 'method = ["deepwalk", "line"]\ndimension = 4\nnum_walks = [20, 30]\norder = ["first", "both"]\n'
    edit(town, GRID, f"{GRID}[[embeddings]]\n{both}")
    assert [step.labels["embedding"] for step in planned(town) if step.stage == "embed"] == [
        *("DeepWalk 4 town walks 20", "DeepWalk 4 town walks 30"),
        *("LINE 4 town order first", "LINE 4 town order both"),
    ]


def test_line_and_a_file_beside_deepwalk(finished, cli):
    random = np.random.default_rng(0)
    numbers = random.permutation(390)
    vectors = {
        "who": [key(n) for n in numbers],
        "a": (numbers < 200) + random.normal(0, 0.1, 390),
        "b": random.normal(size=390),
    }
    pl.DataFrame(vectors).write_parquet(finished.with_name("mine.parquet"))
    more = (
        '[[embeddings]]\nmethod = "line"\ndimension = 4\n[[embeddings]]\nfile = "mine.parquet"\nid = "who"\n'
    )
    edit(finished, GRID, GRID + more)
    computed = tiescope.open(finished).run(progress=False).computed
    assert not [name for name in computed if name.startswith(("embed DeepWalk", "predict vote: covariates"))]
    tables = tiescope.open(finished).results()
    assert tables["embeddings"].select("embedding", "method", "dimension", "persons").rows() == [
        ("DeepWalk 4 town", "deepwalk", 4, 398),
        ("LINE 4 town", "line", 4, 398),
        ("mine town", "file", 2, 390),
    ]
    assert tables["leaderboard"].filter(feature_set="embeddings")["score"].min() > 0.75
    assert (
        tables["contrasts"].filter(factor="method").height
        == tables["factor_verdicts"].filter(factor="method").height
        == 3
    )
    assert "read from a file" in cli("show", finished, "embeddings").out
    shown = cli("show", finished, "leaderboard", "--sort", "-sd", "--csv").table
    assert shown["sd"].to_list() == sorted(tables["leaderboard"]["sd"], reverse=True)


def test_persons_whom_a_file_lacks_are_left_out_of_every_mean(town):
    numbers = np.arange(0, 400)[np.arange(400) % 7 > 0]
    vectors = np.random.default_rng(0).normal(size=(len(numbers), 3)) + 4 * (numbers < 200)[:, None]
    pl.DataFrame(vectors).insert_column(0, pl.Series("id", map(key, numbers))).write_csv(
        town.with_name("mine.csv")
    )
    pl.DataFrame({"id": range(4), "x": [0, 9000, 20_000, 50_000], "y": 0}).write_csv(
        town.with_name("regions.csv")
    )
    edit(
        town,
        GRID,
        '[[embeddings]]\nfile = "mine.csv"\n[explain]\nrepeats = 2\n[regions]\nfile = "regions.csv"\n',
    )
    (study := tiescope.open(town)).run("regions", progress=False)
    tables = study.results()
    for name, column in (
        ("utility", "mean"),
        ("strength", "mean"),
        ("stability", "mean"),
        ("region_strength", "q"),
    ):
        assert np.isfinite(tables[name][column].to_numpy()).all(), name
    ties = pl.read_csv(town.with_name("ties.csv")).filter(
        (pl.col(end) - 731_000) % 7 > 0 for end in ("source", "target")
    )
    assert tables["utility"].filter(dimension=0)["ties"].sum() == ties.height


def test_a_large_grid_finds_nothing_in_noise(town, long):
    edit_table(
        town.with_name("survey.csv"), vote=pl.Series(np.random.default_rng(1).choice(["yes", "no"], 401))
    )
    walks = list(range(10, 35 if long else 12))
    edit(town, GRID, f"[[embeddings]]\ndimension = [4, 8]\nnum_walks = {walks}\n")
    (study := tiescope.open(town)).run("predict", progress=False)
    assert len(study.table("embeddings")) == (50 if long else 4)
    assert study.findings()[0] == "Nothing held for vote: it is predicted no better than chance."


def test_a_pinned_model_and_dimension_are_explained(finished):
    tables = tiescope.open(finished).results()
    (chosen,), (selected,) = tables.rows("explained"), tables.rows("selected")
    other = ({"embeddings", "embeddings_covariates"} - {chosen["feature_set"]}).pop()
    dimension = (selected["dimension"] + 1) % 4
    edit(
        finished, "[prediction]", f'[explain]\nfeature_set = "{other}"\ndimension = {dimension}\n[prediction]'
    )
    assert not [
        name for name in tiescope.open(finished).run(progress=False).computed if name.startswith("predict")
    ]
    tables = tiescope.open(finished).results()
    assert tables["selected"].select("feature_set", "dimension", "pinned").rows() == [
        (other, dimension, True)
    ]
    assert set(tables["utility_by_difference"]["dimension"]) == {dimension}


@pytest.mark.parametrize(
    ("written", "message"),
    [
        (GRID + '[explain]\nembedding = "DeepWalk 8 town"\n', 'did you mean "DeepWalk 4 town"?'),
        (GRID + '[explain]\nestimator = "xgb"\n', 'has no model with "xgb"'),
        (GRID + "[explain]\ndimension = 4\n", "use 0 to 3"),
        (GRID.replace("4", "[4, 8]") + "[explain]\ndimension = 1\n", "means nothing across embeddings"),
        (GRID + 'method = "line"\n', 'num_walks is a setting of "deepwalk"'),
        (GRID + 'order = "first"\n', 'order is a setting of "line"'),
        (GRID + 'file = "ties.csv"\n', "the vectors come from a file"),
    ],
)
def test_settings_that_cannot_apply_are_refused_before_any_training(town, cli, written, message):
    edit(town, GRID, written)
    ended = cli("run", town)
    assert ended.status == 2
    assert message in ended.err
    assert "embed DeepWalk" not in ended.err


def test_the_chosen_settings_are_those_of_the_scores(finished):
    tables = tiescope.open(finished).results()
    chosen = tables["scores"]["settings"].str.json_path_match("$.C").cast(float)
    assert tables["hyperparameters"]["value"].to_list() == chosen.to_list()
    assert set(tables["hyperparameters"].select("scale", "searched_from", "searched_to").rows()) == {
        ("log", 0.001, 100)
    }


def test_the_made_up_tie_follows_the_definition(finished):
    tie = tiescope.open(finished).table("example_tie")
    products = (tie["first"] * tie["second"]).to_numpy()
    assert list(tie["utility"]) == pytest.approx(
        [products.mean() - np.delete(products, d).mean() for d in tie["dimension"]]
    )


def test_undeclared_layers_are_embedded_in_the_first_run_also_without_an_outcome(town):
    town.write_text('[networks.town]\nties = "ties.csv"\n' + GRID + 'layers = "each alone"\n')
    (study := tiescope.open(town)).run("embed", progress=False)
    assert set(study.table("embeddings")["layers"]) == {"all", "chess", "rowing", "household", "street"}
