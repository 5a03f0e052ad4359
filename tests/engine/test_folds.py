import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.errors import InputError
from engine.prediction.folds import make_folds
from engine.prediction.target import Target


def classes(codes):
    return Target(np.array(codes), tuple("abcdefghijklmnopqrs"[: max(codes) + 1]), "macro_auc")


def number(values):
    return Target(np.array(values, float), (), "r2")


def held_out(folds):
    for fold, inner in enumerate(folds.inner):
        yield folds.outer == fold
        yield from (inner == part for part in range(inner.max() + 1))


def assert_sound(folds, target, households, outer, inner):
    parts = list(held_out(folds))
    assert len(parts) == outer * (inner + 1)
    for part in parts:
        assert not set(households[part]) & set(households[~part])
        assert len(set(target.values[part])) >= max(2, len(target.classes))
    np.testing.assert_array_equal(folds.inner == -1, folds.outer == np.arange(outer)[:, None])


def test_four_households_cannot_fill_five_folds():
    with pytest.raises(InputError, match="4 households cannot fill 5 folds"):
        make_folds(classes([0, 1] * 20), np.arange(40) // 10, 5, 3)


def test_inner_folds_need_households_too():
    with pytest.raises(InputError, match="at least 7"):
        make_folds(classes([0, 1] * 30), np.arange(60) // 10, 5, 5)


def test_shuffled_folds_stay_stratified():
    target, households = classes([1] * 40 + [0] * 160), np.arange(200) // 2
    folds = make_folds(target, households, 5, 4)
    assert_sound(folds, target, households, 5, 4)
    assert {(part.sum(), target.values[part].sum()) for part in held_out(folds)} == {(40, 8)}
    assert (np.diff(folds.outer[40:]) != 0).sum() > 40


def test_a_small_class_is_refused_by_name():
    with pytest.raises(InputError, match=r'class "c" is too small.* 3 respondents') as refusal:
        make_folds(classes([0] * 90 + [1] * 87 + [2] * 3), np.arange(180), 5, 5)
    assert all(option in refusal.value.fix for option in ("min_class", "recode", "exclude"))


def test_a_large_class_in_few_households_is_refused():
    households = np.append(np.arange(100), 100 + np.arange(60) // 10)
    with pytest.raises(InputError, match=r'"b".* 60 respondents in 6 households'):
        make_folds(classes([0] * 100 + [1] * 60), households, 5, 5)


@given(st.lists(st.integers(1, 12), min_size=7, max_size=12), st.integers(0, 1000))
def test_a_class_in_just_enough_households_is_accepted(sizes, seed):
    random = np.random.default_rng(seed)
    households = np.append(np.repeat(np.arange(len(sizes)), sizes), random.integers(0, 60, 200))
    target = classes([2] * sum(sizes) + random.integers(0, 2, 200).tolist())
    assert_sound(make_folds(target, households, 5, 5), target, households, 5, 5)


def test_many_classes_in_mixed_households_are_spread_evenly():
    random = np.random.default_rng(0)
    households = random.integers(0, 3000, 6000) * 7
    households[:300] = 1  # a care home
    target = classes(random.choice(19, 6000, p=np.arange(1, 20) / 190).tolist())
    folds = make_folds(target, households, 5, 3)
    assert_sound(folds, target, households, 5, 3)
    counts = np.array([np.bincount(target.values[folds.outer == fold]) for fold in range(5)])
    assert np.ptp(counts, axis=0).max() <= 2
    np.testing.assert_array_equal(folds.inner, make_folds(target, households, 5, 3).inner)


def test_a_scale_is_stratified_and_a_rare_answer_is_no_obstacle():
    target = number([0] + [3] * 20 + [5] * 50 + [9] * 29)
    folds = make_folds(target, np.arange(100), 5, 5)
    assert np.bincount(folds.outer[target.values == 3]).tolist() == [4] * 5
    assert np.bincount(folds.outer).tolist() == [20] * 5


def test_a_number_that_is_nearly_always_zero_varies_in_every_fold():
    target, households = number([0] * 2000 + list(range(1, 23))), np.arange(2022)
    assert_sound(make_folds(target, households, 5, 5), target, households, 5, 5)


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (number([1] * 50), "does not vary"),
        (classes([0] * 50), "does not vary"),
        (number([0] * 47 + [1, 2, 3]), "R2 does not exist"),
        (number(range(9)), "R2 does not exist"),
        (number([*range(49), np.inf]), "infinite"),
    ],
)
def test_an_outcome_without_a_score_is_refused(target, message):
    with pytest.raises(InputError, match=message):
        make_folds(target, np.arange(len(target.values)), 5, 3)


def test_one_fold_is_refused():
    with pytest.raises(InputError, match="at least 2 folds"):
        make_folds(classes([0, 1] * 20), np.arange(40), 1, 3)
