import json
import threading

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_info, threadpool_limits

from engine.prediction import nested
from engine.prediction.folds import make_folds
from engine.prediction.learner import Learner
from engine.prediction.nested import cross_validate
from engine.prediction.target import CHANCE, Target
from engine.prediction.tuning import Search
from engine.prediction.verdicts import paired

pytestmark = pytest.mark.filterwarnings("error")
ESTIMATORS = ["linear", "knn", "xgb"]


def two_classes(flags):
    return Target(flags.astype(np.int64), ("no", "yes"), "macro_auc")


def planted(persons=240):
    random = np.random.default_rng(0)
    x = random.normal(size=(persons, 3))
    target = two_classes(2 * x[:, 0] + random.normal(size=persons) > 0)
    return pl.DataFrame(x), target, make_folds(target, np.arange(persons) // 2, 3, 3)


def test_scores_equal_those_of_a_plain_pipeline():
    features, target, folds = planted()
    result = cross_validate(features, target, folds, Search("linear", 14, False), jobs=1)
    x, y = features.to_numpy(), target.values

    def plain(settings, train, test):
        model = make_pipeline(StandardScaler(), LogisticRegression(**json.loads(settings), tol=1e-8))
        return roc_auc_score(y[test], model.fit(x[train], y[train]).predict_proba(x[test])[:, 1])

    for row in result.scores.iter_rows(named=True):
        train, inner, settings = folds.outer != row["fold"], folds.inner[row["fold"]], row["settings"]
        inner_scores = [plain(settings, train & (inner != part), inner == part) for part in range(3)]
        assert row["score"] == pytest.approx(plain(settings, train, ~train), abs=1e-3)
        assert row["train_score"] == pytest.approx(plain(settings, train, train), abs=1e-3)
        assert row["inner_score"] == pytest.approx(np.mean(inner_scores), abs=1e-3)
        assert row["inner_score"] == result.trials.filter(fold=row["fold"])["inner_score"].max()
        assert (row["persons"], row["train_persons"]) == ((~train).sum(), train.sum())
    assert result.other_scores.shape == (3 * 5, 3)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_results_depend_on_neither_cores_nor_memory(estimator, monkeypatch, capfd):
    data, search, calls = planted(), Search(estimator, 15, True), []
    many = cross_validate(*data, search, jobs=3, progress=lambda *counts, **_: calls.append(counts))
    monkeypatch.setattr(nested, "TUNING_BYTES", 1)
    one = cross_validate(*data, search, jobs=1)
    for table in ("scores", "trials", "other_scores"):
        assert_frame_equal(getattr(one, table), getattr(many, table), check_exact=True)
    assert one.scores["score"].mean() > 0.85
    assert calls == [(done, 45) for done in range(1, 46)]
    assert capfd.readouterr() == ("", "")


def test_fits_run_in_as_many_threads_as_jobs_and_start_none(monkeypatch):
    threads, limits, predict = set(), set(), Learner.predict
    together = threading.Barrier(2)

    def watched(self, settings):
        if threading.get_ident() not in threads:
            threads.add(threading.get_ident())
            limits.update(library["num_threads"] for library in threadpool_info())
            together.wait(timeout=60)
        return predict(self, settings)

    monkeypatch.setattr(Learner, "predict", watched)
    with threadpool_limits(4):
        before = threadpool_info()
        cross_validate(*planted(), Search("xgb", 2, False), jobs=2)
        assert threadpool_info() == before
    assert (len(threads), limits) == (2, {1})


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_tuning_never_sees_the_held_out_rows(estimator):
    features, target, folds = planted()
    features = features.with_columns(kind=np.array(["a", "b"] * 120))
    held_out = pl.Series(folds.outer == 0)
    altered = features.with_columns(
        column_0=pl.when(held_out).then(1e6).otherwise("column_0"),
        kind=pl.when(held_out).then(pl.lit("new")).otherwise("kind"),
    )
    flipped = two_classes(target.values != (folds.outer == 0))
    search = Search(estimator, 3, False)
    before = cross_validate(features, target, folds, search, jobs=1)
    after = cross_validate(altered, flipped, folds, search, jobs=1)
    assert_frame_equal(before.trials.filter(fold=0), after.trials.filter(fold=0), check_exact=True)
    assert before.scores["train_score"][0] == after.scores["train_score"][0]
    assert before.scores["score"][0] != after.scores["score"][0]


def test_pruning_keeps_the_best_of_ten_trials():
    data = planted(600)
    whole, pruned = (cross_validate(*data, Search("xgb", 10, prune), jobs=2) for prune in (False, True))
    assert not whole.trials["pruned"].any()
    assert pruned.trials["pruned"].sum() == 3 * 8 == pruned.trials["inner_score"].null_count()
    assert_frame_equal(pruned.trials.filter(~pl.col("pruned")), whole.trials.filter(~pruned.trials["pruned"]))
    np.testing.assert_allclose(pruned.scores["inner_score"], whole.scores["inner_score"], atol=0.005)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("members", [1, 4])
def test_noise_scores_at_chance_even_when_housemates_share_it(estimator, members):
    random = np.random.default_rng(1)
    households = np.arange(1200) // members
    features = pl.DataFrame(random.normal(size=(1200, 8))[households] + random.normal(0, 0.01, (1200, 8)))
    target, search = two_classes(random.random(1200)[households] < 0.4), Search(estimator, 7, True)
    scores = cross_validate(features, target, make_folds(target, households, 5, 2), search, jobs=2).scores
    assert paired(scores["score"].to_numpy() - CHANCE["macro_auc"]).verdict == "no clear difference"
    assert scores["score"].mean() == pytest.approx(0.5, abs=0.07)
    if members > 1 and estimator != "linear":  # the trap is real
        split_up = make_folds(target, np.arange(1200), 5, 2)
        assert cross_validate(features, target, split_up, search, jobs=2).scores["score"].mean() > 0.6


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_forty_awkward_rows_on_a_huge_scale(estimator):
    x = np.random.default_rng(2).normal(size=40)
    features = pl.DataFrame({"x": x * 1e100, "same": 0.1, "empty": None, "nobody": np.full(40, np.nan)})
    target = Target(5e60 + x * 1e60, (), "r2")
    result = cross_validate(
        features, target, make_folds(target, np.arange(40), 5, 3), Search(estimator, 12, True), jobs=2
    )
    assert result.scores["score"].mean() > 0.7


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_nineteen_classes_from_hundreds_of_places(estimator):
    place = np.arange(342 * 8) % 342
    target = Target(place % 19, tuple(map(str, range(19))), "weighted_auc")
    features = pl.DataFrame({"place": place.astype(str), "province": (place % 19 // 2).astype(str)})
    folds = make_folds(target, np.arange(len(place)), 2, 2)
    assert (
        cross_validate(features, target, folds, Search(estimator, 1, True), jobs=2).scores["score"].min()
        > 0.95
    )
