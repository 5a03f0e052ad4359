"""The edge utility of an embedding: by relation, by person, and by how much a tie's persons differ."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from sessions.stages.attributes import Attributes
from sessions.stages.embeddings import VECTORS, Embedding, mapped_vectors
from sessions.stages.networks import TIES, Layers, naming
from sessions.stages.people import KEYS
from sessions.steps import Job, Labels, Output, Plan, Step, table_file, task

STRENGTH = "strength.npy"
SELECTED = table_file("selected")
UTILITY_TABLES = ("utility", "utility_histogram", "utility_deciles")
EXAMPLE_TIE = {"first": (0.9, 0.1, 0.8, 0.2, 0.5, 0.3), "second": (0.8, 0.2, 0.1, 0.7, 0.5, 0.1)}


@dataclass(frozen=True)
class Utility:
    """The steps that hold one embedding's utility."""

    passed: Step
    relations: Step
    strength: Step | None


@task("utility", version=1, libraries=["numba"], bulky=[STRENGTH])
def pass_over_ties(job: Job, *, ties: Output, dine: Output) -> None:
    import numpy as np

    from engine.explanation.utility import edge_utility
    from engine.network.store import open_network

    h = mapped_vectors(dine)
    strength = job.array(STRENGTH, np.float32, h.shape)
    found = edge_utility(open_network(ties.folder), h, strength, jobs=job.cores, progress=job.progress)
    strength.flush()
    for name, frame in zip(UTILITY_TABLES, (found.by_relation, found.histogram, found.deciles), strict=True):
        job.save(f"{name}.parquet", frame)


@task("utility", version=1, tables=UTILITY_TABLES)
def name_relations(job: Job, *, utility: Output, layers: Layers, labels: Mapping[str, str]) -> None:
    """A step of its own, so that renaming a layer does not pass over the ties again."""
    names = naming(utility.frame("utility.parquet")["relation"].unique().to_list(), layers, labels)
    for name in UTILITY_TABLES:
        rows = names.join(utility.frame(f"{name}.parquet"), on="relation", maintain_order="left_right")
        job.table(
            name, rows.select("dimension", pl.exclude("dimension")).sort("dimension", maintain_order=True)
        )


@task("utility", version=1, tables=["strength", "strength_correlations"])
def break_down_strength(job: Job, *, utility: Output, ties: Output, attributes: Attributes) -> None:
    import numpy as np

    from engine.explanation.differences import FEW_VALUES
    from engine.explanation.strength import strength_by_level, strength_correlation
    from engine.reading.columns import natural_order
    from engine.reading.keys import as_labels, rows_of

    strength = np.load(utility.path(STRENGTH), mmap_mode="r")
    rows = rows_of(attributes.persons.frame(KEYS)["key"], ties.frame(KEYS)["key"]).fill_null(-1).to_numpy()
    tables: dict[str, list[pl.DataFrame]] = {"strength": [], "strength_correlations": []}
    for done, name in enumerate(attributes.names, 1):
        values = attributes.column(name)
        if values.dtype.is_numeric():
            tables["strength_correlations"].append(strength_correlation(strength, rows, values))
            if values.drop_nulls().n_unique() <= FEW_VALUES:
                values = as_labels(values).cast(pl.Enum(natural_order(as_labels(values))))
        if not values.dtype.is_numeric():
            tables["strength"].append(strength_by_level(strength, rows, values))
        job.progress(done, len(attributes.names))
    for name, frames in tables.items():
        if frames:
            job.table(name, pl.concat(frames).sort("dimension", maintain_order=True))


@task(
    "utility",
    version=1,
    libraries=["numba"],
    tables=["utility_by_difference", "utility_by_difference_deciles"],
)
def pass_over_differences(
    job: Job, *, ties: Output, keys: Output, dine: Output, attributes: Attributes, selected: Output
) -> None:

    from engine.explanation.differences import utility_by_difference
    from engine.network.store import open_network

    if (dimension := selected.frame(SELECTED)["dimension"].item()) is None:
        return
    h, network = mapped_vectors(dine), open_network(ties.folder)
    found = utility_by_difference(
        network,
        h,
        dimension,
        attributes.of(keys),
        ordered=attributes.ordered,
        jobs=job.cores,
        progress=job.progress,
    )
    for name, rows in zip(pass_over_differences.tables, found, strict=True):
        job.table(name, rows.select(pl.lit(dimension, pl.Int64).alias("dimension"), pl.all()))


@task("utility", version=1, tables=["example_tie"])
def work_example(job: Job) -> None:
    """A made-up tie: a real one's vectors would be two persons' own."""
    tie = pl.DataFrame(EXAMPLE_TIE).with_columns(product=pl.col("first") * pl.col("second"))
    utility = (pl.col("product") - pl.mean("product")) / (pl.len() - 1)
    job.table("example_tie", tie.select(pl.int_range(pl.len()).alias("dimension"), pl.all(), utility=utility))


def plan_utility(
    plan: Plan, embedding: Embedding, attributes: Attributes | None, name: str, labels: Labels | None
) -> Utility:
    network = embedding.network
    call = pass_over_ties(ties=embedding.ties.output(*TIES), dine=embedding.dine.output(VECTORS))
    passed = plan.add(f"utility {embedding.name}", call)
    plan.kept.add(passed)
    summaries = passed.output(*(f"{table}.parquet" for table in UTILITY_TABLES))
    call = name_relations(utility=summaries, layers=network.written.layers, labels=network.written.labels)
    relations, strength = plan.add(f"utility by relation {name}", call, labels), None
    if attributes:
        call = break_down_strength(
            utility=passed.output(STRENGTH), ties=network.imported.output(KEYS), attributes=attributes
        )
        strength = plan.add(f"strength {name}", call, labels)
    return Utility(passed, relations, strength)


def plan_differences(plan: Plan, embedding: Embedding, attributes: Attributes, shap: Step, name: str) -> None:
    call = pass_over_differences(
        ties=embedding.ties.output(*TIES),
        keys=embedding.network.imported.output(KEYS),
        dine=embedding.dine.output(VECTORS),
        attributes=attributes,
        selected=shap.output(SELECTED),
    )
    plan.add(f"utility by difference {name}", call, {"outcome": name, "embedding": embedding.name})
