"""`tiescope check`, and the estimates that it shares with the wizard."""

import json
from dataclasses import astuple, fields

import pytest
from town import edit

from sessions import digests
from sessions.setup import machine
from sessions.setup.estimates import estimate_draft, estimate_study
from sessions.setup.guessing import guess
from sessions.setup.machine import Room, Speeds, measure_speeds
from sessions.setup.outcomes import choose_outcome
from sessions.setup.samples import files_under, sample_of
from sessions.study import Study
from tui.wizard.reports import size, time_range

SPEEDS = Speeds(*(1e-6 for _ in fields(Speeds)))


@pytest.fixture
def trials(monkeypatch):
    """Stands in for the timed trial, and lists the calls to it."""
    calls = []
    monkeypatch.setattr(machine, "measure_speeds", lambda cores: calls.append(cores) or SPEEDS)
    return calls


def estimate(path):
    study = Study(path)
    study.run("network")
    return estimate_study(study, SPEEDS)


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


def test_what_does_not_fit_is_named(cli, town, trials, monkeypatch):
    monkeypatch.setattr(machine, "room_at", lambda _: Room(memory=10**6, disk=10**12))
    out = cli("check", town).out
    assert "does not fit in the free memory" in out
    assert "free disk" not in out


def test_an_allowance_of_slurm_limits_the_free_memory(tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "64")
    assert machine.room_at(tmp_path / "not" / "yet").memory == 64 * 2**20


def test_a_grid_of_thousands_of_steps_gets_a_few_lines(town):
    edit(town, "num_walks = 20", f"num_walks = {list(range(1, 251))}")
    found = estimate(town)
    assert found.embeddings == 250
    assert sum(need.steps for need in found.lines) == found.total.steps > 2000
    assert len(found.lines) < 12


def test_time_follows_the_walks_and_disk_the_vectors(town):
    before = stage(estimate(town), "embed")
    edit(town, "num_walks = 20", "num_walks = 60")
    assert stage(estimate(town), "embed").seconds == pytest.approx([3 * end for end in before.seconds])
    assert 398 * 4 * 4 <= before.disk <= 1.5 * 398 * 4 * 4  # persons with ties, dimensions, float32


def test_a_draft_is_estimated_without_reading_or_writing_anything(town, monkeypatch):
    draft = guess([sample_of(path) for path in files_under([town.parent])])
    choose_outcome(draft, "vote", None)
    monkeypatch.setattr(digests, "digest_of_file", lambda path: pytest.fail("a file was read whole"))
    before = set(town.parent.iterdir())
    quick, standard = (estimate_draft(draft, plan, town.parent, SPEEDS) for plan in ("quick", "standard"))
    assert set(town.parent.iterdir()) == before
    assert stage(standard, "embed").seconds[0] == pytest.approx(5 * stage(quick, "embed").seconds[0])
    assert stage(standard, "predict").seconds > stage(quick, "predict").seconds


def test_the_trial_measures_every_speed_whatever_lies_in_the_working_folder(tmp_path, monkeypatch):
    (tmp_path / "engine.py").write_text("raise SystemExit(1)")
    monkeypatch.chdir(tmp_path)
    assert all(speed > 0 for speed in astuple(measure_speeds(1)))


def test_the_trial_can_be_cut_short():
    with pytest.raises(ChildProcessError):
        measure_speeds(1, cancelled=lambda: True)


def test_figures_are_rounded_as_estimates():
    ranges = [(0.1, 0.4), (2.2, 6.1), (70, 250), (2400, 4200), (9000, 30_000), (260_000, 430_000)]
    assert list(map(time_range, ranges)) == [
        "under 1 s",
        "2-7 s",
        "1-5 min",
        "40-70 min",
        "2-9 h",
        "3-5 days",
    ]
    assert list(map(size, (1, 999_900, 2.24e9, 17.3e9))) == ["1 kB", "1.0 MB", "2.2 GB", "17 GB"]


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
