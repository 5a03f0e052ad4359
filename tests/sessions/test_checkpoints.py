"""A step that is taken up from a checkpoint does less work, and gives what an unbroken one gives."""

import errno
from contextlib import suppress
from dataclasses import astuple
from itertools import count

import numpy as np
import polars as pl
import pytest
from town import edit, key, read_events

import tiescope
from engine.communities import consensus as consensus_module
from engine.communities.consensus import consensus
from engine.errors import InputError
from engine.explanation import shap_values
from engine.network import building
from engine.prediction import nested
from engine.prediction.folds import Folds
from engine.prediction.learner import Learner
from engine.prediction.tuning import Search
from engine.reading.ties import Records
from sessions import checkpoints as module
from sessions.checkpoints import StoredCheckpoints
from sessions.stages.respondents import target_of


class Cut(Exception):
    pass


class Eager(StoredCheckpoints):
    """Saves at every `every`th chance, and cuts the work short at the chance `cut_at`."""

    def __init__(self, folder, every=1, cut_at=None):
        super().__init__(folder, "key", 2, lambda: None)
        self.chances, self._every, self._cut_at = 0, every, cut_at

    def due(self):
        self.chances += 1
        if self.chances == self._cut_at:
            raise Cut
        return self.chances % self._every == 0


@pytest.fixture(autouse=True)
def _no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr("os.fsync", lambda _: None)


def calls_of(monkeypatch, owner, name):
    function, calls = getattr(owner, name), []
    monkeypatch.setattr(owner, name, lambda *given: calls.append(None) or function(*given))
    return calls


def cut_short(work, folder, every, cut_at):
    with pytest.raises(Cut), Eager(folder, every, cut_at) as checkpoints:
        work(checkpoints)


@pytest.mark.parametrize("relation", [None, "one for all"])
def test_an_import_cut_anywhere_gives_the_same_bytes(tmp_path, monkeypatch, relation):
    monkeypatch.setattr(building, "SMALLEST_BUCKET", 100)
    rows = pl.DataFrame(np.random.default_rng(0).integers(60, size=(300, 3)) % [60, 60, 4]).cast(pl.String)
    numbers, read = count(), []

    def build(checkpoints, block=50, progress=lambda *_: None):
        def records():
            for source, target, own in rows.iter_slices(block):
                read.append(len(source))
                yield Records(source, target, pl.Series([relation]) if relation else own)

        (folder := tmp_path / str(next(numbers))).mkdir()
        built = building.build_network(records(), folder, jobs=2, progress=progress, checkpoints=checkpoints)
        return built.records, built.self_records, {file.name: file.read_bytes() for file in folder.iterdir()}

    def cut_while_sorting(done, total):
        if done > 2:
            raise Cut

    expected = build(building.forgetful)
    for cut_at in range(1, 14):  # six blocks are read, six are dealt, and then the buckets are sorted
        late = cut_while_sorting if cut_at == 13 else lambda *_: None
        cut_short(lambda kept: build(kept, progress=late), tmp_path / "kept", 2, cut_at)  # noqa: B023
        read.clear()
        with Eager(tmp_path / "kept", 3) as checkpoints:
            assert checkpoints.is_saved == (cut_at > 2)
            assert build(checkpoints, block=70) == expected
        assert sum(read) == (0 if cut_at > 8 else 300)
        assert not list((tmp_path / "kept").iterdir())


@pytest.fixture
def problem():
    random, persons = np.random.default_rng(0), np.arange(90)
    features = pl.DataFrame(random.normal(size=(90, 3)), ["a", "b", "c"])
    outcome = pl.Series("outcome", features["a"].to_numpy() + random.normal(size=90))
    inner = np.array([np.where(persons % 2 == fold, -1, persons // 2 % 3) for fold in range(2)])
    return features, target_of(outcome, None), Folds(persons % 2, inner)


@pytest.mark.parametrize("estimator", ["linear", "knn", "xgb"])
def test_tuning_cut_twice_gives_the_same_trials(tmp_path, monkeypatch, problem, estimator):
    monkeypatch.setattr(nested, "TUNING_BYTES", 1)  # one outer fold at a time
    monkeypatch.setattr("engine.prediction.boosting.TREES", 5)
    fits = calls_of(monkeypatch, Learner, "predict")

    def tune(checkpoints):
        fits.clear()
        return nested.cross_validate(*problem, Search(estimator, 18, True), jobs=1, checkpoints=checkpoints)

    expected, all_fits = tune(unbroken := Eager(tmp_path / "unbroken", every=10**9)), len(fits)
    for share in (0.3, 0.75):
        cut_short(tune, tmp_path, 1, int(share * unbroken.chances))
    found = tune(Eager(tmp_path))
    assert all(a.equals(b) for a, b in zip(astuple(found), astuple(expected), strict=True))
    assert len(fits) < 0.7 * all_fits


def test_explaining_keeps_its_trials_and_the_shap_values_so_far(tmp_path, monkeypatch, problem):
    monkeypatch.setattr(shap_values, "BLOCK_PERSONS", 10)
    fits, blocks = (
        calls_of(monkeypatch, Learner, "predict"),
        calls_of(monkeypatch, shap_values.Explainer, "shap"),
    )

    def explain(checkpoints):
        about = {"focus": None, "dimensions": [], "households": np.arange(90), "seed": 1, "jobs": 1}
        return shap_values.explain(*problem, Search("linear", 12, True), **about, checkpoints=checkpoints)

    expected = explain(unbroken := Eager(tmp_path / "unbroken", every=10**9))
    cut_short(explain, tmp_path, 1, unbroken.chances - 2)
    fits.clear()
    blocks.clear()
    found = explain(Eager(tmp_path))
    assert (len(fits), len(blocks), found.settings) == (0, 3, expected.settings)
    assert found.importance.equals(expected.importance)
    assert found.deciles.equals(expected.deciles)


def test_consensus_cut_in_any_round_repeats_no_saved_run(tmp_path, monkeypatch):
    ring = np.roll(np.eye(24), 1, axis=1)
    runs = calls_of(monkeypatch, consensus_module, "louvain")

    def find(checkpoints):
        runs.clear()
        return consensus(ring + ring.T, runs=25, seed=1, jobs=1, checkpoints=checkpoints)

    expected = find(unbroken := Eager(tmp_path / "unbroken", every=10**9))
    assert expected.rounds > 1
    for cut_at in range(2, unbroken.chances + 1):
        cut_short(find, tmp_path, 1, cut_at)
        with Eager(tmp_path) as checkpoints:
            np.testing.assert_equal(astuple(find(checkpoints)), astuple(expected))
        rounds, tasks = divmod(cut_at - 1, 3)
        assert len(runs) == 25 * (expected.rounds - rounds) - 10 * tasks


def saved_in(folder):
    checkpoints = Eager(folder)
    (checkpoints.folder(folder) / "log").write_bytes(b"so far")
    checkpoints.curves["loss"] = [(0.5, 2.0)]
    checkpoints.save(vectors=np.ones((3, 2), np.float32), place=7, name="é", nothing=np.zeros((0, 4)))
    return checkpoints


def test_what_was_written_after_the_last_save_is_undone(tmp_path):
    folder = saved_in(tmp_path).folder(tmp_path)
    (folder / "log").write_bytes(b"so far, and more")
    (folder / "later").touch()
    again = Eager(tmp_path)
    last, files = again.last(), again.folder(tmp_path)
    assert (last["vectors"].sum(), int(last["place"]), str(last["name"])) == (6, 7, "é")
    assert (last["nothing"].shape, again.curves) == ((0, 4), {"loss": [[0.5, 2.0]]})
    assert ((files / "log").read_bytes(), (files / "later").exists()) == (b"so far", False)
    assert not folder.exists()  # so a run that lost its lease can add nothing


@pytest.mark.parametrize("file", ["state.json", "vectors-*", "log"])
@pytest.mark.parametrize("damage", ["flip", "cut", "remove"])
def test_a_damaged_checkpoint_is_a_fresh_start(tmp_path, file, damage):
    [path] = saved_in(tmp_path).folder(tmp_path).glob(file)
    data = path.read_bytes()
    path.unlink()
    if damage != "remove":
        flipped = data.replace(b"2.0", b"3.0") if b"2.0" in data else data[:-1] + bytes([data[-1] ^ 1])
        path.write_bytes(flipped if damage == "flip" else data[:-1])
    again = Eager(tmp_path)
    assert (again.last(), list(again.folder(tmp_path).iterdir())) == (None, [])


def test_a_save_without_room_keeps_the_one_before_and_lets_the_step_go_on(tmp_path, monkeypatch):
    def fail(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    checkpoints = saved_in(tmp_path)
    before = set(tmp_path.rglob("*"))
    with monkeypatch.context() as patch:
        patch.setattr(module, "write_json", fail)
        checkpoints.save(place=8)
    assert set(tmp_path.rglob("*")) == before
    assert Eager(tmp_path).last()["place"] == 7


def test_slow_saves_come_seldom_enough_to_take_a_twentieth_of_the_time(tmp_path, monkeypatch):
    clock = {"now": 0, "saving": 0}

    def slow_flush(_):
        clock["now"] += 20
        clock["saving"] += 20

    monkeypatch.setattr(module.time, "perf_counter", lambda: clock["now"])
    monkeypatch.setattr(module, "flush", slow_flush)
    checkpoints = StoredCheckpoints(tmp_path, "key", 1, lambda: None)
    while clock["now"] < 36_000:
        clock["now"] += 10
        if checkpoints.due():
            checkpoints.save(place=clock["now"])
    assert 0.04 < clock["saving"] / clock["now"] < 0.051
    assert len(list(tmp_path.rglob("*.npy"))) == 1


def test_a_study_stopped_at_the_first_checkpoint_of_each_step_gives_the_same_tables(
    finished, tmp_path, monkeypatch
):
    def save_and_stop(self, **state):
        is_first = not self.is_saved
        really_save(self, **state)
        if is_first:
            raise KeyboardInterrupt

    really_save, expected = StoredCheckpoints.save, tiescope.open(finished)
    monkeypatch.setattr(StoredCheckpoints, "save", save_and_stop)
    monkeypatch.setenv(module.INTERVAL, "0")
    study, run = tiescope.open(finished, tmp_path / "stopped"), None
    while run is None:
        with suppress(KeyboardInterrupt):
            run = study.run(progress=False)
    events = [event for session in study.workspace.glob("sessions/*") for event in read_events(session)]
    resumed = {event["step"].split()[0] for event in events if event["event"] == "step_resumed"}
    assert resumed >= {"import", "embed", "dine", "predict", "explain"}
    assert [name for name in expected.tables() if not study.table(name).equals(expected.table(name))] == []


def stop_import(study, monkeypatch, meanwhile=lambda: None):
    """Stop the import once its ties are read and saved."""

    def stop(*_):
        raise KeyboardInterrupt

    def save(self, **state):
        meanwhile()
        really_save(self, **state)

    really_save = StoredCheckpoints.save
    with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
        patch.setenv(module.INTERVAL, "0")
        patch.setattr(StoredCheckpoints, "save", save)
        patch.setattr(building, "refuse_false_persons", stop)
        tiescope.open(study).run(only="import town", progress=False)
    return list(study.parent.glob("*/results/.checkpoints/*"))


def test_a_checkpoint_lasts_until_its_step_is_kept_or_no_longer_wanted(town, monkeypatch, cli):
    [kept] = stop_import(town, monkeypatch)
    assert cli("run", town, "--only", "read survey").status == cli("clean", town, "--yes").status == 0
    assert kept.exists()
    assert "goes on from a checkpoint" in cli("run", town, "--only", "import town").err
    assert not list(kept.parent.iterdir())

    edit(town.with_name("ties.csv"), "street", "lane")
    [unwanted] = stop_import(town, monkeypatch)
    edit(town.with_name("ties.csv"), "lane", "street")
    assert cli("run", town, "--only", "import town").status == 0
    assert not unwanted.exists()


def test_no_checkpoint_is_saved_of_an_input_that_has_changed(town, monkeypatch):
    with pytest.raises(InputError, match=r"ties\.csv changed during the run"):
        stop_import(town, monkeypatch, lambda: edit(town.with_name("ties.csv"), key(0), key(7)))
    assert not list(town.parent.glob("*/results/.checkpoints/*"))
