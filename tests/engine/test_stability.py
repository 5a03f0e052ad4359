import numpy as np
import pytest

from engine.explanation.stability import Repeat, best_match, overall_utility, stability


def repeats(random, planted=0.0):
    """Five repeats of 20 groups in 32 dimensions. Group 0 leans on each selected dimension."""
    found = []
    for _ in range(5):
        contrasts = random.normal(size=(20, 32)) * random.lognormal(size=(20, 1))
        dimension, direction = int(random.integers(32)), int(random.choice([-1, 1]))
        contrasts[0, dimension] += planted * direction * contrasts[0].std()
        found.append(Repeat(contrasts, dimension, direction))
    return found


def test_a_planted_pattern_is_stable_whatever_the_dimension_and_direction():
    given = repeats(np.random.default_rng(0), planted=4)
    found = stability(given, seed=0)
    assert found["stable"].to_list() == [True] + [False] * 19
    values = [repeat.contrasts[0, repeat.dimension] * repeat.direction for repeat in given]
    assert found.select("mean", "lowest", "highest").row(0) == pytest.approx(
        (np.mean(values), min(values), max(values))
    )


def test_noise_gives_a_stable_pattern_about_one_time_in_twenty():
    random = np.random.default_rng(1)
    false = [stability(repeats(random), seed=0)["stable"].any() for _ in range(200)]
    assert 2 <= sum(false) <= 17


def test_a_repeat_that_selects_no_dimension_leaves_nothing_stable():
    given = repeats(np.random.default_rng(0), planted=8)
    assert not stability([*given[1:], Repeat(given[0].contrasts, None, None)], seed=0)["stable"].any()


def test_the_best_match_may_be_reversed():
    other = np.random.default_rng(0).normal(size=(200, 4)) * [0, 1, 1, 1]
    dimension = other[:, 1] - 2 * other[:, 3]
    assert best_match(dimension, other) == (3, pytest.approx(np.corrcoef(dimension, other[:, 3])[0, 1]))
    assert best_match(np.ones(200), other) == (None, None)


@pytest.mark.parametrize(("third", "expected"), [(3, ([1.5, -1.5], 2)), (np.nan, ([1.5, -1.5], 1))])
def test_the_overall_mean_leaves_out_ties_without_a_vector(third, expected):
    """The path 0 - 1 - 2, and person 3 alone."""
    strength = np.outer([1, 2, third, 0], [1, -1]).astype(np.float32)
    means, ties = overall_utility(np.array([0, 1, 3, 4, 4]), np.array([1, 0, 2, 1]), strength)
    assert (means.tolist(), ties) == expected
