"""Exact tree SHAP beside XGBoost's own, for 100 trees on 17,000 persons with 32 features, on one core."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
import xgboost

from benchmarks.measuring import Options, Row, faster, timed
from engine.prediction.boosting import Boosting
from engine.prediction.encoding import Encoder, Features
from engine.prediction.target import Target

_PERSONS, _WIDTH = 17_000, 32


def run(options: Options) -> Iterator[Row]:
    random, everyone = np.random.default_rng(0), np.arange(_PERSONS)
    x = random.normal(size=(_PERSONS, _WIDTH))
    target = Target(
        (x[:, 0] * x[:, 1] > 2 * random.normal(size=_PERSONS)).astype(int), ("no", "yes"), "macro_auc"
    )
    design = Encoder(Features.of(pl.DataFrame(x)), everyone).encode(everyone)
    learner = Boosting(design, target, design.take(everyone[:0]))
    for depth, persons in ((3, 16_384), (6, 4_096), (45, 128)):
        model = learner.fit({**Boosting.starts[1], "max_depth": depth})
        explain, some = model.shap(0), design.take(everyone[:persons])
        explain(design.take(everyone[:1]))
        _, ours = timed(partial(explain, some))
        _, peer = timed(partial(model.booster.predict, xgboost.DMatrix(some.numbers), pred_contribs=True))
        yield faster(f"trees {depth} deep", persons / ours, persons / peer, "/s", target=2)
