import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from engine.bins import equal_count_bins


def test_ties_are_split_in_the_order_given():
    assert equal_count_bins([5, 1, 1, 1, 9, 1, 7], 3).tolist() == [1, 0, 0, 0, 2, 1, 2]


@given(st.lists(st.integers(0, 5), max_size=60), st.integers(1, 12))
def test_bins_follow_the_definition(values, k):
    expected = np.zeros(len(values), int)
    for rank, item in enumerate(sorted(range(len(values)), key=values.__getitem__)):
        expected[item] = rank * k // len(values)
    np.testing.assert_array_equal(equal_count_bins(values, k), expected)
