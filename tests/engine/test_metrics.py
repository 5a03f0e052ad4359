import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import r2_score, roc_auc_score

from engine.prediction.metrics import other_scores, score
from engine.prediction.target import Target


@given(st.integers(2, 6), st.sampled_from(["macro", "weighted"]), st.integers(0, 1000))
def test_auc_with_ties_equals_scikit_learn(classes, average, seed):
    random = np.random.default_rng(seed)
    codes = np.append(np.arange(classes), random.integers(0, classes, 40))
    votes = random.multinomial(4, np.ones(classes) / classes, len(codes)) / 4
    expected = roc_auc_score(codes, votes if classes > 2 else votes[:, 1], multi_class="ovr", average=average)
    assert score(Target(codes, tuple("abcdef"[:classes]), f"{average}_auc"), votes) == pytest.approx(expected)


@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_r2_equals_scikit_learn_in_any_unit(unit):
    values, predicted = np.random.default_rng(0).normal(size=(2, 50))
    assert score(Target(values * unit, (), "r2"), predicted * unit) == pytest.approx(
        r2_score(values, predicted)
    )


@pytest.mark.parametrize(
    ("target", "predicted"),
    [
        (Target(np.array([0, 1, 1]), ("a", "b", "c"), "macro_auc"), np.eye(3)),
        (Target(np.ones(3), (), "r2"), np.ones(3)),
    ],
)
def test_an_undefined_score_is_never_a_number(target, predicted):
    with pytest.raises(ValueError, match="does not exist"):
        score(target, predicted)


def test_other_scores_by_hand():
    target = Target(np.array([0, 0, 1, 1, 2]), ("a", "b", "c"), "macro_auc")
    scores = other_scores(target, np.eye(3)[[0, 1, 1, 1, 1]])
    assert scores == pytest.approx(
        {
            "accuracy": 3 / 5,
            "precision": (1 + 1 / 2) / 2,  # c is never predicted
            "recall": (1 / 2 + 1 + 0) / 3,
            "f1": (2 / 3 + 2 / 3 + 0) / 3,
            "average_precision": (0.7 + 0.5 + 0.2) / 3,
        }
    )
    assert other_scores(Target(np.array([1.0, 5.0]), (), "r2"), np.array([2.0, 2.0])) == {"mse": 5, "mae": 2}
