"""What the figures call feature sets, metrics, models and verdicts."""

from collections.abc import Mapping

from sessions.findings import phrases
from sessions.tables import Row
from tui.draw.look import VERMILION
from tui.report.exhibits import absence, signed
from tui.report.rows import Marks, dot
from tui.report.style import BLUE, MUTED, Mark

METRICS = phrases.METRICS | {"r2": "R²"}
FEATURE_SETS = {
    "covariates": "covariates",
    "covariates_region": "covariates + region",
    "covariates_degree": "baselines up to degree",
    "covariates_neighbours": "baselines up to contacts",
    "embeddings": "embeddings",
    "embeddings_covariates": "embeddings + covariates",
    "embeddings_baselines": "embeddings + all baselines",
}
VERDICTS = {
    "better": Mark("better", VERMILION, "^", size=4.5),
    "worse": Mark("worse", BLUE, "v", size=4.5),
    "no clear difference": Mark("no clear difference", MUTED, filled=False),
}
PAIRED = (
    "A mark is the mean difference over the outer folds, and its whiskers the 95% interval. A verdict needs"
    " an interval that excludes 0."
)
DIFFERENCE = ("Difference", "95% interval")


def level_name(level: str) -> str:
    return (FEATURE_SETS | phrases.ESTIMATORS).get(level, level)


def model_name(row: Row) -> str:
    return f"{level_name(row['feature_set'])}{', DINE' if row['dine'] else ''}"


def feature_set_order(row: Row) -> int:
    return list(FEATURE_SETS).index(row["feature_set"])


def score_axis(metric: str) -> str:
    return f"Held-out {METRICS[metric]}"


def interval(row: Row) -> str:
    return "" if None in (row["lower"], row["upper"]) else f"{signed(row['lower'])} to {signed(row['upper'])}"


def verdict_cells(
    row: Row, value: str = "difference", marks: Mapping[str, Mark] = VERDICTS
) -> list[Marks | str]:
    """Return the cells of a track, and of the columns `DIFFERENCE`."""
    mark = marks.get(row["verdict"], Mark(colour=MUTED))
    return [
        dot(row[value], row["lower"], row["upper"], mark, absence(row)),
        signed(row[value]),
        interval(row),
    ]
