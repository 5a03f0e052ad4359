"""The terminal's findings, from the released rows alone.

The sentences take their cells to be present, and their tables to be whole. So they are given only rows that
are not hidden, and one that speaks of a whole table is qualified or left out when a part of that is missing.
"""

import re
from collections.abc import Iterator

import polars as pl

from sessions.exports.release import HIDDEN_LABEL
from sessions.findings.summary import findings
from sessions.reruns import SECOND_BEST, base_outcome
from sessions.stages.comparison import CHANCE
from sessions.stages.prediction import BEST
from sessions.stages.recurrence import FEWEST_RANKED
from sessions.tables import Tables
from tui.report.release import Release, notes_on


def _known(*columns: str) -> pl.Expr:
    return pl.all_horizontal(pl.col(*columns).is_not_null())


_INTERVAL = ("lower", "upper", "verdict")
SHOWN = {
    "networks": _known("persons", "ties"),
    "dine": _known("reconstruction", "variance"),
    "outcomes": _known("persons"),
    "linkage": _known("persons"),
    "classes": (pl.col("class") != HIDDEN_LABEL).all().over("outcome"),
    "coverage": _known("with_ties"),
    "embedding_coverage": _known("with_vector"),
    "verdicts": _known("difference", "score_a", "score_b", *_INTERVAL),
    "ladder": _known("score", "gain", "credited", *_INTERVAL).all().over("outcome"),
    "layer_ranking": _known("difference", "verdict").all().over("outcome", "network", "design"),
    "factor_verdicts": _known("difference", "verdict").all().over("outcome", "factor"),
    "explained": _known("cells"),
    "importance": _known("importance"),
    "selected": _known("dimension", "direction", "outranks_shuffled"),
    "utility": _known("mean", "ties") | (pl.col("ties") == 0),
    "stability": _known("mean", "size", "stable", "repeats"),
    "sensitivity": (_known("rank_correlation") | (pl.col("items") < FEWEST_RANKED).fill_null(False))
    .all()
    .over("outcome"),
    "region_coverage": _known("compared").all(),
    "region_correlations": pl.when(_known("r"))
    .then(_known("regions") & (_known("partial_regions") | ~_known("partial_r")))
    .otherwise(_known("reason")),
    "similarity": pl.when(_known("r")).then(_known("pairs")).otherwise(_known("reason")),
    "decay": pl.when(_known("exponent")).then(_known("bins")).otherwise(_known("reason")),
    # A network may be left without communities only because its pairs are hidden.
    "consensus": _known("settled", "rounds") & (pl.col("communities") > 0),
    "ami": _known("ami", "regions") | _known("reason") & ~_known("ami"),
}
"""The rows that a sentence may use. Where it compares rows, they stand or fall together."""

NEVER_RELEASED = {
    "region_networks": pl.lit(None).alias("without_region"),
    "region_coverage": pl.lit("a reason that the release does not give").alias("reason"),
}
QUALIFIERS = (
    ("importance", "The top predictors", "Predictors whose importance is hidden are not ranked."),
    ("utility", "is highest for", "That is among the relation types shown; others are hidden."),
    ("stability", r"([Ss]table|recurs) over \d+ seeds", "Hidden patterns are not counted."),
    ("region_correlations", "most closely", "That is among the correlations shown; others are hidden."),
    ("decay", "reaches farth", "That is among the exponents shown; others are hidden."),
    ("ladder", "^Nothing held", "That leaves out the ladder of baselines, which is not in the release."),
    ("ladder", "^Not tested", None),
    ("coverage", "reaches fewer of them", None),
    ("region_networks", "is not compared", None),
)
"""A table, words of a sentence that needs all of it, and what to add if it is not whole; None drops it."""
NOTED = {
    "Regions": ["region_correlations"],
    "Connectivity": ["similarity", "decay"],
    "Communities": ["consensus", "ami"],
}
"""By heading, the tables behind it that a release may have computed again."""


def released_findings(release: Release) -> dict[str, list[str]]:
    found = findings(Tables.of(_shown(release)))
    qualified = {heading: list(_qualified(release, heading, said)) for heading, said in found.items()}
    return {
        heading: [*sentences, *notes_on(release.tables, *NOTED.get(heading, ()))]
        for heading, sentences in qualified.items()
        if sentences
    }


def is_judged(tables: Tables, outcome: str) -> bool:
    """Return whether the release tells if the outcome's selected dimension is more than noise."""
    selected = tables.rows("selected", outcome=outcome)
    is_tested = bool(selected) and selected[0]["outranks_shuffled"] is not None
    return is_tested and _is_scored(tables, base_outcome(outcome))


def _is_scored(tables: Tables, outcome: str) -> bool:
    """Every claim on an outcome rests on its verdicts against chance."""
    against_chance = tables.about("verdicts", outcome=outcome, estimator=BEST, b=CHANCE)
    return (
        any(row["persons"] for row in tables.rows("outcomes", outcome=outcome))
        and against_chance.height > 0
        and against_chance.filter(SHOWN["verdicts"]).height == against_chance.height
    )


def _shown(release: Release) -> dict[str, pl.DataFrame]:
    tables = release.tables
    frames = {name: tables[name].filter(SHOWN.get(name, True)) for name in tables.names}

    def keep(name: str, outcomes: list[str]) -> None:
        if name in frames:
            frames[name] = frames[name].filter(pl.col("outcome").is_in(outcomes))

    def outcomes_of(name: str) -> list[str]:
        return frames[name]["outcome"].to_list() if name in frames else []

    scored = [name for name in outcomes_of("outcomes") if _is_scored(tables, name)]
    keep("verdicts", scored)
    keep("selected", [*scored, *(name + SECOND_BEST for name in scored)])
    keep("sensitivity", [name for name in scored if name + SECOND_BEST in outcomes_of("selected")])
    for name, column in NEVER_RELEASED.items():
        if name in frames and column.meta.output_name() not in frames[name]:
            frames[name] = frames[name].with_columns(column)
    if "region_networks" in frames:
        frames["region_networks"] = frames["region_networks"].with_columns(
            pl.col("layers").fill_null(HIDDEN_LABEL)
        )
    if "region_correlations" in frames and not tables.rows("regions"):  # which names the regional outcome
        frames["region_correlations"] = frames["region_correlations"].drop_nulls("network")
    if "outcomes" in frames:
        # Without the stages, a sentence can still say how many are analysed.
        last = frames["outcomes"].select("outcome", stage=pl.lit("analysed"), persons="persons")
        frames["linkage"] = pl.concat([frames.get("linkage", last), last], how="diagonal_relaxed")
    # That a table is not there must not read as that the study did not compute it.
    if release.setting("prediction", "estimators") != "knn":
        frames.setdefault("explained", pl.DataFrame(schema={"outcome": pl.String}))
    if int(release.setting("explain", "repeats") or 0) > 1:
        frames.setdefault("stability", pl.DataFrame(schema={"outcome": pl.String}))
    return frames


def _lacks(tables: Tables, name: str, outcome: str | None) -> bool:
    """Return whether a table is not there, or has hidden rows for the outcome; without one, for any."""
    if name not in tables.names:
        return True
    rows = tables.about(name, outcome=outcome) if outcome and "outcome" in tables[name] else tables[name]
    if name == "coverage" and "embeddings" in tables.names:  # only the embedded networks are compared
        rows = rows.join(tables["embeddings"], on="network", how="semi")
    return rows.filter(SHOWN.get(name, True)).height < rows.height


def _qualified(release: Release, heading: str, sentences: list[str]) -> Iterator[str]:
    outcome = heading.removeprefix("Outcome ") if heading.startswith("Outcome ") else None
    for sentence in sentences:
        notes = [
            note
            for name, words, note in QUALIFIERS
            if re.search(words, sentence) and _lacks(release.tables, name, outcome)
        ]
        if heading == "In short" and "over regions:" in sentence:
            notes += notes_on(release.tables, *NOTED["Regions"])
        if None not in notes:
            yield " ".join([sentence, *filter(None, notes)])
