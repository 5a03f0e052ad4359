"""A run that cannot fit is refused, and no other; the forecast of the disk is what a run really takes."""

import shutil
from contextlib import nullcontext
from dataclasses import replace

import pytest
from town import edit

import tiescope
from engine.embedding.settings import DeepWalk
from engine.errors import InputError
from sessions import digests
from sessions.runner import Goal
from sessions.setup import fitting, machine, sizes
from sessions.setup.estimates import estimate_study, planned
from sessions.setup.fitting import peak_memory, refuse_unfit, refuse_unfit_embedding
from sessions.setup.forecast import FASTEST
from sessions.setup.sizes import NetworkSize
from sessions.stages.embeddings import VECTORS
from sessions.store import DRAFTS
from sessions.study import Study
from tui import setup_commands

GIB = 2**30
COUNTRY = NetworkSize(17_400_000, 3_080_000_000, 1_460_000_000)
SPEEDS = replace(FASTEST, token=1e-7, record=2e-7)


def limit(path, **gigabytes):
    text = path.read_text().partition("\n[limits]")[0]
    path.write_text("\n".join([text, "[limits]", *(f"{key} = {value}" for key, value in gigabytes.items())]))


def judge(path, goal=None, **options):
    study, plan = planned(Study(path))
    refuse_unfit(study, plan, (goal or Goal()).steps(plan), 2, **options)


@pytest.fixture
def country(town, monkeypatch):
    """The town once it is read, as if its network were that of the Netherlands."""
    Study(town).run("network")
    monkeypatch.setattr(sizes, "_counted", lambda *_: COUNTRY)
    monkeypatch.setattr(machine, "measure_speeds", lambda _: SPEEDS)
    edit(town, "dimension = 4", "dimension = 32")
    limit(town, memory_gb=20 * GIB / 1e9, disk_gb=82)  # the network has taken the rest of 100 GB
    return town


def test_a_country_fits_at_width_32_and_is_refused_at_128(country):
    judge(country)
    assert 16e9 < estimate_study(Study(country), SPEEDS, 2).total.memory < 20 * GIB
    edit(country, "dimension = 32", "dimension = 128")
    with pytest.raises(InputError, match=r"embed DeepWalk 128 town.* 30\.1 GB of memory") as refusal:
        judge(country)
    assert "a dimension of 32 or less" in refusal.value.fix
    judge(country, Goal(until="network"))
    judge(country, Goal(only=["predict vote: covariates, linear"]))
    judge(country, memory=False)
    limit(country, memory_gb=64, disk_gb=82)
    judge(country)


def test_the_fix_tells_a_written_limit_from_one_that_was_found(country, monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "1000")
    for written, fix in (({"memory_gb": 1}, "raise memory_gb"), ({}, "write how much as memory_gb")):
        limit(country, disk_gb=500, **written)
        with pytest.raises(InputError, match=fix):
            judge(country)


def test_a_run_is_refused_before_its_first_step(country, cli):
    edit(country, "dimension = 32", "dimension = 128")
    ended = cli("run", country)
    assert (ended.status, "a dimension of 32 or less" in ended.err, ": done" in ended.err) == (2, True, False)
    with pytest.raises(InputError, match="of memory"):
        tiescope.open(country).run(progress=False)


def test_a_run_is_judged_again_once_its_ties_are_counted(town, cli, monkeypatch):
    monkeypatch.setattr(sizes, "_counted", lambda *_: COUNTRY)
    limit(town, memory_gb=4)
    ended = cli("run", town)
    assert (ended.status, "import town: done" in ended.err, "[limits] memory_gb allows" in ended.err) == (
        2,
        True,
        True,
    )


def test_a_checkpoint_has_taken_its_time_and_disk_already(country):
    afresh, plan = estimate_study(Study(country), SPEEDS, 2).total, planned(Study(country))[1]
    step = plan.steps["embed DeepWalk 32 town"]
    (folder := plan.workspace.checkpoints / f"{step.key}.0").mkdir(parents=True)
    (folder / "state.json").write_text(state := '{"state": {"seconds": 30}}')
    resumed = estimate_study(Study(country), SPEEDS, 2).total
    assert (afresh.seconds - resumed.seconds, afresh.disk - resumed.disk) == pytest.approx((30, len(state)))


def test_a_network_that_may_have_no_respondents_is_not_held_against_a_run(town, monkeypatch):
    other = '[networks.online]\nties = "ties.csv"\npersons = { file = "persons.csv" }\n'
    edit(town, "[survey]", f"{other}[survey]")
    huge = replace(COUNTRY, records=0)
    monkeypatch.setattr(
        sizes, "_judged", lambda written, *_: huge if written.persons else NetworkSize(9, 9, 9)
    )
    limit(town, memory_gb=4, disk_gb=100)
    judge(town)
    edit(town, 'persons = { file = "persons.csv" }', "")
    monkeypatch.setattr(sizes, "_judged", lambda *_: huge)
    with pytest.raises(InputError, match="judged from the files"):
        judge(town)


def test_one_embedding_is_held_to_the_memory_of_its_job(monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "1000")
    sized = 1_000_000, 10_000_000
    refuse_unfit_embedding(*sized, DeepWalk(32), 2, on_gpu=False)
    refuse_unfit_embedding(*sized, DeepWalk(128), 2, on_gpu=True)
    with pytest.raises(InputError, match="Slurm gave this job"):
        refuse_unfit_embedding(*sized, DeepWalk(128), 2, on_gpu=False)


def test_check_shows_the_costs_and_then_refuses(country, cli):
    edit(country, "dimension = 32", "dimension = 128")
    ended = cli("check", country)
    assert (ended.status, "room here" in ended.out, "memory_gb" in ended.err) == (2, True, True)
    assert "large enough for a run with --cluster slurm" in ended.out
    limit(country, memory_gb=4, disk_gb=4)
    ended = cli("check", country)
    assert (ended.status, "--cluster" in ended.out, "more disk" in ended.err) == (2, False, True)
    limit(country, memory_gb=30.2, disk_gb=500)
    assert "It may not fit in the 30.2 GB of memory" in cli("check", country).out


def test_the_published_grid_at_width_32_fits_a_quota_of_100_gb(country):
    edit(
        country, "num_walks = 20", "num_walks = [10, 100]\nwalk_length = [5, 10, 20]\nwindow_size = [2, 5, 8]"
    )
    edit(country, "[limits]", "[explain]\nrepeats = 5\nsecond_best = true\n[limits]")
    judge(country)
    assert 30e9 < estimate_study(Study(country), SPEEDS, 2).total.disk < 82e9
    edit(country, "disk_gb = 82", "disk_gb = 82\nspare_gb = 1000")
    with pytest.raises(InputError, match="more disk") as refusal:
        judge(country)
    assert all(change in refusal.value.fix for change in ("--workspace", "grid", "repeats", "spare_gb"))


def test_each_repeat_keeps_two_tables(country):
    def disk(repeats):
        country.write_text(text.replace("[limits]", f"[explain]\nrepeats = {repeats}\n[limits]"))
        return estimate_study(Study(country), SPEEDS, 2).total.disk

    text = country.read_text()
    assert disk(5) - disk(4) == pytest.approx(2 * 4 * 32 * COUNTRY.persons, rel=0.01)


def test_two_checkpoints_lie_beside_each_other_but_a_run_can_do_without(country):
    tables = 2 * 4 * 32 * COUNTRY.persons
    (embed,) = (own for own in estimate_study(Study(country), SPEEDS, 2).stages if own.name == "embed")
    assert embed.disk == pytest.approx(2 * tables, rel=0.05)
    limit(country, memory_gb=64, disk_gb=3)
    judge(country, Goal(until="embed"))


def test_a_job_asks_for_more_memory_with_more_cores(country):
    study, plan = planned(Study(country))
    assert 17e9 < peak_memory(study, plan, 2) < 24e9
    utility = [
        next(
            own.memory
            for own in estimate_study(Study(country), SPEEDS, cores).stages
            if own.name == "utility"
        )
        for cores in (2, 128)
    ]
    assert utility[1] > utility[0] + 1e9


@pytest.mark.parametrize("long", [0, 10**12])
def test_an_import_that_cannot_fit_is_not_started_but_check_gives_its_figures(town, cli, monkeypatch, long):
    monkeypatch.setattr(machine, "measure_speeds", lambda _: SPEEDS)
    monkeypatch.setattr(setup_commands, "LONG_IMPORT_RECORDS", long)
    monkeypatch.setattr(sizes, "rows_in", lambda path, *_: COUNTRY.records if "ties" in path.name else 400)
    limit(town, disk_gb=20)
    ended = cli("check", town)
    assert (ended.status, 'full in the step "import town"' in ended.err) == (2, True)
    assert ended.out.count("judged from the files") == 1
    assert not list(Study(town).workspace.glob("results/*/result.json"))


def test_what_a_killed_run_left_behind_is_not_held_against_check(town, cli, monkeypatch):
    monkeypatch.setattr(machine, "measure_speeds", lambda _: SPEEDS)
    monkeypatch.setattr(setup_commands, "LONG_IMPORT_RECORDS", -1)
    limit(town, disk_gb=0.02)
    with (workspace := planned(Study(town))[1].workspace).held():
        (workspace.results / DRAFTS).mkdir()
        (workspace.results / DRAFTS / "spill").write_bytes(bytes(20_000_000))
    ended = cli("check", town)
    assert ended.status == 0, ended.err


def test_before_a_long_import_check_tells_what_it_will_take(town, cli, monkeypatch):
    monkeypatch.setattr(machine, "measure_speeds", lambda _: SPEEDS)
    monkeypatch.setattr(setup_commands, "LONG_IMPORT_RECORDS", -1)
    out = cli("check", town).out
    assert out.index("judged from the files") < out.index("Network town") < out.index("still to run")


def test_sizes_are_judged_from_the_files_and_counted_after_the_import(town):
    judged = sizes.sizes_of(*planned(Study(town))).networks["town"]
    Study(town).run("network")
    counted, (row,) = (
        sizes.sizes_of(*planned(Study(town))).networks["town"],
        Study(town).results().rows("networks"),
    )
    assert (judged.persons, judged.records) == (400, row["records"])
    assert counted == NetworkSize(398, row["records"], row["ties"], layers=3)


def test_a_finished_study_is_never_refused_nor_a_copy_whose_inputs_are_unread(
    finished, monkeypatch, tmp_path
):
    limit(finished, memory_gb=1e-9, disk_gb=1e-9)
    monkeypatch.setattr(fitting, "sizes_of", lambda *_, **__: pytest.fail("an idle run judged sizes"))
    judge(finished)
    monkeypatch.undo()
    monkeypatch.setattr(digests, "LARGE_BYTES", 0)
    moved = shutil.copytree(finished.parent, tmp_path / "moved") / finished.name
    assert not planned(Study(moved))[1].steps["import town"].result
    judge(moved)


def test_the_disk_of_a_grid_is_foreseen_with_its_evictions(town):
    edit(town, "dimension = 4\nnum_walks = 20", "dimension = 4\nnum_walks = [2, 3, 4]")
    edit(town, "[prediction]", "[explain]\nrepeats = 2\n[prediction]")
    limit(town, spare_gb=0)
    study, seen = Study(town), []
    study.run("network")
    many = 10**9  # persons, so that all else is as nothing beside the vectors
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sizes, "_counted", lambda *_: NetworkSize(many, 0, 0))
        moments = estimate_study(study, FASTEST, 1).moments
    foreseen = [round(own.disk / (16 * many)) for own in moments if own.stage in ("embed", "dine")]

    def count_tables(event):
        if event["event"] == "step_done" and event["step"].startswith(("embed ", "dine ")):
            seen.append(
                sum(file.name in (VECTORS, "strength.npy") for file in study.workspace.rglob("*.npy"))
            )

    Study(town, watcher=lambda: nullcontext(count_tables)).run()
    assert foreseen == seen == [1, 2, 3, 4, 3, 4, 4, 5]
