"""`tiescope check`, and the estimates that it shares with the wizard."""

import json
import os
from dataclasses import astuple, fields, replace

import pytest
from town import edit

from sessions import digests
from sessions.failures import Failed
from sessions.setup import forecast, machine
from sessions.setup.estimates import estimate_draft, estimate_study
from sessions.setup.guessing import guess
from sessions.setup.machine import Speeds, measure_speeds
from sessions.setup.outcomes import choose_outcome
from sessions.setup.room import size
from sessions.setup.samples import files_under, sample_of
from sessions.study import Study
from tui.wizard.reports import duration

SPEEDS = replace(Speeds(*(1e-9 for _ in fields(Speeds))), token=1e-5)


@pytest.fixture
def trials(monkeypatch):
    """Stands in for the timed trial, and lists the calls to it."""
    calls = []
    monkeypatch.setattr(machine, "measure_speeds", lambda cores: calls.append(cores) or SPEEDS)
    return calls


def estimate(path):
    study = Study(path)
    study.run("network")
    return estimate_study(study, SPEEDS, 1)


def stage(found, name):
    return next(need for need in found.stages if need.name == name)


def test_check_reports_links_losses_and_costs(cli, town, trials):
    ended = cli("check", town)
    assert ended.status == 0, ended.err
    assert "Network town: 400 persons" in ended.out
    assert "2 persons have no tie" in ended.out
    assert "388 of 390 respondents have a tie in town" in ended.out
    assert "embed DeepWalk 4 town" in ended.out
    assert ended.out.endswith("It fits.\n")


def test_the_reading_and_the_trial_are_kept(cli, town, trials):
    cli("check", town, "--jobs", "1")
    assert "0 steps computed" in cli("check", town, "--jobs", "1").err
    assert trials == [1]
    path = town.with_name("study.tiescope") / "speeds.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"taken_on": ["another computer"]}))
    cli("check", town, "--jobs", "1")
    assert trials == [1, 1]


def test_a_finished_study_costs_nothing(cli, finished, trials):
    assert "nothing left to run" in cli("check", finished).out


def test_refused_input_exits_with_2_before_any_trial(cli, town, trials):
    edit(town, 'focus = "yes"', 'focus = "maybe"')
    assert (cli("check", town).status, trials) == (2, [])


def test_flows_are_read_too(cli, tmp_path, trials):
    (tmp_path / "regions.csv").write_text("code,population\nA,10\nB,20\n")
    (tmp_path / "moves.csv").write_text("source,target,count\nA,B,3\nB,A,4\n")
    assert cli("new", tmp_path, "-o", tmp_path / "study.toml").status == 0
    assert "Network moves: 1 pair among 2 regions" in cli("check", tmp_path).out
    edit(tmp_path / "study.toml", "directed = true", "")
    assert "different counts in the two directions" in cli("check", tmp_path).err


def test_a_grid_of_thousands_of_steps_gets_a_few_lines(town):
    edit(town, "num_walks = 20", f"num_walks = {list(range(1, 251))}")
    found = estimate(town)
    assert found.embeddings == 250
    assert sum(need.steps for need in found.lines) == found.total.steps > 2000
    assert len(found.lines) < 12


def test_time_follows_the_walks(town):
    before = stage(estimate(town), "embed")
    edit(town, "num_walks = 20", "num_walks = 60")
    assert stage(estimate(town), "embed").seconds == pytest.approx(3 * before.seconds, rel=0.1)


def test_compiling_counts_once_and_is_named(cli, town, trials, monkeypatch):
    edit(town, "num_walks = 20", "num_walks = [20, 30]")
    monkeypatch.setattr(forecast, "is_compiled", lambda module: module != "embedding.training")
    found = [moment.name for moment in estimate(town).moments if moment.compiling]
    assert found == ["embed DeepWalk 4 town walks 20"]


def test_a_kernel_is_known_to_be_compiled_once_it_has_run(finished):
    assert forecast.is_compiled("embedding.training")
    assert not forecast.is_compiled("embedding.settings")


def test_stored_files_are_read_once_for_their_digests(town):
    edit(town, "num_walks = 20", "num_walks = [20, 30]")
    estimate(town)
    plan, slow = Study(town).plan(), replace(forecast.FASTEST, byte=1)
    first, second = (m for m in estimate_study(Study(town), slow, 1).moments if m.stage == "embed")
    arcs = (plan.steps["import town"].result.folder / name for name in ("indptr.npy", "indices.npy"))
    assert first.seconds - second.seconds == pytest.approx(sum(file.stat().st_size for file in arcs))


def test_a_draft_is_estimated_without_reading_or_writing_anything(town, monkeypatch):
    draft = guess([sample_of(path) for path in files_under([town.parent])])
    choose_outcome(draft, "vote", None)
    monkeypatch.setattr(digests, "digest_of_file", lambda path: pytest.fail("a file was read whole"))
    before = set(town.parent.iterdir())
    quick, standard = (estimate_draft(draft, plan, town.parent, SPEEDS, 1) for plan in ("quick", "standard"))
    assert set(town.parent.iterdir()) == before
    assert stage(standard, "embed").seconds == pytest.approx(
        5 * 5 * stage(quick, "embed").seconds, rel=0.05
    )  # walks, repeats
    assert stage(standard, "predict").seconds > stage(quick, "predict").seconds


def test_the_trial_measures_every_speed_whatever_lies_in_the_working_folder(tmp_path, monkeypatch):
    (tmp_path / "engine.py").write_text("raise SystemExit(1)")
    monkeypatch.chdir(tmp_path)
    assert all(speed > 0 for speed in astuple(measure_speeds(1)))


def test_the_trial_can_be_cut_short():
    with pytest.raises(Failed, match="was ended"):
        measure_speeds(1, cancelled=lambda: True)


def test_a_trial_names_the_library_that_it_cannot_load(tmp_path, monkeypatch):
    (tmp_path / "numba.py").write_text("raise OSError(22, 'Error loading llvmlite.dll')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    with pytest.raises(Failed, match="The library numba cannot be loaded"):
        measure_speeds(1)


def test_figures_are_rounded_as_estimates():
    seconds = [0.4, 6.1, 250, 4200, 30_000, 430_000]
    assert list(map(duration, seconds)) == ["under 1 s", "6 s", "4.2 min", "70 min", "8.3 h", "5.0 days"]
    assert list(map(size, (1, 999_900, 2.24e9, 17.3e9))) == ["1 kB", "1.0 MB", "2.2 GB", "17.3 GB"]


def test_the_rows_of_flows_are_accounted_for(tmp_path, cli, monkeypatch):
    monkeypatch.setattr(
        machine, "measure_speeds", lambda cores: machine.Speeds(*(1e-6 for _ in fields(machine.Speeds)))
    )
    (tmp_path / "regions.csv").write_text("id,people\na,100\nb,200\nc,300\n")
    (tmp_path / "flows.csv").write_text("source,target,count\na,b,5\nb,a,5\n,,\na,c,\nb,c,7\n")
    (tmp_path / "study.toml").write_text(
        '[networks.moves]\nflows = "flows.csv"\npopulation = "people"\n[regions]\nfile = "regions.csv"\n'
    )
    out = cli("check", tmp_path).out
    assert "flows.csv: 5 rows read, 2 used\n    1 dropped:" in out
    assert out.count("dropped: no count") == out.count("2 dropped: no count") == 1
