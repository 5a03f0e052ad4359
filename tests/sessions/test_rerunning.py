"""An edit reruns what depends on it, and nothing else."""

import os
from contextlib import nullcontext

import polars as pl
import pytest
from town import edit, edit_table, key

import tiescope
from engine.errors import InputError
from sessions import digests
from sessions.digests import InputDigests
from sessions.store import Workspace


def rerun(study):
    return tiescope.open(study).run(progress=False).computed


def kinds(steps):
    return {name.split()[0] for name in steps}


def test_a_second_run_computes_nothing_even_in_another_folder_with_new_times(finished):
    assert rerun(finished) == []


def test_another_covariate_reruns_only_the_models_that_use_covariates(finished):
    edit(finished, '["age", "mood"]', '["age"]')
    computed = rerun(finished)
    assert not kinds(computed) & {"import", "embed", "dine", "extract"}
    assert {name.split()[2] for name in computed if name.startswith("predict")} == {
        "covariates,",
        "covariates_region,",
        "embeddings_baselines,",
        "embeddings_covariates,",
    }


def test_an_edited_attribute_reruns_only_its_breakdowns(finished):
    edit_table(finished.with_name("persons.csv"), side=pl.col("side").str.to_uppercase())
    assert rerun(finished) == ["read persons", "strength vote", "utility by difference vote"]
    assert set(tiescope.open(finished).table("strength")["level"]) == {"CHESS", "ROWING"}


def test_a_new_tie_reruns_the_embedding_but_not_the_covariates(finished):
    before = tiescope.open(finished).table("networks")
    with finished.with_name("ties.csv").open("a") as ties:
        ties.write(f"{key(398)},{key(0)},street\n")
    computed = rerun(finished)
    assert {"import", "embed", "dine", "predict", "explain", "utility"} <= kinds(computed)
    assert not [name for name in computed if name.startswith("predict vote: covariates")]
    after = tiescope.open(finished).table("networks")
    assert (after["ties"] - before["ties"]).item() == (before["isolated"] - after["isolated"]).item() == 1


def test_the_order_of_rows_and_the_format_change_no_result(finished):
    for name in ("ties", "persons", "survey"):
        rows = pl.read_csv(finished.with_name(f"{name}.csv"), infer_schema=False)
        rows.sample(fraction=1, shuffle=True, seed=1).write_parquet(finished.with_name(f"{name}.parquet"))
        edit(finished, f"{name}.csv", f"{name}.parquet")
    assert rerun(finished) == ["read survey", "read persons", "import town", "count rows of town"]


def test_new_names_fit_no_model_again(finished):
    edit(finished, "outcomes.vote", "outcomes.ballot")
    edit(finished, "leisure", "clubs")
    assert not kinds(rerun(finished)) & {"import", "embed", "dine", "predict", "explain"}
    utility = tiescope.open(finished).table("utility")
    assert (set(utility["outcome"]), set(utility["layer"])) == ({"ballot"}, {"clubs", "household", "street"})


def test_another_seed_gives_another_embedding(finished):
    before = tiescope.open(finished).table("utility")["mean"]
    edit(finished, "preset", "seed = 2\npreset")
    assert {"embed", "dine"} <= kinds(rerun(finished))
    assert not tiescope.open(finished).table("utility")["mean"].equals(before)


def test_a_stale_table_is_never_given_as_current(finished):
    study = tiescope.open(finished)
    edit(finished, "num_walks = 20", "num_walks = 21")
    with pytest.raises(InputError, match="not up to date"):
        study.table("scores")
    assert set(study.table("scores", partial=True)["feature_set"]) == {"covariates", "covariates_region"}
    assert "utility" not in study.tables()
    assert not any("predicts" in sentence for sentence in study.findings())
    edit(finished, "num_walks = 21", "num_walks = 20")
    assert "utility" in study.tables()


def test_a_cut_result_is_computed_again(finished):
    vectors = sorted(finished.parent.rglob("strength.npy"))[0]
    whole = vectors.read_bytes()
    vectors.write_bytes(whole[:-4])
    assert kinds(rerun(finished)) == {"utility"}
    assert vectors.read_bytes() == whole


def test_one_core_gives_the_same_tables(finished, tmp_path):
    first, second = tiescope.open(finished), tiescope.open(finished, tmp_path / "other")
    second.run(jobs=1, progress=False)
    assert len(first.tables()) > 20
    for name in first.tables():
        assert first.table(name).equals(second.table(name)), name


def test_a_remembered_digest_is_dropped_when_the_file_is_rewritten_with_its_old_time(tmp_path, monkeypatch):
    file, memory = tmp_path / "ties.csv", tmp_path / "inputs.json"
    file.write_text("aaa")
    os.utime(file, (1e9, 1e9))
    first = InputDigests(memory).of(file)
    with monkeypatch.context() as patch:
        patch.setattr(InputDigests, "_remembered", {})
        patch.setattr(digests, "digest_of_file", None)
        assert InputDigests(memory).of(file) == first
    (tmp_path / "new").write_text("bbb")
    os.utime(tmp_path / "new", (1e9, 1e9))
    (tmp_path / "new").replace(file)
    assert InputDigests(memory).of(file) != first


def test_an_input_that_changes_during_its_step_is_not_stored(town):
    def listener(event):
        if event["event"] == "step_began" and event["step"] == "read survey":
            edit(town.with_name("survey.csv"), ",no,", ",yes,")

    with pytest.raises(InputError, match=r"survey\.csv changed during the run"):
        tiescope.Study(town, watcher=lambda: nullcontext(listener)).run()
    assert not list(town.parent.rglob("result.json"))


def test_a_second_run_at_once_is_told_that_the_workspace_is_busy(town, cli):
    with Workspace(town.with_name("study.tiescope")).held():
        ended = cli("run", town)
    assert ended.status == 2
    assert "busy" in ended.err


def test_a_newer_workspace_is_refused_untouched(town, cli):
    (workspace := town.with_name("study.tiescope")).mkdir()
    (workspace / "tiescope.json").write_text('{"format": 99}')
    assert cli("run", town).status == 2
    assert [path.name for path in workspace.iterdir()] == ["tiescope.json"]


def test_large_files_are_read_for_their_digest_only_after_the_cheap_checks(finished, cli, monkeypatch):
    monkeypatch.setattr(digests, "LARGE_BYTES", finished.with_name("ties.csv").stat().st_size - 1)
    edit(finished, '"yes"', '"ja"')
    assert cli("run", finished).status == 2
    assert "ties.csv" not in next(finished.parent.rglob("0002/inputs.json")).read_text()
    edit(finished, '"ja"', '"yes"')
    assert rerun(finished) == []
    assert "ties.csv" in next(finished.parent.rglob("0003/inputs.json")).read_text()
