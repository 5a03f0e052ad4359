"""What became of each input's rows, and what is doubtful in its columns."""

import logging
from collections.abc import Sequence
from dataclasses import asdict

import polars as pl

from engine.reading.doubts import Doubt
from engine.reading.joining import Reading
from sessions.steps import Job

READING_TABLES = ("inputs", "doubts")
COUNTS = ("read", "used", "empty", "notes", "headers", "without_key", "unmatched", "filtered", "matched")


def report_reading(
    job: Job, section: str, file_names: Sequence[str], readings: Sequence[Reading], doubts: Sequence[Doubt]
) -> None:
    """Store the tables. Doubts are also logged at once, while a run can still be stopped at little cost."""
    files = [
        {"input": section, "file": name, **asdict(reading), **asdict(reading.tally)}
        for name, reading in zip(file_names, readings, strict=True)
    ]
    schema = {"input": pl.String, "file": pl.String} | dict.fromkeys(COUNTS, pl.Int64)
    job.table("inputs", pl.DataFrame(files, schema))
    if doubts:
        job.table("doubts", pl.DataFrame([{"input": section, **asdict(doubt)} for doubt in doubts]))
    for doubt in doubts:
        logging.getLogger("tiescope").warning("Note: %s: %s\n  Fix: %s", section, doubt.problem, doubt.fix)
