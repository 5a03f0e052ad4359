"""The table of regions: their names, places, shapes and statistics."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import polars as pl

from engine.errors import InputError
from engine.reading.columns import with_labels
from engine.reading.keys import as_labels, respelled_regions, rows_of
from engine.reading.persons import PersonTable, Recipe
from engine.regions.codes import MOST_REGIONS, MergeTable, RegionCodes, read_merges
from sessions import input_sections
from sessions.sections import StudyFile
from sessions.stages.people import file_names_of, form_of, recipe_of, variable_file
from sessions.stages.reading_report import READING_TABLES, report_reading
from sessions.steps import FACTS, Job, Plan, Step, task

NAMES, CENTROIDS, PARENTS, CODES = "names.parquet", "centroids.parquet", "parents.parquet", FACTS


@dataclass(frozen=True)
class Geography:
    """The columns of the table of regions, by their role."""

    name: str | None
    parent: str | None
    east: str | None
    north: str | None
    in_degrees: bool
    outcome: str | None
    statistics: Sequence[str]


@task("network", version=3, libraries=["polars"], tables=["regions", "region_shapes", *READING_TABLES])
def read_regions(
    job: Job,
    *,
    recipe: Recipe,
    geography: Geography,
    shapes: Path | None,
    shape_id: str | None,
    merges: MergeTable | None,
    ignore: Sequence[str],
    file_names: Sequence[str],
) -> None:
    from engine.regions.shapes import read_shapes

    path, in_degrees = recipe.sources[0].path, geography.in_degrees
    labels = [column for column in (geography.name, geography.parent) if column]
    numbers = [column for column in (geography.east, geography.north, *geography.statistics) if column]
    read = PersonTable(recipe, [*labels, *numbers]).read(numbers, labels, quantities=numbers)
    report_reading(job, recipe.section, file_names, read.readings, read.doubts)
    read = read.without(respelled_regions(as_labels(pl.Series(ignore, dtype=pl.String)), read.keys))
    codes = read.keys.alias("region")
    if len(codes) > MOST_REGIONS:
        raise InputError(
            f"{path} has {len(codes):,} regions; the limit is {MOST_REGIONS:,}.",
            "use larger regions, or keep a part of the country with regions.where.",
        )
    for column, values in read.variables.items():
        if not values.dtype.is_numeric():
            raise InputError(f'regions: column "{column}" holds text or codes.', "name a column of numbers.")
        job.save(variable_file(column), values.to_frame())

    nothing = pl.repeat(None, len(codes), dtype=pl.Float64, eager=True)
    centroids = pl.DataFrame({"x": nothing, "y": nothing})
    if shapes:
        drawn = read_shapes(shapes, codes, shape_id)
        job.table("region_shapes", drawn.outlines)
    if geography.east and geography.north:
        centroids = pl.DataFrame({"x": read.variables[geography.east], "y": read.variables[geography.north]})
        if in_degrees and centroids.filter((pl.col("x").abs() > 360) | (pl.col("y").abs() > 90)).height:
            raise InputError(
                "regions.lat and regions.lon are not degrees.", "name columns in metres as x and y."
            )
    elif shapes:
        places = rows_of(codes, drawn.centroids["region"])
        centroids, in_degrees = drawn.centroids.select(pl.col("x", "y").gather(places)), drawn.in_degrees

    words = {
        name: with_labels(read.codes[name], read.labels.get(name, {})).cast(pl.String) for name in labels
    }
    names = codes.to_frame().with_columns(name=words[geography.name] if geography.name else codes)
    names = names.with_columns(pl.col("name").fill_null(pl.col("region")))
    parents = (words[geography.parent] if geography.parent else nothing).cast(pl.String).alias("parent")
    job.save(NAMES, names)
    job.save(PARENTS, parents.to_frame())
    job.save(CENTROIDS, centroids := centroids.with_columns(in_degrees=in_degrees))
    ignored = read.dropped.to_list()
    job.facts(**asdict(RegionCodes(codes.to_list(), read_merges(merges, codes) if merges else {}, ignored)))
    outcome = read.variables[geography.outcome] if geography.outcome else nothing
    named = {
        "outcome_column": pl.lit(geography.outcome, pl.String),
        "parent_column": pl.lit(geography.parent, pl.String),
    }
    job.table("regions", names.with_columns(parents, *centroids, outcome_value=outcome, **named))


def _geography(study: StudyFile, written: input_sections.Regions) -> Geography:
    populations = [flows.population for flows in study.flow_networks.values()]
    statistics = {*written.variables, *written.controls, *populations, *filter(None, [written.outcome])}
    east, north = written.x or written.lon, written.y or written.lat
    return Geography(
        written.name, written.parent, east, north, bool(written.lat), written.outcome, sorted(statistics)
    )


def check_regions(study: StudyFile) -> None:
    """Refuse, from the headers alone, a column that is not there."""
    if not (written := study.regions):
        return
    keys = ("name", "parent", "x", "y", "lat", "lon", "outcome")
    wanted = [(f"regions.{key}", getattr(written, key)) for key in keys if getattr(written, key)]
    wanted += [
        (f"regions.{key}", column) for key in ("variables", "controls") for column in getattr(written, key)
    ]
    wanted += [
        (f"networks.{name}.population", flows.population) for name, flows in study.flow_networks.items()
    ]
    table = PersonTable(recipe_of(written, "regions"), [column for _, column in wanted])
    for setting, column in wanted:
        table.require(column, setting)


def plan_region_table(plan: Plan, study: StudyFile) -> Step | None:
    if not (written := study.regions):
        return None
    recipe, merges = recipe_of(written, "regions"), written.merges
    call = read_regions(
        recipe=recipe,
        geography=_geography(study, written),
        shapes=written.shapes,
        shape_id=written.shape_id,
        merges=MergeTable(merges.file, merges.old, merges.new, form_of(merges)) if merges else None,
        ignore=written.ignore,
        file_names=file_names_of(recipe),
    )
    return plan.add("read regions", call, {})
