import numpy as np
import polars as pl
import pytest

from engine.prediction.verdicts import best_per_fold, paired


def test_published_trust_scores_give_the_checked_intervals(shared):
    scores = pl.read_csv(shared / "checks/trust_scores.csv.gz")
    subsets = {"all": scores, "best_subset": scores.filter(num_walks=100, walk_length=20, dimension=32)}
    verdicts = []
    for row in pl.read_csv(shared / "checks/trust_paired.csv").iter_rows(named=True):
        runs = subsets[row["subset"]].filter(estimator=row["estimator"])
        a, b = (
            runs.filter(feature_set=row[level]).group_by("fold").agg(pl.mean("r2")).sort("fold")["r2"]
            for level in ("level_1", "level_2")
        )
        result = paired((a - b).to_numpy())
        expected = [row[name] for name in ("mean_difference", "se", "lower", "upper")]
        assert [result.difference, result.se, result.lower, result.upper] == pytest.approx(expected, abs=1e-5)
        verdicts.append(result.verdict)
    assert verdicts == ["no clear difference", "worse"] * 3 + ["worse"] * 2


def test_interval_by_hand():
    # var = 1, so se = sqrt(1/3 + 1/2); t(0.975, 2) = 4.302653
    result = paired(np.array([4.0, 5.0, 6.0]))
    assert result.lower == pytest.approx(5 - 4.302653 * (5 / 6) ** 0.5)
    assert result.verdict == "better"


def test_equal_models_do_not_differ():
    assert paired(np.zeros(5)).verdict == "no clear difference"


@pytest.mark.parametrize("differences", [[0.1], [0.1, np.nan, 0.2]])
def test_no_verdict_without_scores(differences):
    with pytest.raises(ValueError, match="two or more folds"):
        paired(np.array(differences))


def test_the_inner_score_picks_the_cell_and_the_first_wins_a_tie():
    scores = pl.DataFrame(
        {
            "fold": [2, 1, 0, 0, 1, 2],
            "inner_score": [0.7, 0.6, 0.8, 0.5, 0.9, 0.7],
            "score": [0.1, 0.9, 0.2, 0.9, 0.3, 0.9],
        }
    )
    assert best_per_fold(scores).tolist() == [0.2, 0.3, 0.1]
