"""XGBoost on a matrix that is binned once for all trials."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from threading import Lock

import numpy as np
import xgboost
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution
from scipy import sparse

from engine.arrays import Floats
from engine.devices import FIND_A_GPU, unusable
from engine.prediction.encoding import Design
from engine.prediction.learner import Learner, Settings, Shap
from engine.prediction.target import Target

TREES = 100
BINS = 32
SEED = 42

_SAMPLED = {"subsample": 0.8, "colsample_bytree": 0.8, "colsample_bylevel": 0.5}
_GPU = Lock()
"""One fit at a time has the GPU: the first to use a matrix copies it there, which no other may disturb."""


@dataclass(frozen=True)
class BoostedModel:
    booster: xgboost.Booster

    def margins(self, design: Design) -> Floats:
        margins = self.booster.inplace_predict(_matrix(design), predict_type="margin")
        return np.asarray(margins, np.float64).reshape(len(design), -1)

    def shap(self, output: int) -> Shap:
        """XGBoost's own SHAP values take many minutes for the deep trees that tuning may choose."""
        from engine.prediction.tree_shap import Forest

        saved = json.loads(self.booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
        forest = Forest(
            [tree for tree, owner in zip(saved["trees"], saved["tree_info"], strict=True) if owner == output]
        )
        nobody = xgboost.DMatrix(np.full((1, self.booster.num_features()), np.nan), nthread=1)
        base = self.booster.predict(nobody, pred_contribs=True, approx_contribs=True, strict_shape=True)[
            0, output, -1
        ]

        def of(design: Design) -> tuple[Floats, float]:
            cells = _matrix(design).tocoo()
            persons = np.full(cells.shape, np.nan, np.float32)
            persons[cells.row, cells.col] = cells.data
            return forest.shap(persons), float(base)

        return of


class Boosting(Learner):
    fits_afresh = True
    # Most of the space learns too fast or too little, so a short search needs somewhere sensible to start:
    # shallow trees for a weak signal, and deeper ones for a strong signal.
    starts = (
        {"eta": 0.05, "max_depth": 3, "min_child_weight": 5, "lambda": 10.0, **_SAMPLED},
        {"eta": 0.1, "max_depth": 6, "min_child_weight": 1, "lambda": 3.0, **_SAMPLED},
    )

    @staticmethod
    def space(target: Target, persons: int) -> dict[str, BaseDistribution]:
        return {
            "eta": FloatDistribution(0, 1),
            "max_depth": IntDistribution(2, 50),
            "min_child_weight": IntDistribution(1, 100),
            "subsample": FloatDistribution(0.2, 1),
            "colsample_bytree": FloatDistribution(0.2, 1),
            "colsample_bylevel": FloatDistribution(0.2, 1),
            "lambda": FloatDistribution(0.001, 100, log=True),
        }

    @staticmethod
    def effort(settings: Settings) -> float:
        """A tree has about as many leaves as its weight allows."""
        return settings["subsample"] / settings["min_child_weight"]

    def _prepare(self, train: Design, test: Design) -> None:
        self._train = xgboost.QuantileDMatrix(_matrix(train), self.values, max_bin=BINS, nthread=1)
        self._test = _matrix(test)

    def _predict(self, settings: Settings) -> Floats:
        predicted = np.asarray(self.fit(settings).booster.inplace_predict(self._test), np.float64)
        return np.column_stack([1 - predicted, predicted]) if self.classes == 2 else predicted

    def fit(self, settings: Settings) -> BoostedModel:
        fixed = {"tree_method": "hist", "max_bin": BINS, "seed": SEED, "nthread": 1}
        if self.classes > 2:
            fixed |= {"objective": "multi:softprob", "num_class": self.classes}
        else:
            fixed["objective"] = "binary:logistic" if self.classes else "reg:squarederror"
        if self.device == "cuda":
            return BoostedModel(_grow_on_gpu(fixed | settings, self._train, TREES))
        return BoostedModel(_grow(xgboost.Booster(fixed | settings, [self._train]), self._train, TREES))


def require_gpu() -> None:
    """Refuse unless XGBoost can grow a tree on a GPU."""
    _grow_on_gpu({"nthread": 1}, xgboost.QuantileDMatrix(np.eye(2), [0, 1], nthread=1), 1)


def _grow(booster: xgboost.Booster, train: xgboost.DMatrix, trees: int) -> xgboost.Booster:
    for tree in range(trees):  # xgboost.train does the same, but its callbacks add a twentieth
        booster.update(train, tree)
    return booster


def _grow_on_gpu(settings: Mapping[str, object], train: xgboost.DMatrix, trees: int) -> xgboost.Booster:
    """Return a model that predicts on the CPU, where the persons are.

    Without a GPU, XGBoost only warns and goes on with the CPU. Its configuration then says so.
    """
    if not xgboost.build_info()["USE_CUDA"]:
        fix = "install the package xgboost from PyPI in its place"
        raise unusable("XGBoost", "this build of XGBoost is for the CPU alone", fix)
    with _GPU, xgboost.config_context(verbosity=0):
        try:
            booster = xgboost.Booster({**settings, "device": "cuda"}, [train])
            if json.loads(booster.save_config())["learner"]["generic_param"]["device"] == "cpu":
                raise unusable("XGBoost", "XGBoost finds no GPU", FIND_A_GPU)
            saved = _grow(booster, train, trees).save_raw()
        except xgboost.core.XGBoostError as error:
            if not re.search(r"cudaError|bad_alloc|Memory allocation error", str(error)):
                raise
            reason = f"the GPU failed it: {str(error).splitlines()[0][:200]}"
            fix = "free the GPU's memory, pick another with CUDA_VISIBLE_DEVICES, update its driver"
            raise unusable("XGBoost", reason, fix) from None
        del booster  # and with it what it holds of the GPU's memory
    return xgboost.Booster({"nthread": 1}, model_file=saved)


def _matrix(design: Design) -> sparse.csr_matrix:
    """XGBoost reads an absent cell as missing. That splits a level just as 0 does, and trains faster."""
    numbers = sparse.csr_array(np.ones(design.numbers.shape))  # a number that is 0 must be stored
    # A held-out outlier may lie beyond 32 bits; to a tree it is like any value past the last split.
    numbers.data = design.numbers.clip(-1e30, 1e30).ravel()
    return sparse.csr_matrix(sparse.hstack([numbers, design.one_hot()], "csr", np.float32))
