"""The tables of a release as files, written and read back. Reading needs nothing but the folder."""

from collections.abc import Iterator
from io import BytesIO
from itertools import count
from pathlib import Path

import polars as pl

from engine.disclosure.rules import Rules
from engine.errors import InputError
from sessions.spreadsheets import as_text, as_written

RELEASE, COLUMNS, STUDY = "release", "columns", "study"
NOTES = "notes"
"""The section of the table `study` that says, by table, how a released one differs from the stored."""
SEPARATORS = {"csv": ",", "txt": "\t"}
REDACTED = "[REDACTED]"
HIDDEN_LABEL = "(hidden)"
"""Stands for all the hidden levels of a variable, in one row."""
TYPES = {"text": pl.String, "integer": pl.Int64, "number": pl.Float64, "boolean": pl.Boolean}


def type_name(dtype: pl.DataType) -> str:
    if dtype.is_numeric():
        return "integer" if dtype.is_integer() else "number"
    return "boolean" if dtype == pl.Boolean else "text"


def as_files(
    name: str, rows: pl.DataFrame, rules: Rules, hidden: pl.DataFrame | None = None
) -> dict[str, bytes]:
    """Return a table's files by name: as many as the limits call for. `hidden` tells which cells are."""

    def parts(part: pl.DataFrame) -> Iterator[bytes]:
        text = part.write_csv(separator=SEPARATORS[rules.file_type]).encode()
        if 0 < rules.most_bytes < len(text) and part.height > 1:
            yield from parts(part[: part.height // 2])
            yield from parts(part[part.height // 2 :])
        else:
            yield text

    rows = rows.with_columns(pl.col(pl.Enum).cast(pl.String)).with_columns(as_text(pl.col(pl.String)))
    if rules.mark_hidden and hidden is not None:
        rows = rows.with_columns(
            pl.when(mask).then(pl.lit(REDACTED)).otherwise(rows[mask.name].cast(pl.String)).alias(mask.name)
            for mask in hidden
        )
    slices = rows.iter_slices(rules.most_rows) if rules.most_rows and rows.height else [rows]
    texts = (text for part in slices for text in parts(part))
    return dict(zip(_file_names(name, rules.file_type), texts, strict=False))


def read_release(folder: Path) -> dict[str, pl.DataFrame]:
    """Return the tables of an export, or of its release folder. A hidden cell is null."""
    folder = folder / RELEASE if (folder / RELEASE).is_dir() else folder
    file_type = next((kind for kind in SEPARATORS if (folder / f"{COLUMNS}.{kind}").is_file()), None)
    if file_type is None:
        raise InputError(
            f"{folder} is not a release: it has no {COLUMNS}.csv or {COLUMNS}.txt.",
            "name the folder that `tiescope export` wrote, or the one that its zip was unpacked in.",
        )
    described = dict.fromkeys(("table", "column", "type", "meaning"), "text")
    tables = {COLUMNS: pl.concat(_parts(folder, COLUMNS, file_type, described))}
    types: dict[str, dict[str, str]] = {STUDY: dict.fromkeys(("section", "key", "value"), "text")}
    for table, column, kind in tables[COLUMNS].select("table", "column", "type").iter_rows():
        types.setdefault(table, {})[column] = kind
    for name, columns in types.items():
        if parts := list(_parts(folder, name, file_type, columns)):  # a checker may have taken a table out
            tables[name] = pl.concat(parts)
    return tables


def _file_names(name: str, file_type: str) -> Iterator[str]:
    yield f"{name}.{file_type}"
    yield from (f"{name}-part{number}.{file_type}" for number in count(2))


def _parts(folder: Path, name: str, file_type: str, types: dict[str, str]) -> Iterator[pl.DataFrame]:
    for path in (folder / file for file in _file_names(name, file_type)):
        if path.parent != folder or not path.is_file():
            return
        try:
            rows = pl.read_csv(
                BytesIO(path.read_bytes()),
                separator=SEPARATORS[file_type],
                columns=list(types),
                schema_overrides={column: TYPES[kind] for column, kind in types.items()},
                null_values=["", REDACTED],
            )
        except (pl.exceptions.PolarsError, KeyError):
            raise InputError(
                f"{path} does not have the columns and types that {COLUMNS}.{file_type} gives it.",
                "use the file as it was exported; a spreadsheet may have changed it on saving.",
            ) from None
        yield rows.with_columns(as_written(pl.col(pl.String)))
