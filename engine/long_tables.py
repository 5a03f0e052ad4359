"""A table too long for memory, written block by block for R, Stata or SPSS."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow
import pyarrow.parquet

LONGEST_NAME, LONGEST_LABEL = 32, 80
"""Stata's limits, which are below those of SPSS."""
SHORTEST_WORD = 3
RESERVED = re.compile(
    r"all|and|by|eq|ge|gt|le|lt|ne|not|or|to|with|byte|double|float|if|in|int|long|using|str(\d+|l)",
    re.IGNORECASE,
)
STATA_RELEASE = 14
"""The first to hold Unicode. The format of release 15 is only for Stata/MP."""
SPSS_DECIMALS = "F14.6"


def write_csv(path: Path, blocks: Iterable[pl.DataFrame]) -> None:
    with path.open("wb") as file:
        for number, block in enumerate(blocks):
            block.write_csv(file, include_header=not number, quote_style="non_numeric")


def write_parquet(path: Path, blocks: Iterable[pl.DataFrame], title: str) -> None:
    schema, tables = _as_arrow(blocks)
    # Few values repeat, so trying a dictionary for each column only costs time.
    with pyarrow.parquet.ParquetWriter(path, schema, use_dictionary=False) as writer:
        writer.add_key_value_metadata({"title": title})
        for table in tables:
            writer.write_table(table)


def mapped(path: Path, blocks: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Return the blocks as one table that lies in the file `path`, not in memory."""
    schema, tables = _as_arrow(blocks)
    with pyarrow.OSFile(str(path), "wb") as file, pyarrow.ipc.new_file(file, schema) as writer:
        for table in tables:
            writer.write_table(table)
    with pyarrow.memory_map(str(path)) as file:
        whole = pl.from_arrow(pyarrow.ipc.open_file(file).read_all(), rechunk=False)
    assert isinstance(whole, pl.DataFrame)
    return whole


def write_labelled(path: Path, table: pl.DataFrame, title: str, labels: Mapping[str, str]) -> None:
    """Write Stata's .dta or else SPSS's .sav. A column without an entry in `labels` has its name as label."""
    import pyreadstat

    full: list[str | None] = [labels.get(name, name)[:LONGEST_LABEL] for name in table.columns]
    table = table.rename(dict(zip(table.columns, variable_names(table.columns), strict=True)))
    if path.suffix.lower() == ".dta":
        pyreadstat.write_dta(table, path, title, full, STATA_RELEASE)
    else:
        formats = {column.name: SPSS_DECIMALS for column in table if column.dtype.is_float()}
        pyreadstat.write_sav(table, path, title, full, variable_format=formats)


def variable_names(names: Sequence[str]) -> list[str]:
    """Return names that both Stata and SPSS take, distinct in any letter case."""
    taken: dict[str, str] = {}
    for name in names:
        letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
        stem = "_".join(re.findall(r"[A-Za-z0-9]+", letters))
        if not stem[:1].isalpha() or RESERVED.fullmatch(stem):
            stem = f"v{stem}"
        attempts = map(_shortened, chain([stem], (f"{stem}_{number}" for number in count(2))))
        short = next(attempt for attempt in attempts if attempt.lower() not in taken)
        taken[short.lower()] = short
    return list(taken.values())


def _shortened(name: str) -> str:
    """Trim the longest inner words, and failing that cut the middle out: the ends tell names apart."""
    words, half = name.split("_"), LONGEST_NAME // 2
    while len(name := "_".join(words)) > LONGEST_NAME:
        inner = [at for at in range(1, len(words) - 1) if words[at].isalpha() and words[at][SHORTEST_WORD:]]
        if not inner:
            return f"{name[: half - 1]}_{name[-half:]}"
        longest = max(inner, key=lambda at: len(words[at]))
        words[longest] = words[longest][:-1]
    return name


def _as_arrow(blocks: Iterable[pl.DataFrame]) -> tuple[Any, Iterator[Any]]:
    """Return the schema, and all the blocks as Arrow tables. There must be at least one."""
    tables = (block.to_arrow() for block in blocks)
    first = next(tables)
    return first.schema, chain([first], tables)
