"""What must hold before anything is claimed about an outcome."""

from sessions.findings.phrases import higher
from sessions.reruns import base_outcome
from sessions.stages.prediction import BEST
from sessions.tables import Row, Tables

SIZEABLE = (0.1, 0.05)
"""A gain over chance in AUC, and in R2."""


def outcome_row(tables: Tables, outcome: str) -> Row:
    return tables.rows("outcomes", outcome=base_outcome(outcome))[0]


def headline_verdicts(tables: Tables, outcome: str) -> dict[tuple[str, str], Row]:
    """Return, by the two sides, the verdicts that take each side's best cell in each fold."""
    rows = tables.about("verdicts", outcome=base_outcome(outcome), estimator=BEST)
    return {(row["a"], row["b"]): row for row in rows.iter_rows(named=True)}


def wins(verdict: Row | None) -> bool:
    return verdict is not None and verdict["verdict"] == "better"


def _against_chance(tables: Tables, outcome: str) -> Row | None:
    verdicts = headline_verdicts(tables, outcome)
    return verdicts.get(("embeddings", "chance")) or verdicts.get(("covariates", "chance"))


def has_nothing_to_explain(tables: Tables, outcome: str) -> bool:
    test = _against_chance(tables, outcome)
    return test is not None and not wins(test)


def explains_something(tables: Tables, outcome: str) -> bool:
    """Return whether the outcome's selected dimension is more than noise."""
    outranks = any(row["outranks_shuffled"] for row in tables.rows("selected", outcome=outcome))
    return outranks and not has_nothing_to_explain(tables, outcome)


def is_unsure(tables: Tables, outcome: str) -> bool:
    """Return whether the interval against chance is wide enough to hide a sizeable gain."""
    test = _against_chance(tables, outcome)
    return test is not None and bool(test["upper"] > SIZEABLE[test["metric"] == "r2"])


def positive_side(tables: Tables, outcome: str, direction: int = 1) -> str:
    """Return what a dimension's direction means. It is the explained model's, given its other inputs."""
    models = tables.rows("selected", outcome=outcome)
    is_partial = any(model["feature_set"] == "embeddings_covariates" for model in models)
    return higher(outcome_row(tables, outcome), direction) + " at equal covariates" * is_partial
