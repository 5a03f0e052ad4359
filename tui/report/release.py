"""A release, found and opened: from the folder of an export, the release alone, or its zip."""

import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import polars as pl

from engine.errors import InputError
from sessions.exports.release import COLUMNS, NOTES, RELEASE, STUDY, read_release
from sessions.tables import Tables

UNPRINTABLE = r"[\p{Cc}\x{FFFE}\x{FFFF}]"
"""No SVG file may hold these, and a line break would upset a chart."""


@dataclass(frozen=True)
class Release:
    tables: Tables
    settings: Mapping[tuple[str, str], str | None]
    """The study as it ran, by section and key."""

    @classmethod
    def of(cls, frames: Mapping[str, pl.DataFrame]) -> "Release":
        printable = pl.col(pl.String).str.replace_all(UNPRINTABLE, " ")
        frames = {name: rows.with_columns(printable).fill_nan(None) for name, rows in frames.items()}
        study = frames[STUDY].select("section", "key", "value").rows() if STUDY in frames else []
        return cls(Tables.of(frames), {(section, key): value for section, key, value in study})

    def setting(self, section: str, key: str) -> str | None:
        return self.settings.get((section, key))


def notes_on(tables: Tables, *names: str) -> list[str]:
    """Return what the release says of how these tables differ from the study's own."""
    rows = (row for name in names for row in tables.rows(STUDY, section=NOTES, key=name))
    return list(dict.fromkeys(row["value"] for row in rows))


def locate(export: Path) -> Path:
    """Return the release folder or the zip."""
    if not export.exists():
        raise InputError(
            f"There is no {export}.", "name the folder that `tiescope export` wrote, or its zip."
        )
    return (export / RELEASE if (export / RELEASE).is_dir() else export).resolve()


def open_release(release: Path, scratch: Path) -> Release:
    """A zip is unpacked in `scratch`."""
    if release.is_dir():
        return Release.of(read_release(release))
    unpacked = scratch / release.name
    unpacked.mkdir()
    try:
        with zipfile.ZipFile(release) as archive:
            members = {PurePosixPath(member.filename): member for member in archive.infolist()}
            # Somebody may have zipped the whole export, and the checker's files are not ours to read.
            folder = next(
                (path.parent for path in members if path.stem == COLUMNS and "checker" not in path.parts),
                None,
            )
            for path, member in members.items():
                if path.parent == folder and not member.is_dir():
                    member.filename = path.name
                    archive.extract(member, unpacked)
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError):
        raise InputError(
            f"{release} cannot be read as a zip.", "name the folder that `tiescope export` wrote, or its zip."
        ) from None
    try:
        return Release.of(read_release(unpacked))
    except InputError as error:
        raise InputError(error.problem.replace(str(unpacked), str(release)), error.fix) from None
