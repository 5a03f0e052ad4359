"""Stratified outer and inner folds that keep households whole."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from engine.arrays import Ints
from engine.errors import InputError
from engine.prediction.target import Target

OUTER_SEED = 42
INNER_SEED = 43
NAMED_FROM = 3
"""A class of fewer respondents may be somebody's own words, which no message repeats."""
FEW_VALUES = 20
"""A number with at most this many distinct values is stratified on them."""


@dataclass(frozen=True)
class Folds:
    """`outer[i]` is the fold that holds out row i. `inner[f, i]` is its inner fold when f is held out.

    `inner[f]` is -1 for the rows of outer fold f.
    """

    outer: Ints
    inner: Ints


def make_folds(
    target: Target, households: Ints, folds: int, inner_folds: int, unit: str = "household"
) -> Folds:
    """Split the respondents so that every fold, outer and inner, can be scored; or refuse.

    `households` are the groups that stay whole, and `unit` is what a refusal calls one, such as "region".
    """
    _check_outcome_varies(target)
    _check_enough_households(households, folds, inner_folds, unit)
    # Folds are balanced in persons. Where a few large households then leave a fold without some class,
    # balancing the households that hold each class may still fill it.
    for by_household in (False, True):
        strata = _strata(target, by_household)
        outer = _deal(strata, households, folds, by_household, OUTER_SEED)
        inner = np.full((folds, len(outer)), -1, np.int64)
        for fold in range(folds):
            rows = outer != fold
            inner[fold, rows] = _deal(strata[rows], households[rows], inner_folds, by_household, INNER_SEED)
        split = Folds(outer, inner)
        if (refusal := _refusal(target, households, split, inner_folds, unit)) is None:
            break
        if by_household:
            raise refusal
    return split


def _check_outcome_varies(target: Target) -> None:
    if not np.isfinite(target.values).all():
        raise InputError(
            "The outcome has infinite or missing values.", "correct them, or declare them under `missing`."
        )
    if len(np.unique(target.values)) < 2:
        raise InputError(
            "The outcome does not vary among the respondents, so there is nothing to predict.",
            "check the outcome's `column`, `recode` and `exclude`.",
        )


def _fewest_households(folds: int, inner_folds: int) -> int:
    """Return how many it takes to fill every outer fold, and every inner fold of what is left."""
    return next(n for n in count(folds) if n * (folds - 1) // folds >= inner_folds)


def _check_enough_households(households: Ints, folds: int, inner_folds: int, unit: str) -> None:
    if min(folds, inner_folds) < 2:
        raise InputError(
            "Cross-validation needs at least 2 folds and 2 inner folds.",
            "raise `folds` and `inner_folds` under [prediction].",
        )
    present, needed = len(np.unique(households)), _fewest_households(folds, inner_folds)
    if present < needed:
        units = "respondents" if present == len(households) else f"{unit}s"
        raise InputError(
            f"{present} {units} cannot fill {folds} folds with {inner_folds} inner folds each; "
            f"that takes at least {needed}.",
            f"lower `folds` or `inner_folds` under [prediction], or check the `{unit}` column.",
        )


def _strata(target: Target, by_household: bool) -> Ints:
    if target.classes:
        return target.values
    _, codes, sizes = np.unique(target.values, return_inverse=True, return_counts=True)
    if by_household:  # the second attempt: spread those who differ from the commonest value
        return np.where(codes == sizes.argmax(), 0, 1)
    return codes if len(sizes) <= FEW_VALUES else np.zeros_like(codes)


def _deal(strata: Ints, households: Ints, folds: int, by_household: bool, seed: int) -> Ints:
    """Return each row's fold.

    Households go one by one, the weightiest first, to the fold where they add least to

        sum over folds f and strata s of load[f, s]^2 / total[s]

    which is lowest when every stratum is spread evenly. Households of the same make-up are
    interchangeable, so they are shuffled and placed together, in one vectorised step.
    """
    random = np.random.default_rng(seed)
    _, household_of = np.unique(households, return_inverse=True)
    kind_of, loads = _kinds(strata, household_of, random)
    members = np.bincount(kind_of)
    if by_household:
        loads = np.minimum(loads, 1)
    weights = 1 / np.maximum(members @ loads, 1)
    if by_household:
        weights **= 3  # a rare class must get its way against all the common ones together
    # The size of the fold acts as one more stratum, with just enough weight to settle ties.
    loads = np.column_stack([loads, loads.sum(axis=1)])
    weights = np.append(weights, weights.min() / 100)

    shuffled = random.permutation(len(kind_of))
    of_kind = np.split(shuffled[np.argsort(kind_of[shuffled], kind="stable")], np.cumsum(members)[:-1])
    steps = loads**2 @ weights
    fold_of = np.empty(len(kind_of), np.int64)
    filled = np.zeros((folds, loads.shape[1]))
    for kind in np.argsort(-steps, kind="stable"):
        # costs[f, j] is what the j-th household of this kind would add in fold f.
        costs = (filled @ (loads[kind] * weights))[:, None] + steps[kind] * np.arange(members[kind])
        chosen = np.argsort(costs, axis=None, kind="stable")[: members[kind]] // members[kind]
        fold_of[of_kind[kind]] = chosen
        filled += np.bincount(chosen, minlength=folds)[:, None] * loads[kind]
    return fold_of[household_of]


def _kinds(strata: Ints, household_of: Ints, random: np.random.Generator) -> tuple[Ints, Ints]:
    """Return each household's kind, and for each kind its number of persons in every stratum."""
    # A sum of one random 64-bit number per stratum tells make-ups apart without a table of all households.
    marks = random.integers(2**64, size=strata.max() + 1, dtype=np.uint64)
    signatures = np.zeros(household_of.max() + 1, np.uint64)
    np.add.at(signatures, household_of, marks[strata])
    _, kind_of, members = np.unique(signatures, return_inverse=True, return_counts=True)
    persons = np.zeros((len(members), len(marks)), np.int64)
    np.add.at(persons, (kind_of[household_of], strata), 1)
    return kind_of, persons // members[:, None]


def _held_out(values: np.ndarray, split: Folds, inner_folds: int) -> Iterator[np.ndarray]:
    for fold, inner in enumerate(split.inner):
        yield values[split.outer == fold]
        yield from (values[inner == part] for part in range(inner_folds))


def _refusal(
    target: Target, households: Ints, split: Folds, inner_folds: int, unit: str
) -> InputError | None:
    """Return why some fold could not be scored, if that is so."""
    folds = len(split.inner)
    parts = _held_out(target.values, split, inner_folds)
    if not target.classes:
        if all(len(part) and part.min() < part.max() for part in parts):
            return None
        return InputError(
            f"Too few respondents differ in the outcome for {folds} folds with {inner_folds} inner folds "
            "each: R2 does not exist for a fold in which everyone has the same value.",
            "lower `folds` or `inner_folds` under [prediction], or predict an outcome that varies more.",
        )
    fewest = np.min([np.bincount(part, minlength=len(target.classes)) for part in parts], axis=0)
    if fewest.all():
        return None
    holders = {
        code: len(np.unique(households[target.values == code])) for code in np.flatnonzero(fewest == 0)
    }
    code = min(holders, key=holders.__getitem__)
    persons = np.sum(target.values == code)
    which = f'The class "{target.classes[code]}"' if persons >= NAMED_FROM else "One class"
    return InputError(
        f"{which} is too small to appear in each of {folds} folds and their "
        f"{inner_folds} inner folds: it has {persons} respondents in {holders[code]} "
        f"{unit}s, and it takes at least {_fewest_households(folds, inner_folds)} {unit}s.",
        "under the outcome, pool rare classes with `min_class`, merge this one into another with `recode`, "
        "or drop it with `exclude`.",
    )
