"""Findings on what a referee would ask: the ladder, the layers, the grid, other seeds and models."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from sessions.findings.gates import explains_something, outcome_row, positive_side
from sessions.findings.phrases import ESTIMATORS, METRICS, named, signed, with_interval
from sessions.reruns import SECOND_BEST
from sessions.stages.grid import ALL_LAYERS
from sessions.stages.recurrence import RELATION
from sessions.tables import Row, Tables

FACTORS = {"num_walks": "walks", "walk_length": "walk length", "window_size": "window", "dine": "DINE"}


def rung_name(rung: Row, outcome: Row) -> str:
    return {
        "covariates": "the covariates",
        "region": f"the {outcome['region']}",
        "degree": "the number of ties",
        "neighbours": "the contacts' make-up",
        "embeddings": "the embeddings",
    }[rung["adds"]]


def net_gains(rungs: Sequence[Row]) -> list[float]:
    """Return how far each rung tops chance and all lower rungs. Its `gain` may also make up for a loss."""
    chance = rungs[0]["score"] - rungs[0]["gain"]
    highest = accumulate((rung["score"] for rung in rungs), max, initial=chance)
    return [rung["score"] - below for rung, below in zip(rungs, highest, strict=False)]


def ladder_findings(rungs: Sequence[Row], tables: Tables) -> Iterator[str]:
    """The first sentence says where the gain comes from; the others give each rung."""
    if not rungs:
        return
    outcome = outcome_row(tables, rungs[0]["outcome"])
    over = "over the covariates" if rungs[0]["adds"] == "covariates" else "over chance"
    gains = [
        (gain, rung)
        for rung, gain in zip(rungs, net_gains(rungs), strict=True)
        if rung["adds"] != "covariates"
    ]
    if credited := sorted((pair for pair in gains if pair[1]["credited"]), key=lambda pair: -pair[0]):
        first, *more = (f"{rung_name(rung, outcome)} ({signed(gain)})" for gain, rung in credited)
        rest = f", then from {named(more)}" if more else ""
        yield f"The gain {over} comes {'most ' if more else ''}from {first}{rest}."
    else:
        yield f"No rung of the ladder shows a clear gain {over}."
    steps = [f"{rung_name(rung, outcome)} {rung['score']:.3f}" for rung in rungs]
    yield f"Added one by one, in {METRICS[rungs[0]['metric']]}: {'; '.join(steps)}."
    for top in (rung for rung in rungs if rung["adds"] == "embeddings"):
        verb = (
            "still add"
            if top["credited"]
            else "make it worse"
            if top["verdict"] == "worse"
            else "add nothing clear"
        )
        yield (
            f"On top of all baselines, the embeddings {verb} ({with_interval(top, 'gain')}, against the rung"
            " below)."
        )


def layer_findings(rows: Sequence[Row]) -> Iterator[str]:
    for network in dict.fromkeys(row["network"] for row in rows):
        own = [row for row in rows if row["network"] == network and row["layers"] != ALL_LAYERS]
        for design, sentence, none in (
            ("alone", "Alone, these layers of {} predict best: {}.", "No layer of {} alone beats chance."),
            (
                "left out",
                "Leaving out a layer of {} costs most for {}.",
                "No one layer of {} is clearly needed.",
            ),
            ("set", "These sets of layers of {} predict best: {}.", "No set of layers of {} beats chance."),
        ):
            if ranked := [row for row in own if row["design"] == design]:
                clear = [
                    f"{r['layers']} ({signed(r['difference'])})" for r in ranked if r["verdict"] == "better"
                ]
                yield sentence.format(network, named(clear)) if clear else none.format(network)


def factor_name(factor: str) -> str:
    return FACTORS.get(factor, factor.replace("_", " "))


def level_name(factor: str, level: str) -> str:
    if factor == "dine":
        return {"0": "without", "1": "with"}.get(level, level)
    return (
        {**ESTIMATORS, "deepwalk": "DeepWalk", "line": "LINE"}.get(level, level)
        if factor in ("estimator", "method")
        else level
    )


def factor_findings(rows: Sequence[Row]) -> Iterator[str]:
    """Name each factor's largest clear difference. Feature sets and layers have their own findings."""
    clear, unclear = [], []
    for factor in dict.fromkeys(
        row["factor"] for row in rows if row["factor"] not in ("feature_set", "layers")
    ):
        decided = [row for row in rows if row["factor"] == factor and row["verdict"] in ("better", "worse")]
        if not decided:
            unclear.append(factor_name(factor))
            continue
        row = max(decided, key=lambda row: abs(row["difference"]))
        levels = [level_name(factor, row[key]) for key in ("level_1", "level_2")]
        better, worse = levels if row["difference"] > 0 else reversed(levels)
        clear.append(f"{factor_name(factor)} ({better} over {worse}, {signed(abs(row['difference']))})")
    if clear:
        yield f"Of the settings, these matter: {named(clear)}."
    if unclear:
        yield f"Of the settings, there is no clear difference by {named(unclear, 'or')}."


def pattern_name(row: Row) -> str:
    return f'"{row["label"]}" ties' if row["kind"] == RELATION else f'{row["kind"]} "{row["label"]}"'


def seeds_of(patterns: Sequence[Row], tables: Tables) -> str:
    """An embedding from a file cannot be made again."""
    explained = tables.rows("explained", outcome=patterns[0]["outcome"])
    is_read = any(tables.rows("embeddings", embedding=row["embedding"], method="file") for row in explained)
    return f"{patterns[0]['repeats']} seeds{' of DINE alone' * is_read}"


def stability_findings(rows: Sequence[Row], tables: Tables) -> Iterator[str]:
    if not rows:
        return
    seeds, name = seeds_of(rows, tables), rows[0]["outcome"]
    stable = sorted((row for row in rows if row["stable"]), key=lambda row: -row["size"])
    if not (stable and explains_something(tables, name)):
        noise = "Nothing here is a finding: the selected dimension is noise."
        yield noise if stable else f"No pattern of ties or attributes is stable over {seeds}."
        return
    sides = []
    for direction in (1, -1):
        if patterns := [pattern_name(row) for row in stable if row["mean"] * direction > 0]:
            sides.append(f"{named(patterns)} on the side of {positive_side(tables, name, direction)}")
    yield f"Stable over {seeds}: {'; '.join(sides)}."


def sensitivity_findings(rows: Sequence[Row], tables: Tables) -> Iterator[str]:
    if not rows:
        return
    names = (rows[0]["outcome"], rows[0]["outcome"] + SECOND_BEST)
    embeddings = [row["embedding"] for name in names for row in tables.rows("explained", outcome=name)]
    if len(set(embeddings)) < len(embeddings):
        yield "The second-best model has the same embedding, so its agreement says nothing about other ones."
    elif not explains_something(tables, names[1]):
        yield "The second-best model has no dimension that is more than noise, so it confirms nothing."
    elif known := [row for row in rows if row["rank_correlation"] is not None]:
        values = named([f"{row['rank_correlation']:+.2f} for {row['pattern']}" for row in known])
        yield f"With the second-best model, the rank correlation of the patterns is {values}."
    else:
        yield "No pattern has enough items to compare with the second-best model."
