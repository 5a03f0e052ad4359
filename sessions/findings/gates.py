"""What must hold before anything is claimed about an outcome."""

from sessions.reruns import base_outcome
from sessions.stages.prediction import BEST
from sessions.tables import Row, Tables


def outcome_row(tables: Tables, outcome: str) -> Row:
    return tables.rows("outcomes", outcome=base_outcome(outcome))[0]


def headline_verdicts(tables: Tables, outcome: str) -> dict[tuple[str, str], Row]:
    """Return, by the two sides, the verdicts that take each side's best cell in each fold."""
    rows = tables.about("verdicts", outcome=base_outcome(outcome), estimator=BEST)
    return {(row["a"], row["b"]): row for row in rows.iter_rows(named=True)}


def wins(verdict: Row | None) -> bool:
    return verdict is not None and verdict["verdict"] == "better"


def has_nothing_to_explain(tables: Tables, outcome: str) -> bool:
    verdicts = headline_verdicts(tables, outcome)
    test = verdicts.get(("embeddings", "chance")) or verdicts.get(("covariates", "chance"))
    return test is not None and not wins(test)


def explains_something(tables: Tables, outcome: str) -> bool:
    """Return whether the outcome's selected dimension is more than noise."""
    outranks = any(row["outranks_shuffled"] for row in tables.rows("selected", outcome=outcome))
    return outranks and not has_nothing_to_explain(tables, outcome)
