"""A run is held to its memory and disk: judged again as more is known, and with several steps at once."""

from collections import deque
from contextlib import nullcontext
from functools import partial

import pytest
from clusters import watched
from town import edit, everything_under, key

import tiescope
from sessions import digests
from sessions.cluster.settings import Cluster
from sessions.failures import WithAside
from sessions.following import Follower
from sessions.setup import sizes
from sessions.setup.sizes import NetworkSize
from sessions.store import Workspace
from sessions.workers import compute_for
from tui.app.notices import notices
from tui.draw.charts import Page
from tui.draw.look import UNICODE

COUNTRY = NetworkSize(17_400_000, 3_080_000_000, 1_460_000_000)
GRID = "num_walks = [10, 11, 12, 13]"


class Reached(BaseException):
    """The run was let through to the step that a test is about."""


def limit(study, **gigabytes):
    lines = (f"{name} = {value}" for name, value in gigabytes.items())
    study.write_text("\n".join([study.read_text(), "[limits]", *lines]))


def run_up_to(study, step, **options):
    def listen(event):
        if event["event"] == "step_began" and event["step"].startswith(step):
            raise Reached

    watched(study, listen).run(**options)


class Several:
    """Stands for a cluster: it holds so many steps, and computes the oldest when asked for one."""

    def __init__(self, monkeypatch, most):
        self.most, self.at_once, self.wanted, self._steps = most, 0, 0, deque()
        monkeypatch.setattr(Cluster, "__post_init__", lambda _: None)
        monkeypatch.setattr(Cluster, "hiring", lambda *_: self._hire)

    def _hire(self, sitting, plan):
        self._sitting = sitting
        return nullcontext(self)

    def has_room(self):
        return len(self._steps) < self.most

    def start(self, step):
        self._steps.append(step)
        self.at_once = max(self.at_once, sum(one.stage == "embed" for one in self._steps))

    def next_ended(self, waiting):
        self.wanted = max(self.wanted, sum(one.stage == "embed" for one in [*self._steps, *waiting]))
        step = self._steps.popleft()
        return step, partial(compute_for, self._sitting, step)


@pytest.fixture
def country(town, monkeypatch):
    """Once imported, the town counts as a country."""
    monkeypatch.setattr(sizes, "_counted", lambda *_: COUNTRY)
    return town


@pytest.mark.parametrize(
    ("cluster", "memory_gb", "disk_gb", "at_once", "lack"),
    [
        ("local", 30, 1000, 1, "memory"),
        ("local", 50, 1000, 2, "memory"),
        ("slurm", 30, 1000, 4, None),
        ("slurm", 30, 8, 1, "disk"),
        ("slurm", 30, 13, 2, "disk"),
    ],
)
def test_no_more_embeddings_train_at_once_than_fit(
    country, monkeypatch, caplog, cluster, memory_gb, disk_gb, at_once, lack
):
    """Each takes 15 GB of memory, and 0.3 GB of disk with 4.5 GB more for two checkpoints."""
    edit(country, "num_walks = 20", GRID)
    limit(country, memory_gb=memory_gb, disk_gb=disk_gb)
    tiescope.open(country).run("network", progress=False)
    workers = Several(monkeypatch, 8)
    assert len(tiescope.open(country).run("embed", cluster=cluster, progress=False).computed) == 4
    assert workers.at_once == workers.wanted == at_once
    assert [lack in note for note in caplog.messages] == ([True] if lack else [])


def test_a_run_is_refused_before_it_waits_for_a_worker(town, monkeypatch):
    limit(town, disk_gb=1e-9)
    Several(monkeypatch, 0)
    with pytest.raises(tiescope.InputError, match="more disk"):
        tiescope.open(town).run(cluster="slurm", progress=False)


def test_networks_with_their_own_persons_are_judged_once_they_have_respondents(country):
    own = 'ties = "ties.csv"\npersons = { file = "persons.csv" }'
    edit(country, 'ties = "ties.csv"', own)
    edit(country, "[survey]", f"[networks.online]\n{own}\n[survey]")
    limit(country, memory_gb=12, disk_gb=1000)
    with pytest.raises(tiescope.InputError, match=r"embed DeepWalk 4 town.*of memory"):
        run_up_to(country, "embed")


def test_a_large_input_is_judged_once_it_proves_to_have_changed(finished, monkeypatch):
    edit(finished.with_name("survey.csv"), "yes", "no")
    edit(ties := finished.with_name("ties.csv"), "street", "chess")
    monkeypatch.setattr(digests, "LARGE_BYTES", ties.stat().st_size - 1)
    monkeypatch.setattr(sizes, "rows_in", lambda path, *_: COUNTRY.records if path == ties else 400)
    limit(finished, memory_gb=1000, disk_gb=20)
    with pytest.raises(tiescope.InputError, match='full in the step "import town"'):
        run_up_to(finished, "import")


def test_a_grid_that_a_failure_keeps_from_being_scored_does_not_fill_the_disk(country):
    edit(country, "dimension = 4\nnum_walks = 20", f"dimension = 32\n{GRID}")
    limit(country, memory_gb=1000, disk_gb=13, spare_gb=0)  # for 5 of its 8 tables of 2.2 GB
    with pytest.raises(Reached):
        run_up_to(country, "embed")
    edit(country.with_name("survey.csv"), key(5), key(6))
    with pytest.raises(tiescope.InputError, match=r'more disk.*"read survey" failed') as refusal:
        run_up_to(country, "embed", keep_going=True)
    assert "keep one row for each key" in refusal.value.fix


def test_a_quota_counts_the_workspace_around_a_verification(town, cli):
    limit(town, disk_gb=0.002)
    run = tiescope.open(town).run(only="read survey", progress=False)
    (run.session / "ballast").write_bytes(bytes(2_000_000))
    ended = cli("replay", town, "--verify")
    assert (ended.status, "is left of [limits] disk_gb" in ended.err) == (2, True)


def test_a_damaged_file_does_not_keep_a_run_from_being_judged(finished):
    finished.write_text(finished.read_text() + 'baselines = ["neighbours"]\n')
    for file in tiescope.open(finished).plan().steps["read persons"].result.folder.glob("variable-*"):
        file.write_bytes(bytes(file.stat().st_size))
    with pytest.raises(Reached):
        run_up_to(finished, "")


def shown_in_a_pane(study):
    run = Follower(Workspace(study.with_suffix(".tiescope"))).poll()
    return [line.plain for line in notices([], run, Page(80, UNICODE), plot=False, is_old=False)]


def test_the_workbench_shows_a_refusal_whole_with_its_fix(country):
    limit(country, memory_gb=12, disk_gb=1000)
    with pytest.raises(tiescope.InputError) as refusal:
        run_up_to(country, "embed")
    problem, fix = shown_in_a_pane(country)
    assert problem.endswith(f"The run was refused. {refusal.value.problem}")
    assert fix == f"Fix: {refusal.value.fix}"


def test_a_fix_is_recorded_without_what_may_name_a_computer(town, monkeypatch):
    def refuse(waiting):
        raise WithAside("Slurm refused a job.", "check --account.", "It said: not for user7 on node12")

    Several(monkeypatch, 0).next_ended = refuse
    with pytest.raises(tiescope.InputError, match="node12"):
        tiescope.open(town).run(cluster="slurm", progress=False)
    assert shown_in_a_pane(town)[1].startswith("Fix: check --account.")
    assert b"node12" not in everything_under(town.with_suffix(".tiescope"))
