from datetime import date

import numpy as np
import polars as pl
import pytest
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from engine.errors import InputError
from engine.prediction.encoding import Encoder, Features


def encoded(table, train):
    return Encoder(Features.of(table), np.arange(train)).encode(np.arange(table.height)).dense()


def test_encoding_equals_scikit_learn_fitted_on_the_training_rows():
    random = np.random.default_rng(0)
    numbers = np.where(random.random((60, 3)) < 0.2, np.nan, random.exponential(size=(60, 3)))
    words = np.column_stack([random.choice(list("abc"), 60), random.integers(10, 50, 60).astype(str)])
    table = pl.DataFrame({"u": words[:, 0], "v": words[:, 1]}).hstack(pl.DataFrame(numbers))
    scaler = make_pipeline(SimpleImputer(strategy="median"), StandardScaler()).fit(numbers[:40])
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False).fit(words[:40])
    assert set(words[40:, 1]) - set(words[:40, 1])
    expected = np.hstack([scaler.transform(numbers), one_hot.transform(words)])
    np.testing.assert_allclose(encoded(table, 40), expected, atol=1e-12)


def test_levels_keep_their_declared_order_and_missing_is_one():
    table = pl.DataFrame(
        {
            "school": pl.Series(["high", None, "low"], dtype=pl.Enum(["low", "middle", "high"])),
            "unasked": pl.Series([None] * 3, dtype=pl.String),
        }
    )
    assert Features.of(table).levels == ("school=low", "school=high", "school=(missing)", "unasked=(missing)")
    assert encoded(table, 3).tolist() == [[0, 1, 0, 1], [0, 0, 1, 1], [1, 0, 0, 1]]


def test_columns_that_say_nothing_in_training_are_zero():
    table = pl.DataFrame(
        {"constant": [0.1, 0.1, 0.1, 9e9], "unknown": [None, np.nan, None, 4.0], "empty": None}
    )
    assert not encoded(table, 3).any()


@pytest.mark.parametrize("unit", [1e-250, 1e250])
def test_the_unit_does_not_matter(unit):
    table = pl.DataFrame({"x": [1.0, 4.0, None, -2.0]})
    np.testing.assert_allclose(encoded(table * unit, 4), encoded(table, 4), atol=1e-12)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"x": [1.0, -np.inf]}, '"x" has infinite'),
        ({"x": [date(2020, 1, 1)]}, '"x" holds neither'),
        ({}, "no features"),
    ],
)
def test_unusable_features_are_refused(columns, message):
    with pytest.raises(InputError, match=message):
        Features.of(pl.DataFrame(columns))
