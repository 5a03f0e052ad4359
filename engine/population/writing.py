"""Write a made-up country to a folder, one block of persons at a time."""

import json
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
from numpy.random import Generator
from pyarrow import csv, parquet

from engine.arrays import PersonIds
from engine.errors import InputError
from engine.population.careers import UNIVERSITY, VOCATIONAL
from engine.population.country import Country
from engine.population.groups import Layer, records
from engine.population.keys import Keys
from engine.progress import Progress, silent

FEWEST_PERSONS = 1_000
MOST_PERSONS = 30_000_000
BLOCK_PERSONS = 25_000

Format = Literal["parquet", "csv"]


def write_country(
    folder: Path,
    persons: int,
    *,
    seed: int = 1,
    format: Format = "parquet",
    jobs: int = 1,
    progress: Progress = silent,
) -> set[int]:
    """Write the country's files, and return the relation codes that occur: a small one may lack a few.

    `format` is that of the ties; the other tables are always CSV. Each file has its own random stream and
    is written by one thread at a time, so `jobs` changes no byte. `progress` counts persons.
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
    (folder / "ties").mkdir(parents=True, exist_ok=True)

    for name, table in {"survey.csv": country.survey(rng), "regions.csv": country.regions()}.items():
        with _writer(folder / name, table.schema, persons) as write:
            write(table)
    shapes = json.dumps(country.shapes(), separators=(",", ":"))
    (folder / "regions.geojson").write_text(shapes + "\n", encoding="utf-8", newline="\n")
    (folder / "truths.toml").write_text(_truths(country), encoding="utf-8", newline="\n")

    register = {name: _Ties(layer, country.keys, rng.spawn(1)[0]) for name, layer in country.layers.items()}
    online = _Ties(country.online, country.user_keys, rng.spawn(1)[0])
    files: list[_File] = [
        *(_File(folder / "ties" / f"{name}.{format}", ties, country.keys) for name, ties in register.items()),
        _File(
            folder / f"online_ties.{format}", lambda block: online(block).drop("relation"), country.user_keys
        ),
        _File(folder / "persons.csv", country.persons, country.keys),
        _File(folder / "online_users.csv", country.users, country.user_keys),
    ]
    _write_in_blocks(files, persons, jobs, progress)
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
class _File:
    path: Path
    rows_of: Callable[[PersonIds], pa.Table]
    keys: Keys


def _write_in_blocks(files: list[_File], persons: int, jobs: int, progress: Progress) -> None:
    """Write in the order of the keys, as a register does: the order of the rows then gives nothing away."""
    blocks = -(-persons // BLOCK_PERSONS)

    def append_blocks(file: _File, write: Callable[[pa.Table], None]) -> Iterator[None]:
        for block in np.array_split(file.keys.in_order, blocks):
            write(file.rows_of(block))
            yield

    nobody = np.empty(0, dtype=np.int32)
    with ExitStack() as open_files, ThreadPoolExecutor(jobs) as pool:
        writers = [
            open_files.enter_context(_writer(file.path, file.rows_of(nobody).schema, persons))
            for file in files
        ]
        streams = list(map(append_blocks, files, writers))
        for done in range(1, blocks + 1):
            list(pool.map(next, streams))
            progress(persons * done // blocks, persons)


@contextmanager
def _writer(path: Path, schema: pa.Schema, persons: int) -> Iterator[Callable[[pa.Table], None]]:
    with path.open("wb") as file:
        if path.suffix == ".csv":
            file.write(",".join(schema.names).encode() + b"\n")  # Arrow would put the names in quotes
            options = csv.WriteOptions(include_header=False, quoting_style="none", batch_size=65_536)
            writer = csv.CSVWriter(file, schema, write_options=options)
        else:
            # Among many persons a block's targets hardly repeat, and a dictionary of them halves the speed.
            many = {
                "use_dictionary": ["source", "relation"],
                "column_encoding": {"target": "DELTA_LENGTH_BYTE_ARRAY"},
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
