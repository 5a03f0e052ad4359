"""Is the finding real? The ladder of baselines, the layers, other seeds, and the second-best model."""

from functools import partial

import polars as pl
from rich.console import Group
from rich.text import Text

from engine.prediction.target import CHANCE
from sessions.findings.checks import net_gains, rung_name
from sessions.findings.gates import explains_something, outcome_row, positive_side
from sessions.findings.phrases import ESTIMATORS, METRICS
from sessions.reruns import base_outcome
from sessions.stages.recurrence import RELATION
from sessions.tables import Row
from tui.draw.charts import Line, chart, table
from tui.draw.look import GREY, ORANGE, Look, plain
from tui.draw.tracks import Scale, Track, interval, signed_bar, signed_colour
from tui.views.explanation import PER_MILLE
from tui.views.prediction import FEATURE_SETS, verdict_line
from tui.views.view import Charts, Scene, groups

LEFT_OUT = {"better": "needed", "worse": "harmful"}
DESIGNS = {
    "alone": ("Each layer alone", "Gain over chance"),
    "left out": ("Each layer left out", "Loss against all layers"),
    "set": ("Sets of layers", "Gain over chance"),
}


def ladder(rows: pl.DataFrame, scene: Scene) -> Charts:
    look = scene.page.look
    for first, rungs in groups(rows, "outcome"):
        outcome = outcome_row(scene.tables, first["outcome"])
        lines = [
            Line(
                [("+ " if rung["rung"] else "") + rung_name(rung, outcome).removeprefix("the ")],
                partial(_stair, rung, net, look=look),
                [
                    f"{rung['score']:.3f}",
                    f"{rung['gain']:+.3f}",
                    f"{rung['lower']:+.3f} to {rung['upper']:+.3f}",
                ],
            )
            for rung, net in zip(rungs, net_gains(rungs), strict=True)
        ]
        unseen = f", in an unseen {outcome['region']}" if outcome["hold_out"] == "region" else ""
        yield chart(
            f"Where the gain comes from: {first['outcome']}, {METRICS[first['metric']]}{unseen}",
            lines,
            ["score", "gain", "95% interval"],
            scene.page,
            covers=[rung["score"] for rung in rungs],
            reference=CHANCE[first["metric"]],
            key=(
                "Each rung holds those above it in this list, and its gain is over the one before."
                f" {look.block} is a clear gain over all of them, {look.shade} an unclear one or a loss; the"
                " upright line is chance."
            ),
        )


def _stair(rung: Row, net_gain: float, scale: Scale, look: Look) -> Text:
    start, end = sorted((rung["score"] - (net_gain if rung["credited"] else rung["gain"]), rung["score"]))
    glyph, style = (look.block, ORANGE) if rung["credited"] else (look.shade, GREY)
    return Track(scale, look).span(start, end, glyph, style).text()


def layer_ranking(rows: pl.DataFrame, scene: Scene) -> Charts:
    for first, members in groups(rows, "outcome", "network", "design"):
        title, measure = DESIGNS[first["design"]]
        yield chart(
            f"{title}: {first['outcome']} in {first['network']}, {METRICS[first['metric']]}",
            [
                verdict_line([row["layers"]], row, scene, LEFT_OUT if first["design"] == "left out" else None)
                for row in members
            ],
            ["mean", "verdict"],
            scene.page,
            covers=[row[end] for row in members for end in ("lower", "upper")],
            reference=0,
            key=f"{measure} of the embeddings alone, paired by fold, with 95% intervals.",
        )


def stability(rows: pl.DataFrame, scene: Scene) -> Charts:
    for first, members in groups(rows, "outcome", "kind"):
        name, is_ties = first["outcome"], first["kind"] == RELATION
        is_finding = explains_something(scene.tables, name)
        unit = PER_MILLE if is_ties else 1
        if is_ties:
            members.sort(key=lambda row: (not row["stable"], -row["mean"]))
        lines = [
            Line(
                [row["label"]],
                partial(
                    interval,
                    row["mean"] * unit,
                    row["lowest"] * unit,
                    row["highest"] * unit,
                    look=scene.page.look,
                    style=signed_colour(row["mean"]) if row["stable"] and is_finding else GREY,
                ),
                [f"{row['mean'] * unit:+.3f}", "stable" if row["stable"] and is_finding else "-"],
            )
            for row in members
        ]
        meaning = (
            f"Positive is the side of {positive_side(scene.tables, name)}."
            if is_finding
            else "The selected dimension is noise, so nothing here is a finding."
        )
        what, whole = (
            ("Utility x 1000 by relation type", "ties")
            if is_ties
            else (f"Strength by {first['kind']}", "persons")
        )
        yield chart(
            f"{what} over {first['repeats']} seeds: {name}",
            lines,
            ["mean", "pattern"],
            scene.page,
            covers=[row[end] * unit for row in members for end in ("lowest", "highest")],
            reference=0,
            key=f"Mean and range, less the mean over all {whole}. {meaning}",
        )


def stability_dimensions(rows: pl.DataFrame, scene: Scene) -> Charts:
    for part in rows.partition_by("outcome"):
        yield Group(
            plain(f"The dimension that each seed selects: {part['outcome'][0]}", "bold"),
            table(part.select("seed", "dimension", "direction", "best_match", "r"), scene.page),
            plain(
                "The best match is the seed's dimension that is most like the first seed's selected one.",
                GREY,
            ),
        )


def sensitivity(rows: pl.DataFrame, scene: Scene) -> Charts:
    for first, members in groups(rows, "outcome"):
        lines = [
            Line(
                [row["pattern"]],
                partial(signed_bar, row["rank_correlation"], look=scene.page.look),
                [
                    "-" if row["rank_correlation"] is None else f"{row['rank_correlation']:+.2f}",
                    f"{row['items']:,}",
                ],
            )
            for row in members
        ]
        yield chart(
            f"The best against the second-best model: {first['outcome']}",
            lines,
            ["rank r", "items"],
            scene.page,
            covers=[-1, 1],
            reference=0,
            key="1 means that both models put the items in the same order.",
        )


def explained(rows: pl.DataFrame, scene: Scene) -> Charts:
    """Draw each outcome's model beside its second best."""
    by_outcome: dict[str, dict[str, dict[str, object]]] = {}
    for row in rows.iter_rows(named=True):
        name = row["outcome"]
        selected = next(iter(scene.tables.rows("selected", outcome=name)), {})
        embedding = next(iter(scene.tables.rows("embeddings", embedding=row["embedding"])), {})
        by_outcome.setdefault(base_outcome(name), {})[
            "best" if name == base_outcome(name) else "second best"
        ] = {
            **{key: embedding.get(key) for key in ("network", "layers", "method", "order")},
            "width": embedding.get("dimension"),
            "walks": embedding.get("num_walks"),
            "length": embedding.get("walk_length"),
            "window": embedding.get("window_size"),
            "features": FEATURE_SETS[row["feature_set"]] + ", DINE" * bool(row["dine"]),
            "estimator": ESTIMATORS[row["estimator"]],
            "mean score": f"{row['score']:.3f}",
            "chosen among": row["cells"],
            "dimension": selected.get("dimension"),
        }
    for name, models in by_outcome.items():
        facts = next(iter(models.values()))
        lines = [
            (key, *("" if model[key] is None else str(model[key]) for model in models.values()))
            for key in facts
            if any(model[key] is not None for model in models.values())
        ]
        yield Group(
            plain(f"The explained model: {name}", "bold"),
            table(pl.DataFrame(lines, ["setting", *models], orient="row"), scene.page),
        )
