"""The beta regression and the paired verdicts, against the published trust scores and planted effects."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import tiescope
from engine.comparison.contrasts import contrasts, predictive_check
from engine.comparison.factors import with_all_settings
from engine.comparison.pairing import factor_verdicts, score_summary
from engine.comparison.regression import fit

LEVELS = ["factor", "level_1", "level_2"]


def test_the_published_contrasts(shared, cli):
    found = cli("compare", shared / "checks" / "trust_scores.csv.gz", "--csv").table
    expected = pl.read_csv(shared / "checks" / "trust_contrasts.csv", infer_schema_length=None)
    both = expected.join(found, on=LEVELS)
    assert both.height == found.height == 25
    for source, tolerances in (("laplace", (1e-4, 3e-4)), ("published", (7e-4, 1e-3))):
        np.testing.assert_allclose(both["estimate"], both[source], rtol=0, atol=tolerances[0])
        for end in ("lower", "upper"):
            np.testing.assert_allclose(both[end], both[f"{source}_{end}"], rtol=0, atol=tolerances[1])


def test_the_paired_table(shared):
    found = pl.from_pandas(tiescope.compare(shared / "checks" / "trust_scores.csv.gz", paired=True))
    expected = pl.read_csv(shared / "checks" / "trust_paired.csv").rename({"mean_difference": "difference"})
    both = expected.join(found, on=["subset", "estimator", "level_1", "level_2"], maintain_order="left")
    assert both.height == 8
    for column in expected.columns[4:]:
        np.testing.assert_allclose(both[column], both[f"{column}_right"], rtol=0, atol=1e-5)
    assert both["verdict"][0] == "no clear difference"


def planted(seed=0, metric="macro_auc", base=0.6):
    """XGBoost gains 0.04 and a width of 64 gains 0.02; nothing else matters. LINE shares the width 32."""
    random = np.random.default_rng(seed)
    runs = [
        ("deepwalk", "32", "10"),
        ("deepwalk", "32", "100"),
        ("deepwalk", "64", "10"),
        ("line", "32", None),
    ]
    cells = [(None, None, None, None, "covariates")]
    cells += [
        (*run, dine, name) for run, dine, name in product(runs, "01", ["embeddings", "embeddings_covariates"])
    ]
    rows = [
        (
            *cell,
            estimator,
            fold,
            base + 0.04 * (estimator == "xgb") + 0.02 * (cell[1] == "64") + random.normal(0, 0.002),
        )
        for cell, estimator, fold in product(cells, ["linear", "xgb"], range(5))
    ]
    names = ["method", "dimension", "num_walks", "dine", "feature_set", "estimator", "fold", "score"]
    return with_all_settings(pl.DataFrame(rows, names, orient="row").with_columns(metric=pl.lit(metric)))


def test_planted_effects_are_recovered_in_an_incomplete_grid():
    scores = planted()
    verdicts = {
        row[:3]: row[3:] for row in factor_verdicts(scores).select(*LEVELS, "difference", "runs").rows()
    }
    assert verdicts["estimator", "xgb", "linear"] == pytest.approx((0.04, 17), abs=0.001)
    assert verdicts["dimension", "deepwalk 64", "deepwalk 32"] == pytest.approx((0.02, 8), abs=0.002)
    # Only runs of the same width are paired, so neither DeepWalk nor 10 walks gets the gain of 64.
    assert verdicts["method", "deepwalk", "line"][0] == pytest.approx(0, abs=0.002)
    assert verdicts["num_walks", "100", "10"][0] == pytest.approx(0, abs=0.002)
    assert verdicts["feature_set", "embeddings", "covariates"] == pytest.approx((0.005, 8), abs=0.003)
    estimates = {row[:3]: row[3] for row in contrasts(fit(scores)).select(*LEVELS, "estimate").rows()}
    assert estimates["estimator", "xgb", "linear"] == pytest.approx(0.04, abs=0.002)
    assert estimates["dimension", "deepwalk 64", "deepwalk 32"] == pytest.approx(0.02, abs=0.002)


def test_factors_that_only_change_together_get_no_verdict():
    scores = planted().filter((pl.col("num_walks") == "100") | (pl.col("dimension") == "64"))
    assert set(factor_verdicts(scores)["factor"]) == {"feature_set", "estimator", "dine"}
    both = scores.with_columns(
        dimension=pl.lit("32"), epochs=pl.col("num_walks").replace({"10": "20", "100": "2"})
    )
    assert set(factor_verdicts(both)["factor"]) == {"feature_set", "estimator", "dine", "num_walks"}


def test_simulated_scores_follow_the_observed_ones_with_their_zeros():
    scores = planted(metric="r2", base=0.2).with_columns(
        pl.when(fold=0).then(-1).otherwise("score").alias("score")
    )
    check = predictive_check(fit(scores))
    observed, simulated = check.filter(pl.col("draw").is_null()), check.drop_nulls("draw")
    assert simulated["draw"].n_unique() == 100
    assert observed["cumulative"].to_list() == [(scores["score"] <= x).mean() for x in observed["score"]]
    assert observed["density"].sum() * observed["score"].diff()[1] == pytest.approx(1)
    assert simulated.filter(score=observed["score"][0])["cumulative"].mean() == pytest.approx(0.2, abs=0.02)


def test_the_summary_is_of_fold_means():
    scores = planted()
    folds = scores.filter(feature_set="embeddings").group_by("fold").agg(pl.mean("score"))["score"]
    reach = stats.t.ppf(0.975, 4) * np.sqrt((1 / 5 + 1 / 4) * folds.var())
    row = score_summary(scores).filter(subset="all", feature_set="embeddings")
    assert row.select("scores", "mean", "upper").row(0) == pytest.approx(
        (80, folds.mean(), folds.mean() + reach)
    )


@given(st.lists(st.sampled_from([-3, 0, 1e-9, 0.5, 0.51, 0.999, 1]), min_size=12, max_size=12))
def test_any_scores_give_finite_contrasts_or_no_fit(values):
    scores = with_all_settings(
        pl.DataFrame({"estimator": ["knn", "xgb"] * 6, "fold": np.arange(12) // 2}).with_columns(
            score=pl.Series(values, dtype=float), feature_set=pl.lit("covariates"), metric=pl.lit("r2")
        )
    )
    found = contrasts(fit(scores))
    if min(len({value for value in values[side::2] if value > 0}) for side in (0, 1)) > 1:
        assert found.height == (sum(value > 0 for value in values) >= 8)
    assert np.isfinite(found.select("estimate", "lower", "upper").to_numpy()).all()


def test_scores_as_people_save_them(tmp_path, cli):
    scores = planted().select(
        "method", "dimension", "num_walks", "dine", "feature_set", "estimator", "fold", "score"
    )
    scores.write_csv(plain := tmp_path / "scores.csv")
    saved = scores.reverse().with_columns(
        pl.col("dine").replace({"0": "FALSE", "1": "TRUE"}), pl.col("num_walks") + ".0"
    )
    saved.rename(str.upper).write_csv(
        other := tmp_path / "scores.txt", separator=";", decimal_comma=True, null_value="NA"
    )
    for options in (["--csv"], ["--paired", "--csv"], []):
        assert cli("compare", other, *options).out == cli("compare", plain, *options).out != ""


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.drop("fold"), '"fold"'),
        (lambda rows: rows.with_columns(pl.col("score") * 100), "row 2 and"),
        (lambda rows: rows.with_columns(r2="score"), "several columns of scores"),
        (lambda rows: rows.with_columns(feature_set=pl.lit("both")), '"both" holds an embedding'),
        (lambda rows: rows.head(5), "no two models"),
    ],
)
def test_unusable_scores_are_refused(tmp_path, cli, change, message):
    change(planted()).write_csv(tmp_path / "scores.csv")
    ended = cli("compare", tmp_path / "scores.csv")
    assert ended.status == 2
    assert message in ended.err
