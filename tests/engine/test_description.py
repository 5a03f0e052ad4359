import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from engine.prediction.description import associations, describe_levels, describe_numbers


@given(st.integers(0, 1000))
def test_associations_agree_with_scipy(seed):
    random = np.random.default_rng(seed)
    x, two, many = random.normal(size=80), random.integers(2, size=80), random.integers(4, size=80)
    y = x + two + many + random.normal(size=80)
    table = pl.DataFrame({"x": x, "y": y, "two": two.astype(str), "many": many.astype(str)})
    table = pl.concat([table, table.clear(3)])
    found = {(a, b): (measure, value, n) for a, b, measure, value, n in associations(table).rows()}
    f = stats.f_oneway(*(y[many == level] for level in range(4))).statistic
    crossed = stats.contingency.crosstab(two, many).count
    assert found["x", "y"] == ("pearson", pytest.approx(stats.pearsonr(x, y)[0]), 80)
    assert found["y", "two"] == ("point_biserial", pytest.approx(stats.pointbiserialr(two, y)[0]), 80)
    assert found["y", "many"] == ("correlation_ratio", pytest.approx(np.sqrt(3 * f / (3 * f + 76))), 80)
    assert found["two", "many"] == (
        "cramers_v",
        pytest.approx(stats.contingency.association(crossed), abs=1e-7),
        80,
    )


def test_a_variable_that_does_not_vary_has_no_association():
    table = pl.DataFrame(
        {"x": [1.0, 2, 3], "same": [1.0] * 3, "one": ["a"] * 3, "none": pl.Series([None] * 3, dtype=str)}
    )
    assert associations(table)["value"].to_list() == [None] * 6


def test_the_sample_is_described_with_its_gaps():
    table = pl.DataFrame({"age": [20.0, 40, None, 60], "level": ["10", "9", None, "9"]})
    assert describe_numbers(table).rows() == [("age", 3, 1, 40, 20)]
    assert describe_levels(table).rows() == [
        ("level", "9", 2, 0.5),
        ("level", "10", 1, 0.25),
        ("level", None, 1, 0.25),
    ]
