"""The embeddings whose utility may leave, each for its selected dimension, and the persons behind it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from engine.arrays import Floats
from engine.disclosure.tally import marks_of, tally_everyone
from engine.disclosure.ties import (
    Grouping,
    Tallies,
    by_level_difference,
    by_number_difference,
    by_relations,
    fewest_apart,
    tally_utility,
)
from engine.disclosure.variables import tally_levels
from engine.explanation.utility import DECILES
from engine.network.store import open_network
from engine.reading.keys import rows_of
from sessions.digests import digest_of
from sessions.exports.desk import TALLY, Desk, given
from sessions.stages.attributes import Attributes
from sessions.stages.embeddings import VECTORS, mapped_vectors
from sessions.stages.people import KEYS
from sessions.stages.utility import STRENGTH
from sessions.steps import Call, Job, Output, Step, table_file, task

WHOLE, GROUP, TENTH, DIFFERENCE = "whole", "group", "tenth", "difference"
"""The roles of rows. A `difference` is a group's mean difference, and the others are utility or strength."""
BINS = table_file("utility_by_difference")


@dataclass(frozen=True)
class Vectors:
    """One dimension of an embedding, and the ties that it was made from."""

    ties: Output
    keys: Output
    dine: Output
    dimension: int

    def tallies(self, job: Job, groupings: Sequence[Grouping]) -> list[Tallies]:
        marks, h = marks_of(self.keys.frame(KEYS)["key"]), mapped_vectors(self.dine)
        network = open_network(self.ties.folder)
        return tally_utility(
            network, marks, h, self.dimension, groupings, jobs=job.cores, progress=job.progress
        )


@dataclass(frozen=True)
class Source:
    """The explanation of an outcome, or one of its repeats with another seed."""

    outcome: str
    repeat: int
    network: str
    vectors: Vectors
    strength: Output

    def counted(self, desk: Desk, what: str, call: Call) -> pl.DataFrame:
        name = f"{what} for {self.outcome}" + (f", repeat {self.repeat}" if self.repeat else "")
        version = digest_of([self.vectors.dine.digests(), self.vectors.dimension])
        about = {"outcome": self.outcome, "repeat": self.repeat, "network": self.network, "version": version}
        return (
            desk.count(name, call)
            .frame(TALLY)
            .with_columns(**{key: pl.lit(value) for key, value in about.items()})
        )


def sources(desk: Desk) -> list[Source]:
    found = []
    for step in desk.steps("utility"):
        outcome = str(step.labels["outcome"])
        [embedding] = desk.tables.rows("embeddings", embedding=step.labels["embedding"])
        [described] = [
            s for s in desk.steps("networks", finished=False) if s.labels["network"] == embedding["network"]
        ]
        keys = given(described)["ties"].step.output(KEYS)
        passes: list[tuple[Step, int | None]] = [
            (given(step)["utility"].step, row["dimension"])
            for row in desk.tables.rows("selected", outcome=outcome)
        ]
        for judged in (s for s in desk.steps("stability") if s.labels["outcome"] == outcome):
            passes = [(again.strength.step, again.patterns.choice()[0]) for again in given(judged)["repeats"]]
        for repeat, (passed, dimension) in enumerate(passes):
            if dimension is not None:
                vectors = Vectors(given(passed)["ties"], keys, given(passed)["dine"], dimension)
                found.append(Source(outcome, repeat, embedding["network"], vectors, passed.output(STRENGTH)))
    return found


def of_selected(desk: Desk, table: str) -> pl.DataFrame:
    """Return a table's rows of each outcome's selected dimension."""
    chosen = desk.tables["selected"].select("outcome", "dimension")
    return desk.tables[table].join(chosen, on=["outcome", "dimension"], how="semi", maintain_order="left")


@task("utility", version=2)
def count_utility(job: Job, *, vectors: Vectors) -> None:
    network = open_network(vectors.ties.folder)
    groups = [[relation] for relation in network.relations]
    [found] = vectors.tallies(job, [by_relations(network, [*groups, network.relations])])
    job.save(TALLY, _by_group(found, pl.Series("relation", network.relations), last=WHOLE))


@task("utility", version=3)
def count_differences(job: Job, *, vectors: Vectors, attributes: Attributes, bins: Output) -> None:
    """The stored `bins` tell each attribute's kind. A row without a bin has the ties with an unknown end."""
    table, all_ties = attributes.of(vectors.keys), open_network(vectors.ties.folder).ties
    stored = bins.frame(BINS).partition_by("attribute", maintain_order=True)
    groupings = [_grouping(table[rows["attribute"][0]], rows, all_ties) for rows in stored]
    parts, has_vector = [], ~np.isnan(np.load(vectors.dine.path(VECTORS), mmap_mode="r")[:, 0])
    for rows, found in zip(stored, vectors.tallies(job, groupings), strict=True):
        if rows["kind"][0] == "level":
            numbers = pl.int_range(found.groups.height - 1, eager=True).alias("bin")
            fewest = fewest_apart(_ranks(table[rows["attribute"][0]])[has_vector], len(numbers))
            part = _by_group(found, numbers, last=GROUP).with_columns(
                fewest=pl.when(role=GROUP).then(pl.lit(pl.Series(fewest)).gather(pl.col("bin")))
            )
        else:
            tenths = [
                frame.head(DECILES).with_columns(role=pl.lit(role), bin=pl.int_range(pl.len()))
                for role, frame in ((GROUP, found.tenths), (DIFFERENCE, found.ranked_by))
            ]
            part = pl.concat([*tenths, found.groups.tail(1).with_columns(role=pl.lit(GROUP))], how="diagonal")
        parts.append(part.with_columns(attribute=pl.lit(rows["attribute"][0])))
    job.save(TALLY, pl.concat(parts, how="diagonal"))


def _grouping(column: pl.Series, rows: pl.DataFrame, all_ties: int) -> Grouping:
    rest = all_ties - int(rows["ties"].sum())
    if rows["kind"][0] == "number":
        return by_number_difference(column.cast(pl.Float64).to_numpy(), np.array([all_ties - rest, rest]))
    sizes = np.bincount(rows["bin"], rows["ties"]).astype(np.int64)
    return by_level_difference(_ranks(column), np.append(sizes, rest))


def _ranks(levels: pl.Series) -> Floats:
    ranks = levels.rank("dense") if levels.dtype.is_numeric() else levels.to_physical()
    return ranks.cast(pl.Float64).to_numpy()


def _by_group(found: Tallies, labels: pl.Series, last: str) -> pl.DataFrame:
    """There is one group more than labels. It has the role `last`, and no tenths."""
    roles = pl.Series("role", [GROUP] * len(labels) + [last])
    tenths = found.tenths.head(DECILES * len(labels)).with_columns(
        labels.gather(np.arange(len(labels)).repeat(DECILES)),
        role=pl.lit(TENTH),
        decile=pl.int_range(pl.len()) % DECILES,
    )
    return pl.concat(
        [found.groups.with_columns(labels.extend_constant(None, 1), roles), tenths], how="diagonal"
    )


@task("utility", version=1)
def count_strength(
    job: Job, *, strength: Output, keys: Output, dimension: int, attributes: Attributes
) -> None:
    persons = attributes.persons.frame(KEYS)["key"]
    rows = rows_of(persons, keys.frame(KEYS)["key"]).fill_null(-1).to_numpy()
    values: Floats = np.append(np.load(strength.path(STRENGTH), mmap_mode="r")[:, dimension], 0.0)[rows]
    defined = ~np.isnan(values)
    marks, values = marks_of(persons)[defined], values[defined]
    levels = pl.concat(
        tally_levels(marks, attributes.column(name).filter(defined), values) for name in attributes.names
    )
    everyone = tally_everyone(marks, values).with_columns(role=pl.lit(WHOLE))
    job.save(TALLY, pl.concat([everyone, levels.with_columns(role=pl.lit(GROUP))], how="diagonal"))
