"""Multinomial logistic and ridge regression along a warm-started path of penalties.

Both minimise scikit-learn's objective, with an unpenalised intercept:

    sum of the persons' losses + penalty |weights|^2 / 2        penalty = 1 / C, or alpha

The loss is the log loss, or half the squared error. Two classes take one column of weights.
"""

from dataclasses import dataclass
from math import log10

import numpy as np
from optuna.distributions import BaseDistribution, FloatDistribution
from scipy import optimize, special

from engine.arrays import Floats
from engine.prediction.encoding import Design
from engine.prediction.learner import Learner, Settings, Shap
from engine.prediction.target import Target

STEPS_PER_DECADE = 5
"""Proposals are rounded to 26 values from 0.001 to 100, so that no split needs more fits than that."""
COMMON_LEVELS = 128
"""How many of the commonest levels are rotated with the numbers; the cost is cubic in this."""
TOLERANCE = 0.003
"""The largest gradient at which a fit ends. In the solver's coordinates, 1 is about a standard error."""


@dataclass(frozen=True)
class LinearModel:
    """margins = base + (x - means) weights, where the means are those of the training persons."""

    base: Floats
    weights: Floats
    means: Floats

    def margins(self, design: Design) -> Floats:
        numeric, levels = np.split(self.weights, [design.numbers.shape[1]])
        products: Floats = design.numbers @ numeric + design.one_hot() @ levels
        return products + (self.base - self.means @ self.weights)

    def shap(self, output: int) -> Shap:
        return lambda design: ((design.dense() - self.means) * self.weights[:, output], self.base[output])


class Linear(Learner):
    """L-BFGS in coordinates where the curvature is about 1 in every direction.

    In plain coordinates, correlated columns and levels of very different sizes cost hundreds of
    iterations. So the columns are centred, the numbers and common levels are rotated to their
    principal axes, and each axis is scaled by its curvature under the model without features.
    """

    @staticmethod
    def space(target: Target, persons: int) -> dict[str, BaseDistribution]:
        return {"C" if target.classes else "alpha": FloatDistribution(0.001, 100, log=True)}

    @staticmethod
    def rounded(settings: Settings) -> Settings:
        [(name, value)] = settings.items()
        on_path = 10 ** (round(log10(value) * STEPS_PER_DECADE) / STEPS_PER_DECADE)
        return {name: float(f"{on_path:.3g}")}

    def _prepare(self, train: Design, test: Design) -> None:
        self._test = test
        self._numbers, self._levels = train.numbers, train.one_hot()
        persons, numeric = train.numbers.shape
        sizes = self._levels.sum(axis=0)
        self._means = np.append(train.numbers.mean(axis=0), sizes / persons)

        common = np.argsort(-sizes, kind="stable")[:COMMON_LEVELS]
        self._rotated = np.append(np.arange(numeric), numeric + common)
        ones, means = self._levels[:, common], self._means[self._rotated]
        mixed = ones.T @ train.numbers
        products = np.block([[train.numbers.T @ train.numbers, mixed.T], [mixed, (ones.T @ ones).toarray()]])
        along_axes, self._axes = np.linalg.eigh(products - persons * np.outer(means, means))
        self._squares = persons * self._means * (1 - self._means)
        self._squares[self._rotated] = np.maximum(along_axes, 0)

        # Outputs by persons: sums over the few outputs then run along whole rows.
        if self.classes:
            outputs = np.array([1]) if self.classes == 2 else np.arange(self.classes)
            self._truth = (self.values == outputs[:, None]).astype(np.float64)
            shares = self._truth.mean(axis=1)
            self._curvature = shares * (1 - shares)
            base = special.logit(shares) if self.classes == 2 else np.log(shares) - np.log(shares).mean()
        else:
            self._truth, self._curvature, base = self.values[None, :], np.ones(1), np.zeros(1)
        self._featureless = np.vstack([base, np.zeros((train.width, len(base)))])
        self._path: dict[float, Floats] = {}

    def _predict(self, settings: Settings) -> Floats:
        margins = self.fit(settings).margins(self._test)
        if not self.classes:
            return margins[:, 0]
        probabilities: Floats = (
            special.expit(margins * [-1, 1]) if self.classes == 2 else special.softmax(margins, axis=1)
        )
        return probabilities

    def fit(self, settings: Settings) -> LinearModel:
        """Fit, starting from the solution for the nearest penalty so far."""
        penalty = 1 / settings["C"] if self.classes else settings["alpha"]
        nearest = min(self._path, key=lambda solved: abs(log10(solved / penalty)), default=None)
        start = self._featureless if nearest is None else self._path[nearest]
        solution = self._path[penalty] = self._solve(penalty, start)
        weights = self._rotate(solution[1:], self._axes)
        if self.classes > 2:  # softmax ignores what all classes share, and the optimum has none of it
            weights -= weights.mean(axis=1, keepdims=True)
        return LinearModel(solution[0], weights, self._means)

    def _solve(self, penalty: float, start: Floats) -> Floats:
        """Return the base in the first row and the weights, along the principal axes, below it."""
        curvature = np.outer(np.append(len(self._numbers), self._squares), self._curvature)
        curvature[1:] += penalty
        units = curvature**-0.5

        def objective(position: Floats) -> tuple[float, Floats]:
            loss, gradient = self._objective(position.reshape(units.shape) * units, penalty)
            return loss, (gradient * units).ravel()

        options = {"gtol": TOLERANCE, "ftol": 1e-13, "maxiter": 1000}
        found = optimize.minimize(
            objective, (start / units).ravel(), jac=True, method="L-BFGS-B", options=options
        )
        solution: Floats = found.x.reshape(units.shape) * units
        return solution

    def _objective(self, solution: Floats, penalty: float) -> tuple[float, Floats]:
        weights = self._rotate(solution[1:], self._axes)
        numeric, levels = np.split(weights, [self._numbers.shape[1]])
        margins = np.ascontiguousarray((self._numbers @ numeric + self._levels @ levels).T)
        margins += (solution[0] - self._means @ weights)[:, None]
        loss, errors = self._loss(margins)
        totals = errors.sum(axis=1)
        gradient = np.vstack([(errors @ self._numbers).T, self._levels.T @ errors.T])
        gradient += penalty * weights - np.outer(self._means, totals)
        loss += penalty * float(np.vdot(weights, weights)) / 2
        return loss, np.vstack([totals, self._rotate(gradient, self._axes.T)])

    def _loss(self, margins: Floats) -> tuple[float, Floats]:
        """Return the summed loss and its derivative by each margin."""
        if not self.classes:
            errors = margins - self._truth
            return float(np.vdot(errors, errors)) / 2, errors
        # Of two classes, the first has a margin of 0.
        highest = np.maximum(margins[0], 0) if self.classes == 2 else margins.max(axis=0)
        odds = np.exp(margins - highest)
        total = odds[0] + np.exp(-highest) if self.classes == 2 else odds.sum(axis=0)
        loss = np.sum(np.log(total) + highest) - np.vdot(self._truth, margins)
        return float(loss), odds / total - self._truth

    def _rotate(self, by_column: Floats, axes: Floats) -> Floats:
        turned = by_column.copy()
        turned[self._rotated] = axes @ by_column[self._rotated]
        return turned
