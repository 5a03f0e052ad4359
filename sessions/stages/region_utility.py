"""Edge utility on the map: region strength Q, what it correlates with, and the extreme pairs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl

from sessions import input_sections
from sessions.sections import StudyFile
from sessions.stages.embeddings import VECTORS, mapped_vectors
from sessions.stages.explanation import Explained
from sessions.stages.networks import TIES
from sessions.stages.people import KEYS, variable_file
from sessions.stages.region_table import NAMES
from sessions.stages.regions import COUNTS, GAMMA, HOMES, Placed, homes_in
from sessions.stages.utility import SELECTED
from sessions.steps import Call, Job, Output, Plan, Step, table_file, task

if TYPE_CHECKING:
    from engine.arrays import Floats, Ints

Q = "q"
STRENGTHS = table_file("region_strength")
TABLES = ["region_strength", "region_pair_extremes"]
PUBLISHED_COUNT_OVER = 100
"""The embedding study's filter on its maps. Its counts are twice the ties."""


@dataclass(frozen=True)
class Variables:
    regions: Output
    variables: Sequence[str]
    controls: Sequence[str]
    outcome: str | None


@task("regions", version=1, libraries=["numba"], tables=TABLES)
def map_utility(
    job: Job,
    *,
    ties: Output,
    keys: Output,
    dine: Output,
    persons: Output,
    homes: Output,
    regions: Output,
    selected: Output,
    count_over: float,
) -> None:
    """Store Q for every dimension, and the extreme pairs of the selected one."""
    import numpy as np

    from engine.network.store import open_network
    from engine.regions.aggregation import pair_utility
    from engine.regions.utility import region_strength

    names, h = regions.frame(NAMES), mapped_vectors(dine)
    dimension = selected.frame(SELECTED)["dimension"].item()
    q, terms = np.empty((names.height, h.shape[1])), np.empty((names.height, h.shape[1]), np.int64)
    gamma, counts = np.empty((2, names.height, names.height))
    network, placed = open_network(ties.folder), homes_in(keys, persons, homes)
    for block, counts[block], means in pair_utility(
        network, h, placed, names.height, jobs=job.cores, progress=job.progress
    ):
        q[block], terms[block] = region_strength(means)
        gamma[block] = means[..., dimension or 0]
    job.table(
        "region_strength", pl.concat(_strengths(names, d, q[:, d], terms[:, d]) for d in range(h.shape[1]))
    )
    if dimension is not None:
        _store_extremes(job, names, dimension, gamma, counts, count_over)


@task("regions", version=1, tables=TABLES)
def map_given_utility(
    job: Job, *, flows: Output, regions: Output, dimension: int | None, count_over: float
) -> None:
    import numpy as np

    from engine.regions.utility import region_strength

    names, gamma = regions.frame(NAMES), np.load(flows.path(GAMMA))
    job.table("region_strength", _strengths(names, dimension, *region_strength(gamma)))
    _store_extremes(job, names, dimension, gamma, np.load(flows.path(COUNTS), mmap_mode="r")[0], count_over)


def _strengths(names: pl.DataFrame, dimension: int | None, q: "Floats", terms: "Ints") -> pl.DataFrame:
    rows = names.select(
        pl.lit(dimension, pl.Int64).alias("dimension"), pl.all(), q=pl.Series(q).fill_nan(None), pairs=terms
    )
    return rows.with_columns(reason=pl.when(pl.col(Q).is_null()).then(pl.lit("no ties")))


def _store_extremes(
    job: Job, names: pl.DataFrame, dimension: int | None, gamma: "Floats", counts: "Floats", count_over: float
) -> None:
    from engine.regions.utility import extreme_pairs

    pairs = extreme_pairs(gamma, counts, count_over)
    ends = (names["region"].gather(pairs[end]).alias(end) for end in ("source", "target"))
    job.table(
        "region_pair_extremes",
        pairs.with_columns(ends).select(pl.lit(dimension, pl.Int64).alias("dimension"), pl.all()),
    )


@task("regions", version=1, tables=["region_correlations"])
def correlate(job: Job, *, given: Variables, strengths: Output | None) -> None:
    """Correlate Q, or without it the regional outcome, with each statistic."""
    import numpy as np

    from engine.regions.correlation import partial_correlation, pearson

    def column(name: str) -> "Floats":
        return given.regions.frame(variable_file(name)).to_series().to_numpy()

    names = [name for name in given.variables if name != given.outcome]
    if strengths:
        parts = strengths.frame(STRENGTHS).partition_by("dimension", maintain_order=True)
        targets = [(part["dimension"][0], Q, part[Q].to_numpy()) for part in parts]
        names = [*filter(None, [given.outcome]), *names]
    else:
        assert given.outcome
        targets = [(None, given.outcome, column(given.outcome))]
    variables = {name: column(name) for name in names}
    controls = np.column_stack([column(name) for name in given.controls]) if given.controls else None
    rows = []
    for dimension, target, values in targets:
        for name, variable in variables.items():
            plain = pearson(values, variable)
            row = {
                "dimension": dimension,
                "target": target,
                "variable": name,
                "r": plain.value,
                "regions": plain.n,
            }
            row["reason"] = plain.reason
            if controls is not None:
                held = partial_correlation(values, variable, controls)
                row |= {
                    "partial_r": held.value,
                    "partial_regions": held.n,
                    "reason": plain.reason or held.reason,
                }
                row["controls"] = ", ".join(given.controls)
            rows.append(row)
    schema = {
        "dimension": int,
        "target": str,
        "variable": str,
        "r": float,
        "regions": int,
        "partial_r": float,
    }
    job.table(
        "region_correlations",
        pl.DataFrame(rows, schema | {"partial_regions": int, "controls": str, "reason": str}),
    )


def plan_region_utility(
    plan: Plan,
    study: StudyFile,
    regions: Step,
    placed: Sequence[Placed],
    explained: Mapping[str, Explained | Step],
) -> dict[str | None, Step]:
    """Return the step that correlates Q, by outcome.

    `explained` has the outcomes whose embedding is explained, or else the step that will choose it.
    """
    written, by_name = study.regions, {network.name: network for network in placed}
    assert written is not None
    columns = [*written.variables, *written.controls, *filter(None, [written.outcome])]
    given = Variables(
        regions.output(NAMES, *map(variable_file, columns)),
        written.variables,
        written.controls,
        written.outcome,
    )

    correlations: dict[str | None, Step] = {}

    def add(name: str, call: Call, network: str, outcome: str | None) -> None:
        labels = {"network": network, "outcome": outcome}
        strengths = plan.add(f"map utility {name}", call, labels).output(STRENGTHS)
        if written.variables or written.outcome:
            correlations[outcome] = plan.add(
                f"correlate utility {name}", correlate(given=given, strengths=strengths), labels
            )

    for name, flows in study.flow_networks.items():
        if flows.utility:
            numbered = re.search(r"dim(?:ension)?[_ ]?(\d+)$", flows.utility, re.IGNORECASE)
            call = map_given_utility(
                flows=by_name[name].step.output(GAMMA, COUNTS),
                regions=regions.output(NAMES),
                dimension=int(numbered[1]) if numbered else None,
                count_over=_count_over(written, PUBLISHED_COUNT_OVER),
            )
            add(f"of {name}", call, name, None)
    for outcome, chosen in explained.items():
        if isinstance(chosen, Step):
            plan.expect(f"map utility for {outcome}", chosen, map_utility, correlate)
        elif (network := by_name.get(chosen.embedding.network.name)) and network.homes:
            call = _map_call(chosen, network.homes, regions, _count_over(written, PUBLISHED_COUNT_OVER / 2))
            add(f"for {outcome}", call, network.name, outcome)
    if written.outcome and set(written.variables) - {written.outcome}:
        plan.add(
            "correlate regional outcome",
            correlate(given=given, strengths=None),
            {"network": None, "outcome": None},
        )
    return correlations


def _count_over(written: input_sections.Regions, default: float) -> float:
    return default if written.pair_count_over is None else written.pair_count_over


def _map_call(chosen: Explained, homes: Step, regions: Step, count_over: float) -> Call:
    embedding = chosen.embedding
    assert embedding.network.persons is not None
    return map_utility(
        ties=embedding.ties.output(*TIES),
        keys=embedding.network.imported.output(KEYS),
        dine=embedding.dine.output(VECTORS),
        persons=embedding.network.persons.output(KEYS),
        homes=homes.output(HOMES),
        regions=regions.output(NAMES),
        selected=chosen.shap.output(SELECTED),
        count_over=count_over,
    )
