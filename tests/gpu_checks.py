"""The GPU's kernels against the CPU's. test_gpu.py runs this file in numba's simulator, and on a real GPU."""

import json
import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numba import config, cuda

import tiescope
from benchmarks.networks import from_pairs, generated
from engine.embedding import line_training, training
from engine.embedding.arcs import Arcs
from engine.embedding.cuda import gradients, line, skipgram, walks
from engine.embedding.cuda.launching import Table, launch_for_each, upload
from engine.embedding.cuda.moves import Moves
from engine.embedding.methods import embed
from engine.embedding.sampling import Streams
from engine.embedding.settings import DeepWalk, Line
from engine.embedding.walks import Walker
from engine.errors import InputError
from sessions.verifying import verify

SIMULATED = bool(config.ENABLE_CUDASIM)
STREAMS = Streams.from_seed(3)
TWO_TRIANGLES = np.array([(0, 1), (1, 2), (0, 2), (3, 4), (4, 5), (3, 5)])


@pytest.fixture(scope="module")
def launched():
    """The types with which each kernel was launched, for the real compiler."""
    kernels = {}
    yield kernels
    if file := os.getenv("LAUNCHED_KERNELS"):
        Path(file).write_text(json.dumps(kernels))


@pytest.fixture(autouse=True)
def grid(monkeypatch, launched):
    """The most blocks and threads that the simulator starts. It fills new memory with rubbish."""
    most = {"blocks": 2, "threads": (1, 1)}
    if not SIMULATED:
        return most
    from numba.cuda.simulator.kernel import FakeCUDAKernel

    def described(value):
        if isinstance(value, tuple):
            return list(map(described, value))
        return f"{value.dtype if hasattr(value, 'dtype') else np.array(value).dtype} {np.ndim(value)}"

    def smaller(kernel, shape, configure=FakeCUDAKernel.__getitem__):
        def run(*arguments):
            launched[f"{kernel.fn.__module__} {kernel.fn.__name__}"] = described(arguments)
            threads = tuple(map(min, shape[1], most["threads"]))
            if len(threads) == 2:
                gradients.LANES, gradients.WARPS = threads
            configure(kernel, (min(shape[0], most["blocks"]), threads))(*arguments)

        return run

    monkeypatch.setattr(FakeCUDAKernel, "__getitem__", smaller)
    monkeypatch.setattr(
        cuda, "device_array", lambda shape, dtype: cuda.to_device(np.full(shape, 9999, dtype))
    )
    monkeypatch.setattr(skipgram, "_ROWS_AHEAD", 1)
    monkeypatch.setattr(line, "_BLOCKS_AHEAD", 1)
    sys.setswitchinterval(2e-4)  # the simulator waits for its threads by spinning
    return most


def network(persons=70):
    """A hub, a pair tied only to each other, and a person without ties."""
    others = np.random.default_rng(0).integers(3, persons, size=(2 * persons, 2))
    spokes = [(3, person) for person in range(4, persons, 2)]
    return from_pairs(np.array([(0, 1), *spokes, *others]), persons)


def assert_same_changes(start, gpu, cpu):
    """The CPU's sigmoid is exact to 1e-4."""
    assert np.abs(cpu - start).max() > 0.01
    np.testing.assert_allclose(gpu - start, cpu - start, atol=1e-3 * np.abs(cpu - start).max())


def trained_on_both(settings, count):
    """Return the tables before, after training on the GPU, and after the same on the CPU."""
    graph = network()
    walker = Walker.over(graph.indptr, graph.indices, settings.walk_length)
    visits = np.diff(graph.indptr)
    cpu = training.NumbaTrainer(walker, visits, settings, STREAMS, 1)
    gpu = skipgram.GpuTrainer(walks.GpuWalker(walker, lambda: None), visits, settings, STREAMS)
    assert gpu.batch_walks == cpu.batch_walks
    np.testing.assert_array_equal(gpu.finish(), cpu.centres[:, : settings.dimension])
    assert not np.asarray(gpu.contexts).any()
    random = np.random.default_rng(1)
    for name, table in cpu.tables().items():
        table[:, : settings.dimension] = random.normal(0, settings.dimension**-0.25, (70, settings.dimension))
        gpu.tables()[name][:] = table
    start = np.vstack([cpu.centres, cpu.contexts])
    starts, first = np.resize(walker.connected[::-1], count), 2**33 * cpu.batch_walks
    starts[0] = 0
    cpu.train(first, starts, 0.1, 0.05)
    gpu.train(first, upload(starts), 0.1, 0.05)
    return start, np.vstack([gpu.centres, gpu.contexts]), np.vstack([cpu.centres, cpu.contexts])


@pytest.mark.parametrize(
    ("settings", "count"),
    [
        (DeepWalk(downsample=0), 3),
        (DeepWalk(dimension=3, walk_length=5, window_size=2), 11),
        (DeepWalk(dimension=40, walk_length=2, negatives=1), 7),
        (DeepWalk(dimension=2, walk_length=45, window_size=40, negatives=2, downsample=0), 1),
        (DeepWalk(dimension=2, walk_length=70, window_size=3, negatives=1, downsample=0.01), 1),
    ],
)
def test_skip_gram_changes_the_tables_as_the_cpu_does(settings, count):
    assert_same_changes(*trained_on_both(settings, count))


def test_the_shape_of_a_launch_changes_no_bit(grid):
    settings, found = DeepWalk(dimension=34, walk_length=12, negatives=1), []
    for grid["blocks"], grid["threads"] in [(1, (1, 1)), (3, (3, 2))]:
        found.append(trained_on_both(settings, 3)[1])
    np.testing.assert_array_equal(*found)


@pytest.mark.parametrize(
    ("settings", "threads"),
    [(Line(dimension=5), (3, 2)), (Line(33, "first"), (1, 1)), (Line(2, "second", negatives=20), (1, 1))],
)
def test_line_changes_the_table_as_the_cpu_does(settings, threads, grid):
    grid["threads"] = threads
    graph = network(100)
    arcs = Arcs.over(graph.indptr, graph.indices)
    cpu, gpu = (
        line_training.LineTrainer(arcs, settings, STREAMS, 1),
        line.GpuLineTrainer(arcs, settings, STREAMS),
    )
    assert gpu.batch_blocks == cpu.batch_blocks == 2
    np.testing.assert_array_equal(gpu.table, cpu.table)
    cpu.table *= 30
    gpu.table[:] = start = cpu.table.copy()
    for trainer in (cpu, gpu):
        trainer.train(2**33, 3, 0.3, 0.1)
    assert_same_changes(start, np.asarray(gpu.table), cpu.table)


def test_a_rows_changes_are_summed_in_any_order_and_then_limited(grid):
    grid["threads"] = 8, 16
    rows = np.array([2, -1, 0, 2, 2, 1, 2], np.int32)
    amounts = np.random.default_rng(0).normal(0, [[1], [1], [0.1], [1], [1e-3], [1], [10]], (7, 48))
    expected = np.array([amounts[rows == row].sum(0) for row in range(4)])
    expected *= 2 / np.maximum(np.linalg.norm(expected, axis=1, keepdims=True), 2)
    found = []
    for heads, links in [
        ([2, 5, 6, -1], [-1, 0, -1, 0, 3, -1, 4]),
        ([2, 5, 3, -1], [4, 0, -1, 6, -1, -1, 0]),
    ]:
        table = Table(upload(np.zeros((4, 48), np.float32)))
        moves = Moves(table.values, 7)
        for array, values in zip(moves.arrays, (amounts, heads, links), strict=True):
            array.copy_to_device(np.array(values, array.dtype))
        moves.add(upload(np.concatenate([rows[:3], rows])), 3, 7)
        assert (moves.arrays[1].copy_to_host() == -1).all()
        found.append(np.asarray(table))
    np.testing.assert_allclose(found[0], expected, atol=1e-6)
    np.testing.assert_array_equal(*found)


def test_a_pass_starts_once_from_everybody_and_visits_are_the_cpus():
    graph = network()
    walker = Walker.over(graph.indptr, graph.indices, 4)
    gpu, tied = walks.GpuWalker(walker, lambda: None), len(walker.connected)
    numbers = range(0, 2 * tied, 50)
    starts = np.concatenate([run.copy_to_host() for _, run in gpu.starts(5, numbers)])
    np.testing.assert_array_equal(np.sort(starts.reshape(2, -1)), [walker.connected] * 2)
    assert (starts[:tied] != starts[tied:]).mean() > 0.9
    expected = np.bincount(walker.walks(starts, 5).ravel(), minlength=70)
    np.testing.assert_array_equal(gpu.census(5, numbers, lambda: None), expected)


class Stopping:
    """Saves at its second chance, and stops the work at the third."""

    def __init__(self):
        self.chances, self.state = 0, None

    def last(self):
        return self.state

    def due(self):
        self.chances += 1
        if self.chances == 3:
            raise KeyboardInterrupt
        return self.chances == 2

    def save(self, **state):
        self.state = {name: np.array(values) for name, values in state.items()}


@pytest.mark.parametrize("settings", [DeepWalk(2, 3, 4, epochs=1, negatives=1), Line(2, "first", epochs=10)])
def test_a_resumed_embedding_equals_an_unbroken_one(settings, monkeypatch):
    monkeypatch.setattr("engine.embedding.line._SHORTEST_RUN", 1)
    for method in ("line", "deepwalk"):
        monkeypatch.setattr(f"engine.embedding.{method}.LOSS_PAIRS", 4)
    graph, checkpoints, losses = from_pairs(TWO_TRIANGLES, 7), Stopping(), []

    def run(**more):
        return embed(graph.indptr, graph.indices, settings, seed=1, jobs=1, device="cuda", **more)

    unbroken = run(progress=lambda done, total, **measures: losses.extend(measures.values()))
    assert np.isnan(unbroken).any(axis=1).tolist() == [False] * 6 + [True]
    assert len(losses) >= 3
    assert np.isfinite(losses).all()
    with pytest.raises(KeyboardInterrupt):
        run(checkpoints=checkpoints)
    np.testing.assert_array_equal(run(checkpoints=checkpoints), unbroken)
    assert checkpoints.chances == 3 + len(losses) - 2


def test_a_study_the_command_and_python_give_the_same_vectors(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    for method in ("line", "deepwalk"):
        monkeypatch.setattr(f"engine.embedding.{method}.LOSS_PAIRS", 4)
    monkeypatch.setattr("sessions.checkpoints.StoredCheckpoints.due", lambda _: True)
    Path("ties.csv").write_text("source,target\n" + "".join(f"p{a},p{b}\n" for a, b in TWO_TRIANGLES))
    settings = {"dimension": 2, "num_walks": 1, "walk_length": 4, "epochs": 2, "negatives": 1}
    written = "".join(f"{key} = {value}\n" for key, value in settings.items())
    Path("study.toml").write_text(
        '[networks.n]\nties = "ties.csv"\n[[embeddings]]\nmethod = ["deepwalk", "line"]\ndevice = "cuda"\n'
        + written
    )
    study = tiescope.open("study.toml")
    session = study.run(until="embed", progress=False).session
    table = study.table("embeddings")
    assert table[["method", "backend", "reproducible"]].to_numpy().tolist() == [
        ["deepwalk", "cuda", True],
        ["line", "cuda", True],
    ]
    assert {step.outcome for step in verify(study, session)} == {"identical"}
    result = study.plan().steps["embed DeepWalk 2 n"].result
    assert "gpu" in result.record()
    stored = np.load(result.folder / "vectors.npy")
    np.testing.assert_array_equal(tiescope.embed("ties.csv", device="cuda", **settings), stored)
    assert not np.array_equal(tiescope.embed("ties.csv", **settings), stored)
    options = [word for key, value in settings.items() for word in (f"--{key.replace('_', '-')}", value)]
    assert cli("embed", "ties.csv", "-o", "v.csv", "--device", "cuda", *options).status == 0
    written = np.loadtxt("v.csv", np.float32, delimiter=",", skiprows=1, usecols=(1, 2))
    np.testing.assert_array_equal(written, stored)


def test_too_little_gpu_memory_is_refused_once_the_network_is_known(town, monkeypatch):
    monkeypatch.setattr("engine.embedding.cuda.launching.free_bytes", lambda: 2**30 + 1000)
    town.write_text(town.read_text().replace("num_walks = 20", 'num_walks = 20\ndevice = "cuda"'))
    study = tiescope.open(town)
    with pytest.raises(InputError, match=r"DeepWalk .* needs 1\.1 GB of GPU memory"):
        study.run(until="embed", progress=False)
    events = next(study.workspace.glob("sessions/*/journal-*.jsonl")).read_text().splitlines()
    began = [event["step"] for event in map(json.loads, events) if "step_began" in event.values()]
    assert "import town" in began
    assert not [step for step in began if step.startswith("embed")]


on_hardware = pytest.mark.skipif(SIMULATED, reason="too large for the simulator")


@on_hardware
def test_a_walk_reaches_arcs_past_two_billion():
    skipped = 2**31 + 5
    if cuda.current_context().get_memory_info().free < 5 * skipped:
        pytest.skip("this needs 11 GB of GPU memory")
    indices = cuda.device_array(skipped + 2, np.int32)
    indices[skipped:].copy_to_device(np.array([2, 1], np.int32))
    indptr, visits = upload(np.array([0, skipped, skipped + 1, skipped + 2])), upload(np.zeros(3, np.int64))
    launch_for_each(walks._count_visits, 1, indptr, indices, upload(np.ones(1, np.int32)), 5, 0, 0, visits)
    assert visits.copy_to_host().tolist() == [0, 3, 2]


@on_hardware
@pytest.mark.parametrize("settings", [DeepWalk(num_walks=20, epochs=1), Line()])
def test_full_batches_repeat_to_the_bit_and_reach_the_cpus_loss(settings):
    graph = generated(50_000, 500_000)

    def run(settings, device):
        reports = []
        vectors = embed(
            graph.indptr,
            graph.indices,
            settings,
            seed=1,
            jobs=4,
            device=device,
            progress=lambda done, total, **measures: reports.extend(measures.values()),
        )
        return vectors, reports[-1]

    for sized in (settings, replace(settings, dimension=100)):
        vectors, loss = run(sized, "cuda")
        np.testing.assert_array_equal(run(sized, "cuda")[0], vectors)
        assert loss < 1.03 * run(sized, "cpu")[1]


@on_hardware
def test_a_whole_study_runs_on_the_gpu_and_repeats(town):
    text = town.read_text().replace("num_walks = 20", 'num_walks = 20\ndevice = "cuda"')
    town.write_text(text.replace('["linear"]', '["xgb"]\ndevice = "cuda"'))
    study = tiescope.open(town)
    session = study.run(progress=False).session
    scores = study.table("scores")
    assert scores[scores["feature_set"] == "embeddings"]["score"].mean() > 0.7
    assert [step for step in verify(study, session) if step.outcome != "identical"] == []
