"""Each network as counts between regions: ties aggregated, or flows read."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

import polars as pl

from engine.errors import InputError
from engine.reading.answers import NAMED_FROM
from engine.reading.files import Tally
from engine.reading.joining import Reading
from engine.reading.keys import rows_of
from engine.regions.codes import COMBINED, RegionCodes
from engine.regions.flow_table import FlowTable
from sessions import input_sections
from sessions.sections import StudyFile
from sessions.stages.networks import TIES, Layers, Network, layers_of
from sessions.stages.people import KEYS, codes_file, form_of, variable_file
from sessions.stages.reading_report import report_reading
from sessions.stages.region_table import CODES
from sessions.steps import Job, Output, Plan, Step, task

if TYPE_CHECKING:
    from engine.arrays import Floats, PersonIds

HOMES, POPULATION = "homes.npy", "population.npy"
COUNTS, ABSENT, GAMMA = "counts.npy", "absent.npy", "gamma.npy"
MOST_CELLS = 250_000_000
READING = "reading.parquet"


@dataclass(frozen=True)
class Placed:
    """A network by region. Its step stores COUNTS, whose layers FACTS names, and POPULATION."""

    name: str
    step: Step
    homes: Step | None = None
    """For a network of ties: the step that gives the region of each row in its table of persons."""


@task("network", version=1)
def place_persons(job: Job, *, persons: Output, column: str, regions: Output, origin: str) -> None:
    import numpy as np

    codes = RegionCodes(**regions.facts())
    written = persons.frame(codes_file(column)).to_series()
    homes = codes.numbers(written, origin, named_from=NAMED_FROM).fill_null(-1).cast(pl.Int32).to_numpy()
    np.save(job.folder / HOMES, homes)
    np.save(
        job.folder / POPULATION, np.bincount(homes[homes >= 0], minlength=len(codes.codes)).astype(np.float64)
    )


def homes_in(ties: Output, persons: Output, homes: Output) -> "PersonIds":
    """Return the region of each person of a stored network, or -1."""
    import numpy as np

    rows = rows_of(ties.frame(KEYS)["key"], persons.frame(KEYS)["key"]).fill_null(-1).to_numpy()
    return np.asarray(np.append(np.load(homes.path(HOMES)), -1)[rows], np.int32)


@task("regions", version=1, tables=["region_networks"])
def aggregate_ties(
    job: Job,
    *,
    name: str,
    ties: Output,
    persons: Output,
    homes: Output,
    layers: Layers,
    chosen: Sequence[str],
) -> None:
    import numpy as np

    from engine.network.store import open_network
    from engine.regions.aggregation import count_ties

    network, population = open_network(ties.folder), np.load(homes.path(POPULATION))
    members = layers_of(network.relations, layers, f"networks.{name}")
    if COMBINED in members:
        raise InputError(
            f'Network "{name}" has a layer "{COMBINED}", the name of all together.', "rename it."
        )
    kept = _chosen(list(members), chosen)
    apart = kept if len(kept) > 1 else []
    relations = [[r for layer in kept for r in members[layer]], *(members[layer] for layer in apart)]
    counts = _empty_counts(job, name, len(relations), len(population))
    count_ties(
        network, homes_in(ties, persons, homes), relations, counts, jobs=job.cores, progress=job.progress
    )
    placed = counts[0].sum() / 2
    _finish(
        job, counts, population, list(members), kept, apart, "union", network.ties_with(relations[0]) - placed
    )


@task("network", version=2, libraries=["polars"], tables=["region_networks"])
def read_flows(
    job: Job,
    *,
    name: str,
    table: FlowTable,
    regions: Output,
    population: str,
    chosen: Sequence[str],
    censored_below: int | None,
) -> None:
    import numpy as np

    from engine.regions.flows import Flows

    people = regions.frame(variable_file(population)).to_series().fill_null(0).to_numpy()
    if (people < 0).any():
        raise InputError(
            f'regions: column "{population}" has a negative population.', 'declare it under "missing".'
        )
    flows = Flows(table, RegionCodes(**regions.facts()))
    job.save(READING, pl.DataFrame([{"used": flows.reading.used, **asdict(flows.reading.tally)}]))
    layers = [layer for layer in flows.layers if layer != COMBINED]
    kept = _chosen(layers, chosen)
    summed = [COMBINED] if COMBINED in flows.layers and kept == layers else kept
    apart = [] if summed == kept and len(kept) == 1 else kept
    counts = _empty_counts(job, name, 1 + len(apart), len(people))
    for layer in summed:
        counts[0] += flows.counts(layer)
    for number, layer in enumerate(apart, 1):
        counts[number] = flows.counts(layer)
    if censored_below:
        expected = len(summed) * (2 if table.directed else 1)
        absent = np.maximum(expected - sum(flows.listings(layer) for layer in summed), 0)
        np.save(job.folder / ABSENT, absent * (censored_below - 1))
    if table.utility:
        np.save(job.folder / GAMMA, flows.utility(summed))
    _finish(
        job,
        counts,
        people,
        layers,
        kept,
        apart,
        "sum" if len(summed) > 1 else "as given",
        flows.left_out(summed),
    )


@task("network", version=1, tables=["inputs"])
def count_flow_rows(job: Job, *, section: str, flows: Output, file_name: str) -> None:
    counts = flows.frame(READING).row(0, named=True)
    used = counts.pop("used")
    report_reading(job, section, [file_name], [Reading(Tally(**counts), used)], [])


def _chosen(layers: Sequence[str], chosen: Sequence[str]) -> list[str]:
    """A network with none of the chosen layers, as an online one, is taken whole."""
    return [layer for layer in layers if layer in chosen] or list(layers)


def _empty_counts(job: Job, name: str, layers: int, regions: int) -> "Floats":
    import numpy as np

    if layers * regions**2 > MOST_CELLS:
        raise InputError(
            f'Network "{name}" has {layers - 1} layers; with {regions:,} regions the limit is '
            f"{MOST_CELLS // regions**2 - 1}.",
            "choose fewer with connectivity.layers, or group the relations into layers.",
        )
    return job.array(COUNTS, np.float64, (layers, regions, regions))


def _finish(
    job: Job,
    counts: "Floats",
    population: "Floats",
    offered: Sequence[str],
    kept: Sequence[str],
    apart: Sequence[str],
    combined: str,
    left_out: float,
) -> None:
    import numpy as np

    np.save(job.folder / POPULATION, population)
    job.facts(layers=[COMBINED, *apart], offered=offered)
    between = np.triu(counts[0], 1)
    summary = {
        "layers": " + ".join(kept) or None,
        "layers_left_out": len(offered) - len(kept),
        "combined": combined,
        "persons": population.sum(),
        "regions": np.count_nonzero(population),
        "pairs": np.count_nonzero(between),
        "between_regions": between.sum(),
        "without_region": float(left_out),
    }
    job.table("region_networks", pl.DataFrame([summary], schema_overrides={"layers": pl.String}))


def _flow_table(name: str, flows: input_sections.Flows) -> FlowTable:
    columns = flows.source, flows.target, flows.count, flows.layer, flows.utility
    return FlowTable(f"networks.{name}", flows.flows, *columns, flows.directed, form_of(flows), flows.missing)


def check_flows(study: StudyFile) -> None:
    for name, flows in study.flow_networks.items():
        _flow_table(name, flows).open()


def plan_homes(
    plan: Plan, study: StudyFile, regions: Step, tables: Mapping[str, Step | None]
) -> dict[str, Step]:
    """Return, by network, the step that places its persons. It comes before the import, as it may refuse."""
    homes = {}
    for name, network in study.tie_networks.items():
        written, persons = network.persons or study.persons, tables[name]
        if written and written.region and persons:
            section = f"networks.{name}.persons" if network.persons else "persons"
            call = place_persons(
                persons=persons.output(codes_file(written.region)),
                column=written.region,
                regions=regions.output(CODES),
                origin=f'{section}.region, column "{written.region}"',
            )
            homes[name] = plan.add(f"place {section}", call)
    return homes


def plan_flows(plan: Plan, study: StudyFile, regions: Step) -> list[Placed]:
    placed = []
    for name, flows in study.flow_networks.items():
        call = read_flows(
            name=name,
            table=_flow_table(name, flows),
            regions=regions.output(CODES, variable_file(flows.population)),
            population=flows.population,
            chosen=study.connectivity.layers or [],
            censored_below=flows.censored_below,
        )
        placed.append(Placed(name, plan.add(f"read flows {name}", call, {"network": name})))
        call = count_flow_rows(
            section=f"networks.{name}", flows=placed[-1].step.output(READING), file_name=flows.flows.name
        )
        plan.add(f"count rows of {name}", call, {})
    return placed


def plan_aggregation(
    plan: Plan, study: StudyFile, networks: Sequence[Network], homes: Mapping[str, Step]
) -> list[Placed]:
    placed = []
    for network in networks:
        if network.name in homes and network.persons:
            call = aggregate_ties(
                name=network.name,
                ties=network.imported.output(*TIES, KEYS),
                persons=network.persons.output(KEYS),
                homes=homes[network.name].output(HOMES, POPULATION),
                layers=network.written.layers,
                chosen=study.connectivity.layers or [],
            )
            step = plan.add(f"aggregate {network.name}", call, {"network": network.name})
            placed.append(Placed(network.name, step, homes[network.name]))
    return placed
