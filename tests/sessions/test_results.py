"""The tables and findings of a whole run, and what the session records."""

import errno
import json

import numpy as np
import polars as pl
import pytest
from scipy import stats
from town import edit, edit_table, everything_under, in_new_process, key, read_events

import tiescope
from engine import threads
from engine.network import building
from sessions.journal import Journal

PROMISED = {
    "networks": "network persons isolated ties",
    "relations": "network layer relation ties",
    "linkage": "outcome stage persons",
    "embeddings": "embedding method dimension num_walks walk_length window_size epochs",
    "scores": "outcome embedding dine feature_set estimator fold metric score persons",
    "verdicts": "outcome embedding dine estimator a b difference lower upper verdict",
    "importance": "outcome dine feature_set feature importance class",
    "selected": "outcome embedding dimension direction",
    "utility": "outcome dimension relation ties mean sd",
    "utility_histogram": "outcome dimension relation bin ties sum",
    "strength": "outcome dimension attribute level persons mean sd",
}


def test_tables_have_their_promised_columns(finished):
    study = tiescope.open(finished)
    for name, columns in PROMISED.items():
        assert set(columns.split()) <= set(study.table(name).columns), name
    assert len(study.table("importance").groupby(["feature_set", "dine"], dropna=False)) == 5
    assert (
        set(study.table("utility")["dimension"]) == set(study.table("strength")["dimension"]) == {0, 1, 2, 3}
    )


def test_the_planted_truth_is_found(finished):
    tables = tiescope.open(finished).results()
    selected = tables["selected"].row(0, named=True)
    for name, column in (("utility", "relation"), ("strength", "level")):
        rows = tables[name].filter(dimension=selected["dimension"])
        oriented = dict(zip(rows[column], rows["mean"] * selected["direction"], strict=True))
        assert oriented["chess"] > oriented["rowing"]
    findings = tiescope.open(finished).findings()
    assert (
        "As an addition, embeddings beat the covariates, and also covariates with the district." in findings
    )


def test_the_headline_takes_each_fold_by_its_inner_score(finished):
    tables = tiescope.open(finished).results()
    best = tables["scores"].sort("inner_score", descending=True, maintain_order=True)
    best = best.unique(["feature_set", "fold"], keep="first").sort("fold")
    d = (
        best.filter(feature_set="embeddings_covariates")["score"]
        - best.filter(feature_set="covariates")["score"]
    )
    reach = stats.t.ppf(0.975, 4) * np.sqrt((1 / 5 + 1 / 4) * d.var())
    row = tables["verdicts"].filter(estimator="best", a="embeddings_covariates", b="covariates")
    assert row.select("difference", "lower", "upper").row(0) == pytest.approx(
        (d.mean(), d.mean() - reach, d.mean() + reach)
    )


def test_a_number_a_grid_and_two_outcomes(finished, cli):
    edit_table(
        finished.with_name("survey.csv"), warmth=pl.col("mood").cast(float) + 3 * (pl.col("id") < key(200))
    )
    edit(finished, "num_walks = 20", 'num_walks = 20\nlayers = [["leisure"], ["household", "street"]]')
    edit(finished, "[prediction]", '[outcomes.warmth]\ncolumn = "warmth"\nkind = "number"\n[prediction]')
    edit(finished, '["linear"]', '["linear", "knn"]')
    ended = cli("run", finished)
    assert ended.status == 0, ended.err
    assert "Embeddings alone beat the district." in ended.out
    tables = tiescope.open(finished).results()
    means = tables["scores"].filter(outcome="warmth", dine=False).group_by("embedding").agg(pl.mean("score"))
    assert dict(means.rows())["DeepWalk 4 town (leisure)"] > 0.55  # the planted share is 2.25 / 3.25
    assert dict(means.rows())["DeepWalk 4 town (household + street)"] < 0.1
    assert set(tables["utility"]["relation"]) == {"chess", "rowing"}


def test_no_key_reaches_a_table_or_a_session(finished, cli):
    shown = [cli("show", finished, name, "--json").out for name in tiescope.open(finished).tables()]
    assert "000731" not in "".join(shown)
    assert b"000731" not in everything_under(finished.with_name("study.tiescope") / "sessions")


def test_a_session_records_the_study_and_its_events(finished):
    session = finished.with_name("study.tiescope") / "sessions" / "0001"
    assert (session / "study.toml").read_text() == finished.read_text()
    assert len(json.loads((session / "inputs.json").read_text())) == 3
    events = read_events(session)
    assert (events[0]["event"], events[-1]["event"], events[-1]["ending"]) == ("planned", "run_ended", "done")
    done = [event["key"] for event in events if event["event"] == "step_done"]
    assert len(done) == events[-1]["computed"] > 20
    assert all((session.parents[1] / "results" / key / "result.json").is_file() for key in done)


def test_the_journal_thins_progress(tmp_path):
    report = Journal(tmp_path).progress_of("embed")
    for done in range(100):
        report(done, 100, loss=float("nan"), rate=0.5)
    events = read_events(tmp_path)
    assert events[0]["measures"] == {"rate": 0.5}
    assert np.diff([event["time"] for event in events]).min(initial=1) > 0.49


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (KeyError(key(904)), "An unforeseen KeyError"),
        (OSError(errno.ENOSPC, "No space left"), "free some disk"),
    ],
)
def test_a_failed_step_quotes_no_data_and_lets_the_others_go_on(town, cli, monkeypatch, error, message):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(building, "build_network", fail)
    ended = cli("run", town)
    assert ended.status == 1
    assert message in ended.err
    assert "predict vote: covariates, linear: done" in ended.err
    assert b"731904" not in ended.err.encode() + everything_under(
        town.with_name("study.tiescope") / "sessions"
    )
    assert not list((town.with_name("study.tiescope") / "results" / ".drafts").iterdir())


def test_pitfall_10_the_allowance_counts_and_not_the_machine(monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 128)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(8)), raising=False)
    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.setattr(threads, "core_limits", list)
    assert (threads.allowed_cores(), threads.allowed_cores(3), threads.allowed_cores(64)) == (8, 3, 8)
    monkeypatch.setattr(threads, "core_limits", lambda: [4])
    assert threads.allowed_cores() == 4
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "2")
    assert threads.allowed_cores(64) == 2


WATCH_CORES = """
import sys, time, tiescope
from contextlib import nullcontext
from pathlib import Path

def listen(event, began=[]):
    if event["event"] == "step_began":
        began[:] = time.perf_counter(), time.process_time()
    if event["event"] == "step_done":
        wall, busy = time.perf_counter() - began[0], time.process_time() - began[1]
        print(event["step"].split()[0], busy - wall, sys.modules["polars"].thread_pool_size())

tiescope.Study(Path(sys.argv[1]), watcher=lambda: nullcontext(listen)).run()
"""


def test_pitfall_10_no_step_keeps_more_cores_busy_than_allowed(town):
    edit(town, '["linear"]', '["knn", "xgb"]')
    edit(town, "dimension = 4\nnum_walks = 20", "dimension = 32\nnum_walks = 1000")
    ended = in_new_process("-c", WATCH_CORES, town, SLURM_CPUS_PER_TASK="1")
    assert ended.status == 0, ended.err
    steps = [line.split() for line in ended.out.splitlines()]
    assert {kind for kind, _, _ in steps} >= {"import", "embed", "dine", "predict", "explain", "utility"}
    # One core cannot compute for longer than the clock runs. A pool that starts up idles briefly.
    assert [kind for kind, extra, polars in steps if float(extra) > 0.15 or polars != "1"] == []
    assert json.loads(next(town.parent.rglob("session.json")).read_text())["cores_used"] == 1
