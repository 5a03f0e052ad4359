"""GraphML and GEXF files, as two tables: their ties, and their nodes."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import networkx as nx
import polars as pl

from engine.errors import InputError
from engine.reading.files import Block, BlockSize, TableFile, choose_sheet, header_rank
from engine.reading.layouts import GRAPH_NODES, GRAPH_TIES
from engine.reading.text import UNPACKERS, UNPACKING_FAILS, plain_name

LARGEST_BYTES = 1 << 29
DAMAGE = (nx.NetworkXException, ParseError, LookupError, TypeError, AttributeError, *UNPACKING_FAILS)


class GraphFile(TableFile):
    """The ties have source, target and their attributes; the nodes have id and theirs."""

    sheets = (GRAPH_TIES, GRAPH_NODES)

    def __init__(self, path: Path, expected: Sequence[str], sheet: str | None) -> None:
        status = path.stat()
        if status.st_size > LARGEST_BYTES:
            raise InputError(
                f"{path} is larger than {LARGEST_BYTES >> 20} MB, the limit for a graph: it is read whole.",
                "save its ties as CSV or Parquet, which stream.",
            )
        self.format = "GEXF" if plain_name(path).lower().endswith(".gexf") else "GraphML"
        tables = _tables(path, self.format, (status.st_size, status.st_mtime_ns))
        with_key = [name for name, table in tables.items() if header_rank(table.columns, expected[:1])[0]]
        self.sheet = choose_sheet(path, sheet, self.sheets, with_key[:1])
        self._table = tables[self.sheet]
        super().__init__(path, self._table.columns)

    def _blocks(self, wanted: Mapping[str, int], size: BlockSize) -> Iterator[Block]:
        stored = pl.DataFrame(self._table.to_series(at).alias(str(at)) for at in set(wanted.values()))
        yield self._typed_block(stored, wanted, pl.int_range(1, stored.height + 1, eager=True)), 1.0


@lru_cache(maxsize=2)
def _tables(path: Path, format: str, version: tuple[int, int]) -> dict[str, pl.DataFrame]:
    """A run opens a file several times; `version` makes it read again after a change."""
    unpack = UNPACKERS.get(path.suffix.lower())
    try:
        with path.open("rb") as packed, warnings.catch_warnings(action="ignore"):
            file = unpack(packed) if unpack else packed
            graph = nx.read_gexf(file) if format == "GEXF" else nx.read_graphml(file)
    except DAMAGE:  # their messages may quote a key
        raise InputError(
            f"{path} is not a whole {format} file, or mixes directed and undirected ties.",
            "save it again, or save its ties as CSV.",
        ) from None
    usual = graph.graph.get("edge_default", {})
    ties = [{"source": u, "target": v} | _attributes(usual | data) for u, v, data in graph.edges(data=True)]
    usual = graph.graph.get("node_default", {})
    nodes = [{"id": node} | _attributes(usual | data) for node, data in graph.nodes(data=True)]
    return {GRAPH_TIES: _table(ties, ["source", "target"]), GRAPH_NODES: _table(nodes, ["id"])}


def _attributes(data: Mapping[str, Any]) -> dict[str, Any]:
    """Return the plain values, without those that the format itself uses as keys."""
    return {
        name: value
        for name, value in data.items()
        if isinstance(value, str | int | float) and name not in ("id", "source", "target", "networkx_key")
    }


def _table(rows: Sequence[Mapping[str, Any]], keys: Sequence[str]) -> pl.DataFrame:
    names = dict.fromkeys([*keys, *(name for row in rows for name in row)])
    return pl.DataFrame([pl.Series(name, [row.get(name) for row in rows], strict=False) for name in names])
