"""The attributes of a network's persons, and the measures of respondents' contacts that the ladder uses."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from engine.reading.files import folded
from engine.reading.keys import rows_of
from sessions.sections import StudyFile
from sessions.stages.networks import TIES, Layers, Network, naming
from sessions.stages.people import KEYS, People, variable_file
from sessions.stages.respondents import ROWS, Outcome
from sessions.steps import Job, Output, Plan, task

DEGREES, NEIGHBOURS = "degrees.parquet", "neighbours.parquet"


@dataclass(frozen=True)
class Attributes:
    persons: Output
    names: Sequence[str]
    ordered: Sequence[str]
    """Those whose levels have a declared order."""

    def of(self, keys: Output) -> pl.DataFrame:
        """Return a row for each of a network's persons; one who is not in the table has missing values."""
        rows = rows_of(keys.frame(KEYS)["key"], self.persons.frame(KEYS)["key"])
        return pl.DataFrame([self.column(name).gather(rows) for name in self.names])

    def column(self, name: str) -> pl.Series:
        return self.persons.frame(variable_file(name)).to_series()


def attributes_of(
    study: StudyFile, people: People, network: Network, apart_from: Sequence[str] = ()
) -> Attributes | None:
    """Return the network's own attributes, or else the study's, less those derived like `apart_from`."""
    for written, step in ((network.written.persons, network.persons), (study.persons, people.persons)):
        if written and written.attributes and step:
            derived = {
                folded(k): v for t in (written, study.persons, study.survey) if t for k, v in t.derive.items()
            }
            taken = {source for column in apart_from for source in _sources(column, derived)}
            names = [name for name in written.attributes if not _sources(name, derived) & taken]
            ordered = [name for name in names if folded(name) in map(folded, written.levels)]
            return (
                Attributes(step.output(KEYS, *map(variable_file, names)), names, ordered) if names else None
            )
    return None


def _sources(column: str, derived: dict[str, str]) -> set[str]:
    """Return a column and those that it is derived from."""
    found, left = set[str](), [folded(column)]
    while left:
        found.add(name := left.pop())
        if name in derived:
            left += {folded(source) for source in pl.sql_expr(derived[name]).meta.root_names()} - found
    return found


@task("predict", version=1, libraries=["numba"])
def measure_contacts(
    job: Job, *, ties: Output, layers: Layers, link: Output, attributes: Attributes | None, prefix: str
) -> None:
    import numpy as np

    from engine.network.contacts import contact_measures
    from engine.network.store import open_network

    network = open_network(ties.folder)
    members = naming(network.relations, layers, {}).group_by("layer", maintain_order=True).agg("relation")
    found = contact_measures(
        network,
        dict(members.rows()),
        attributes.of(ties) if attributes else pl.DataFrame(),
        np.load(link.path(ROWS)),
        jobs=job.cores,
        progress=job.progress,
    ).select(pl.all().name.prefix(prefix))
    job.save(DEGREES, found[:, : members.height])
    if attributes:
        job.save(NEIGHBOURS, found[:, members.height :])


def plan_contacts(
    plan: Plan, study: StudyFile, people: People, outcome: Outcome, networks: Sequence[Network]
) -> dict[str, list[Output]]:
    """Return the features of the rungs "degree" and "neighbours", if the study wants and has them."""
    wanted, rungs = study.design.baselines, dict[str, list[Output]]()
    outcomes = [written.column for written in study.outcomes.values()]
    for network in networks:
        attributes = attributes_of(study, people, network, outcomes) if "neighbours" in wanted else None
        if not (attributes or "degree" in wanted):
            continue
        call = measure_contacts(
            ties=network.imported.output(*TIES, KEYS),
            layers=network.written.layers,
            link=outcome.links[network.name].output(ROWS),
            attributes=attributes,
            prefix=f"{network.name}: ",
        )
        step = plan.add(f"measure contacts for {outcome.name} in {network.name}", call)
        if "degree" in wanted:
            rungs.setdefault("degree", []).append(step.output(DEGREES))
        if attributes:
            rungs.setdefault("neighbours", []).append(step.output(NEIGHBOURS))
    return rungs
