"""A row for each person, from a study's current results. It is personal data, and never part of an export."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from engine import long_tables
from engine.arrays import Ints, Vectors
from engine.errors import InputError, listed
from engine.explanation.utility import edge_utility
from engine.network.contacts import Contacts
from engine.network.store import open_network
from engine.progress import Progress, silent
from engine.reading.keys import rows_of
from engine.reading.layouts import CBS_SOURCE
from sessions.digests import whole
from sessions.exports import release
from sessions.persons_choice import Asked, Choice, choose, current
from sessions.planning import make_plan
from sessions.reruns import base_outcome
from sessions.spreadsheets import as_text
from sessions.stages.embeddings import VECTORS, Embedding
from sessions.stages.networks import layers_of
from sessions.stages.people import KEYS
from sessions.stages.utility import STRENGTH, plan_utility
from sessions.steps import Plan, Step
from sessions.store import Workspace
from sessions.study_file import read_study
from sessions.tables import Row

if TYPE_CHECKING:
    from sessions.one_embedding import Stages
    from sessions.study import Study

SUFFIXES = (".parquet", ".csv", ".sav", ".dta")
TITLE = "Personal data: keep it inside the secure environment"
ORIENTED = "oriented_strength"
BLOCK_CELLS = 1 << 24
CBS_KEY = r"^[A-Z]\|\d{9}$"
"""Reading gives such a key both its parts, also where the study names one column or none."""
FORMULA = r"^\s*(=|[+@-].*[(!|])"
"""Keys must stay as they are, so these cannot be guarded. Others that begin with a sign can do no harm."""

Columns = Callable[[Ints], pl.DataFrame]
"""Gives a group of columns for rows of the network; -1 is a person outside it."""


@dataclass(frozen=True)
class PersonsFile:
    path: Path
    persons: int
    network: str
    embedding: str | None
    groups: Sequence[str]
    oriented: str | None
    """What the column `oriented_strength` holds, if it is there."""


def write_persons(
    study: "Study",
    out: Path,
    *,
    outcome: str | None = None,
    embedding: str | None = None,
    network: str | None = None,
    columns: Sequence[str] = (),
    overwrite: bool = False,
    jobs: int,
    stages: "Stages" = lambda _: nullcontext(silent),
) -> PersonsFile:
    """Write each person's key and the groups of `columns`, by default all that the study has.

    The persons are those in the network's ties or in its table of persons, in the order of their keys.
    """
    _check_place(out, study.workspace, overwrite)
    written = read_study(study.path)[0]
    plan = make_plan(written, Workspace(study.workspace))
    inputs = {file for step in plan.steps.values() for file in step.files}
    if out.exists() and any(map(out.samefile, inputs)):
        raise InputError(f"{out} is one of the study's inputs.", "choose another name.")
    asked = Asked(outcome, embedding, network, [columns] if isinstance(columns, str) else columns)
    choice = choose(written, plan, asked)

    in_ties = everyone = current(choice.network.imported).frame(KEYS)["key"]
    if choice.network.persons:
        everyone = pl.concat([in_ties, current(choice.network.persons).frame(KEYS)["key"]]).unique().sort()
    keys, rows = _as_written(everyone, choice.key_columns, out), rows_of(everyone, in_ties).fill_null(-1)
    # What is spilled describes persons, so it lies beside the file and not in a shared temporary folder.
    scratch = TemporaryDirectory(prefix=".tiescope-", dir=out.parent, ignore_cleanup_errors=True)
    with scratch as folder, whole(out) as draft:
        groups = _groups(choice, plan, Path(folder), jobs, stages)
        _write(draft, partial(_blocks, keys, rows.to_numpy(), list(groups)), choice, Path(folder), stages)
    name = choice.embedding.name if choice.embedding else None
    return PersonsFile(out, keys.height, choice.network.name, name, choice.groups, _orientation(choice))


def _check_place(out: Path, workspace: Path, overwrite: bool) -> None:
    if out.suffix.lower() not in SUFFIXES:
        raise InputError(f"The format of {out} is not known.", f"end its name in one of {listed(SUFFIXES)}.")
    if out.is_dir() or not out.parent.is_dir():
        raise InputError(f"{out} cannot be written.", "name a file in a folder that exists.")
    place = out.parent.resolve()
    for folder in (place, *place.parents):
        if _is_release(folder) or _is_release(folder / release.RELEASE):
            raise InputError(
                f"{folder} holds an export, and a file of persons must never leave with one.",
                "choose another folder.",
            )
    if place.is_relative_to(workspace.resolve()):
        raise InputError(f"{out} is in the workspace, which tiescope keeps itself.", "choose another folder.")
    if out.exists() and not overwrite:
        raise InputError(f"{out} is already there.", "choose another name, or add --overwrite.")


def _is_release(folder: Path) -> bool:
    return any(
        all((folder / f"{table}.{suffix}").is_file() for table in (release.COLUMNS, release.STUDY))
        for suffix in release.SEPARATORS
    )


def _as_written(keys: pl.Series, columns: Sequence[str], out: Path) -> pl.DataFrame:
    """Return the keys as text, with each part of a key of several columns in its own."""
    if len(columns) == 1 and keys.str.contains(CBS_KEY).all():
        columns = CBS_SOURCE
    parts = keys.to_frame(columns[0])
    if len(columns) > 1:
        if (keys.str.count_matches("|", literal=True) != len(columns) - 1).any():
            raise InputError(
                f'Some keys cannot be split into {listed(columns)}: a part holds a "|", which joins them.',
                "replace that character in the keys of all files.",
            )
        parts = keys.str.splitn("|", len(columns)).struct.rename_fields(columns).struct.unnest()
    if out.suffix.lower() == ".csv" and any(part.str.contains(FORMULA).any() for part in parts):
        raise InputError(
            "A spreadsheet would run some of the keys as formulas.", "write .parquet, .sav or .dta instead."
        )
    return parts


def _groups(choice: Choice, plan: Plan, scratch: Path, jobs: int, stages: "Stages") -> Iterator[Columns]:
    if embedding := choice.embedding:
        for group, prefix, step in (("vectors", "vector", embedding.raw), ("dine", "dine", embedding.dine)):
            if group in choice.groups:
                yield partial(_by_dimension, prefix, _vectors(step), np.nan)
        if "strength" in choice.groups:
            strength = _strength(embedding, plan, scratch, jobs, stages)
            yield partial(_by_dimension, "strength", strength, 0)
            if choice.selected:
                yield partial(_oriented, strength, choice.selected)
    if {"degree", "contacts"} & set(choice.groups):
        network = open_network(current(choice.network.imported).folder)
        layers = layers_of(
            network.relations, choice.network.written.layers, f"networks.{choice.network.name}"
        )
        contacts = Contacts(network, layers, _attributes(choice))
        names = contacts.names if "degree" in choice.groups else contacts.names[len(layers) :]
        yield lambda rows: contacts.of(rows, jobs=jobs).select(names).cast({pl.Int64: pl.Int32})


def _vectors(step: Step) -> Vectors:
    return np.asarray(np.load(current(step).path(VECTORS), mmap_mode="r"))


def _strength(embedding: Embedding, plan: Plan, scratch: Path, jobs: int, stages: "Stages") -> Vectors:
    """A run stores strength only for an embedding that it explains. Any other takes a pass over the ties."""
    h = _vectors(embedding.dine)
    passed = plan_utility(plan, embedding, None, embedding.name, None).passed
    if passed.result and not passed.output().is_evicted:
        return np.asarray(np.load(passed.output().path(STRENGTH), mmap_mode="r"))
    strength = np.lib.format.open_memmap(scratch / STRENGTH, "w+", np.float32, h.shape)
    with stages("strength") as progress:
        edge_utility(open_network(current(embedding.ties).folder), h, strength, jobs=jobs, progress=progress)
    return np.asarray(strength)


def _by_dimension(prefix: str, values: Vectors, outside: float, rows: Ints) -> pl.DataFrame:
    block = np.where(rows[:, None] >= 0, values[rows], np.float32(outside))
    return pl.DataFrame({f"{prefix}_{d}": column for d, column in enumerate(block.T)}, nan_to_null=True)


def _oriented(strength: Vectors, selected: Row, rows: Ints) -> pl.DataFrame:
    values = strength[rows, selected["dimension"]] * np.float32(selected["direction"])
    # Turning a strength of 0 round would give -0.
    return pl.DataFrame({ORIENTED: np.where((rows >= 0) & (values != 0), values, 0)}, nan_to_null=True)


def _attributes(choice: Choice) -> pl.DataFrame:
    """Return a row for each person of the network."""
    if "contacts" not in choice.groups or not choice.attributes:
        return pl.DataFrame()
    current(choice.attributes.persons.step)
    return choice.attributes.of(choice.network.imported.output())


def _blocks(
    keys: pl.DataFrame, rows: Ints, groups: Sequence[Columns], progress: Progress
) -> Iterator[pl.DataFrame]:
    size = BLOCK_CELLS // (keys.width + sum(columns(rows[:0]).width for columns in groups))
    for start in range(0, len(rows), size):
        block = slice(start, start + size)
        yield keys[block].hstack([column for columns in groups for column in columns(rows[block])])
        progress(min(block.stop, len(rows)), len(rows))


def _write(
    path: Path,
    blocks: Callable[[Progress], Iterator[pl.DataFrame]],
    choice: Choice,
    scratch: Path,
    stages: "Stages",
) -> None:
    suffix = path.suffix.lower()
    with stages("persons") as progress:
        if suffix == ".csv":
            return long_tables.write_csv(path, map(_with_guarded_names, blocks(progress)))
        if suffix == ".parquet":
            return long_tables.write_parquet(path, blocks(progress), TITLE)
        table = long_tables.mapped(scratch / "persons.arrow", blocks(progress))
    with stages(f"convert to {suffix}"):
        return long_tables.write_labelled(path, table, TITLE, {ORIENTED: _orientation(choice) or ""})


def _with_guarded_names(block: pl.DataFrame) -> pl.DataFrame:
    guarded = pl.DataFrame({"name": block.columns}).select(as_text(pl.col("name")))["name"]
    return block.rename(dict(zip(block.columns, guarded, strict=True)))


def _orientation(choice: Choice) -> str | None:
    if not (row := choice.selected):
        return None
    sign = "minus " if row["direction"] < 0 else ""
    more = "higher" if row["class"] is None else f'more "{row["class"]}" in'
    given = " at equal covariates" * (row["feature_set"] == "embeddings_covariates")
    return (
        f"{sign}strength_{row['dimension']}: positive goes with {more} {base_outcome(row['outcome'])}{given}"
    )
