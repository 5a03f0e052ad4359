"""What every estimator offers to tuning and to SHAP."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, Protocol

import numpy as np
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution

from engine.arrays import Floats
from engine.devices import Device
from engine.prediction.encoding import Design, Scale
from engine.prediction.target import Target

Settings = dict[str, float]
Shap = Callable[[Design], tuple[Floats, float]]
"""Gives the SHAP values of some persons (persons by columns) and the base value. Threads may share it."""


class Learner(ABC):
    """An estimator bound to one split. It keeps whatever can be reused from one trial to the next."""

    starts: ClassVar[tuple[Settings, ...]] = ()
    """Trials that the search begins with."""
    fits_afresh: ClassVar[bool] = False
    """Whether each trial is a fit of its own. Such trials can run side by side, and are worth pruning."""

    def __init__(self, train: Design, target: Target, test: Design, device: Device = "cpu") -> None:
        """Only XGBoost can fit on another device than the CPU."""
        self.device = device
        self.classes = len(target.classes)
        # A number is learnt in standard units: XGBoost computes in 32 bits, and tolerances are absolute.
        self.scale = None if self.classes else Scale.fit(target.values)
        self.values = self.scale.standardise(target.values) if self.scale else target.values
        self._prepare(train, test)

    @staticmethod
    @abstractmethod
    def space(target: Target, persons: int) -> dict[str, BaseDistribution]:
        """Return the search space, for training sets of at least so many persons."""

    @classmethod
    def searched(cls, has_classes: bool) -> dict[str, tuple[str, float, float]]:
        """Return the scale and the two ends of each setting's range, with persons to spare."""
        target = Target(np.zeros(0), ("no", "yes") if has_classes else (), "")
        return {
            name: (
                "log" if span.log else "integer" if isinstance(span, IntDistribution) else "linear",
                span.low,
                span.high,
            )
            for name, span in cls.space(target, sys.maxsize).items()
            if isinstance(span, IntDistribution | FloatDistribution)
        }

    @staticmethod
    def rounded(settings: Settings) -> Settings:
        """Return the settings that are tried when these are proposed."""
        return settings

    @staticmethod
    def effort(settings: Settings) -> float:
        """Return what ranks fits by their time. Starting the longest first keeps all threads busy."""
        return 0

    def predict(self, settings: Settings) -> Floats:
        """Fit, and return each test person's class probabilities or number."""
        predicted = self._predict(settings)
        return self.scale.restore(predicted) if self.scale else predicted

    @abstractmethod
    def _prepare(self, train: Design, test: Design) -> None: ...

    @abstractmethod
    def _predict(self, settings: Settings) -> Floats: ...


class Model(Protocol):
    """A fitted model with one output for a number (in standard units) or two classes, else one per class."""

    def margins(self, design: Design) -> Floats:
        """Return the raw outputs, persons by outputs."""

    def shap(self, output: int) -> Shap:
        """Return the function that explains one output."""
