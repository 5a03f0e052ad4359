import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import sparse, stats
from scipy.special import expit

from engine.embedding import relay
from engine.embedding.sampling import Streams, draw_negatives, noise_table
from engine.embedding.settings import DeepWalk
from engine.embedding.training import NumbaTrainer, keep_chances
from engine.embedding.updates import LONGEST_MOVE, NOBODY, Changes, add_changes
from engine.embedding.walks import Walker, shuffled
from engine.pages import merge_small_pages


def random_ties(persons):
    """A sparse network in which person 0 is a hub and the last person is isolated."""
    upper = np.triu(np.random.default_rng(0).random((persons, persons)) < 4 / persons, 1)
    upper[0, 1 : persons // 3] = True
    upper[:, -1] = False
    return upper | upper.T


def walker_over(tied, length):
    arcs = sparse.csr_array(tied)
    return Walker.over(arcs.indptr, arcs.indices, length)


def test_every_step_follows_a_real_tie_and_each_tie_is_as_likely():
    tied = random_ties(60)
    walker = walker_over(tied, 15)
    starts = np.tile(walker.connected, 300)
    walks = walker.walks(starts, stream=5)
    np.testing.assert_array_equal(walks[:, 0], starts)
    taken = np.zeros(tied.shape)
    np.add.at(taken, (walks[:, :-1], walks[:, 1:]), 1)
    np.testing.assert_array_equal(taken > 0, tied)
    expected = (taken.sum(axis=1) / np.maximum(tied.sum(axis=1), 1))[tied.nonzero()[0]]
    assert stats.chisquare(taken[tied], expected, ddof=len(walker.connected) - 1).pvalue > 0.001
    np.testing.assert_array_equal(walker.walks(starts[100:103], stream=5, first=100), walks[100:103])


@pytest.mark.skipif(sys.platform == "win32", reason="Windows would write all 16 GB of the file")
def test_walks_reach_arcs_beyond_four_billion(tmp_path):
    far = 2**32 + 8
    indices = np.memmap(tmp_path / "indices", np.int32, "w+", shape=far + 2)
    indices[far:] = [2, 1]
    walks = Walker.over(np.array([0, far, far + 1, far + 2]), indices, 4).walks(np.array([1], np.int32), 0)
    assert walks.tolist() == [[1, 2, 1, 2]]


@given(persons=st.integers(0, 70), seed=st.integers(0, 99))
@example(persons=200_000, seed=0)
def test_a_shuffle_is_numpys(persons, seed):
    everyone = np.arange(persons, dtype=np.int32)
    expected = np.random.default_rng(seed).permutation(everyone)
    np.testing.assert_array_equal(shuffled(everyone, np.random.default_rng(seed)), expected)


@pytest.mark.skipif(
    not Path("/sys/kernel/mm/transparent_hugepage").exists(), reason="this system has no huge pages"
)
def test_huge_pages_are_asked_for_behind_a_mapped_network(tmp_path):
    np.save(tmp_path / "indices.npy", np.array([1, 0], np.int32))
    walker = Walker.over(np.arange(3), np.asarray(np.load(tmp_path / "indices.npy", "r")), 3)
    reports = []
    merge_small_pages(walker.indices, lambda: reports.append(1))
    mapping = Path("/proc/self/smaps").read_text().partition(str(tmp_path / "indices.npy"))[2]
    assert "hg" in mapping.partition("VmFlags:")[2].splitlines()[0].split()
    assert (reports, walker.walks(walker.connected, 0).tolist()) == ([1], [[0, 1, 0], [1, 0, 1]])


@pytest.mark.parametrize(("seconds", "best"), [({1: 8, 2: 4, 4: 2}, 4), ({1: 2, 2: 3, 4: 4}, 1)])
def test_a_crew_finds_the_fastest_number_of_threads_and_loses_little_in_trials(monkeypatch, seconds, best):
    spent = []
    monkeypatch.setattr(relay, "relay", lambda work, threads, shards: spent.append(seconds[threads]))
    monkeypatch.setattr(relay, "time", type("Clock", (), {"perf_counter": lambda: sum(spent)}))
    crew = relay.Crew(4)
    for _ in range(1000):
        crew.run(None, 1)
    assert sum(spent[200:]) < 1.02 * 800 * seconds[best]


@given(run=st.integers(1, 200), resume=st.integers(0, 100))
def test_each_pass_starts_once_from_everyone_with_a_tie_however_it_is_cut(run, resume):
    tied = random_ties(40)
    walker, connected = walker_over(tied, 2), np.flatnonzero(tied.any(axis=1))
    ((_, whole),) = walker.starts(3, range(0, 4 * len(connected), 1000))
    passes = whole.reshape(4, -1)
    np.testing.assert_array_equal(np.sort(passes), np.tile(connected, (4, 1)))
    assert len(np.unique(passes, axis=0)) == 4
    runs = list(walker.starts(3, range(resume, len(whole), run)))
    assert [first for first, _ in runs] == list(range(resume, len(whole), run))
    np.testing.assert_array_equal(np.concatenate([starts for _, starts in runs]), whole[resume:])


@given(st.lists(st.integers(0, 5) | st.integers(0, 10**9), min_size=1, max_size=40).filter(any))
def test_the_noise_table_holds_frequency_to_the_power_three_quarters(frequency):
    frequency = np.array(frequency)
    table = noise_table(frequency)
    stands = table[:, 0] / 2**32
    chance = (stands + np.bincount(table[:, 1], 1 - stands, len(table))) / len(table)
    np.testing.assert_allclose(chance, frequency**0.75 / (frequency**0.75).sum(), atol=1e-8)
    assert not chance[frequency == 0].any()


def test_negatives_are_drawn_by_the_table():
    drawn = np.empty(200_000, np.int32)
    draw_negatives(noise_table(np.array([16, 0, 1, 81, 256])), 7, 0, drawn)
    np.testing.assert_allclose(np.bincount(drawn) / len(drawn), [0.08, 0, 0.01, 0.27, 0.64], atol=0.003)


def test_frequent_persons_are_kept_as_word2vec_keeps_them_but_the_rarest_always():
    # With shares of 16 and 4 times the threshold: (sqrt(16) + 1) / 16 and (sqrt(4) + 1) / 4.
    visits = np.array([160, 40, 0, *[10] * 80])
    np.testing.assert_allclose(keep_chances(visits, 0.01)[:4], [5 / 16, 3 / 4, 1, 1])
    np.testing.assert_allclose(keep_chances(np.array([160, 40]), 0.05), [5 / 12, 1])
    np.testing.assert_array_equal(keep_chances(visits, 0), 1)


@given(shards=st.integers(1, 5), persons=st.integers(1, 300), width=st.sampled_from([16, 48]))
def test_changes_are_summed_by_person_and_limited(shards, persons, width):
    random, count = np.random.default_rng(persons), 250
    table = random.normal(size=(persons, width)).astype(np.float32)
    changes = Changes.allocate(count + 6, width, shards)
    for _ in range(2):  # the second round needs the first to have cleaned up
        changes.rows[:] = random.integers(NOBODY, persons, count + 6)
        changes.amounts[:] = random.normal(size=changes.amounts.shape) * LONGEST_MOVE / np.sqrt(2 * width)
        sums = np.zeros((persons + 1, width))
        np.add.at(sums, changes.rows[:count], changes.amounts[:count])
        sums = sums[:persons]
        expected = table + sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True) / LONGEST_MOVE, 1)
        cuts = [0, *np.sort(random.integers(count, size=shards - 1)), count]
        for shard in random.permutation(shards):
            add_changes(table, changes, count, cuts[shard], cuts[shard + 1], 0)
        np.testing.assert_allclose(table, expected, atol=1e-5)


def word2vec_changes(x, c, walks, negatives_of, settings):
    """The expected change of both tables per unit of rate, pair by pair; `walks` lie end to end."""
    to_x, to_c, position = np.zeros_like(x), np.zeros_like(c), 0
    for walk in walks:
        for i, u in enumerate(walk):
            pairs = 0
            for j, v in enumerate(walk):
                chance = np.mean(np.arange(1, settings.window_size + 1) >= abs(i - j)) * (i != j)
                slope = chance * (1 - expit(x[u] @ c[v]))
                to_x[u] += slope * c[v]
                to_c[v] += slope * x[u]
                pairs += chance
            negatives = negatives_of(position)
            slopes = -pairs * settings.negatives / len(negatives) * expit(c[negatives] @ x[u])
            to_x[u] += slopes @ c[negatives]
            np.add.at(to_c, negatives, np.outer(slopes, x[u]))
            position += 1
    return to_x, to_c


@given(
    dimension=st.integers(2, 70),
    length=st.integers(2, 50),
    window=st.integers(1, 30),
    negatives=st.integers(1, 20),
    downsample=st.sampled_from([0, 0.002]),
)
@example(dimension=32, length=20, window=5, negatives=5, downsample=0)
@example(dimension=2, length=2, window=1, negatives=1, downsample=0)
@example(dimension=7, length=5, window=8, negatives=5, downsample=0.002)
@example(dimension=33, length=10, window=2, negatives=100, downsample=0.002)
@example(dimension=128, length=97, window=1000, negatives=5, downsample=0.002)
def test_a_batch_changes_the_tables_as_its_numpy_twin_does(dimension, length, window, negatives, downsample):
    settings = DeepWalk(dimension, 1, length, window, 1, negatives, downsample=downsample)
    tied, streams, random = random_ties(120), Streams.from_seed(0), np.random.default_rng(0)
    walker = walker_over(tied, length)
    trainer = NumbaTrainer(walker, tied.sum(axis=1), settings, streams, jobs=2)
    strip, size = trainer._strip, trainer.batch_walks
    trainer.train(0, random.choice(walker.connected, size), 0.01, 0.01)  # leaves stale values in the buffers
    x, c = (random.normal(size=(2, 120, dimension)) / dimension**0.25).astype(np.float32).astype(float)
    trainer.centres[:, :dimension], trainer.contexts[:, :dimension] = x, c
    starts, rate = random.choice(walker.connected, max(1, size - 1)), 0.2 / (length * window * negatives + 40)
    trainer.train(size, starts, rate, rate)

    # Which visits were skipped is read back; they must be visits of these walks, in their order.
    walks, expected = iter(walker.walks(starts, streams.steps, size)), np.zeros((2, 120, dimension))
    rows = trainer._to_contexts.rows.reshape(-1, strip.positions + strip.negatives)
    for number in range(-(-len(starts) // strip.walks)):
        used, shared = trainer._batch.sizes[number], rows[number, strip.positions :].reshape(strip.spans, -1)
        openings = np.flatnonzero(trainer._batch.sides[number, :used, 0] == 0)
        kept = np.split(rows[number, :used], openings)[1:]
        for visits in kept:
            if downsample:
                assert any(all(person in rest for person in visits) for rest in map(iter, walks))
            else:
                np.testing.assert_array_equal(visits, next(walks))
        expected += word2vec_changes(x, c, kept, lambda at, shared=shared: shared[at // strip.span], settings)
    found = np.array([trainer.centres[:, :dimension] - x, trainer.contexts[:, :dimension] - c])
    np.testing.assert_allclose(found, rate * expected, atol=3e-7 + 5e-4 * rate * np.abs(expected).max())
    assert not trainer.centres[:, dimension:].any()
