"""One writer at a time, with no file locks and no repair by hand."""

import os
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress

import numpy as np
import pytest

import tiescope
from engine.compiled import kernel
from sessions import lease as module
from sessions.lease import Busy, Lease


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(module, "BEAT_S", 0.01)
    monkeypatch.setattr(module, "LOOK_EVERY_S", 0.005)


def left_behind(folder, **changes):
    """Leave the lease as a holder with these other marks would."""
    with Lease(folder).held():
        marks = {}
        while not marks:  # a listing can miss a file that is being renamed
            marks = next((module.HELD.fullmatch(path.name).groupdict() for path in folder.iterdir()), {})
    return (folder / "free").rename(folder / "-".join(["held", *map(str, (marks | changes).values())]))


def test_of_many_who_try_at_once_only_one_holds_it(tmp_path):
    inside, most = [], []

    def contend(_):
        for _ in range(40):
            with suppress(Busy), (lease := Lease(tmp_path / "lease")).held():
                inside.append(None)
                lease.renew()
                most.append(len(inside))
                inside.pop()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(contend, range(4)))
    assert set(most) == {1}
    assert [path.name for path in tmp_path.rglob("*")] == ["lease", "free"]


@pytest.mark.parametrize("marks", [{"process": 2**22 + 1}, {"since": 1}], ids=["gone", "number used again"])
def test_a_dead_holder_on_this_computer_costs_no_wait(tmp_path, monkeypatch, marks):
    left_behind(tmp_path / "lease", **marks)
    monkeypatch.setattr(module.time, "sleep", lambda _: pytest.fail("it waited"))
    lease = Lease(tmp_path / "lease")
    assert not lease.is_held()
    with lease.held():
        lease.renew()


@pytest.mark.parametrize("clock", [-86_400, 86_400])
def test_a_holder_elsewhere_is_judged_by_its_beats_and_not_by_its_clock(tmp_path, monkeypatch, clock):
    token = left_behind(tmp_path / "lease", computer="elsewhere", beat_ms=int(time.time() + clock) * 1000)
    lease, told = Lease(tmp_path / "lease"), []
    monkeypatch.setattr(module, "NOTICE_AFTER_S", 0)
    assert lease.is_held()
    with pytest.raises(Busy, match="another computer"), lease.held(lambda _: token.rename(f"{token}1")):
        pass
    monkeypatch.setattr(module, "SILENCE_S", 0.2)
    with Lease(tmp_path / "lease").held(told.append):
        assert len(told) == 1


def test_an_onlooker_learns_that_a_silent_holder_is_gone(tmp_path, monkeypatch):
    left_behind(tmp_path / "lease", computer="elsewhere")
    lease = Lease(tmp_path / "lease")
    assert lease.is_held()
    later = time.monotonic() + module.SILENCE_S
    monkeypatch.setattr(module.time, "monotonic", lambda: later)
    assert not lease.is_held()


def test_a_copy_made_during_a_run_and_an_emptied_folder_need_no_repair(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "SILENCE_S", 0.02)
    left_behind(tmp_path / "lease")
    shutil.copytree(tmp_path / "lease", tmp_path / "copy")
    (tmp_path / "copy" / "free").touch()
    (tmp_path / "emptied").mkdir()
    (tmp_path / "emptied" / "Thumbs.db").touch()
    for name in ("copy", "emptied"):
        with Lease(tmp_path / name).held():
            pass
        assert os.listdir(tmp_path / name) == ["free"]  # noqa: PTH208
    with (
        pytest.raises(Busy, match=rf"this computer \(process {os.getpid()}\)"),
        Lease(tmp_path / "lease").held(),
    ):
        pass


def test_a_run_that_lost_its_lease_stores_nothing_more(town, monkeypatch):
    monkeypatch.setattr(module, "BEAT_S", 1000)
    workspace = town.with_suffix(".tiescope")

    def take_over(*_):
        [token] = workspace.glob("lease/*")
        token.rename(token.with_name("held-elsewhere-x-1-1-1"))

    monkeypatch.setattr("sessions.stages.people._store", take_over)
    with pytest.raises(Busy, match="no longer holds"):
        tiescope.Study(town, watcher=nullcontext).run(keep_going=True)
    assert not list(workspace.rglob("result.json"))
    assert [path.name for path in workspace.glob("lease/*")] == ["held-elsewhere-x-1-1-1"]


def test_the_heart_beats_during_a_compiled_call(tmp_path, monkeypatch):
    @kernel()
    def wait_for(beats, same):
        beats[1] = 1
        for turn in range(10**10):
            same[2] = turn  # for all the compiler knows this changes the count, so it reads that each time
            if beats[0] >= 3:
                return True
        return False

    def renew(self):
        really_renew(self)
        beats[0] += beats[1] * (threading.current_thread() is not threading.main_thread())

    beats, really_renew = np.zeros(4, np.int64), Lease.renew
    monkeypatch.setattr(Lease, "renew", renew)
    with Lease(tmp_path / "lease").held():
        assert wait_for(beats, beats)


def test_two_threads_that_reach_for_it_in_one_instant_do_not_both_get_it(tmp_path, monkeypatch):
    monkeypatch.setattr("time.time_ns", lambda: 10**18)
    (free := tmp_path / "free").touch()
    taken = [Lease(tmp_path)._renamed(free, "held-here") for _ in range(2)]
    assert [token is not None for token in taken] == [True, False]
