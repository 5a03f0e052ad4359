"""Is the finding real? The ladder, unseen regions, layers, stability and the second-best model."""

import shutil
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from scipy import stats
from town import edit, edit_table, write_town
from worlds import RIGHT_RUNG, write_worlds

import tiescope
from engine.progress import silent
from sessions.findings.checks import net_gains
from sessions.stages.comparison import climb
from sessions.steps import Job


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


def test_making_up_for_a_loss_is_no_gain(tmp_path):
    means = {"covariates": 0.75, "covariates_region": 0.69, "covariates_degree": 0.751, "top": 0.8}
    noise = np.random.default_rng(0).normal(0, 0.003, (4, 5))
    scores = pl.concat(
        pl.DataFrame({"feature_set": name, "fold": range(5), "score": mean + own, "metric": "macro_auc"})
        for (name, mean), own in zip(means.items(), noise, strict=True)
    ).with_columns(inner_score=0.5, persons=100)
    rungs = list(zip(["covariates", "region", "degree", "embeddings"], means, strict=True))
    climb.function(Job(tmp_path, 1, silent), gathered=SimpleNamespace(frame=lambda _: scores), rungs=rungs)
    ladder = pl.read_parquet(tmp_path / "table-ladder.parquet")
    assert ladder["verdict"].to_list() == ["better", "worse", "better", "better"]
    assert ladder["credited"].to_list() == [True, False, False, True]
    assert net_gains(ladder.to_dicts()) == pytest.approx([0.25, -0.06, 0, 0.05], abs=0.005)


def test_place_does_not_carry_over_to_unseen_regions_but_contacts_do(tmp_path):
    edit(study := write_worlds(tmp_path, 0), "[prediction]", '[prediction]\nhold_out = "region"\ntrials = 2')
    tables = run(study, "predict")
    regions = pl.read_csv(tmp_path / "persons.csv").sort(pl.col("id").cast(str))["region"]
    for path in tmp_path.rglob("folds.npy"):
        assert all(len(set(zip(regions, split, strict=True))) == 12 for split in np.load(path))
    assert "region" not in tables["ladder"]["adds"]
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


def test_the_contacts_make_up_never_holds_an_outcome(town):
    answers = pl.read_csv(town.with_name("survey.csv"), infer_schema=False)["vote"].head(400)
    edit_table(town.with_name("persons.csv"), choice=answers)
    edit(town, '["side", "age"]', '["age", "Choice", "said"]\nderive = { said = "choice = \'yes\'" }')
    edit(town, "[[embeddings]]", '[outcomes.other]\ncolumn = "choice"\n[[embeddings]]')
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


def test_the_findings_own_up_to_checks_that_test_little(checked):
    edit(checked, "[8, 6]", "8")
    edit_table(
        checked.with_name("persons.csv"), said=pl.read_csv(checked.with_name("survey.csv"))["vote"].head(400)
    )
    edit(checked, '["side", "age"]', '["side", "said"]')
    edit(checked, 'column = "vote"', 'column = "said"')
    tables, findings = run(checked), " ".join(tiescope.open(checked).findings())
    assert "said" in tables["strength"]["attribute"]
    assert set(tables["stability"]["kind"]) == {"relation", "side"}
    assert "The second-best model has the same embedding" in findings
    edit(checked, "repeats = 3", "repeats = 4")
    assert "other seeds (repeats)" in " ".join(tiescope.open(checked).findings())


def test_a_direction_at_equal_covariates_is_called_so(finished):
    edit(finished, '["age", "mood"]', '["side"]')
    edit(finished, "[prediction]", '[explain]\nfeature_set = "embeddings_covariates"\n[prediction]')
    run(finished)
    findings = " ".join(tiescope.open(finished).findings())
    assert '"yes" at equal covariates' in findings
    assert "that direction may be the opposite" in findings


def test_every_table_of_the_checks_is_drawn(checked, cli):
    for name in ("stability", "stability_dimensions", "sensitivity", "explained", "utility_by_difference"):
        ended = cli("show", checked, name)
        assert (ended.status, "vote" in ended.out) == (0, True), ended.err


def test_the_layer_that_carries_the_outcome_ranks_first(town, cli):
    edit(town, "num_walks = 20", 'num_walks = 20\nlayers = ["each alone", "all but one"]')
    edit(town, "[prediction]", pin := '[explain]\nembedding = "DeepWalk 4 town (street)"\n[prediction]')
    assert run(town, "shap")["explained"]["embedding"].to_list() == ["DeepWalk 4 town (street)"]
    edit(town, pin, "[prediction]")
    tables = run(town, "shap")
    assert set(tables["score_summary"]["scores"]) == {5, 10}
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
