"""Importing each network of ties, and describing it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from engine.errors import InputError, choose_from
from engine.reading.columns import natural_order
from engine.reading.keys import link
from engine.reading.ties import TieColumns, TieFiles, relation_named_after
from sessions import input_sections
from sessions.sections import StudyFile
from sessions.stages.people import KEYS, plan_persons
from sessions.steps import FACTS, Job, Output, Plan, Step, task

ADJACENCY = ("indptr.npy", "indices.npy")
TIES = (*ADJACENCY, "sets.npy", "relation_sets.npy", "relations.json")
"""The files that `open_network` reads."""

HOUSEHOLDS = "households.parquet"
HOUSEHOLD_RELATIONS = ("401", "household")
"""Not 402, which would make a whole institution one household."""
READING_SHARE = 0.7

Layers = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Network:
    name: str
    written: input_sections.Network
    imported: Step
    persons: Step | None
    """Its own table of persons, or else the study's."""


@task("network", version=1, libraries=["polars"])
def import_ties(job: Job, *, paths: Sequence[Path], file_names: Sequence[str], columns: TieColumns) -> None:
    """`file_names` is here for the key: a file without a relation column gives its name to its ties."""
    from engine.network.building import build_network
    from engine.progress import part_of

    records = TieFiles(paths, columns, "").records(part_of(job.progress, 0, READING_SHARE))
    built = build_network(
        records,
        job.folder,
        jobs=job.cores,
        progress=part_of(job.progress, READING_SHARE, 1),
        checkpoints=job.checkpoints,
    )
    job.facts(records=built.records, self_records=built.self_records)


@task("network", version=1, tables=["networks", "layers", "relations", "degrees"])
def describe_network(
    job: Job, *, name: str, ties: Output, layers: Layers, labels: Mapping[str, str], persons: Output | None
) -> None:
    import numpy as np

    from engine.network.store import degree_bins, open_network

    network, counts = open_network(ties.folder), ties.facts()
    members = layers_of(network.relations, layers, f"networks.{name}")
    for relation in labels:
        _require_relation(relation, network.relations, f"networks.{name}.labels")
    everyone, unlisted = network.persons, None
    if persons:
        between = f'The ties of network "{name}" and its table of persons'
        listed = persons.frame(KEYS)["key"]
        unlisted = link(ties.frame(KEYS)["key"], listed, between).null_count()
        everyone = len(listed) + unlisted
    summary = {
        "persons": everyone,
        "isolated": everyone - np.count_nonzero(np.diff(network.indptr)),
        "ties": network.ties,
        "unlisted": unlisted,
        "records": sum(counts["records"]),
        "self_records": sum(counts["self_records"]),
    }
    job.table("networks", pl.DataFrame([summary], schema=dict.fromkeys(summary, pl.Int64)))
    job.table("degrees", degree_bins(network, everyone))
    by_layer = [(layer, len(relations), network.ties_with(relations)) for layer, relations in members.items()]
    job.table("layers", pl.DataFrame(by_layer, ["layer", "relations", "ties"], orient="row"))
    records = dict(zip(network.relations, counts["records"], strict=True))
    rows = naming(network.relations, layers, labels)
    job.table(
        "relations",
        rows.with_columns(
            ties=pl.Series([network.ties_with([relation]) for relation in rows["relation"]]),
            records=pl.col("relation").replace_strict(records),
        ),
    )


@task("network", version=1)
def choose_layers(job: Job, *, name: str, ties: Output, layers: Layers, chosen: Sequence[str]) -> None:
    from engine.network.layers import restrict
    from engine.network.store import open_network

    network = open_network(ties.folder)
    members = layers_of(network.relations, layers, f"networks.{name}")
    for layer in chosen:
        if layer not in members:
            raise InputError(
                f'embeddings.layers: network "{name}" has no layer "{layer}".', choose_from(layer, members)
            )
    if not restrict(network, [r for layer in chosen for r in members[layer]], job.folder, job.progress).ties:
        raise InputError(
            f'embeddings.layers: {", ".join(chosen)} of "{name}" joins nobody.', "choose other layers."
        )


@task("network", version=1, libraries=["polars"])
def find_households(job: Job, *, networks: Sequence[Output]) -> None:
    """Store everyone in the ties, and their households if the ties tell: the components of household ties."""
    import shutil

    from engine.network.layers import components, restrict
    from engine.network.store import open_network

    job.save(KEYS, pl.concat([ties.frame(KEYS) for ties in networks]).unique().sort("key"))
    for ties in networks:
        network = open_network(ties.folder)
        if relations := [name for name in network.relations if name.casefold() in HOUSEHOLD_RELATIONS]:
            (scratch := job.folder / "scratch").mkdir()
            households = components(restrict(network, relations, scratch, job.progress))
            shutil.rmtree(scratch)
            job.save(HOUSEHOLDS, ties.frame(KEYS).with_columns(household=households))
            return


def layers_of(relations: Sequence[str], declared: Layers, section: str) -> dict[str, Sequence[str]]:
    """Return the relations of every layer; a relation in no declared layer is its own."""
    placed = {relation for members in declared.values() for relation in members}
    for layer, members in declared.items():
        for relation in members:
            _require_relation(relation, relations, f"{section}.layers.{layer}")
    own = [relation for relation in natural_order(pl.Series(relations)) if relation not in placed]
    if clash := [relation for relation in own if relation in declared]:
        raise InputError(
            f'{section}.layers: "{clash[0]}" names both a layer and a relation outside it.',
            "put the relation in a layer, or rename the layer.",
        )
    return {**declared, **{relation: [relation] for relation in own}}


def naming(relations: Sequence[str], layers: Layers, labels: Mapping[str, str]) -> pl.DataFrame:
    """Return layer, relation and label for the relations, layer by layer."""
    present = {layer: [name for name in members if name in relations] for layer, members in layers.items()}
    rows = [
        (layer, relation, labels.get(relation, relation))
        for layer, members in layers_of(relations, present, "").items()
        for relation in members
    ]
    return pl.DataFrame(rows, ["layer", "relation", "label"], orient="row")


def _require_relation(relation: str, relations: Sequence[str], setting: str) -> None:
    if relation not in relations:
        fix = f"remove it, or mend it: {choose_from(relation, relations)}"
        raise InputError(f'{setting}: no tie has the relation "{relation}".', fix)


def _columns(network: input_sections.Network) -> TieColumns:
    return TieColumns(network.source, network.target, network.relation)


def check_networks(study: StudyFile) -> None:
    for name, network in study.tie_networks.items():
        TieFiles(network.ties, _columns(network), f"networks.{name}.")


def plan_own_persons(plan: Plan, study: StudyFile, persons: Step | None) -> dict[str, Step | None]:
    """Return, by network, the step that reads its table of persons."""
    return {
        name: plan_persons(plan, written.persons, f"networks.{name}.persons") if written.persons else persons
        for name, written in study.tie_networks.items()
    }


def plan_networks(plan: Plan, study: StudyFile, tables: Mapping[str, Step | None]) -> list[Network]:
    networks = []
    for name, written in study.tie_networks.items():
        file_names = [] if written.relation else [relation_named_after(path) for path in written.ties]
        call = import_ties(paths=written.ties, file_names=file_names, columns=_columns(written))
        network = Network(name, written, plan.add(f"import {name}", call), tables[name])
        call = describe_network(
            name=name,
            ties=network.imported.output(*TIES, KEYS, FACTS),
            layers=written.layers,
            labels=written.labels,
            persons=network.persons.output(KEYS) if network.persons else None,
        )
        plan.add(f"describe {name}", call, {"network": name})
        networks.append(network)
    return networks


def plan_layers(plan: Plan, network: Network, chosen: Sequence[str]) -> Step:
    """Return the step that stores the ties of the chosen layers; none chosen means all."""
    if not chosen:
        return network.imported
    ties = network.imported.output(*TIES)
    call = choose_layers(name=network.name, ties=ties, layers=network.written.layers, chosen=chosen)
    return plan.add(f"choose layers {network.name} ({' + '.join(chosen)})", call)
