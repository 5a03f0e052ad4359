"""Which embeddings a study asks for, and what they are called."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import product
from math import prod
from pathlib import Path

from engine.devices import Device
from engine.embedding.settings import DeepWalk, Line
from engine.errors import InputError
from sessions import sections
from sessions.presets import PRESETS, Preset
from sessions.sections import ALL_BUT_ONE, EACH_ALONE, StudyFile
from sessions.stages.networks import Network, naming

MOST_EMBEDDINGS = 2000
ALL_LAYERS = "all"
SHORT_NAMES = {
    "num_walks": "walks",
    "walk_length": "length",
    "window_size": "window",
    "learning_rate": "rate",
}


@dataclass(frozen=True)
class FromFile:
    """Vectors made elsewhere."""

    path: Path
    id: tuple[str, ...] | None


Settings = DeepWalk | Line | FromFile
METHODS = {DeepWalk: "deepwalk", Line: "line", FromFile: "file"}


@dataclass(frozen=True)
class GridCell:
    network: str
    layers: tuple[str, ...]
    """None chosen means all."""
    settings: Settings
    left_out: str | None = field(default=None, compare=False)
    """The one layer that it lacks, if it was asked for so."""
    device: Device = field(default="cpu", compare=False)

    @property
    def method(self) -> str:
        return METHODS[type(self.settings)]

    @property
    def layer_label(self) -> str:
        return " + ".join(self.layers) or ALL_LAYERS

    @property
    def brief_layers(self) -> str:
        return f"all but {self.left_out}" if self.left_out else self.layer_label


def width_of(settings: Settings) -> int | None:
    """Return the number of columns. A file's is known only once it is read."""
    if isinstance(settings, FromFile):
        return None
    return settings.width if isinstance(settings, Line) else settings.dimension


def grid_of(written: sections.Embeddings, preset: Preset) -> list[Settings]:
    """Return every combination of the written settings, each method with those that it has."""
    if written.file:
        return [FromFile(path, tuple(written.id) if written.id else None) for path in written.file]
    if preset.grid and not written.training_keys:
        return [cell for cell in preset.grid if not written.method or METHODS[type(cell)] in written.method]
    grid: list[Settings] = []
    for method in written.method or ["deepwalk"]:
        defaults = Line() if method == "line" else preset.deepwalk
        axes = {item.name: values for item in fields(defaults) if (values := getattr(written, item.name))}
        _refuse_vast(prod(map(len, axes.values())))
        grid += [replace(defaults, **dict(zip(axes, cell, strict=True))) for cell in product(*axes.values())]
    return grid


def cells_of(study: StudyFile, networks: Sequence[Network], linked: Sequence[Network]) -> list[GridCell]:
    """Return the study's embeddings. One that several blocks ask for is there once."""
    by_name = {network.name: network for network in networks}
    cells: dict[GridCell, Device] = {}
    for written in study.embeddings or ([sections.Embeddings()] if linked else []):
        grid = grid_of(written, PRESETS[study.preset])
        for name in written.networks or [network.name for network in linked or networks]:
            layer_sets = list(_layer_sets(written.layers or [[]], layer_names(by_name[name])))
            _refuse_vast(len(cells) + len(layer_sets) * len(grid))
            for (layers, left_out), settings in product(layer_sets, grid):
                cell = GridCell(name, layers, settings, left_out, written.device)
                if cells.setdefault(cell, cell.device) != cell.device:
                    raise InputError(
                        f'embeddings: two blocks ask for one embedding of "{name}" on different devices.',
                        "give both the same device, or take it out of one.",
                    )
    return list(cells)


def layer_names(network: Network) -> list[str]:
    """Return a network's layers. Until it is imported, only the declared ones are known."""
    if not network.imported.result:
        return list(network.written.layers)
    relations = json.loads(network.imported.output().path("relations.json").read_bytes())
    return naming(relations, network.written.layers, {})["layer"].unique(maintain_order=True).to_list()


def _layer_sets(
    written: Sequence[Sequence[str]], layers: Sequence[str]
) -> Iterator[tuple[tuple[str, ...], str | None]]:
    """Yield each set of layers, with the layer left out if that is how it came about."""
    for chosen in written:
        if list(chosen) not in ([EACH_ALONE], [ALL_BUT_ONE]):
            yield tuple(sorted(chosen)), None
            continue
        yield (), None
        for layer in layers if len(layers) > 1 else ():
            yield ((layer,), None) if EACH_ALONE in chosen else (tuple(sorted(set(layers) - {layer})), layer)


def names_of(cells: Sequence[GridCell]) -> list[str]:
    """Return names such as "DeepWalk 32 register (family) window 8": they show what differs in the study."""
    files = list(dict.fromkeys(cell.settings for cell in cells if isinstance(cell.settings, FromFile)))
    stems = [file.path.stem for file in files]
    varied = {
        kind: [
            item.name
            for item in fields(kind)
            if item.name != "dimension"
            and len({getattr(cell.settings, item.name) for cell in cells if type(cell.settings) is kind}) > 1
        ]
        for kind in (DeepWalk, Line)
    }

    walked = {(s.num_walks, s.epochs) for cell in cells if isinstance(s := cell.settings, DeepWalk)}
    if len(dict(walked)) == len(walked):  # the walks tell the epochs, as in the published grid
        varied[DeepWalk] = [key for key in varied[DeepWalk] if key != "epochs"]

    def name(cell: GridCell) -> str:
        settings, where = cell.settings, cell.network + (f" ({cell.brief_layers})" if cell.layers else "")
        if isinstance(settings, FromFile):
            number = f" {files.index(settings) + 1}" if stems.count(settings.path.stem) > 1 else ""
            return f"{settings.path.stem}{number} {where}"
        values = {SHORT_NAMES.get(key, key): getattr(settings, key) for key in varied[type(settings)]}
        words = [f"{key} {value}" for key, value in values.items() if value is not None]
        return " ".join(
            ["LINE" if isinstance(settings, Line) else "DeepWalk", str(settings.dimension), where, *words]
        )

    return [name(cell) for cell in cells]


def _refuse_vast(cells: int) -> None:
    if cells > MOST_EMBEDDINGS:
        raise InputError(
            f"embeddings: the grid has {cells:,} cells or more; the limit is {MOST_EMBEDDINGS:,}.",
            "shorten its lists.",
        )
