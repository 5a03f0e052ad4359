import numpy as np
import polars as pl
import pytest
import xgboost
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from engine.prediction.boosting import BINS, Boosting
from engine.prediction.encoding import Encoder, Features
from engine.prediction.target import Target
from engine.prediction.tuning import bind

TRAIN, TEST = np.arange(500), np.arange(500, 600)


def case(estimator, classes, levels):
    """Return our learner, and the dense training matrix, training outcome and test matrix for its peer."""
    random = np.random.default_rng(classes)
    x = random.normal(size=(600, 4)) + random.normal(size=(600, 1))
    place, kind = random.integers(0, levels, 600), random.integers(0, 3, 600)
    latent = x[:, 0] - x[:, 1] + np.sin(place) + kind + random.normal(size=600)
    if classes:
        codes = np.digitize(latent, np.linspace(0, 2, classes - 1))
        target = Target(codes, tuple("abcd"[:classes]), "macro_auc")
    else:
        target = Target(latent, (), "r2")
    table = pl.DataFrame(x).with_columns(place=place.astype(str), kind=kind.astype(str))
    features = Features.of(table)
    dense = Encoder(features, TRAIN).encode(np.arange(600)).dense()
    return bind(estimator, features, target, TRAIN, TEST), dense[TRAIN], target.values[TRAIN], dense[TEST]


def predicted_by(peer, x, y, test):
    return getattr(peer.fit(x, y), "predict_proba", peer.predict)(test)


@pytest.mark.parametrize("levels", [5, 250])
@pytest.mark.parametrize("classes", [0, 2, 4])
def test_the_linear_path_equals_scikit_learn(classes, levels):
    learner, *data = case("linear", classes, levels)
    for value in (1.0, 0.001, 100.0, 0.63):
        peer = LogisticRegression(C=value, solver="newton-cg", tol=1e-9) if classes else Ridge(alpha=value)
        ours = learner.predict({"C" if classes else "alpha": value})
        np.testing.assert_allclose(ours, predicted_by(peer, *data), atol=0.02)
        assert np.abs(ours - predicted_by(peer, *data)).mean() < 0.003


@pytest.mark.parametrize("levels", [5, 250])
@pytest.mark.parametrize("classes", [0, 2, 4])
def test_every_k_from_one_search_equals_scikit_learn(classes, levels):
    learner, *data = case("knn", classes, levels)
    for k in (2, 17, 100):
        peer = KNeighborsClassifier(k) if classes else KNeighborsRegressor(k)
        np.testing.assert_allclose(learner.predict({"n_neighbors": k}), predicted_by(peer, *data), atol=1e-12)


def test_equally_near_neighbours_are_not_taken_in_file_order():
    features = Features.of(pl.DataFrame({"same": ["a"] * 1000}))
    target = Target(np.arange(1000) // 500, ("a", "b"), "macro_auc")
    shares = bind("knn", features, target, np.arange(1000), np.arange(1)).predict({"n_neighbors": 100})
    assert shares[0, 1] == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize("levels", [5, 250])
@pytest.mark.parametrize("classes", [0, 2, 4])
def test_a_reused_matrix_gives_what_xgboost_gives_afresh(classes, levels):
    learner, *data = case("xgb", classes, levels)
    learner.predict(Boosting.starts[1])
    settings = {"eta": 0.05, "max_depth": 2, "min_child_weight": 3, "subsample": 0.8, "colsample_bytree": 0.7}
    kind = xgboost.XGBClassifier if classes else xgboost.XGBRegressor
    peer = kind(n_estimators=100, max_bin=BINS, random_state=42, n_jobs=1, **settings)
    np.testing.assert_allclose(learner.predict(settings), predicted_by(peer, *data), atol=1e-4)
