"""A network of regions as a networkx graph, and as GraphML or GEXF."""

from pathlib import Path

import networkx as nx

from engine.errors import InputError, choose_from
from sessions.digests import whole
from sessions.stages.connectivity import WEIGHTINGS
from sessions.tables import Row, Tables

WRITERS = {".graphml": nx.write_graphml, ".gexf": nx.write_gexf}
MOST_EDGES = 1_000_000


def region_graph(
    tables: Tables, network: str | None, weighting: str, layer: str, top: int | None
) -> nx.Graph:
    """Return the compared regions with their communities, and their pairs with `weighting` as weight."""
    networks = tables["region_networks"]["network"].to_list()
    if network is None and len(networks) > 1:
        raise InputError("The study has several networks.", f"name the network: {choose_from('', networks)}")
    network = network or networks[0]
    layers = [
        "combined",
        *tables.scan("connectivity").filter(network=network).select("layer").unique().collect()["layer"],
    ]
    for kind, name, known in (
        ("network", network, networks),
        ("weighting", weighting, WEIGHTINGS),
        ("layer", layer, layers),
    ):
        if name not in known:
            raise InputError(
                f'There is no {kind} "{name}" with ties between regions.', choose_from(name, known)
            )
    if top is not None and top < 1:
        raise InputError(f"top is {top}.", "ask for 1 pair or more.")

    pairs = tables.scan("connectivity").filter(network=network, layer=layer).drop("network", "layer")
    pairs = pairs.with_columns(weight=weighting).drop_nulls("weight")
    edges = (pairs.sort("weight", descending=True, maintain_order=True).head(top) if top else pairs).collect()
    if edges.height > MOST_EDGES:
        raise InputError(
            f"The graph has {edges.height:,} pairs; the limit is {MOST_EDGES:,}.",
            "keep the heaviest with --top, or take the table connectivity as CSV.",
        )
    graph = nx.Graph(name=f"{network}, {layer}, {weighting}")
    compared = tables["regions"].filter(tables["region_coverage"]["compared"])
    for row in compared.select("region", "parent", "x", "y", label="name").iter_rows(named=True):
        graph.add_node(row.pop("region"), **_known(row))
    for row in tables.rows("communities", network=network):
        found = {f"{key}_{row['weighting']}": row[key] for key in ("community", "agreement")}
        graph.nodes[row["region"]].update(_known(found))
    for row in edges.iter_rows(named=True):
        graph.add_edge(row.pop("source"), row.pop("target"), **_known(row))
    return graph


def check_graph_path(path: Path) -> None:
    if path.suffix.lower() not in WRITERS or not path.parent.is_dir():
        raise InputError(
            f"{path} cannot be written.", "name a .graphml or .gexf file in a folder that exists."
        )


def write_graph(graph: nx.Graph, path: Path) -> None:
    with whole(path) as partial:
        WRITERS[path.suffix.lower()](graph, partial)


def _known(values: Row) -> Row:
    """Neither format has a missing value."""
    return {key: value for key, value in values.items() if value is not None}
