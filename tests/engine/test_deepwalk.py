import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from planted import cliques, communities, nearest_is_own, network
from scipy.spatial.distance import cdist

from engine.embedding.deepwalk import deepwalk
from engine.embedding.settings import DeepWalk

BRIEF = DeepWalk(num_walks=10, epochs=1)


@pytest.mark.parametrize("backend", ["numba", "gensim"])
@pytest.mark.parametrize("settings", [DeepWalk(), DeepWalk(num_walks=40, epochs=1)])
@pytest.mark.parametrize("seed", range(3))
def test_each_person_gets_their_own_vector_and_an_isolated_person_none(backend, settings, seed):
    ties, group = cliques([6, 8])
    *rows, isolated = np.random.default_rng(seed).permutation(15)
    graph = network(np.array(rows)[[*ties, (5, 6)]], 15)
    vectors = deepwalk(*graph, replace(settings, backend=backend), seed=seed, jobs=2)
    assert vectors.shape == (15, 32)
    assert vectors.dtype == np.float32
    assert np.isnan(vectors[isolated]).all()
    distance = cdist(vectors[rows], vectors[rows])
    for person in range(14):
        own = (group == group[person]) & (np.arange(14) != person)
        assert distance[person, own].mean() < distance[person, group != group[person]].mean()


@pytest.mark.parametrize(
    "settings",
    [
        BRIEF,
        DeepWalk(dimension=7, num_walks=9, walk_length=5, window_size=8, epochs=2),
        DeepWalk(dimension=33, num_walks=1, walk_length=70, window_size=12, epochs=1, downsample=0),
    ],
)
def test_vectors_depend_on_the_seed_and_not_on_the_jobs(settings):
    graph, _ = communities()
    alone = deepwalk(*graph, settings, seed=1, jobs=1)
    for jobs in (2, 3, 5):
        np.testing.assert_array_equal(deepwalk(*graph, settings, seed=1, jobs=jobs), alone)
    assert not np.allclose(deepwalk(*graph, settings, seed=2, jobs=1), alone)


def test_fresh_processes_agree_on_memory_maps_and_reuse_the_machine_code(tmp_path):
    graph, _ = communities()
    expected = deepwalk(*graph, BRIEF, seed=1, jobs=1)
    np.save(tmp_path / "indptr.npy", graph[0])
    np.save(tmp_path / "indices.npy", graph[1])
    script = """
import sys, numpy as np
from engine.embedding import deepwalk, settings, training
graph = (np.load(f"{sys.argv[1]}/{name}.npy", mmap_mode="r") for name in ("indptr", "indices"))
vectors = deepwalk.deepwalk(*graph, settings.DeepWalk(num_walks=10, epochs=1), seed=1, jobs=int(sys.argv[2]))
np.save(f"{sys.argv[1]}/vectors.npy", vectors)
print("compiled" if training._train.stats.cache_misses else "cached")
"""
    for number in ("1", "2"):
        command, environment = [sys.executable, "-c", script, tmp_path, number], {"PYTHONHASHSEED": number}
        done = subprocess.run(
            command, env=os.environ | environment, capture_output=True, text=True, check=True
        )
        assert (done.stdout.strip(), done.stderr) == ("cached", "")
        np.testing.assert_array_equal(np.load(tmp_path / "vectors.npy"), expected)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"backend": "gensim"},
        {"dimension": 7},
        {"dimension": 128, "window_size": 8},
        {"walk_length": 2, "num_walks": 400},
        {"walk_length": 300, "num_walks": 1, "window_size": 40},
        {"negatives": 100},
    ],
    ids=str,
)
def test_planted_groups_are_found(changes):
    graph, group = communities()
    assert nearest_is_own(deepwalk(*graph, replace(BRIEF, **changes), seed=0, jobs=2), group) > 0.95


@pytest.mark.parametrize(("learning_rate", "longest"), [(0.025, 10), (0.5, 20)])
def test_households_that_trap_their_walks_do_not_blow_up(learning_rate, longest):
    ties, group = cliques([2, 3, 4, 5] * 150)
    settings = DeepWalk(num_walks=40, epochs=1, learning_rate=learning_rate)
    vectors = deepwalk(*network(ties, len(group)), settings, seed=0, jobs=2)
    assert np.linalg.norm(vectors, axis=1).max() < longest
    assert nearest_is_own(vectors, group) > 0.98


@pytest.mark.parametrize("downsample", [0, 0.001])
def test_hubs_do_not_blow_up(downsample):
    group = np.arange(1500) % 3
    stars = network([(leaf % 3, leaf) for leaf in range(3, 1500)], 1500)
    vectors = deepwalk(*stars, replace(BRIEF, downsample=downsample), seed=0, jobs=2)
    assert np.linalg.norm(vectors, axis=1).max() < 6
    assert nearest_is_own(vectors[3:], group[3:]) == 1


@pytest.mark.parametrize("backend", ["numba", "gensim"])
def test_networks_of_one_tie_and_of_none(backend):
    settings = DeepWalk(dimension=2, backend=backend)
    vectors = deepwalk(*network([(0, 2)], 3), settings, seed=0, jobs=3)
    assert np.isnan(vectors).all(axis=1).tolist() == [False, True, False]
    assert np.abs(vectors[[0, 2]]).max() < 5
    for persons in (0, 4):
        vectors = deepwalk(*network([], persons), settings, seed=0, jobs=1)
        np.testing.assert_array_equal(vectors, np.full((persons, 2), np.nan, np.float32), strict=True)


def test_progress_counts_tokens_and_reporting_more_often_changes_nothing(monkeypatch):
    graph, _ = communities()
    expected = deepwalk(*graph, BRIEF, seed=0, jobs=2)
    monkeypatch.setattr("engine.embedding.deepwalk._RUN_TOKENS", {"numba": 10_000})
    calls = []
    vectors = deepwalk(*graph, BRIEF, seed=0, jobs=2, progress=lambda *at, **seen: calls.append((*at, seen)))
    done, totals, measures = zip(*calls, strict=True)
    assert set(totals) == {1500 * 10 * 20} == {done[-1]}
    assert 0 <= np.diff(done).min() <= np.diff(done).max() < 1500 * 20
    loss = [seen["loss"] for seen in measures if seen]
    assert loss[0] == pytest.approx(6 * np.log(2), abs=0.05)  # the contexts start at 0
    assert loss[-1] < 0.7 * loss[0]
    np.testing.assert_array_equal(vectors, expected)


@pytest.mark.parametrize("backend", ["numba", "gensim"])
def test_an_interrupt_from_the_listener_ends_training(backend):
    def interrupt(done, total, **measures):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        deepwalk(
            *communities()[0], DeepWalk(num_walks=10**6, backend=backend), seed=0, jobs=2, progress=interrupt
        )
