"""The project's requests so far, kept in the workspace so that a new one can be compared with them."""

from pathlib import Path

import polars as pl

from engine.disclosure.differencing import EARLIER
from engine.disclosure.rules import Rules
from engine.errors import InputError
from sessions.digests import read_json

FOLDER, CELLS, RECORD = "exports", "cells.parquet", "request.json"
OF_FILES = ("mark_hidden", "file_type", "most_rows", "most_bytes")


def past_requests(workspace: Path) -> list[Path]:
    """Return the folders of the requests, oldest first."""
    numbered = (folder for folder in (workspace / FOLDER).glob("*") if folder.name.isdecimal())
    return sorted(numbered, key=lambda folder: int(folder.name))


def next_request(workspace: Path) -> Path:
    last = max((int(folder.name) for folder in past_requests(workspace)), default=0)
    return workspace / FOLDER / f"{last + 1:04}"


def earlier_cells(workspace: Path, rules: Rules) -> pl.DataFrame:
    """A cell that was hidden to cover another stays hidden, as long as the rules are the same."""
    parts = [EARLIER.to_frame()]
    for folder in past_requests(workspace):
        try:
            cells, then = pl.read_parquet(folder / CELLS, glob=False), read_json(folder / RECORD)["settings"]
            cells = cells.select(*(name for name in EARLIER if name != "request"))
        except (OSError, KeyError, pl.exceptions.PolarsError):
            raise InputError(
                f"The record of an earlier request, {folder}, is damaged, so a new one cannot be compared "
                "with it.",
                "restore it from a backup. If that request never left, delete the folder.",
            ) from None
        is_alike = all(then.get(key) == value for key, value in vars(rules).items() if key not in OF_FILES)
        parts.append(
            cells.filter(is_alike | ~pl.col("covers")).with_columns(request=pl.lit(f"request {folder.name}"))
        )
    return pl.concat(parts).unique(pl.exclude("request"), keep="first", maintain_order=True)
