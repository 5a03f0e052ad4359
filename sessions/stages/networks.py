"""Importing each network of ties, and describing it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from engine.errors import InputError, choose_from, listed
from engine.reading.answers import NAMED_FROM
from engine.reading.columns import natural_order
from engine.reading.files import Tally
from engine.reading.joining import Reading
from engine.reading.keys import link
from engine.reading.layouts import is_popnet, popnet_companions
from engine.reading.ties import TieColumns, TieFiles, relation_named_after
from sessions import input_sections
from sessions.sections import StudyFile
from sessions.stages.people import KEYS, form_of, plan_persons
from sessions.stages.reading_report import report_reading
from sessions.steps import FACTS, Job, Output, Plan, Step, task

ADJACENCY = ("indptr.npy", "indices.npy")
ARCS = (*ADJACENCY, "sets.npy")
TIES = (*ARCS, "relation_sets.npy", "relations.json")
"""The files that `open_network` reads."""

HOUSEHOLDS, TALLIES = "households.parquet", "tallies.parquet"
HOUSEHOLD_RELATIONS = ("401", "household")
"""Not 402, which would make a whole institution one household."""
READING_SHARE = 0.7
CODE_DIGITS, MOST_SHOWN = 3, 40

Layers = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Network:
    name: str
    written: input_sections.Network
    imported: Step
    persons: Step | None
    """Its own table of persons, or else the study's."""


@task("network", version=3, libraries=["polars"], decides=True)  # a grid may take each of its layers
def import_ties(
    job: Job,
    *,
    paths: Sequence[Path],
    file_names: Sequence[str],
    companions: Sequence[Path],
    columns: TieColumns,
) -> None:
    """`file_names` and `companions` are here for the key.

    A file without a relation column gives its name to its ties, and a POPNET matrix is read with two others.
    """
    from engine.network.building import build_network
    from engine.progress import part_of
    from engine.reading.resumed import WithTallies

    files = TieFiles(paths, columns, "")
    checkpoints = WithTallies(job.checkpoints, files)
    records = files.records(part_of(job.progress, 0, READING_SHARE))
    built = build_network(
        records,
        job.folder,
        jobs=job.cores,
        progress=part_of(job.progress, READING_SHARE, 1),
        checkpoints=checkpoints,
    )
    job.facts(records=built.records, self_records=built.self_records)
    job.save(TALLIES, pl.DataFrame(checkpoints.tallies))


@task("network", version=1, tables=["inputs"])
def count_rows(job: Job, *, section: str, ties: Output, file_names: Sequence[str]) -> None:
    """A step of its own, so that a file's new name costs no pass over the ties."""
    tallies = [Tally(**file) for file in ties.frame(TALLIES).to_dicts()]
    readings = [Reading(tally, tally.read - tally.empty - tally.notes - tally.headers) for tally in tallies]
    report_reading(job, section, file_names, readings, [])


@task("network", version=2, tables=["networks", "layers", "relations", "degrees"])
def describe_network(
    job: Job,
    *,
    name: str,
    ties: Output,
    layers: Layers,
    labels: Mapping[str, str],
    known: Sequence[str],
    persons: Output | None,
) -> None:
    """`known` are the relations of the network's layout, which need not all occur."""
    import numpy as np

    from engine.network.store import degree_bins, open_network

    network, counts = open_network(ties.folder), ties.facts()
    records = dict(zip(network.relations, counts["records"], strict=True))
    _refuse_stray_relations(records, layers, labels, known, f"networks.{name}")
    members = layers_of(network.relations, layers, f"networks.{name}")
    everyone, unlisted = network.persons, None
    if persons:
        between = f'The ties of network "{name}" and its table of persons'
        in_table = persons.frame(KEYS)["key"]
        unlisted = link(ties.frame(KEYS)["key"], in_table, between).null_count()
        everyone = len(in_table) + unlisted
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
    rows = naming(network.relations, layers, labels)
    job.table(
        "relations",
        rows.with_columns(
            ties=pl.Series([network.ties_with([relation]) for relation in rows["relation"]]),
            records=pl.col("relation").replace_strict(records),
        ),
    )


@task("network", version=1)
def check_layers(job: Job, *, name: str, ties: Output, layers: Layers, chosen: Sequence[str]) -> None:
    from engine.network.store import open_network

    network = open_network(ties.folder)
    members = layers_of(network.relations, layers, f"networks.{name}")
    for layer in chosen:
        if layer not in members:
            shown = [*layers, *_nameable({r: network.ties_with([r]) for r in members if r not in layers})]
            raise InputError(
                f'embeddings.layers: network "{name}" has no layer "{layer}".', choose_from(layer, shown)
            )
    if not network.ties_with(relations := [relation for layer in chosen for relation in members[layer]]):
        raise InputError(
            f'embeddings.layers: {", ".join(chosen)} of "{name}" joins nobody.', "choose other layers."
        )
    job.facts(relations=relations)


@task("embed", version=2, bulky=ARCS)
def choose_layers(job: Job, *, ties: Output, chosen: Output) -> None:
    from engine.network.layers import restrict
    from engine.network.store import open_network

    restrict(open_network(ties.folder), chosen.facts()["relations"], job.folder, job.progress)


@task("network", version=1, libraries=["polars"])
def find_households(job: Job, *, networks: Sequence[Output], relations: Sequence[Sequence[str]]) -> None:
    """Store everyone in the ties, and their households if the ties tell: the components of household ties."""
    import shutil

    from engine.network.layers import components, restrict
    from engine.network.store import open_network

    job.save(KEYS, pl.concat([ties.frame(KEYS) for ties in networks]).unique().sort("key"))
    for ties, at_home in zip(networks, relations, strict=True):
        network = open_network(ties.folder)
        if found := [name for name in network.relations if name.casefold() in at_home]:
            (scratch := job.folder / "scratch").mkdir()
            households = components(restrict(network, found, scratch, job.progress))
            shutil.rmtree(scratch)
            job.save(HOUSEHOLDS, ties.frame(KEYS).with_columns(household=households))
            return


def household_relations(network: input_sections.Network) -> list[str]:
    """Return, in small letters, the relations that join housemates: by their name, or else by their label."""
    labelled = (name for name, label in network.labels.items() if label.casefold() in HOUSEHOLD_RELATIONS)
    return [*HOUSEHOLD_RELATIONS, *map(str.casefold, labelled)]


def layers_of(relations: Sequence[str], declared: Layers, section: str) -> dict[str, Sequence[str]]:
    """Return the layers that have ties, with their relations; a relation in no declared layer is its own."""
    present = {layer: [name for name in members if name in relations] for layer, members in declared.items()}
    declared = {layer: members for layer, members in present.items() if members}
    placed = {relation for members in declared.values() for relation in members}
    own = [relation for relation in natural_order(pl.Series(relations)) if relation not in placed]
    if clash := [relation for relation in own if relation in declared]:
        raise InputError(
            f'{section}.layers: "{clash[0]}" names both a layer and a relation outside it.',
            "put the relation in a layer, or rename the layer.",
        )
    return {**declared, **{relation: [relation] for relation in own}}


def naming(relations: Sequence[str], layers: Layers, labels: Mapping[str, str]) -> pl.DataFrame:
    """Return layer, relation and label for the relations, layer by layer."""
    rows = [
        (layer, relation, labels.get(relation, relation))
        for layer, members in layers_of(relations, layers, "").items()
        for relation in members
    ]
    return pl.DataFrame(rows, ["layer", "relation", "label"], orient="row")


def _nameable(records: Mapping[str, int]) -> list[str]:
    """Return the relations that a message may name: in a shifted row, a key may stand in their column."""
    return [r for r, rows in records.items() if rows >= NAMED_FROM or sum(map(str.isdigit, r)) <= CODE_DIGITS]


def _refuse_stray_relations(
    records: Mapping[str, int], layers: Layers, labels: Mapping[str, str], known: Sequence[str], section: str
) -> None:
    """Refuse a relation that the study names and no tie has, and one that neither it nor its layout knows."""
    named = {f"layers.{layer}": members for layer, members in layers.items()} | {"labels": list(labels)}
    for setting, relations in named.items():
        for relation in relations:
            if relation not in records and relation not in known:
                fix = f"remove it, or mend it: {choose_from(relation, _nameable(records))}"
                raise InputError(f'{section}.{setting}: no tie has the relation "{relation}".', fix)
    placed = {*known, *(relation for members in layers.values() for relation in members)}
    if known and (
        unknown := {relation: rows for relation, rows in records.items() if relation not in placed}
    ):
        shown = _nameable(unknown)
        counts = [f'"{relation}" in {_rows(unknown[relation])}' for relation in shown[:MOST_SHOWN]]
        if others := sum(unknown.values()) - sum(unknown[relation] for relation in shown[:MOST_SHOWN]):
            counts.append(f"others in {_rows(others)}")
        example = listed(shown[:1]) or "599"
        raise InputError(
            f"{section}: the ties have relations that its layout does not know: {', '.join(counts)}.",
            f"give each a layer, as layers = {{ other = [{example}] }}, or say which code it stands for, "
            f"as codes = {{ {example} = 301 }}.",
        )


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count > 1)}"


def _columns(network: input_sections.Network) -> TieColumns:
    return TieColumns(
        network.source,
        network.target,
        network.relation,
        form_of(network),
        network.layout == "cbs",
        network.codes,
    )


def check_networks(study: StudyFile) -> None:
    for name, network in study.tie_networks.items():
        if TieFiles(network.ties, _columns(network), f"networks.{name}.").are_cbs and not network.layout:
            raise InputError(
                f"networks.{name}: the ties have the columns of Statistics Netherlands.",
                'add layout = "cbs".',
            )


def plan_own_persons(plan: Plan, study: StudyFile, persons: Step | None) -> dict[str, Step | None]:
    """Return, by network, the step that reads its table of persons."""
    return {
        name: plan_persons(plan, written.persons, f"networks.{name}.persons", is_cbs=written.layout == "cbs")
        if written.persons
        else persons
        for name, written in study.tie_networks.items()
    }


def plan_networks(plan: Plan, study: StudyFile, tables: Mapping[str, Step | None]) -> list[Network]:
    networks = []
    for name, written in study.tie_networks.items():
        file_names = [] if written.relation else [relation_named_after(path) for path in written.ties]
        companions = [other for path in filter(is_popnet, written.ties) for other in popnet_companions(path)]
        call = import_ties(
            paths=written.ties, file_names=file_names, companions=companions, columns=_columns(written)
        )
        network = Network(name, written, plan.add(f"import {name}", call), tables[name])
        call = describe_network(
            name=name,
            ties=network.imported.output(*TIES, KEYS, FACTS),
            layers=written.layers,
            labels=written.labels,
            known=list(input_sections.layout_relations(written)),
            persons=network.persons.output(KEYS) if network.persons else None,
        )
        plan.add(f"describe {name}", call, {"network": name})
        call = count_rows(
            section=f"networks.{name}",
            ties=network.imported.output(TALLIES),
            file_names=[path.name for path in written.ties],
        )
        plan.add(f"count rows of {name}", call, {})
        networks.append(network)
    return networks


def plan_layer_check(plan: Plan, network: Network, chosen: Sequence[str]) -> Step | None:
    """Return the step that finds the relations of the chosen layers, if any are chosen."""
    if not chosen:
        return None
    ties = network.imported.output(*TIES)
    call = check_layers(name=network.name, ties=ties, layers=network.written.layers, chosen=chosen)
    return plan.add(f"check layers {network.name} ({' + '.join(chosen)})", call)


def plan_layers(plan: Plan, network: Network, chosen: Sequence[str]) -> Step:
    """Return the step that stores the ties of the chosen layers; none chosen means all."""
    if not (checked := plan_layer_check(plan, network, chosen)):
        return network.imported
    call = choose_layers(ties=network.imported.output(*TIES), chosen=checked.output(FACTS))
    return plan.add(f"choose layers {network.name} ({' + '.join(chosen)})", call)
