"""The opening of the findings: what held, what did not, and what was not tested."""

import math
from collections.abc import Iterator

from sessions.findings.checks import pattern_name, rung_name, seeds_of
from sessions.findings.gates import explains_something, headline_verdicts, is_unsure, wins
from sessions.findings.phrases import named
from sessions.reruns import base_outcome
from sessions.tables import Row, Tables

Claim = tuple[bool, str]
"""Whether it held, and the claim."""

MOST_PATTERNS = 3


def in_short(tables: Tables) -> Iterator[str]:
    for outcome in tables.rows("outcomes"):
        name = outcome["outcome"]
        if not headline_verdicts(tables, name):
            continue
        claims = list(_claims(tables, outcome))
        where = f" in an unseen {outcome['region']}" if outcome["hold_out"] == "region" else ""
        if held := [claim for holds, claim in claims if holds]:
            yield f"What held for {name}{where}: {'; '.join(held)}."
            if failed := [f"that {claim}" for holds, claim in claims if not holds]:
                yield f"What did not hold for {name}{where}: {'; '.join(failed)}."
            if untested := list(_untested(tables, outcome)):
                yield f"Not tested for {name}: {named(untested)}."
        else:
            yield f"Nothing held for {name}{where}: it is predicted no better than chance."
            if is_unsure(tables, name):
                yield f"With so few persons or folds, a sizeable effect on {name} could be missed."
    yield from _controlled(tables)


def _claims(tables: Tables, outcome: Row) -> Iterator[Claim]:
    name = outcome["outcome"]
    verdicts = headline_verdicts(tables, name)
    for feature_set, subject in (
        ("covariates", "the covariates predict"),
        ("embeddings", "the embeddings predict"),
    ):
        if verdict := verdicts.get((feature_set, "chance")):
            yield wins(verdict), f"{subject} it better than chance"
    rungs = tables.rows("ladder", outcome=name)
    baselines = [rung for rung in rungs if rung["adds"] not in ("covariates", "embeddings")]
    for holds, last in ((True, "and"), (False, "or")):
        if names := [rung_name(rung, outcome) for rung in baselines if bool(rung["credited"]) == holds]:
            yield holds, f"there is a gain from {named(names, last)}"
    for top in (rung for rung in rungs if rung["adds"] == "embeddings"):
        below = [rung_name(rung, outcome) for rung in rungs if rung is not top]
        yield (
            bool(top["credited"]),
            f"the embeddings add to {named(below) if 0 < len(below) < 3 else 'all baselines'}",
        )
    if not (wins(verdicts.get(("embeddings", "chance"))) and tables.rows("selected", outcome=name)):
        return
    if not explains_something(tables, name):
        yield False, "one dimension stands out from noise"
    elif patterns := tables.rows("stability", outcome=name):
        stable = sorted((row for row in patterns if row["stable"]), key=lambda row: -row["size"])
        names = [pattern_name(row) for row in stable[:MOST_PATTERNS]]
        names += [f"{len(stable) - len(names)} more"] if len(stable) > len(names) else []
        subject = f"the pattern of {named(names)}" if stable else "a pattern of ties or attributes"
        yield bool(stable), f"{subject} recurs over {seeds_of(patterns, tables)}"


def _untested(tables: Tables, outcome: Row) -> Iterator[str]:
    name = outcome["outcome"]
    if not wins(headline_verdicts(tables, name).get(("embeddings", "chance"))):
        return
    climbed = {rung["adds"] for rung in tables.rows("ladder", outcome=name)}
    if "degree" not in climbed:
        yield "the number of ties (baselines)"
    if "neighbours" not in climbed:
        yield "the contacts' make-up (baselines, attributes)"
    if outcome["region"] and not tables.rows("outcomes", column=outcome["column"], hold_out="region"):
        yield "places never seen (hold_out)"
    if explains_something(tables, name) and not tables.rows("stability", outcome=name):
        yield "other seeds (repeats)"


def _controlled(tables: Tables) -> Iterator[str]:
    """Say whether region strength still goes with the regional outcome once the controls are held fixed."""
    column = next((row["outcome_column"] for row in tables.rows("regions")), None)
    for row in tables.rows("region_correlations", target="q", variable=column):
        name = row["outcome"]
        if name and name != base_outcome(name):
            continue
        if name and not (
            explains_something(tables, name)
            and tables.rows("selected", outcome=name, dimension=row["dimension"])
        ):
            continue
        if None in (row["r"], row["partial_r"]) or not _is_clear(row["r"], row["regions"]):
            continue
        controls = row["controls"].count(",") + 1
        holds = row["r"] * row["partial_r"] > 0 and _is_clear(
            row["partial_r"], row["partial_regions"] - controls
        )
        yield (
            f"What {'held' if holds else 'did not hold'} over regions: strength in {name or row['network']}"
            f" {'still goes' if holds else 'no longer goes'} with {column} once {row['controls']} is held"
            " fixed."
        )


def _is_clear(r: float, regions: int) -> bool:
    """Whether the 95% interval of r, by Fisher's transformation, excludes 0."""
    return regions > 3 and abs(r) > math.tanh(1.96 / math.sqrt(regions - 3))
