"""The limits of jobs and containers, from made-up files and variables."""

import sys
from types import SimpleNamespace

import pytest

from engine import control_groups
from engine.threads import allowed_cores
from sessions.sections import Limits
from sessions.setup import room
from sessions.setup.room import room_at

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="control groups are Linux's")
GIB = 2**30


@pytest.fixture
def node(tmp_path, monkeypatch):
    """A node of 128 cores and 512 GiB. Call it with the process's groups, their mounts and their files."""
    monkeypatch.setattr(control_groups, "PROCESS", tmp_path)
    monkeypatch.setattr("os.cpu_count", lambda: 128)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(128)))
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=512 * GIB, available=GIB))
    monkeypatch.setattr("resource.getrlimit", lambda _: (-1, -1))
    for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE", "CPUS_PER_TASK"):
        monkeypatch.delenv(f"SLURM_{name}", raising=False)

    def limits(groups="", mounts=(), files=None):
        (tmp_path / "cgroup").write_text(groups)
        lines = (f"36 27 0:32 {root} {tmp_path / at} rw shared:4 - {kind}\n" for root, at, kind in mounts)
        (tmp_path / "mountinfo").write_text("".join(lines))
        for name, text in (files or {}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        return allowed_cores(), room_at(tmp_path / "not" / "yet").memory / GIB

    return limits


def test_without_limits_the_whole_machine_counts_however_busy_it_is(node):
    assert node() == (128, 512)


def test_version_2_takes_the_least_of_a_group_and_its_ancestors(node):
    files = {
        "v2/slurm/job/step/memory.max": "max",
        "v2/slurm/job/step/cpu.max": "max 100000",
        "v2/slurm/job/memory.max": 20 * GIB,
        "v2/slurm/memory.max": 64 * GIB,
        "v2/slurm/cpu.max": "250000 100000",
        "v2/slurm/other/memory.max": GIB,
    }
    place = "0::/slurm/job/step", [("/", "v2", "cgroup2 cgroup2 rw")]
    assert node(*place, files) == (3, 20)
    assert node(*place, {"v2/slurm/job/step/memory.high": 8 * GIB}) == (3, 8)


def test_version_1_has_a_hierarchy_for_each_controller(node):
    mounts = [("/", "cpu", "cgroup cgroup rw,cpu,cpuacct"), ("/", "mem", "cgroup cgroup rw,memory")]
    files = {
        "cpu/cpu.cfs_quota_us": -1,
        "cpu/cpu.cfs_period_us": 100_000,
        "cpu/a/cpu.cfs_quota_us": 400_000,
        "cpu/a/cpu.cfs_period_us": 100_000,
        "mem/b/c/memory.limit_in_bytes": 2**63 - 4096,
        "mem/b/memory.limit_in_bytes": 6 * GIB,
        "mem/a/memory.limit_in_bytes": GIB,
    }
    assert node("4:memory:/b/c\n3:cpuset:/z\n1:cpu,cpuacct:/a\n0::/", mounts, files) == (4, 6)


def test_a_container_sees_its_own_group_as_the_root(node):
    place = "4:memory:/docker/abc", [("/docker/abc", "mem", "cgroup cgroup ro,memory")]
    assert node(*place, {"mem/memory.limit_in_bytes": 4 * GIB}) == (128, 4)
    assert node(*place, {"mem/memory.stat": f"cache 5\nhierarchical_memory_limit {2 * GIB}"}) == (128, 2)


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"MEM_PER_NODE": "65536", "CPUS_ON_NODE": "16"}, (16, 64)),
        ({"MEM_PER_CPU": "2048", "CPUS_ON_NODE": "8", "CPUS_PER_TASK": "4"}, (4, 16)),
        ({"MEM_PER_NODE": "0"}, (128, 512)),  # --mem=0 is the whole node
    ],
)
def test_slurm(node, monkeypatch, variables, expected):
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert node() == expected


def test_ulimit(node, monkeypatch):
    monkeypatch.setattr("resource.getrlimit", lambda _: (3 * GIB, -1))
    assert node() == (128, 3)


def test_written_limits_overrule_and_the_quota_counts_what_is_there(node, tmp_path, monkeypatch):
    monkeypatch.setattr(room, "free_disk", lambda _: 1)
    (workspace := tmp_path / "workspace").mkdir()
    (workspace / "result").write_bytes(bytes(1000))
    found = room_at(workspace, Limits(memory_gb=900, disk_gb=2))
    assert (found.memory, found.disk) == (900e9, 2e9 - 1000)
