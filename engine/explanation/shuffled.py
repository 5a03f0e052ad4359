"""Whether the selected dimension matters more to a model than dimensions that cannot matter."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from engine.arrays import Floats, Ints
from engine.prediction.encoding import Design
from engine.progress import Progress, silent

REFITS = 19
"""Noise beats one set of copies half the time, and all of 19 sets one time in 20."""
FIRST_REFITS = 4
CLEAR_LEAD = 2.0
"""A dimension that matters this many times as much as any copy in the first refits needs no more of them."""
PERSONS = 500
"""How many persons' SHAP values are averaged in each refit."""


def against_shuffled(
    design: Design,
    dimensions: Sequence[int],
    selected: int,
    households: Ints,
    refit_shap: Callable[[Design, Ints], Floats],
    seed: int,
    pool: Executor,
    progress: Progress = silent,
) -> tuple[float, float]:
    """Return the mean absolute SHAP value of column `selected`, and the highest that a copy reached.

    Each refit gets a shuffled copy of all `dimensions` beside the real ones. `refit_shap` fits on a
    design and returns the SHAP values of some of its rows. The first value is a mean over the refits.
    """
    numeric = design.numbers.shape[1]

    def refit(number: int) -> tuple[float, float]:
        random = np.random.default_rng([seed, number])
        copies = design.numbers[:, dimensions][donors(households, random)]
        widened = replace(design, numbers=np.hstack([design.numbers, copies]))
        importance = np.abs(refit_shap(widened, random.permutation(len(design))[:PERSONS])).mean(axis=0)
        return importance[selected], importance[numeric : numeric + len(dimensions)].max()

    results: list[tuple[float, float]] = []
    for numbers in (range(FIRST_REFITS), range(FIRST_REFITS, REFITS)):
        for result in pool.map(refit, numbers):
            results.append(result)
            progress(len(results), REFITS)
        real, shuffled = float(np.mean([own for own, _ in results])), float(max(copy for _, copy in results))
        if not shuffled < real <= CLEAR_LEAD * shuffled:
            break
    return real, shuffled


def donors(households: Ints, random: np.random.Generator) -> Ints:
    """Return whose values each person gets: every household takes those of another of about its size.

    Housemates have nearly the same vector, which lets a model learn any outcome that they share by
    heart. Copies shuffled person by person would lack that power, and lose to real dimensions on noise.
    """
    _, household_of, sizes = np.unique(households, return_inverse=True, return_counts=True)
    by_size = np.lexsort([random.random(len(sizes)), sizes])
    donor_of = np.empty_like(by_size)
    donor_of[by_size] = np.roll(by_size, -1)

    members = np.lexsort([random.random(len(households)), household_of])
    starts = np.cumsum(sizes) - sizes
    own = household_of[members]
    place, donor = np.arange(len(members)) - starts[own], donor_of[own]
    taken = np.empty_like(members)
    taken[members] = members[starts[donor] + place % sizes[donor]]
    return taken
