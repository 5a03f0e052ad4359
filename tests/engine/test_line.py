import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from planted import cliques, communities, nearest_is_own, network
from scipy import stats
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from engine.embedding.arcs import Arcs, draw_arcs
from engine.embedding.line import line
from engine.embedding.line_gradient import FIRST_ORDER_PACE, PACE
from engine.embedding.line_training import LineTrainer
from engine.embedding.sampling import Streams
from engine.embedding.settings import Line

ORDERS = ["first", "second", "both"]


def drawn(arcs, count, first=0):
    ends = np.empty((count, 2), np.int32)
    draw_arcs(arcs, 12345, first, ends)
    return ends.T


@given(
    st.lists(st.sampled_from([0, 0, 0, 1, 2, 7, 300]), min_size=1, max_size=60).filter(any),
    st.integers(0, 10**6),
)
def test_each_pass_holds_every_arc_once_with_its_own_source_however_it_is_cut(degree, passes):
    count = sum(degree)
    arcs = Arcs.over(np.cumsum([0, *degree]), np.arange(count))  # each arc's target is its own number
    sources, numbers = drawn(arcs, 3 * count, passes * count)
    np.testing.assert_array_equal(sources, np.repeat(np.arange(len(degree)), degree)[numbers])
    np.testing.assert_array_equal(np.sort(numbers.reshape(3, -1)), [range(count)] * 3)
    np.testing.assert_array_equal(
        drawn(arcs, count, passes * count + count // 2)[1], numbers[count // 2 :][:count]
    )


@pytest.mark.parametrize("apart", [1, 2, 15])
def test_arcs_that_follow_each_other_are_independent(apart):
    """They are each other's negatives."""
    sources, _ = drawn(Arcs.over(np.arange(51) * 200, np.zeros(10_000)), 200_000)
    pairs = np.bincount(50 * sources[apart:] + sources[:-apart], minlength=2500)
    assert stats.chisquare(pairs).pvalue > 0.001


@pytest.mark.skipif(sys.platform == "win32", reason="Windows would write all 24 GB of the file")
def test_arcs_beyond_four_billion_are_drawn(tmp_path):
    indices = np.memmap(tmp_path / "indices", np.int32, "w+", shape=3 * 2**31)
    sources, _ = drawn(Arcs.over(np.arange(4) * 2**31, indices), 60, first=2**40)
    np.testing.assert_allclose(np.bincount(sources), 20, atol=12)


@given(dimension=st.integers(2, 50), order=st.sampled_from(ORDERS), negatives=st.integers(1, 20))
@example(dimension=16, order="both", negatives=5)
@example(dimension=130, order="second", negatives=100)
def test_a_batch_changes_the_table_as_its_numpy_twin_does(dimension, order, negatives):
    (indptr, indices), random, rate = communities(300)[0], np.random.default_rng(0), 0.02 / (negatives + 5)
    trainer = LineTrainer(
        Arcs.over(indptr, indices), Line(dimension, order, 1, negatives), Streams.from_seed(0), 2
    )
    size, table = trainer.batch_blocks, trainer.table
    trainer.train(0, size, 0.01, 0.01)  # leaves stale values in the buffers
    in_use = np.arange(table.shape[1]) % (table.shape[1] // (ORDERS.index(order) + 1)) < dimension
    table[:, in_use] = random.normal(size=(300, in_use.sum())) / dimension**0.25
    before, blocks = table[:, in_use].astype(float), max(1, size - 1)
    trainer.train(size, blocks, rate, rate)

    parts, changes = np.split(before, ORDERS.index(order) + 1, axis=1), np.zeros_like(before)
    to_parts = np.split(changes, len(parts), axis=1)
    degree = np.diff(indptr)
    weight = negatives / 15 * (degree**0.75 / (degree**0.75).sum()) / (degree / degree.sum())
    for ties in trainer._changes.rows.reshape(size, 16, 2)[:blocks]:
        for arcs in (ties, ties[:, ::-1]):
            for at, (u, v) in enumerate(arcs):
                assert v in indices[indptr[u] : indptr[u + 1]]
                noise = np.delete(arcs[:, 1], at)
                for x, y in {"first": [(0, 0)], "second": [(0, 1)], "both": [(0, 0), (1, 2)]}[order]:
                    pace = FIRST_ORDER_PACE if x == y else 1
                    pull = pace * (1 - expit(parts[x][u] @ parts[y][v]))
                    pushes = -pace * weight[noise] * expit(parts[y][noise] @ parts[x][u])
                    to_parts[x][u] += pull * parts[y][v] + pushes @ parts[y][noise]
                    to_parts[y][v] += pull * parts[x][u]
                    np.add.at(to_parts[y], noise, np.outer(pushes, parts[x][u]))
    expected = rate * trainer.factors[:, [PACE]] * changes
    np.testing.assert_allclose(table[:, in_use] - before, expected, atol=3e-7 + 5e-4 * np.abs(expected).max())
    assert not table[:, ~in_use].any()


def test_first_order_ends_at_the_minimum_of_the_exact_loss():
    """Weighted negatives, and a lower rate for hubs, must not move the optimum."""
    indptr, indices = communities(120, 3)[0]
    degree = np.diff(indptr)
    ties = np.zeros((120, 120))
    ties[np.repeat(np.arange(120), degree), indices] = 1
    pairs = 5 * np.outer(degree, degree**0.75 / (degree**0.75).sum())

    def loss_and_slope(flat):
        a = flat.reshape(120, -1)
        scores = a @ a.T
        slopes = pairs * expit(scores) - ties * expit(-scores)
        loss = -(ties * log_expit(scores) + pairs * log_expit(-scores)).sum()
        return loss / len(indices), ((slopes + slopes.T) @ a).ravel() / len(indices)

    seen = []
    vectors = line(
        indptr, indices, Line(4, "first", 3000), seed=0, jobs=1, progress=lambda *_, **m: seen.append(m)
    )
    ours, best = (
        loss_and_slope(vectors.astype(float))[0],
        minimize(loss_and_slope, vectors.ravel(), jac=True, method="L-BFGS-B").fun,
    )
    assert ours - best < 0.02 * (6 * np.log(2) - best)
    assert [measures["loss"] for measures in seen if measures][-1] == pytest.approx(ours, abs=0.05)


@pytest.mark.parametrize("settings", [Line(epochs=5), Line(7, "first", 5, 1), Line(33, "second", 3, 20)])
def test_vectors_depend_on_the_seed_and_not_on_the_jobs(settings):
    graph, _ = communities()
    alone = line(*graph, settings, seed=1, jobs=1)
    for jobs in (2, 3, 5):
        np.testing.assert_array_equal(line(*graph, settings, seed=1, jobs=jobs), alone)
    assert not np.allclose(line(*graph, settings, seed=2, jobs=1), alone)


@pytest.mark.parametrize(
    "changes",
    [{}, {"order": "first"}, {"order": "second"}, {"dimension": 8}, {"dimension": 100}, {"negatives": 50}],
    ids=str,
)
def test_planted_groups_are_found(changes):
    graph, group = communities()
    assert nearest_is_own(line(*graph, Line(**changes), seed=0, jobs=1), group) > 0.95


@pytest.mark.parametrize(("order", "width"), [("first", 16), ("second", 16), ("both", 32)])
@pytest.mark.parametrize("seed", range(3))
def test_each_person_gets_their_own_vector_and_an_isolated_person_none(order, width, seed):
    ties, group = cliques([6, 8])
    *rows, isolated = np.random.default_rng(seed).permutation(15)
    vectors = line(*network(np.array(rows)[[*ties, (5, 6)]], 15), Line(order=order), seed=seed, jobs=2)
    assert (vectors.shape, vectors.dtype) == ((15, width), np.float32)
    assert np.isnan(vectors[isolated]).all()
    assert nearest_is_own(vectors[rows], group) == 1


def test_the_first_order_joins_the_tied_and_the_second_those_with_the_same_contacts():
    """In each of 20 firms, 10 bosses are tied to 10 workers, and to nobody else."""
    ties = [(20 * firm + boss, 20 * firm + 10 + worker) for firm, boss, worker in np.ndindex(20, 10, 10)]
    vectors = line(*network(ties, 400), Line(), seed=0, jobs=1)
    for part, tied_are_close in ((vectors[:, :16], True), (vectors[:, 16:], False)):
        alike = np.corrcoef(part)
        assert np.diag(alike, 1)[::20].mean() > 0.9
        assert (np.diag(alike, 10)[::20].mean() > 0.9) == tied_are_close


@pytest.mark.parametrize(("learning_rate", "longest"), [(None, 10), (0.5, 20)])
def test_households_without_other_ties_do_not_blow_up(learning_rate, longest):
    ties, group = cliques([2, 3, 4, 5] * 150)
    vectors = line(*network(ties, len(group)), Line(learning_rate=learning_rate), seed=0, jobs=1)
    assert np.linalg.norm(vectors, axis=1).max() < longest
    assert nearest_is_own(vectors[:, :16], group) > 0.98
    share_contacts = np.bincount(group)[group] > 2
    assert nearest_is_own(vectors[share_contacts, 16:], group[share_contacts]) > 0.98


def test_hubs_do_not_blow_up():
    stars = network([(leaf % 3, leaf) for leaf in range(3, 1500)], 1500)
    vectors = line(*stars, Line(), seed=0, jobs=1)
    assert np.linalg.norm(vectors, axis=1).max() < 10
    assert nearest_is_own(vectors[3:], np.arange(3, 1500) % 3) == 1


def test_networks_of_one_tie_and_of_none():
    vectors = line(*network([(0, 2)], 3), Line(2), seed=0, jobs=3)
    assert np.isnan(vectors).all(axis=1).tolist() == [False, True, False]
    assert np.abs(vectors[[0, 2]]).max() < 5
    for persons in (0, 4):
        vectors = line(*network([], persons), Line(2), seed=0, jobs=1)
        np.testing.assert_array_equal(vectors, np.full((persons, 4), np.nan, np.float32), strict=True)


def test_a_sparse_network_gets_more_epochs_and_none_fewer_than_published():
    assert Line().for_network(17_000_000, 3_400_000_000).epochs == 10
    assert Line().for_network(1000, 900_000).epochs == 5
    assert Line().for_network(17_000_000, 170_000_000).epochs == 200
    written = Line(epochs=2, learning_rate=0.3)
    assert written.for_network(10, 20) == written
    assert replace(written, learning_rate=None).for_network(10, 20).epochs == 2


def test_progress_counts_arcs_and_the_loss_falls():
    (indptr, indices), calls = communities()[0], []
    line(
        indptr,
        indices,
        Line(epochs=64),
        seed=0,
        jobs=2,
        progress=lambda *at, **seen: calls.append((*at, seen)),
    )
    done, totals, measures = zip(*calls, strict=True)
    assert set(totals) == {64 * len(indices)} == {done[-1]}
    assert 0 <= np.diff(done).min() <= np.diff(done).max() < done[-1] / 10
    loss = [seen["loss"] for seen in measures if seen]
    assert loss[-1] < loss[0] < 2 * 6 * np.log(2)
