"""The method in brief, and edge utility worked out for one made-up tie."""

from collections.abc import Sequence
from functools import partial

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch
from matplotlib.ticker import FuncFormatter, MaxNLocator

from sessions.tables import Row, Tables
from tui.draw.look import ORANGE, VERMILION
from tui.report.exhibits import Exhibits, Plate
from tui.report.style import BLUE, DOUBLE, HATCH, INK, MUTED, PAPER, fitted, name_panel, tick

STEPS = {
    "Network": "persons, and the ties between them",
    "Embedding": "a vector for each person's place",
    "DINE": "dimensions that overlap less",
    "Prediction": "of the outcome, on held-out persons",
    "SHAP": "the dimension that matters most",
    "Edge utility": "the ties that carry that dimension",
}
ARROW = 0.2
"""As a share of the room of one step."""


def pipeline(tables: Tables) -> Exhibits:
    if rows := tables.rows("example_tie"):
        top = max(rows, key=lambda row: row["utility"])
        yield Plate(
            "pipeline",
            "From a network to the ties that matter",
            "A: the steps of the analysis. B to D: edge utility for one made-up tie, not a real one. Its two"
            " persons have a value on each dimension (B). The products (C) say how much they share in each."
            " The utility of a dimension (D) is the mean product less the mean without that dimension, so it"
            " is positive where the product lies above the dashed mean.",
            f"A flow chart of six steps: {', '.join(STEPS)}. Three bar charts follow one tie from its two"
            f" vectors to its utility, which is highest in dimension {top['dimension']}.",
            partial(_draw, rows),
        )


def _draw(rows: Sequence[Row]) -> Figure:
    figure = Figure(figsize=(DOUBLE, 2.9), layout="constrained")
    grid = figure.add_gridspec(2, 1, height_ratios=(1, 1.9))
    above, below = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
    _draw_steps(above.add_subplot())
    vectors, products, utilities = below.subplots(1, 3)
    dimensions, first, second, product, utility = (
        [row[key] for row in rows] for key in ("dimension", "first", "second", "product", "utility")
    )
    vectors.bar(dimensions, first, -0.4, align="edge", color=BLUE, label="one person")
    vectors.bar(dimensions, second, 0.4, align="edge", color=ORANGE, hatch=HATCH, label="the other")
    vectors.set(ylim=(0, 1.2), yticks=[0, 0.5, 1])
    vectors.legend(loc="upper center", ncols=2, handlelength=1, borderpad=0)
    products.bar(dimensions, product, color=MUTED)
    products.axhline(sum(product) / len(product), color=INK, linestyle="--", linewidth=0.8)
    utilities.bar(dimensions, utility, color=[VERMILION if value > 0 else BLUE for value in utility])
    utilities.axhline(0, color=INK, linewidth=0.6)
    told = {"The two vectors": "Value after DINE", "Their products": "Product", "Utility": "Edge utility"}
    for number, (axes, (title, axis)) in enumerate(zip(below.axes, told.items(), strict=True), 1):
        name_panel(axes, number, title, DOUBLE / 3)
        axes.set(xlabel="Dimension", ylabel=axis)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.yaxis.set_major_formatter(FuncFormatter(tick))
    return figure


def _draw_steps(axes: Axes) -> None:
    axes.set(xlim=(-0.03, len(STEPS) - ARROW + 0.03), ylim=(-0.05, 1.05))
    axes.set_axis_off()
    name_panel(axes, 0, "The steps", DOUBLE)
    for at, (step, gives) in enumerate(STEPS.items()):
        middle = at + (1 - ARROW) / 2
        frame = FancyBboxPatch(
            (at, 0), 1 - ARROW, 1, "square,pad=0", facecolor=PAPER, edgecolor=INK, linewidth=0.6
        )
        axes.add_patch(frame)
        axes.text(middle, 0.8, step, ha="center", va="center", weight="bold")
        axes.text(middle, 0.62, fitted(gives, 0.9), ha="center", va="top")
        if at:
            axes.add_patch(
                FancyArrowPatch(
                    (at - ARROW, 0.5), (at, 0.5), arrowstyle="-|>", mutation_scale=8, color=INK, linewidth=0.8
                )
            )
