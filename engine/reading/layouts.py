"""Which files make up a network: those of Statistics Netherlands (CBS), a POPNET folder, or a graph.

Reading a study file waits for this, so it is light.
"""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from engine.errors import InputError, listed
from engine.reading.text import plain_name, whole_text

CBS_SOURCE, CBS_TARGET = ("RINPERSOONS", "RINPERSOON"), ("RINPERSOONSRELATIE", "RINPERSOONRELATIE")
CBS_RELATION = "RELATIE"
CBS_NAME = re.compile(
    r"(?i)(?P<layer>BUREN|COLLEGA|FAMILIE|HUISGENOTEN|KLASGENOTEN)NETWERK(TAB)?(?P<year>\d{4})(TAB)?"
    r"V(?P<version>\d+)(?P<ending>\.(csv(\.(gz|bz2|xz|zip))?|parquet|sav|dta))"
)
CBS_FOLDER = re.compile(r"(?i)\w*NETWERK\w*|geconverteerde data|bevolking|\d{4}")
CBS_ENDINGS = (".csv", ".parquet")
"""Of copies of one file the first of these is read: a converted copy may hold labels in place of codes."""
DEEPEST_FOLDER = 4

GRAPHS = {".graphml", ".gexf"}
GRAPH_TIES, GRAPH_NODES = "ties", "nodes"
POPNET_EDGES, POPNET_LAYERS, POPNET_KEY = "edges.npz", "layers.csv", "label"
POPNET_NODES = ("nodes.csv.gz", "nodes.csv")


def cbs_year(path: Path) -> int | None:
    """Return the year of a file that is named as CBS names them, such as FAMILIENETWERK2021TABV1.csv."""
    return int(name["year"]) if (name := CBS_NAME.fullmatch(path.name)) else None


def newest_versions(paths: Iterable[Path]) -> list[Path]:
    """Return the files with only the highest version of each layer and year of CBS, in one format."""
    versions: dict[object, list[tuple[tuple[int, int], Path]]] = {}
    for path in paths:
        if name := CBS_NAME.fullmatch(path.name):
            ending = name["ending"].lower()
            rank = -int(name["version"]), (*CBS_ENDINGS, ending).index(ending)
            versions.setdefault((name["layer"].upper(), name["year"]), []).append((rank, path))
        else:
            versions[path] = [((0, 0), path)]
    return [min(copies)[1] for copies in versions.values()]


def cbs_files(places: Iterable[Path], year: int | None) -> list[Path]:
    """Return one year's files from files and folders. A file with another kind of name is kept as given."""
    found = []
    for place in places:
        if not (inside := list(cbs_files_in(place)) if place.is_dir() else [place]):
            raise InputError(
                f"{place} holds no file with a name such as FAMILIENETWERK2021TABV1.csv",
                "name the folder that holds FAMILIENETWERKTAB and the other layers, or name the files.",
            )
        found += inside
    years = sorted(set(filter(None, map(cbs_year, found))))
    if years and (year not in years if year else len(years) > 1):
        raise InputError(
            f"the files are of the years {', '.join(map(str, years))}",
            f"choose one of them for each network, as year = {years[-1]}.",
        )
    return newest_versions(path for path in found if not year or cbs_year(path) in (year, None))


def cbs_files_in(folder: Path, depth: int = DEEPEST_FOLDER) -> Iterator[Path]:
    for path in sorted(folder.glob("*")):
        if cbs_year(path):
            yield path
        elif depth > 1 and CBS_FOLDER.fullmatch(path.name) and path.is_dir():
            yield from cbs_files_in(path, depth - 1)


@dataclass(frozen=True)
class PopnetLayer:
    name: str
    label: str
    bit: int
    group: str


def is_graph(path: Path) -> bool:
    return Path(plain_name(path)).suffix.lower() in GRAPHS


def is_popnet(path: Path) -> bool:
    return path.suffix.lower() == ".npz"


def popnet_companions(edges: Path) -> tuple[Path, Path]:
    """Return the files of nodes and of layers that lie beside the matrix."""
    nodes = next((path for name in POPNET_NODES if (path := edges.with_name(name)).is_file()), None)
    if nodes is None and (pickles := sorted(edges.parent.glob("nodes.p*k*"))):
        raise InputError(
            f"{pickles[0]} is a pickle, which could run code when it is opened.",
            f"if you trust it, save it with pandas as {POPNET_NODES[0]}, with its rows in the same order.",
        )
    if nodes is None or not edges.with_name(POPNET_LAYERS).is_file():
        raise InputError(
            f"{edges} needs {POPNET_NODES[0]} and {POPNET_LAYERS} beside it.", "copy the whole POPNET folder."
        )
    return nodes, edges.with_name(POPNET_LAYERS)


def popnet_layers(path: Path) -> list[PopnetLayer]:
    header, *lines = whole_text(path).splitlines() or [""]
    separator = max(",;\t", key=header.count)
    try:
        rows = list(csv.DictReader([header.casefold(), *lines], delimiter=separator, restval=""))
        layers = [
            PopnetLayer(
                row["layer"].strip(),
                row.get("label", "").strip() or row["layer"].strip(),
                int(row["binary"].strip().removesuffix(".0")),
                row.get("group", "").strip(),
            )
            for row in rows
        ]
    except (KeyError, ValueError, csv.Error):
        layers = []
    bits, names = {layer.bit for layer in layers}, {layer.name for layer in layers} - {""}
    if not (0 < len(layers) == len(bits) == len(names) and bits <= {1 << place for place in range(64)}):
        raise InputError(
            f"{path} does not give each layer a name and a bit of its own.",
            f"give it the columns {listed(('layer', 'label', 'binary'))}, with bits such as 1, 2, 4 and 8.",
        )
    return layers
