import math
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.communities.ami import ami


def labels(text):
    return np.array([ord(letter) for letter in text])


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("ab", "xy", 1),
        ("abcd", "wxyz", 1),
        ("aaaa", "xxxx", 1),
        ("aaaa", "xxyy", 0),
        ("aabb", "xyxy", -0.5),
        ("aaabbb", "xxyyzz", 0.298792),
        ("000111222", "001111220", 0.408671),
        ("aaaa", "wxyz", 0),
        ("aabb", "wxyz", 0),
    ],
)
def test_check_values_and_limits(first, second, expected):
    assert ami(labels(first), labels(second)) == pytest.approx(expected, abs=1e-6)
    assert ami(labels(second), labels(first)) == pytest.approx(expected, abs=1e-6)


def test_regions_that_are_alone_in_both_partitions_agree_at_every_size():
    assert {ami(np.arange(size), np.arange(size)[::-1]) for size in range(2, 200)} == {1.0}


def test_many_small_groups_raise_no_warning(recwarn):
    assert ami(np.arange(60) // 2 * 2, np.arange(60)) == pytest.approx(0, abs=1e-9)
    assert not recwarn.list


@pytest.mark.parametrize("size", [0, 1])
def test_fewer_than_two_regions_have_no_ami(size):
    assert math.isnan(ami(np.zeros(size, int), np.zeros(size, int)))


def entropy(*labelings):
    shares = np.unique(np.column_stack(labelings), axis=0, return_counts=True)[1] / len(labelings[0])
    return -(shares * np.log(shares)).sum()


@given(st.lists(st.tuples(st.integers(-1, 2), st.integers(0, 2)), min_size=3, max_size=3))
def test_chance_is_the_mean_over_all_orders_of_the_regions(pairs):
    a, b = np.array([(0, 0), (0, 1), (1, 1), *pairs]).T
    both = entropy(a) + entropy(b)
    chance = np.mean([both - entropy(a, order) for order in set(permutations(b))])
    assert ami(a, b) == pytest.approx((both - entropy(a, b) - chance) / (both / 2 - chance), abs=1e-9)
