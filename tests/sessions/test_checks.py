"""Is the finding real? The ladder, unseen regions, layers, stability and the second-best model."""

import shutil

import numpy as np
import polars as pl
import pytest
from scipy import stats
from town import edit, edit_table, write_town
from worlds import RIGHT_RUNG, write_worlds

import tiescope


def run(study, until=None):
    opened = tiescope.open(study)
    opened.run(until, progress=False)
    return opened.results()


def test_the_ladder_credits_the_planted_rung(tmp_path, long):
    right = dict.fromkeys(RIGHT_RUNG, 0)
    for seed in range(10 if long else 1):
        (folder := tmp_path / str(seed)).mkdir()
        ladder = run(write_worlds(folder, seed), "predict")["ladder"].filter("credited", pl.col("rung") > 0)
        for name, rung in RIGHT_RUNG.items():
            right[name] += ladder.filter(outcome=name)["adds"].to_list() == [rung]
    print(right)
    assert min(right.values()) >= (9 if long else 1)
    findings = tiescope.open(folder / "study.toml").findings()
    assert "there is a gain from the region" in findings[0]
    assert findings[1].startswith("What did not hold for place: that there is a gain from the number of ties")


def test_place_does_not_carry_over_to_unseen_regions_but_contacts_do(tmp_path):
    edit(study := write_worlds(tmp_path, 0), "[prediction]", '[prediction]\nhold_out = "region"\ntrials = 2')
    tables = run(study, "predict")
    regions = pl.read_csv(tmp_path / "persons.csv").sort(pl.col("id").cast(str))["region"]
    for path in tmp_path.rglob("folds.npy"):
        assert all(len(set(zip(regions, split, strict=True))) == 12 for split in np.load(path))
    credited = tables["ladder"].filter("credited", pl.col("rung") > 0)
    assert credited.select("outcome", "adds").rows() == [("contacts", "neighbours"), ("trait", "embeddings")]
    assert tiescope.open(study).findings()[0].startswith("What held for place in an unseen region")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[prediction]", '[prediction]\nhold_out = "region"', "4 regions cannot fill 5 folds"),
        ('region = "district"', "", "needs each person's region"),
    ],
)
def test_regions_that_cannot_be_held_out_are_refused(town, cli, old, new, message):
    edit(town, 'focus = "yes"', 'focus = "yes"\nhold_out = "region"')
    edit(town, old, new)
    ended = cli("run", town)
    assert (ended.status, message in ended.err) == (2, True)


def test_the_contacts_make_up_never_holds_the_outcome(town):
    answers = pl.read_csv(town.with_name("survey.csv"), infer_schema=False)["vote"].head(400)
    edit_table(town.with_name("persons.csv"), choice=answers)
    edit(town, '["side", "age"]', '["age", "Choice", "said"]\nderive = { said = "choice = \'yes\'" }')
    edit(town, 'column = "vote"', 'column = "choice"')
    edit(town, "[prediction]", '[prediction]\nbaselines = "neighbours"')
    tiescope.open(town).run(only="measure contacts for vote in town", progress=False)
    (stored,) = town.parent.rglob("neighbours.parquet")
    assert pl.read_parquet(stored).columns == [
        f"town: {layer}: mean age" for layer in ("leisure", "household", "street")
    ]


@pytest.fixture(scope="module")
def _checked(tmp_path_factory):
    study = write_town(tmp_path_factory.mktemp("checked"))
    edit(study, "dimension = 4", "dimension = [8, 6]")
    edit(study, "[prediction]", "[explain]\nrepeats = 3\nsecond_best = true\n[prediction]")
    run(study)
    return study


@pytest.fixture
def checked(_checked, tmp_path):
    return shutil.copytree(_checked.parent, tmp_path / "copy") / "study.toml"


def oriented(tables, outcome, table, **only):
    (selected,) = tables.rows("selected", outcome=outcome)
    rows = tables.about(table, outcome=outcome, dimension=selected["dimension"], **only)
    return rows.with_columns(pl.col("mean") * selected["direction"])


def test_stability_holds_the_values_of_the_studies_with_those_seeds(checked):
    stability = tiescope.open(checked).results()["stability"]
    (chosen,) = tiescope.open(checked).results().rows("explained", outcome="vote")
    pins = f'embedding = "{chosen["embedding"]}"\nfeature_set = "{chosen["feature_set"]}"'
    edit(checked, "repeats = 3\nsecond_best = true", pins)
    edit(checked, "[8, 6]", chosen["embedding"].split()[1])
    text, chess, side = checked.read_text(), [], []
    for seed in (1, 2, 3):
        checked.write_text(f"seed = {seed}\n{text}")
        tables = run(checked)
        relations, levels = (
            oriented(tables, "vote", "utility"),
            oriented(tables, "vote", "strength", attribute="side"),
        )
        total = levels["mean"].dot(levels["persons"])
        chess.append(
            relations.filter(relation="chess")["mean"].item()
            - total / (2 * tables["networks"]["ties"].item())
        )
        side.append(levels.filter(level="chess")["mean"].item() - total / 400)
    for kind, values in (("relation", chess), ("side", side)):
        row = stability.filter(kind=kind, name="chess").select("mean", "lowest", "highest").row(0)
        assert row == pytest.approx((np.mean(values), min(values), max(values)), rel=1e-4)
        assert min(values) > 0


def test_the_second_best_model_has_another_embedding_and_its_own_tables(checked):
    tables = tiescope.open(checked).results()
    best = tables["leaderboard"].filter(dine=True).unique("embedding", keep="first", maintain_order=True)
    assert tables["explained"]["outcome"].to_list() == ["vote", "vote (second best)"]
    assert tables["explained"].select("embedding", "score").rows() == best.select("embedding", "score").rows()
    first, second = (oriented(tables, name, "utility")["mean"] for name in tables["explained"]["outcome"])
    assert tables.rows("sensitivity", pattern="relations")[0]["rank_correlation"] == pytest.approx(
        stats.spearmanr(first, second)[0]
    )


def test_charts_put_the_focus_class_on_the_positive_side(checked, cli):
    for focus, side in (("yes", "chess"), ("no", "rowing")):
        edit(checked, 'focus = "yes"', f'focus = "{focus}"')
        out = cli("run", checked).out
        assert f'positive means a higher chance of vote = "{focus}"' in out
        lines = cli("show", checked, "strength", "--outcome", "vote").out.splitlines()
        means = {
            line.split()[0]: float(line.split()[-2].rstrip("*"))
            for line in lines
            if line.startswith(("chess", "rowing"))
        }
        assert max(means, key=means.get) == side


def test_every_table_of_the_checks_is_drawn(checked, cli):
    for name in ("stability", "stability_dimensions", "sensitivity", "explained", "utility_by_difference"):
        ended = cli("show", checked, name)
        assert (ended.status, "vote" in ended.out) == (0, True), ended.err


def test_the_layer_that_carries_the_outcome_ranks_first(town, cli):
    edit(town, "num_walks = 20", 'num_walks = 20\nlayers = ["each alone", "all but one"]')
    tables = run(town, "shap")
    assert tables["explained"]["embedding"].to_list() == ["DeepWalk 4 town"]
    assert "DeepWalk 4 town (all but street)" in tables["embeddings"]["embedding"]
    assert set(tables["embeddings"]["layers"]) == {
        *("all", "leisure", "household", "street"),
        *("household + street", "leisure + street", "household + leisure"),
    }
    first = tables["layer_ranking"].filter(rank=1).select("design", "layers", "verdict")
    assert first.rows() == [
        ("alone", "leisure", "better"),
        ("left out", "leisure", "better"),
        ("set", "all", "better"),
    ]
    assert tables.rows("layer_ranking", design="alone", layers="household")[0]["verdict"] != "better"
    assert "Each layer left out" in cli("show", town, "layer_ranking").out
