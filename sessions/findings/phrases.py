"""Words that several findings share."""

from collections.abc import Sequence

from sessions.tables import Row

METRICS = {"macro_auc": "macro AUC", "weighted_auc": "weighted AUC", "r2": "R2"}
ESTIMATORS = {"linear": "linear", "knn": "kNN", "xgb": "XGBoost"}
MOST_NAMED = 8


def higher(outcome: Row, direction: int = 1) -> str:
    """Return what a direction means for the outcome, such as: a lower chance of vote = "populist"."""
    what = f'chance of {outcome["column"]} = "{outcome["focus"]}"' if outcome["focus"] else outcome["column"]
    return f"a {'higher' if direction > 0 else 'lower'} {what}"


def signed(value: float) -> str:
    """Never -0.000: the side of 0 is the point."""
    return f"{value:+.3f}" if abs(value) >= 0.001 else f"{value:+.5f}"


def with_interval(row: Row, value: str = "difference") -> str:
    return f"{signed(row[value])}, 95% interval {signed(row['lower'])} to {signed(row['upper'])}"


def named(names: Sequence[str], last: str = "and") -> str:
    if len(names) > MOST_NAMED:
        names = [*names[:MOST_NAMED], f"{len(names) - MOST_NAMED:,} more"]
    return f"{', '.join(names[:-1])} {last} {names[-1]}" if len(names) > 1 else names[0]
