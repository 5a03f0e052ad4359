"""Write a made-up country to a folder, one block of persons at a time."""

import json
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.random import Generator
from pyarrow import csv, parquet

from engine.arrays import PersonIds
from engine.errors import InputError
from engine.population import cbs_files, paper_files
from engine.population.careers import UNIVERSITY, VOCATIONAL
from engine.population.country import Country
from engine.population.groups import Layer, records
from engine.population.keys import Keys
from engine.progress import Progress, silent
from engine.reading.layouts import CBS_TARGET

FEWEST_PERSONS = 1_000
MOST_PERSONS = 30_000_000
BLOCK_PERSONS = 25_000

Format = Literal["parquet", "csv"]
Layout = Literal["plain", "cbs", "paper"]


def write_country(
    folder: Path,
    persons: int,
    *,
    seed: int = 1,
    layout: Layout = "plain",
    format: Format = "parquet",
    jobs: int = 1,
    progress: Progress = silent,
) -> set[int]:
    """Write the country's files, and return the relation codes that occur: a small one may lack a few.

    The country is the same in every `layout`. `format` is that of the ties. Each layer has its own random
    stream and is written by one thread at a time, so `jobs` changes no byte. `progress` counts persons.
    """
    if not FEWEST_PERSONS <= persons <= MOST_PERSONS:
        raise InputError(
            f"A made-up country cannot have {persons:,} persons.",
            f"ask for {FEWEST_PERSONS:,} to {MOST_PERSONS:,} persons.",
        )
    if seed < 0:
        raise InputError(f"The seed {seed} is negative.", "use a seed of 0 or more.")
    progress(0, persons)
    rng = np.random.default_rng(seed)
    country = Country(persons, rng)
    survey = country.survey(rng)
    folder.mkdir(parents=True, exist_ok=True)
    if layout == "plain":
        for name, table in {"survey.csv": survey, "regions.csv": country.regions()}.items():
            with _writer(folder / name, table.schema, ",", persons) as write:
                write(table)
    else:
        write_tables = cbs_files.write_tables if layout == "cbs" else paper_files.write_tables
        write_tables(folder, country, pl.DataFrame(survey), np.random.default_rng([seed, 1]))
    shapes = json.dumps(country.shapes(), separators=(",", ":"))
    (folder / "regions.geojson").write_text(shapes + "\n", encoding="utf-8", newline="\n")
    (folder / "truths.toml").write_text(_truths(country), encoding="utf-8", newline="\n")

    register = {name: _Ties(layer, country.keys, rng.spawn(1)[0]) for name, layer in country.layers.items()}
    online = _Ties(country.online, country.user_keys, rng.spawn(1)[0])
    years = paper_files.YEARS if layout == "paper" else [cbs_files.YEAR]
    tables = [
        _Table(ties, country.keys, {folder / "ties" / f"{name}.{format}": _as_it_is})
        if layout == "plain"
        else _Table(ties, country.keys, cbs_files.tie_files(folder, name, years, format), ";")
        for name, ties in register.items()
    ]
    if layout == "plain":
        tables.append(_Table(country.persons, country.keys, {folder / "persons.csv": _as_it_is}))
    if layout != "paper":
        tables += [
            _Table(
                online,
                country.user_keys,
                {folder / f"online_ties.{format}": lambda ties: ties.drop("relation")},
            ),
            _Table(country.users, country.user_keys, {folder / "online_users.csv": _as_it_is}),
        ]
    _write_in_blocks(tables, persons, jobs, progress)
    return {code for ties in register.values() for code in ties.codes}


class _Ties:
    """Makes one layer's table for a block of persons, and notes which codes it has met."""

    def __init__(self, layer: Layer, keys: Keys, rng: Generator) -> None:
        self.layer, self.keys, self.rng = layer, keys, rng
        self.codes: set[int] = set()

    def __call__(self, block: PersonIds) -> pa.Table:
        source, target, relation = records(self.layer, block, self.rng)
        self.codes.update(np.flatnonzero(np.bincount(relation)).tolist())
        columns = [self.keys.of(source), self.keys.of(target), relation.astype(np.int16)]
        return pa.table(columns, names=["source", "target", "relation"])


@dataclass(frozen=True)
class _Table:
    rows_of: Callable[[PersonIds], pa.Table]
    keys: Keys
    files: Mapping[Path, Callable[[pa.Table], pa.Table]]
    """Each with what it makes of the rows."""
    separator: str = ","


def _as_it_is(rows: pa.Table) -> pa.Table:
    return rows


def _write_in_blocks(tables: list[_Table], persons: int, jobs: int, progress: Progress) -> None:
    """Write in the order of the keys, as a register does: the order of the rows then gives nothing away."""
    blocks = -(-persons // BLOCK_PERSONS)

    def append_blocks(table: _Table, writers: list[Callable[[pa.Table], None]]) -> Iterator[None]:
        for block in np.array_split(table.keys.in_order, blocks):
            rows = table.rows_of(block)
            for write, shape in zip(writers, table.files.values(), strict=True):
                write(shape(rows))
            yield

    with ExitStack() as open_files, ThreadPoolExecutor(jobs) as pool:
        streams = []
        for table in tables:
            no_rows = table.rows_of(np.empty(0, dtype=np.int32))
            writers = [
                open_files.enter_context(_writer(path, shape(no_rows).schema, table.separator, persons))
                for path, shape in table.files.items()
            ]
            streams.append(append_blocks(table, writers))
        for done in range(1, blocks + 1):
            list(pool.map(next, streams))
            progress(persons * done // blocks, persons)


@contextmanager
def _writer(
    path: Path, schema: pa.Schema, separator: str, persons: int
) -> Iterator[Callable[[pa.Table], None]]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        if path.suffix == ".csv":
            file.write(separator.join(schema.names).encode() + b"\n")  # Arrow would put the names in quotes
            options = csv.WriteOptions(
                include_header=False, delimiter=separator, quoting_style="none", batch_size=65_536
            )
            writer = csv.CSVWriter(file, schema, write_options=options)
        else:
            # Among many persons a block's targets hardly repeat, and a dictionary of them halves the speed.
            target = "target" if "target" in schema.names else CBS_TARGET[-1]
            many = {
                "use_dictionary": [name for name in schema.names if name != target],
                "column_encoding": {target: "DELTA_LENGTH_BYTE_ARRAY"},
            }
            encoding = many if persons > BLOCK_PERSONS else {}
            writer = parquet.ParquetWriter(
                file, schema, compression="zstd", write_statistics=False, **encoding
            )
        with writer:
            yield writer.write_table


def _truths(country: Country) -> str:
    geography = country.geography
    belt = [code for code, member in zip(geography.codes, geography.belt, strict=True) if member]
    return f"""\
# What was planted in this made-up country. No study reads this file: it is there to check results against.

[vote]  # driven by a true education that no file holds, and that the covariates capture only in part
fewer_populist = {UNIVERSITY}  # university ties
more_populist = {VOCATIONAL}  # vocational ties
planted_layers = ["work", "school"]  # family and household carry a little, through parents and partners
unrelated_layer = "neighbours"
noise_outcomes = ["noise", "household_noise"]

[regions]
reaches_farther = "online"
belt = {json.dumps(belt)}
"""
