"""One plain sentence for each chart, worked out from the rows that it draws."""

from collections.abc import Callable, Iterator, Sequence

import polars as pl

from sessions.curves import Curves
from sessions.findings import checks
from sessions.findings.gates import headline_verdicts, outcome_row
from sessions.findings.orientation import oriented
from sessions.findings.outcomes import ADDED, outcome_findings
from sessions.findings.phrases import ESTIMATORS, METRICS
from sessions.findings.regions import UNSURE_BELOW, decay_findings
from sessions.stages.connectivity import WEIGHTINGS
from sessions.stages.prediction import DIMENSION
from sessions.tables import Row, Tables

Lead = Callable[[Sequence[Row], Tables], str]
LEVELLED_OFF = 0.01
"""The share of the whole fall that the last tenth of the work may hold."""


def loss_trend(curves: Curves) -> str:
    points = curves.get("loss", [])
    if len(points) < 3:
        return ""
    (share, last), first = points[-1], points[0][1]
    earlier = next(value for at, value in reversed(points) if at <= share - 0.1 or value == first)
    change, course = last / earlier - 1, f"The loss went from {first:.3g} to {last:.3g}"
    if abs(last - earlier) < LEVELLED_OFF * abs(first - last):
        return f"{course} and has levelled off."
    return f"{course} and is still {'falling' if change < 0 else 'rising'}: {change:+.0%} in the last tenth."


def _ends(rows: Sequence[Row], value: str) -> tuple[Row, Row] | None:
    known = sorted((row for row in rows if row[value] is not None), key=lambda row: row[value])
    return (known[-1], known[0]) if known else None


def _extremes(value: str, sentence: str) -> Lead:
    """The sentence may use the columns of the rows `top` and `bottom`."""

    def lead(rows: Sequence[Row], _: Tables) -> str:
        if not (ends := _ends(rows, value)):
            return f"There is no value: {rows[0].get('reason') or 'too few are known'}."
        return sentence.format(top=ends[0], bottom=ends[1])

    return lead


def _network(rows: Sequence[Row], tables: Tables) -> str:
    (network,), largest = (
        tables.rows("networks", network=rows[0]["network"]),
        max(rows, key=lambda row: row["ties"]),
    )
    return (
        f"{network['persons']:,} persons and {network['ties']:,} ties; "
        f'{largest["ties"] / network["ties"]:.0%} of the ties are "{largest.get("label", largest["layer"])}".'
    )


def _degrees(rows: Sequence[Row], tables: Tables) -> str:
    (network,) = tables.rows("networks", network=rows[0]["network"])
    return (
        f"A person has {2 * network['ties'] / network['persons']:.1f} ties on average;"
        f" {network['isolated']:,} have none."
    )


def _linkage(rows: Sequence[Row], _: Tables) -> str:
    return f"{rows[-1]['persons']:,} of the {rows[0]['persons']:,} persons {rows[0]['stage']} are analysed."


def _training(rows: Sequence[Row], tables: Tables) -> str:
    trend = loss_trend(tables.curves("embeddings", embedding=rows[0]["embedding"]))
    return trend or f"{rows[0]['persons']:,} persons have a vector."


def _dine(rows: Sequence[Row], _: Tables) -> str:
    row = rows[0]
    kept = f"DINE kept {max(0, 1 - row['reconstruction'] / row['variance']):.0%} of the variance"
    if None in (before := row["correlation_before"], after := row["correlation_after"]):
        return f"{kept}."
    return f"{kept}, and made the dimensions {'less' if after < before else 'more'} alike."


def _verdict(rows: Sequence[Row], tables: Tables) -> str:
    name = rows[0]["outcome"]
    if not headline_verdicts(tables, name):
        return "The verdict comes when every model is scored."
    sentences = list(outcome_findings(tables, outcome_row(tables, name)))
    return next(
        (sentence for sentence in sentences if sentence.startswith((ADDED, "Embeddings alone"))), sentences[0]
    )


def _importance(rows: Sequence[Row], _: Tables) -> str:
    used = [row["feature"] for row in rows if row["importance"] > 0]
    rank = next((rank for rank, name in enumerate(used, 1) if name.startswith(DIMENSION)), None)
    if rank is None:
        return f"The strongest predictor is {used[0]}." if used else "The model uses no predictor."
    return f"The embedding's strongest feature is {used[rank - 1]}, number {rank} of all {len(rows)}."


def _similarity(rows: Sequence[Row], _: Tables) -> str:
    r = {row["weighting"]: row["r"] for row in rows if row["layer"] == "combined"}
    if r["count"] is None:
        return f"The networks cannot be compared: {rows[0]['reason']}."
    net = "" if r["dsci"] is None else f", and {r['dsci']:.2f} net of size and distance"
    return f"The networks' log counts of ties correlate {r['count']:.2f}{net}."


def _by_distance(rows: Sequence[Row], _: Tables) -> str:
    known = [row for row in rows if row["r"] is not None]
    if not known:
        return f"No range of distance has a correlation: {rows[0]['reason']}."
    near, far = known[0], known[-1]
    return (
        f"DSCI correlates {near['r']:.2f} under {near['to_km']:.0f} km and {far['r']:.2f} beyond"
        f" {far['from_km']:.0f} km."
    )


def _heaviest(rows: Sequence[Row], tables: Tables) -> str:
    source, target = (tables.rows("regions", region=rows[0][end])[0]["name"] for end in ("source", "target"))
    return (
        f"By {WEIGHTINGS[rows[0]['weighting']]}, the heaviest pair in {rows[0]['network']} is {source} and"
        f" {target}."
    )


def _communities(rows: Sequence[Row], _: Tables) -> str:
    network, weighting = rows[0]["network"], WEIGHTINGS[rows[0]["weighting"]]
    own = [row for row in rows if row["network"] == network and row["community"] is not None]
    if not own:
        return f"{network} has no communities by {weighting}: {rows[0]['reason']}."
    unsure = sum(row["agreement"] < UNSURE_BELOW for row in own)
    count = len({row["community"] for row in own})
    return (
        f"By {weighting}, {network} has {count} communities; {unsure} of {len(own):,} regions are uncertain."
    )


def _ami(rows: Sequence[Row], tables: Tables) -> str:
    if ends := _ends([row for row in rows if row["weighting_b"] is None], "ami"):
        most, least = (f"{row['a']} by {WEIGHTINGS[row['weighting']]} ({row['ami']:.2f})" for row in ends)
        return f"Closest to {ends[0]['b']} is {most}; farthest is {least}."
    sentence = "The most alike are {top[a]} and {top[b]}, by {top[weighting]} ({top[ami]:.2f})."
    return _extremes("ami", sentence)(rows, tables)


def _closest(rows: Sequence[Row], tables: Tables, subject: str, column: str) -> str:
    sizes = [{**row, "size": None if row["r"] is None else abs(row["r"])} for row in rows]
    return _extremes("size", f"{subject} goes most closely with {{top[{column}]}} (r = {{top[r]:+.2f}}).")(
        sizes, tables
    )


def _region_correlations(rows: Sequence[Row], tables: Tables) -> str:
    of_q = [row for row in rows if row["network"]]
    return _closest(of_q or rows, tables, "Region strength" if of_q else "{top[target]}", "variable")


def _turned(lead: Lead) -> Lead:
    """Speak of the rows as their chart shows them."""
    return lambda rows, tables: lead(
        oriented(pl.from_dicts(rows, infer_schema_length=None), tables).to_dicts(), tables
    )


def _utility(rows: Sequence[Row], tables: Tables) -> str:
    means = tables.about("utility", outcome=rows[0]["outcome"], dimension=rows[0]["dimension"])
    sentence = 'Utility is highest for "{top[label]}" ties, and lowest for "{bottom[label]}" ties.'
    return _extremes("mean", sentence)(oriented(means, tables).to_dicts(), tables)


def _first(findings: Callable[[Sequence[Row], Tables], Iterator[str]], otherwise: str = "") -> Lead:
    return lambda rows, tables: next(findings(rows, tables), otherwise)


def _leader(rows: Sequence[Row], _: Tables) -> str:
    best = min(rows, key=lambda row: row["rank"])
    return (
        f"The best of {len(rows):,} models is {ESTIMATORS[best['estimator']]}, with a mean"
        f" {METRICS[best['metric']]} of {best['score']:.3f}."
    )


def _contrasts(rows: Sequence[Row], _: Tables) -> str:
    return (
        f"By the study's model, {sum(row['excludes_zero'] for row in rows)} of {len(rows)} contrasts"
        " exclude 0."
    )


def _predictive_check(rows: Sequence[Row], _: Tables) -> str:
    check = pl.from_dicts(rows, infer_schema_length=None)
    simulated = pl.col("cumulative").filter(pl.col("draw").is_not_null()).mean()
    observed = pl.col("cumulative").filter(pl.col("draw").is_null()).first()
    gaps = check.group_by("score").agg(gap=(simulated - observed).abs())
    return (
        f"The simulated and observed distributions are at most {gaps.select(pl.max('gap')).item():.0%} apart."
    )


def _associations(rows: Sequence[Row], tables: Tables) -> str:
    sizes = [{**row, "size": None if row["value"] is None else abs(row["value"])} for row in rows]
    return _extremes("size", "{top[a]} and {top[b]} go most closely together ({top[value]:.2f}).")(
        sizes, tables
    )


def _respondents(rows: Sequence[Row], tables: Tables) -> str:
    return f"{outcome_row(tables, rows[0]['outcome'])['persons']:,} respondents are analysed."


def _saying(sentence: str) -> Lead:
    """The sentence may use the columns of the first row."""
    return lambda rows, _: sentence.format(**rows[0])


def _count(sentence: str) -> Lead:
    return lambda rows, _: sentence.format(f"{len(rows):,}")


LEADS: dict[str, Lead] = {
    "layers": _network,
    "relations": _network,
    "degrees": _degrees,
    "linkage": _linkage,
    "classes": _extremes(
        "persons", 'The largest class is "{top[class]}" and the smallest "{bottom[class]}".'
    ),
    "embeddings": _training,
    "dine": _dine,
    "scores": _verdict,
    "verdicts": _verdict,
    "sample_numbers": _respondents,
    "sample_levels": _respondents,
    "associations": _associations,
    "ladder": _first(checks.ladder_findings),
    "layer_ranking": _first(lambda rows, _: checks.layer_findings(rows)),
    "leaderboard": _leader,
    "score_summary": _verdict,
    "factor_verdicts": _first(
        lambda rows, _: checks.factor_findings(rows),
        "The models differ only in their feature sets or layers.",
    ),
    "contrasts": _contrasts,
    "predictive_check": _predictive_check,
    "hyperparameters": _saying("Each outer fold has its own search, so each chooses its own settings."),
    "explained": _saying("The explained model has a mean score of {score:.3f}."),
    "example_tie": _extremes(
        "utility", "This made-up tie leans most on dimension {top[dimension]}, where both persons are high."
    ),
    "utility_by_difference": _turned(
        _extremes(
            "mean",
            "Utility is highest where {top[attribute]} differs by {top[difference]:.3g}, lowest at"
            " {bottom[difference]:.3g}.",
        )
    ),
    "stability": _first(checks.stability_findings),
    "stability_dimensions": _saying(
        "Each seed selects its own dimension: only a pattern can be stable, never a number."
    ),
    "sensitivity": _first(checks.sensitivity_findings),
    "importance": _importance,
    "utility": _utility,
    "utility_histogram": _utility,
    "strength": _turned(
        _extremes(
            "mean",
            'Strength is highest where {top[attribute]} is "{top[level]}", lowest at "{bottom[level]}".',
        )
    ),
    "strength_correlations": _turned(
        lambda rows, tables: _closest(rows, tables, "Person strength", "attribute")
    ),
    "region_strength": _turned(
        _extremes("q", "Region strength is highest in {top[name]} and lowest in {bottom[name]}.")
    ),
    "region_correlations": _turned(_region_correlations),
    "region_pair_extremes": _count("{} pairs of regions with enough ties lie in the top or bottom 1%."),
    "similarity": _similarity,
    "similarity_scatter": lambda rows, _: (
        f"{sum(row['pairs'] for row in rows):,} pairs have ties in both networks."
    ),
    "similarity_by_distance": _by_distance,
    "decay": lambda _, tables: " ".join(decay_findings(tables)),
    "heaviest_pairs": _heaviest,
    "communities": _communities,
    "ami": _ami,
    "community_profiles": _extremes(
        "regions", "The largest community has {top[regions]} regions, with {top[largest]}."
    ),
}
