import json
from itertools import permutations

import numpy as np
import polars as pl
import pytest
import shap
import xgboost
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression

from engine.errors import InputError
from engine.explanation.shap_values import Explainer, explain, summarise
from engine.explanation.shuffled import donors
from engine.prediction.boosting import Boosting
from engine.prediction.encoding import Encoder, Features
from engine.prediction.folds import make_folds
from engine.prediction.target import Target
from engine.prediction.tree_shap import Forest
from engine.prediction.tuning import Search
from engine.prediction.workers import workers

pytestmark = pytest.mark.filterwarnings("error")
SETTINGS = {"linear": {"C": 1.0}, "xgb": Boosting.starts[1]}
both = pytest.mark.parametrize("estimator", SETTINGS)


def explained(features, target, estimator, focus, dimensions=(), households=None, jobs=2, seed=0):
    households = np.arange(features.height) if households is None else households
    folds, search = make_folds(target, households, 3, 2), Search(estimator, 2, True)
    return explain(
        features,
        target,
        folds,
        search,
        focus=focus,
        dimensions=dimensions,
        households=households,
        seed=seed,
        jobs=jobs,
    )


def three_by_three():
    """As many classes as features, so that a swapped axis raises no error. f2 alone decides class c."""
    f1, f2 = np.random.default_rng(0).normal(size=(2, 300))
    target = Target(np.where(f2 > 0.4, 2, f1 > 0), ("a", "b", "c"), "macro_auc")
    return pl.DataFrame({"f1": f1, "f2": f2, "f3": 0.0}), target


def design_of(features):
    everyone = np.arange(features.height)
    return Encoder(Features.of(features), everyone).encode(everyone)


@both
def test_the_deciding_feature_ranks_first_and_a_constant_gets_ten_groups(estimator):
    result = explained(*three_by_three(), estimator, focus=2)
    assert result.importance["feature"].to_list() == ["f2", "f1", "f3"]
    assert result.importance["direction"][0] == 1
    assert result.importance.row(2) == ("f3", 0, 0, None, 300)
    assert result.deciles.filter(feature="f3")["persons"].to_list() == [30] * 10
    assert result.selected is None


@both
@pytest.mark.parametrize("levels", [2, 90])
def test_values_and_base_add_up_to_the_raw_output(estimator, levels):
    features, target = three_by_three()
    design = design_of(features.with_columns(place=(np.arange(300) % levels).astype(str)))
    model = Explainer.fit(estimator, design, target, SETTINGS[estimator], 0).model
    for output in range(3):
        values, base = model.shap(output)(design)
        np.testing.assert_allclose(values.sum(axis=1) + base, model.margins(design)[:, output], atol=1e-4)


@both
@pytest.mark.parametrize("focus", [0, 1, 2])
def test_values_equal_those_of_the_shap_package(estimator, focus):
    features, target = three_by_three()
    design = design_of(features.with_columns(kind=np.array(["u", "v", "v"] * 100)))
    ours, x = Explainer.fit(estimator, design, target, SETTINGS[estimator], focus), design.dense()
    if estimator == "xgb":
        x[:, 3:][x[:, 3:] == 0] = np.nan  # the booster was trained on levels that are 1 or absent
        peer, tolerance = shap.TreeExplainer(ours.model.booster), 1e-5
    else:
        model = LogisticRegression(tol=1e-8).fit(x, target.values)
        peer, tolerance = shap.LinearExplainer(model, shap.maskers.Independent(x, max_samples=300)), 0.02
    np.testing.assert_allclose(ours.shap(design), peer.shap_values(x)[:, :, focus], atol=tolerance)


@both
def test_the_other_of_two_classes_has_the_opposite_direction(estimator):
    features, _ = three_by_three()
    target = Target((features["f1"] > 0).to_numpy().astype(np.int64), ("no", "yes"), "macro_auc")
    no, yes = (
        explained(features, target, estimator, focus).importance.row(0, named=True) for focus in (0, 1)
    )
    assert (yes["feature"], yes["direction"], no["direction"]) == ("f1", 1, -1)
    assert no["mean_absolute"] == yes["mean_absolute"]


@both
def test_a_number_is_explained_in_its_own_units(estimator):
    age = np.tile([20.0, 60.0], 100)
    result = explained(pl.DataFrame({"age": age}), Target(1e6 - 500 * age, (), "r2"), estimator, None)
    assert result.importance["importance"][0] == pytest.approx(10_000, rel=0.02)
    assert result.deciles["mean_value"].to_list() == [60] * 5 + [20] * 5


def test_deciles_by_hand():
    table = pl.DataFrame({"x": [None, None, None, *range(3, 20)], "kind": ["a"] * 15 + [None] * 5})
    values = np.column_stack([np.arange(20) - 9.0, [-1.0] * 15 + [3.0] * 5, np.zeros(20)])
    with workers(1) as pool:
        importance, deciles = summarise(Features.of(table), values, pool)
    assert importance.rows() == [
        ("x", 5, 5, 1, 20),
        ("kind=a", 1.4, 1.5, -1, 20),
        ("kind=(missing)", 0, 0, None, 20),
    ]
    assert deciles.head(3).rows() == [
        ("x", 0, 2, -8.5, None, 0, False),
        ("x", 1, 2, -6.5, None, 1, False),  # one person's own value
        ("x", 2, 2, -4.5, 4.5, 2, False),
    ]
    assert deciles.row(17) == ("kind=a", 7, 2, 1, 0.5, 2, True)


def households_with_vectors(seed, count=100):
    random = np.random.default_rng(seed)
    households = np.repeat(np.arange(count), random.integers(1, 7, count))
    vectors = random.normal(size=(count, 4))[households] + random.normal(0, 0.01, (len(households), 4))
    return pl.DataFrame(vectors, schema=["d0", "d1", "d2", "d3"]), households, random


@both
def test_the_planted_dimension_is_selected_on_any_number_of_cores(estimator):
    vectors, households, random = households_with_vectors(0, 500)
    age, noise = random.normal(size=(2, vectors.height))
    features = pl.DataFrame({"age": age}).hstack(vectors)
    target = Target(3 * age - vectors["d2"].to_numpy() + noise, (), "r2")
    one, many = (
        explained(features, target, estimator, None, vectors.columns, households, jobs) for jobs in (1, 3)
    )
    assert one.importance["feature"][0] == "age"
    assert (one.selected.feature, one.selected.direction, one.selected.outranks_shuffled) == ("d2", -1, True)
    assert one.selected == many.selected
    assert_frame_equal(one.deciles, many.deciles, check_exact=True)


@pytest.mark.parametrize(("estimator", "outcomes"), [("linear", 40), ("xgb", 10)])
def test_noise_shared_by_housemates_seldom_outranks_the_copies(estimator, outcomes):
    fooled = 0
    for seed in range(outcomes):
        vectors, households, random = households_with_vectors(seed)
        target = Target(random.normal(size=100)[households], (), "r2")
        result = explained(vectors, target, estimator, None, vectors.columns, households, seed=seed)
        fooled += result.selected.outranks_shuffled
    assert fooled <= 0.1 * outcomes


def test_nothing_is_selected_when_no_dimension_is_used():
    assert explained(*three_by_three(), "xgb", 2, dimensions=["f3"]).selected is None


@given(st.lists(st.integers(0, 12), min_size=2, max_size=50).filter(lambda codes: len(set(codes)) > 1))
def test_housemates_take_their_values_from_one_other_household(codes):
    households = np.array(codes)
    source = households[donors(households, np.random.default_rng(0))]
    assert (source != households).all()
    assert len(set(zip(households, source, strict=True))) == len(set(households)) == len(set(source))


def test_nearest_neighbours_are_not_explained():
    with pytest.raises(InputError, match="no exact SHAP"):
        explained(*three_by_three(), "knn", 2)


def expected(tree, node, person, known):
    """A tree's output when only some features are known: elsewhere both sides count, by their weight."""
    left, right = tree["left_children"][node], tree["right_children"][node]
    if left < 0:
        return tree["split_conditions"][node]
    if (feature := tree["split_indices"][node]) in known:
        value = person[feature]
        goes_left = (
            tree["default_left"][node]
            if np.isnan(value)
            else value < np.float32(tree["split_conditions"][node])
        )
        return expected(tree, left if goes_left else right, person, known)
    weights = tree["sum_hessian"]
    return sum(weights[side] * expected(tree, side, person, known) for side in (left, right)) / weights[node]


@given(st.integers(0, 1000), st.sampled_from([1, 3, 30]), st.sampled_from([0, 1e9]))
def test_tree_shap_is_the_mean_gain_over_all_orders_of_the_features(seed, depth, least_gain):
    random = np.random.default_rng(seed)
    x = np.where(random.random((70, 4)) < 0.2, np.nan, random.integers(6, size=(70, 4))).astype(np.float32)
    settings = {"max_depth": depth, "gamma": least_gain * (seed % 3 == 0), "nthread": 1}
    booster = xgboost.train(settings, xgboost.DMatrix(x, random.normal(size=70)), 2)
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
    gains = np.zeros(4)
    for order in permutations(range(4)):
        outputs = [sum(expected(tree, 0, x[-1], order[:known]) for tree in trees) for known in range(5)]
        gains[list(order)] += np.diff(outputs) / 24
    found = Forest(trees).shap(x)
    np.testing.assert_allclose(found[-1], gains, atol=1e-6)
    np.testing.assert_allclose(
        found, booster.predict(xgboost.DMatrix(x), pred_contribs=True)[:, :-1], atol=1e-5
    )
    np.testing.assert_array_equal(found[3:], Forest(trees).shap(x[3:]))
