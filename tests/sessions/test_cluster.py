"""Runs on real Dask clusters on this machine."""

import json
import os
import shutil
import socket
import ssl
import subprocess
import sys
import threading
import time
from itertools import accumulate
from pathlib import Path

import psutil
import pytest
from clusters import assert_same_tables, events_of, plant, watched, write_grid
from town import edit, everything_under, in_new_process, key

import tiescope
from sessions import lease
from sessions.cluster import dispatching, orders
from sessions.cluster.fleet import OwnFleet
from sessions.cluster.settings import Cluster
from sessions.following import Follower
from sessions.history.past import find_session
from sessions.history.timeline import Timeline
from sessions.lease import Busy, Lease, Permit
from sessions.pulse import ask_to_stop
from sessions.store import Workspace

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="they send POSIX signals")

IN_SURVEY = 'if ".drafts" in path and in_task("read_survey")'
rare = pytest.mark.usefixtures("_only_with_long")


@pytest.fixture
def _only_with_long(long):
    if not long:
        pytest.skip("it starts processes of its own; run it with --long")


def workspace_of(study):
    return Workspace(study.with_suffix(".tiescope"))


def ours(command):
    found = psutil.Process().children(recursive=True)
    return [process for process in found if process.status() != "zombie" and command in process.cmdline()]


def listening(processes):
    found = (one for process in processes for one in process.net_connections())
    return {tuple(one.laddr) for one in found if one.status == psutil.CONN_LISTEN}


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    tiescope.open(study := write_grid(tmp_path_factory.mktemp("plain"))).run(progress=False)
    return study


@pytest.fixture(scope="module")
def on_two(tmp_path_factory):
    """A grid on two workers, one of them killed, beside the user's own engine.py; and what was seen."""
    study = write_grid(tmp_path_factory.mktemp("two") / "a study")
    for name in ("engine", "sessions", "tui"):
        study.with_name(f"{name}.py").write_text("raise SystemExit('the user\\'s own')")
    seen, before, follower = (
        {"vectors": 0, "live": 0},
        listening([psutil.Process()]),
        Follower(workspace_of(study)),
    )

    def listen(event):
        results = workspace_of(study).results
        seen["vectors"] = max(seen["vectors"], len(list(results.glob("*/vectors.npy"))))
        seen["live"] = max(seen["live"], len(follower.poll().activities))
        if event["event"] == "workers" and event["ready"] == 2 and "ports" not in seen:
            workers = psutil.Process().children(recursive=True)
            seen["ports"] = listening([psutil.Process(), *workers]) - before
            seen["answers"] = [answer_to_a_client_without_the_key(port) for port in seen["ports"]]
            seen["commands"] = " ".join(word for process in workers for word in process.cmdline())
            (secret,) = results.rglob("key.pem")
            seen["modes"] = secret.parent.stat().st_mode & 0o777, secret.stat().st_mode & 0o777
            (study.parents[1] / "planted" / "looked").touch()

    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(study.parent)
        patch.setenv("TIESCOPE_CHECKPOINT_SECONDS", "0")
        plant(
            study.parents[1],
            patch,
            'looked = os.path.join(os.path.dirname(__file__), "looked")',
            'if has_saved(path) and in_task("_embed") and os.path.exists(looked) and is_first():',
            "    os.kill(os.getppid(), signal.SIGKILL), time.sleep(60)",
        )
        patch.setenv("PYTHONPATH", ".", prepend=os.pathsep)
        seen["computed"] = watched(Path("study.toml"), listen).run(cluster="local", workers=2).computed
    return study, seen


def answer_to_a_client_without_the_key(port):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with context.wrap_socket(socket.create_connection(port, timeout=30)) as connection:  # so it is no HTTP
        try:
            return connection.recv(1)
        except (ssl.SSLError, ConnectionResetError):
            return b""


def test_a_grid_on_two_workers_gives_the_tables_of_a_plain_run(on_two, plain):
    study, seen = on_two
    assert_same_tables(study, plain)
    assert len(seen["computed"]) == len(set(seen["computed"]))
    assert seen["vectors"] <= 6  # of 8: raw and DINE, of the leader and of one embedding for each worker
    assert len(list(workspace_of(study).results.glob("*/vectors.npy"))) == 2


def test_its_own_cluster_is_closed_and_leaves_nothing_behind(on_two):
    study, seen = on_two
    assert [host for host, _ in seen["ports"]] == ["127.0.0.1"] * 3  # the scheduler and two workers
    assert seen["answers"] == [b""] * 3
    assert (seen["modes"], "PRIVATE" in seen["commands"]) == ((0o700, 0o600), False)
    assert not list(workspace_of(study).results.glob(".*/*"))
    assert not ours("join-cluster")
    record = everything_under(workspace_of(study).sessions)
    assert not any(word in record for word in (b"000731", b"127.0.0.1", os.fsencode(study.parent)))


def test_followers_and_the_replay_see_steps_side_by_side(on_two):
    study, seen = on_two
    timeline = Timeline(session := find_session(workspace_of(study)))
    assert len(list(session.folder.glob("journal-worker-*"))) >= seen["live"] == 2
    assert sorted(span.step for span in timeline.spans if span.ending == "done") == sorted(seen["computed"])
    for event in events_of(session.folder, "worker-*"):
        if event["event"] == "progress" and event["total"]:
            activities = timeline.run_at(event["time"]).activities
            assert activities[event["step"]].share == event["done"] / event["total"]
    assert max(len(timeline.run_at(span.began).activities) for span in timeline.spans) == 2


def test_when_a_worker_is_killed_another_goes_on_from_its_checkpoint(on_two):
    events = events_of(workspace_of(on_two[0]).newest_session())
    (lost,) = [event["step"] for event in events if event["event"] == "step_interrupted"]
    assert [event["step"] for event in events if event["event"] == "step_resumed"] == [lost]
    assert lost.startswith("embed")


@rare
def test_evicted_and_damaged_results_come_back_on_two_workers(plain, tmp_path):
    far, near = (shutil.copytree(plain.parent, tmp_path / name) / "study.toml" for name in ("far", "near"))
    for study in (far, near):
        study.write_text(study.read_text() + '[outcomes.mood]\ncolumn = "mood"\nkind = "number"\n')
    (ties,) = workspace_of(far).results.glob("*/indices.npy")
    ties.write_bytes(ties.read_bytes()[:-1] + b"\xff")
    computed = tiescope.open(far).run(cluster="local", workers=2, progress=False).computed
    assert sorted(computed) == sorted(["import town", *tiescope.open(near).run(progress=False).computed])
    assert_same_tables(far, near)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """A user's own cluster, without TLS. Its worker is a thread of this process."""
    with (
        distributed.LocalCluster(
            n_workers=1,
            threads_per_worker=1,
            processes=False,
            protocol="tcp",
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            local_directory=tmp_path_factory.mktemp("dask"),
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_a_scheduler_file_serves_and_an_open_cluster_is_called_so(client, town, cli, caplog):
    client.write_scheduler_file(file := town.with_name("scheduler.json"))
    assert cli("run", town, "--only", "read survey", "--cluster", file).status == 0
    assert "this cluster has no TLS" in caplog.text
    assert "machine" in tiescope.open(town).plan().steps["read survey"].result.record()


@rare
def test_a_scheduler_that_refuses_is_told_without_a_trace(client, town):
    address = client.scheduler.address.replace("tcp:", "tls:")
    ended = in_new_process("-m", "tiescope", "run", town, "--cluster", address)
    assert (ended.status, "distributed.comm.tls" in ended.err, "Traceback" in ended.err) == (2, True, False)
    assert b"127.0.0.1" not in everything_under(workspace_of(town).sessions)


def test_pitfall_15_an_error_on_a_worker_quotes_no_data(client, town, tmp_path, monkeypatch, capfd):
    other = "work an example of utility"
    noise = f"os.write(1, b'{key(904)}\\n'), os.write(2, b'{key(904)}\\n')"
    plant(tmp_path, monkeypatch, IN_SURVEY + ":", f"    {noise}; raise KeyError('{key(904)}')")
    with pytest.raises(tiescope.StepsFailed, match=r"(?s)unforeseen KeyError.*in read_survey") as raised:
        tiescope.open(town).run(only=["read survey", other], cluster=client)
    said = [raised.value, capfd.readouterr(), client.get_worker_logs(), client.get_events()]
    assert b"731904" not in str(said).encode() + everything_under(workspace_of(town).sessions)
    assert tiescope.open(town).plan().steps[other].result
    assert client.status == "running"


def test_a_refusal_on_a_worker_is_that_of_a_plain_run_and_records_no_folder(client, town, cli, monkeypatch):
    edit(town.with_name("survey.csv"), key(5), key(6))
    far, near = (
        cli("run", town, "--cluster", client.scheduler.address, "--only", "read survey"),
        cli("run", town),
    )
    assert (far.status, far.err.partition("error: ")[2]) == (2, near.err.partition("error: ")[2])
    (aside := town.with_name("aside")).mkdir()
    monkeypatch.chdir(aside)
    for path in (Path("..", town.name), aside / ".." / town.name):
        assert cli("run", path, "--cluster", client.scheduler.address).status == 2
    assert os.fsencode(town.parent) not in everything_under(workspace_of(town).sessions)


@rare
def test_a_step_that_kills_its_process_each_time_fails(client, town, tmp_path, monkeypatch):
    monkeypatch.setattr(dispatching, "MOST_TRIES", 2)
    plant(tmp_path, monkeypatch, IN_SURVEY + ": os.kill(os.getpid(), signal.SIGKILL)")
    with pytest.raises(tiescope.StepsFailed, match=r"signal 9\. It got no further in 2 tries"):
        tiescope.open(town).run(only="read survey", cluster=client, progress=False)


@rare
@pytest.mark.parametrize(
    ("change", "told"),
    [
        (
            lambda record: record["versions"].update(polars="0.1"),
            r"other versions.*polars \S+ in place of 0\.1",
        ),
        (None, "cannot see this run's session"),
    ],
)
def test_an_unfit_worker_ends_the_run_with_the_reason(client, town, change, told):
    def listen(event):
        if event["event"] == "step_began":
            record = json.loads((file := workspace_of(town).newest_session() / "session.json").read_text())
            if change:
                change(record)
                file.write_text(json.dumps(record))
            else:
                file.unlink()

    with pytest.raises(tiescope.InputError, match=told):
        watched(town, listen).run(only="read survey", cluster=client)
    assert not list(workspace_of(town).results.glob("*/result.json"))


@rare
def test_a_stop_ends_a_silent_step_on_a_cluster_that_lives_on(client, town, tmp_path, monkeypatch):
    marker = "os.mkdir(os.path.join(os.path.dirname(__file__), f'in-{os.getpid()}'))"
    plant(tmp_path, monkeypatch, f"{IN_SURVEY}: {marker}, time.sleep(120)")

    def stop_in_the_step():
        orders.once_visible(lambda: list(tmp_path.glob("planted/in-*")), tmp_path, 60)
        ask_to_stop(workspace_of(town).newest_session())

    threading.Thread(target=stop_in_the_step).start()
    with pytest.raises(KeyboardInterrupt):
        tiescope.open(town).run(only="read survey", cluster=client, progress=False)
    assert orders.once_visible(lambda: not ours("serve-steps"), tmp_path, 30)
    assert not list(workspace_of(town).results.glob("*/*"))


@pytest.mark.parametrize("signal", ["terminate", "kill"])
def test_workers_end_with_their_run(town, tmp_path, monkeypatch, signal):
    plant(tmp_path, monkeypatch, f"{IN_SURVEY} and is_first(): time.sleep(120)")
    command = [sys.executable, "-m", "tiescope", "run", town, "--cluster", "local", "--workers", "1"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as run:
        assert orders.once_visible((tmp_path / "planted" / "struck").exists, tmp_path, 60)
        workers = psutil.Process(run.pid).children(recursive=True)
        getattr(run, signal)()
    assert (len(workers), run.returncode) == (2, 130 if signal == "terminate" else -9)
    assert orders.once_visible(
        lambda: not any(lease.is_running(w.pid, time.time()) for w in workers), tmp_path, 30
    )
    assert not list(workspace_of(town).results.glob("*/result.json"))


def test_a_permit_serves_one_worker_until_it_is_revoked_or_its_run_ends(tmp_path):
    def permit(name):
        return Permit(tmp_path / name, Lease(tmp_path / "lease"), holder)

    with (run := Lease(tmp_path / "lease")).held():
        holder = run.holder()
        for name in "ab":
            Permit.offer(tmp_path / name)
        revoked, outliving = permit("a"), permit("b")
        for one in (revoked, outliving):
            one.take()
            one.renew()
        with pytest.raises(Busy):
            permit("a").take()
        Permit.revoke(tmp_path / "a")
        with pytest.raises(Busy):
            revoked.renew()
    with pytest.raises(Busy):
        outliving.renew()


def test_nothing_is_stored_for_a_run_that_is_silent_on_another_computer(tmp_path, monkeypatch):
    for name, seconds in (("FRESH_S", 0.01), ("SILENCE_S", 0.1), ("LOOK_EVERY_S", 0.01)):
        monkeypatch.setattr(lease, name, seconds)
    (tmp_path / "lease").mkdir()
    (token := tmp_path / "lease" / "held-far-x-1-1-1").touch()
    Permit.offer(tmp_path / "permit")
    (permit := Permit(tmp_path / "permit", Lease(tmp_path / "lease"), "held-far-x-1-1")).take()
    permit.renew()
    time.sleep(0.02)
    token.rename(token.with_name("held-far-x-1-1-2"))
    permit.renew()
    time.sleep(0.02)
    with pytest.raises(Busy):
        permit.renew()


def test_a_result_that_a_share_shows_late_is_waited_for(client, town, monkeypatch):
    find, misses = Workspace.find, accumulate(iter(lambda: 1, 0))
    monkeypatch.setattr(
        Workspace, "find", lambda *given: (found := find(*given)) and (found if next(misses) > 3 else None)
    )
    computed = tiescope.open(town).run(only="prepare vote", cluster=client, progress=False).computed
    assert computed == ["read survey", "read persons", "prepare vote"]


class Pretended(OwnFleet):
    def __init__(self, most):
        super().__init__(most, Path("logs"), 1)
        self.alive = set()

    def _start(self, names):
        self.alive.update(names)

    def _stop(self, names):
        self.alive.difference_update(names)

    def _reasons(self, names):
        return dict.fromkeys(self.alive & names, "queued")


def test_workers_are_asked_for_as_steps_wait_and_are_replaced_or_let_go(monkeypatch):
    fleet = Pretended(3)
    assert (fleet.tend([], [], 1), fleet.tend(["1"], ["1"], 9), fleet.alive) == ((1, ""), (2, ""), {*"123"})
    assert (fleet.tend(["2"], ["2"], 9), fleet.alive) == ((2, "queued"), {*"234"})
    fleet.tend([*"234"], ["2"], 0)
    monkeypatch.setattr("sessions.cluster.fleet.IDLE_S", 0)
    fleet.tend([*"234"], ["2"], 0)
    assert fleet.alive == {"2"}


def test_a_worker_that_no_longer_suits_is_replaced_once_it_is_free(monkeypatch):
    fleet = Pretended(2)
    fleet.tend([], [], 2)
    monkeypatch.setattr(fleet, "suits", lambda name: name not in "12")
    fleet.tend([*"12"], ["1"], 1)
    monkeypatch.undo()
    assert (fleet.alive, fleet.suits("2")) == ({*"13"}, False)


@pytest.mark.parametrize(
    ("options", "jobs", "memory", "expected"),
    [
        ({}, 16, 100, (4, 4)),
        ({}, 2, 100, (2, 1)),
        ({}, 1, 100, (1, 1)),
        ({}, 16, 25, (2, 8)),
        ({}, 16, 5, (1, 16)),
        ({"cores": 4}, 4, 100, (1, 4)),
        ({"workers": 8}, 16, 25, (8, 2)),
    ],
)
def test_local_workers_keep_to_the_cores_and_the_memory(options, jobs, memory, expected):
    from sessions.cluster.opening import local_workers

    assert local_workers(Cluster("local", **options), jobs, memory, lambda _: 10) == expected


def test_workers_that_never_come_end_the_run():
    fleet = Pretended(1)
    for _ in range(3):
        fleet.tend([], [], 1)
        fleet.alive.clear()
    with pytest.raises(tiescope.InputError, match="3 workers in a row"):
        fleet.tend([], [], 1)


@pytest.mark.parametrize(
    ("words", "told"),
    [
        (["--cluster", "slrum"], 'no cluster "slrum"'),
        (["--workers", "2"], "add --cluster"),
        (["--cluster", "local", "--partition", "thin"], "--partition does not apply"),
        (["--cluster", "local", "--workers", "0"], "--workers is 0"),
    ],
)
def test_slips_are_refused_before_anything_is_written(town, cli, words, told):
    ended = cli("run", town, *words)
    assert (ended.status, told in ended.err, workspace_of(town).folder.exists()) == (2, True, False)


def test_slips_in_python_are_named_as_such(town):
    with pytest.raises(TypeError, match="'job'"):
        tiescope.open(town).run(job=2)
    with pytest.raises(tiescope.InputError, match="whole number"):
        tiescope.open(town).run(cluster="local", workers=2.5)


def test_the_workbench_passes_its_cluster_on(town, cli, monkeypatch):
    from tui.app.desk import Desk

    given, cluster = [], Cluster("slurm", workers=3, prologue=["module load a", "-b"], wait=1.5)
    monkeypatch.setattr("tui.commands.launch", lambda *_, cluster, **__: given.extend(cluster))
    assert cli("open", town, *cluster.arguments()).status == 0
    assert given == cluster.arguments()
    assert "--cluster=slurm --workers=3" in Desk(town, cluster=given).command("run")


def test_without_dask_a_plain_run_works_and_a_cluster_says_what_to_install(town):
    code = (
        "import sys, tiescope; sys.modules.update(dask=None, distributed=None, dask_jobqueue=None)\n"
        "study = tiescope.open(sys.argv[1]); print(study.run(only='read survey').computed)\n"
        "study.run(cluster='local')"
    )
    ended = in_new_process("-c", code, town)
    assert (ended.out.strip(), 'pip install ".[cluster]"' in ended.err) == ("['read survey']", True)
