"""Scores of predictions: class probabilities (persons by classes), or one number per person."""

import numpy as np
from sklearn import metrics

from engine.arrays import Flags, Floats
from engine.prediction.target import Target


def auc(positive: Flags, predicted: Floats) -> float:
    """Return the chance that a positive person is ranked above a negative one; a tie counts half."""
    positives, negatives = np.sort(predicted[positive]), np.sort(predicted[~positive])
    if not len(positives) or not len(negatives):
        raise ValueError("AUC does not exist for a class that nobody, or everybody, is in")
    below = np.searchsorted(negatives, positives, "left").sum()
    not_above = np.searchsorted(negatives, positives, "right").sum()
    return float((below + not_above) / (2 * len(positives) * len(negatives)))


def r2(values: Floats, predicted: Floats) -> float:
    """Return 1 - SSE / SST, about the mean of `values`."""
    spread = np.ptp(values)
    if spread == 0:
        raise ValueError("R2 does not exist for values that are all the same")
    # In units of the spread, so that the squares neither overflow nor vanish.
    errors, deviations = (values - predicted) / spread, (values - values.mean()) / spread
    return float(1 - (errors @ errors) / (deviations @ deviations))


def score(target: Target, predicted: Floats) -> float:
    """Return the target's own metric. AUC is of each class against the rest, then averaged."""
    if not target.classes:
        return r2(target.values, predicted)
    if len(target.classes) == 2:
        return auc(target.values == 1, predicted[:, 1])
    each = [auc(target.values == code, predicted[:, code]) for code in range(len(target.classes))]
    sizes = np.bincount(target.values) if target.metric == "weighted_auc" else None
    return float(np.average(each, weights=sizes))


def other_scores(target: Target, predicted: Floats) -> dict[str, float]:
    """Return the scores that are kept for reference and decide nothing.

    Those of classes are averaged over all classes as the AUC is, and take the likeliest class as
    the prediction. A class that is never predicted has no precision, and is left out of that mean.
    """
    truth = target.values
    if not target.classes:
        with np.errstate(over="ignore"):
            return {
                "mse": metrics.mean_squared_error(truth, predicted),
                "mae": metrics.mean_absolute_error(truth, predicted),
            }
    average = target.metric.removesuffix("_auc")
    likeliest = predicted.argmax(axis=1)
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        truth, likeliest, average=average, zero_division=np.nan
    )
    in_class = truth[:, None] == np.arange(len(target.classes))
    return {
        "accuracy": metrics.accuracy_score(truth, likeliest),
        "f1": f1,
        "precision": precision,
        "recall": recall,
        "average_precision": metrics.average_precision_score(in_class, predicted, average=average),
    }
