"""The numbers of ties of each network, layer and relation."""

import polars as pl

from engine.disclosure.decision import as_cells
from engine.disclosure.tally import as_tie_counts, marks_of
from engine.disclosure.ties import by_relations, tally_ties
from engine.network.store import open_network
from sessions.exports.desk import TALLY, Desk, given
from sessions.exports.sheet import Sheet, named
from sessions.stages.networks import TIES, Layers, naming
from sessions.stages.people import KEYS
from sessions.steps import Job, Output, task

ALL, LAYER, RELATION = "all", "layer", "relation"
MIRRORS = {"304": "301", "305": "303", "311": "310", "315": "314", "318": "317", "322": "321"}
"""Codes of the Dutch register that name one tie from its two ends. Others are found by their persons."""
SHARED_PERSONS = pl.lit("ties")
"""The `side` of cells of ties: any two may have persons in common."""
ABOUT = pl.Schema(
    {"network": str, "role": str, "layer": str, "relation": str, "ties": float, "is_named": bool}
)


def mirrored(relation: str = "relation") -> pl.Expr:
    return pl.col(relation).replace(MIRRORS)


@task("network", version=1)
def count_relations(job: Job, *, ties: Output, layers: Layers) -> None:
    network = open_network(ties.folder)
    names = naming(network.relations, layers, {})
    groups = [(ALL, None, None, network.relations)]
    by_layer = names.group_by("layer", maintain_order=True).agg("relation")
    groups += [(LAYER, layer, None, relations) for layer, relations in by_layer.rows()]
    groups += [(RELATION, layer, relation, (relation,)) for layer, relation, _ in names.rows()]
    grouping = by_relations(network, [group[-1] for group in groups])
    tally = tally_ties(
        network, marks_of(ties.frame(KEYS)["key"]), grouping, jobs=job.cores, progress=job.progress
    )
    about = pl.DataFrame(
        [group[:-1] for group in groups], dict.fromkeys(("role", "layer", "relation"), str), orient="row"
    )
    job.save(TALLY, about.hstack(as_tie_counts(tally)))


def tie_cells(desk: Desk) -> pl.DataFrame:
    """A name that the study file gives `is_named`. Any other comes from the data, and may be a rare value."""
    parts, role = [ABOUT.to_frame()], pl.col("role")
    for step in desk.steps("relations", finished=False):
        name, layers, labels = (given(step)[key] for key in ("name", "layers", "labels"))
        call = count_relations(ties=given(step)["ties"].step.output(*TIES, KEYS), layers=layers)
        rows = desk.count(f"the relations of {name}", call).frame(TALLY)
        parts.append(
            rows.with_columns(network=pl.lit(name), is_named=pl.col("layer").is_in([*layers, *labels]))
        )
    network, layer = named("network"), named("network", pl.lit(LAYER), "layer")
    cells = as_cells(*parts).with_columns(
        key=pl.when(role == ALL)
        .then(network)
        .when(role == LAYER)
        .then(layer)
        .otherwise(named("network", "role", mirrored())),
        statistic=pl.lit("ties"),
        side=SHARED_PERSONS,
        origin="network",
    )
    whole = pl.when(role == LAYER).then(network).otherwise(layer)
    return desk.decide(cells, cells.filter(role != ALL).select(sum=whole, whole=whole, part="key"))


def tie_counts(desk: Desk, role: str) -> pl.DataFrame:
    return desk.once(tie_cells).filter(role=role)


def names_of(cells: pl.DataFrame) -> pl.DataFrame:
    """Return cells that hide only the names that the study file does not give. A name releases no count."""
    return cells.with_columns(
        rule=pl.when(~pl.col("is_named")).then("rule"), statistic=pl.lit(None, pl.String)
    )


def hidden_layers(desk: Desk) -> pl.DataFrame:
    """Return the network and the name of each layer whose name is hidden."""
    return names_of(tie_counts(desk, LAYER)).drop_nulls("rule").select("network", "layer")


def layers(desk: Desk) -> Sheet:
    cells = tie_counts(desk, LAYER)
    sheet = desk.sheet("layers").hide("ties", cells, "network", "layer", "ties")
    return sheet.hide("layer", names_of(cells), "network", "layer")


def relations(desk: Desk) -> Sheet:
    cells = tie_counts(desk, RELATION)
    sheet = desk.sheet("relations").hide("ties", cells, "network", "relation", "ties")
    return sheet.hide("layer relation label", names_of(cells), "network", "relation")


CHECKS = (layers, relations)
