"""The top predictors of each explained model, as tenths of the persons."""

from collections.abc import Sequence

from matplotlib import colormaps
from matplotlib.colors import to_hex

from sessions.findings.orientation import MODEL
from sessions.reruns import base_outcome
from sessions.tables import Row, Tables
from tui.report.exhibits import HIDDEN, Exhibits, written
from tui.report.rows import CROWDED, Line, Marks, Track, row_chart
from tui.report.style import MUTED, Mark, lettered
from tui.report.views.words import feature_set_order, level_name, model_name
from tui.views.explanation import TOP
from tui.views.view import groups

STEPS = ("lowest predictor value", "low", "middle", "high", "highest")
SHADES = [
    Mark(name, to_hex(colormaps["viridis_r"](0.06 + 0.94 * step / (len(STEPS) - 1))), size=2.6 + 0.8 * step)
    for step, name in enumerate(STEPS)
]
UNSHADED = Mark("predictor value hidden", MUTED, "x", size=2.5)


def importance(tables: Tables, outcome: str) -> Exhibits:
    models = list(groups(tables.about("importance", outcome=outcome), *MODEL))
    models.sort(key=lambda model: (feature_set_order(model[0]), bool(model[0]["dine"])))
    lines = []
    for number, (first, features) in enumerate(models):
        used = sorted((row for row in features if row["importance"]), key=lambda row: -row["importance"])
        model = {key: first[key] for key in MODEL}
        heading = lettered(number, model_name(first))
        if any(row["importance"] is None for row in features):
            heading += " (hidden predictors are not ranked)"
        if not used:
            lines.append(
                Line("", [HIDDEN if features[0]["importance"] is None else "none is used", ""], heading)
            )
        for row in used[:TOP]:
            tenths = _tenths(tables.rows("shap_deciles", **model, feature=row["feature"]))
            lines.append(Line(row["feature"], [tenths, written(row["importance"], ".3f")], heading))
    if not lines:
        return
    focus, estimator = models[0][0]["class"], level_name(models[0][0]["estimator"])
    is_number = tables.rows("outcomes", outcome=base_outcome(outcome), kind="number")
    unit = (
        f'log odds of "{focus}"'
        if focus
        else f"in the units of {base_outcome(outcome)}"
        if is_number
        else "on the model's scale"
    )
    yield from row_chart(
        "shap",
        f"The top predictors of {outcome}, by SHAP importance",
        f"Each panel is one {estimator} model. For each predictor the persons are cut into equal groups, ten"
        " at most, by their SHAP value. A dot is a group's mean: how far the predictor moves its prediction."
        " A larger, darker dot is a group with a higher mean of the predictor itself, or a larger share of"
        " its category. Importance is the mean distance of the dots from 0. A dimension after DINE is not the"
        " one of that number before it.",
        [Track(f"Mean SHAP value ({unit})", room=CROWDED), "Importance"],
        lines,
    )


def _tenths(tenths: Sequence[Row]) -> Marks | str:
    """The shades span the released means, never persons' own values; for a category, shares from 0 to 1."""
    shown = [tenth for tenth in tenths if tenth["mean_shap"] is not None]
    values = [tenth["mean_value"] for tenth in shown if tenth["mean_value"] is not None]
    low, high = (0, 1) if not values or shown[0]["one_hot"] else (min(values), max(values))

    def mark(value: float | None) -> Mark:
        if value is None:
            return UNSHADED
        return SHADES[round((len(SHADES) - 1) * ((value - low) / (high - low) if high > low else 0.5))]

    return Marks([(tenth["mean_shap"], mark(tenth["mean_value"])) for tenth in shown]) if shown else HIDDEN
