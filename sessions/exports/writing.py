"""A request as a folder, written whole or not at all."""

import hashlib
import json
import shutil
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from io import BytesIO
from pathlib import Path
from uuid import uuid4

import polars as pl

from engine.disclosure.differencing import EARLIER
from engine.errors import InputError
from sessions.disk import flush, move
from sessions.exports.desk import Desk
from sessions.exports.earlier import CELLS, RECORD, next_request
from sessions.exports.explanation import checker_text, release_text
from sessions.exports.outcome import Checked
from sessions.exports.release import COLUMNS, RELEASE, STUDY, as_files, type_name
from sessions.exports.settings import study_table
from sessions.exports.sheet import Sheet
from sessions.steps import version_of

README, SUMS, CHECKER = "README.txt", "SHA256SUMS.txt", "checker"
Files = dict[str, bytes]


def write_request(
    desk: Desk, rules_name: str, sheets: Sequence[Sheet], checked: Sequence[Checked], folder: Path
) -> Path:
    """Return where the request is recorded. That comes first: no release may exist that later ones miss."""
    rules = desk.rules
    record = next_request(desk.plan.workspace.folder)
    now = datetime.now(UTC).isoformat(timespec="seconds")
    release = _release(desk, rules_name, sheets, checked, now)
    files = {f"{RELEASE}/{name}": text for name, text in release.items()} | {
        f"{RELEASE}.zip": _zipped(release)
    }
    about = f"# tiescope {version_of('tiescope')}, rules {rules_name}, request {record.name}, {now}\n"
    files[SUMS] = (about + "".join(f"{_sha256(text)}  {name}\n" for name, text in files.items())).encode()
    evidence = {README: checker_text(sheets, checked, rules_name, rules).encode()}
    for sheet in sheets:
        if (rows := sheet.evidence()).height:
            evidence |= as_files(sheet.name, rows, replace(rules, most_rows=0, most_bytes=0))
    files |= {f"{CHECKER}/{name}": text for name, text in evidence.items()}

    cells = BytesIO()
    remembered = (part for sheet in sheets for part in sheet.remembered())
    pl.concat([EARLIER.to_frame().drop("request"), *remembered]).unique(maintain_order=True).write_parquet(
        cells
    )
    made = {
        "made": now,
        "rules": rules_name,
        "settings": vars(rules),
        "tables": [sheet.name for sheet in sheets],
    }
    kept = {CELLS: cells.getvalue(), RECORD: json.dumps(made, indent=1).encode(), SUMS: files[SUMS]}
    try:
        with _beside(folder, files) as request, _beside(record, kept) as copy:
            (record.parent / ".gitignore").write_text("# These records are made from persons' keys.\n*\n")
            move(copy, record)
            try:
                if folder.is_dir():
                    folder.rmdir()  # it fails unless the folder is still empty
                move(request, folder)
            except BaseException:
                if request.exists():
                    shutil.rmtree(record)
                raise
    except OSError as error:
        raise InputError(
            f"The request cannot be written to {folder}: {error.strerror}.",
            "choose another folder, or free some disk space.",
        ) from None
    return record


def refuse_taken(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(
            f"{folder} is already there, and a request overwrites nothing.", "name a new folder."
        )
    if folder.resolve() == Path.cwd():
        raise InputError(
            "A request replaces its folder, so it cannot be the current one.", "name a new folder."
        )


def _release(
    desk: Desk, rules_name: str, sheets: Sequence[Sheet], checked: Sequence[Checked], now: str
) -> Files:
    rules, released, by_table = desk.rules, {}, {}
    for sheet in sheets:
        released[sheet.name], hidden = sheet.released()
        by_table[sheet.name] = as_files(sheet.name, released[sheet.name], rules, hidden)
    columns = [
        (sheet.name, column, type_name(dtype), sheet.declared.meanings[column])
        for sheet in sheets
        for column, dtype in released[sheet.name].schema.items()
    ]
    by_table[COLUMNS] = as_files(
        COLUMNS, pl.DataFrame(columns, ["table", "column", "type", "meaning"], orient="row"), rules
    )
    by_table[STUDY] = as_files(STUDY, study_table(desk.study, desk.plan, rules_name, rules, sheets), rules)
    by_table["README"] = {README: release_text(sheets, released, rules_name, rules, desk.study).encode()}
    files = {name: text for parts in by_table.values() for name, text in parts.items()}
    if rules_name == "acro":
        files["results.json"] = json.dumps(_acro_results(by_table, checked, now), indent=1).encode()
        files |= {f"checksums/{name}.txt": _sha256(text).encode() for name, text in files.items()}
    return files


def _acro_results(by_table: Mapping[str, Files], checked: Sequence[Checked], now: str) -> dict[str, object]:
    """It travels with the tables, so it does not tell which rule hid a cell; the checker's folder does."""
    statuses = {table.table: table.status for table in checked}
    results = {}
    for name, files in by_table.items():
        passes = statuses.get(name, "review") != "review"
        results[name] = {
            "uid": name,
            "status": "pass" if passes else "review",
            "type": "table" if name in statuses else "custom",
            "properties": {"method": "tiescope export"},
            "files": [{"name": file, "sdc": {}} for file in files],
            "outcome": {},
            "command": "tiescope export --rules acro",
            "summary": "pass; passes the configured rules" if passes else f"review; see {README}",
            "timestamp": now,
            "comments": [
                f"{README} explains every column. The persons behind each cell are in ../{CHECKER}."
            ],
            "exception": "",
        }
    return {"version": f"tiescope {version_of('tiescope')}", "results": results}


def _sha256(text: bytes) -> str:
    return hashlib.sha256(text).hexdigest()


def _zipped(files: Files) -> bytes:
    packed = BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()


@contextmanager
def _beside(folder: Path, files: Files) -> Iterator[Path]:
    """Yield the files in a folder under another name, which is removed unless it has been moved."""
    draft = folder.absolute().with_name(f".{uuid4().hex[:12]}-{folder.name}")
    try:
        for name, text in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(text)
            flush(draft / name)
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)
