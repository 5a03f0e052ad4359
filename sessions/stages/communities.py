"""Consensus communities of each network in each weighting, and how alike the partitions are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import polars as pl

from sessions.presets import PRESETS
from sessions.sections import StudyFile
from sessions.stages.connectivity import NO_CENTROIDS, WEIGHTINGS, Weighted
from sessions.stages.region_table import NAMES, PARENTS
from sessions.stages.regions import POPULATION
from sessions.steps import Job, Output, Plan, Step, task

PARTITION = "partition.parquet"
LARGEST_NAMED = 3


@dataclass(frozen=True)
class Partition:
    network: str
    weighting: str
    found: Output


@task("communities", version=1, libraries=["numba"], tables=["consensus"])
def find_communities(job: Job, *, weighted: Weighted, weighting: str, runs: int, seed: int) -> None:
    from engine.communities.consensus import consensus
    from engine.regions.connectivity import matrix_of

    graph = matrix_of(weighted.weights(weighting))
    found = consensus(
        graph, runs=runs, seed=seed, jobs=job.cores, progress=job.progress, checkpoints=job.checkpoints
    )
    unweighed = weighting == "dsci" and weighted.distances() is None
    rows = pl.DataFrame(
        {"number": weighted.used(), "community": found.communities, "agreement": found.agreement}
    )
    rows = rows.with_columns(pl.col("community").replace(-1, None), pl.col("agreement").fill_nan(None))
    reason = pl.lit(NO_CENTROIDS if unweighed else "no ties to other regions")
    job.save(PARTITION, rows.with_columns(reason=pl.when(pl.col("community").is_null()).then(reason)))
    summary = {
        "communities": rows["community"].drop_nulls().n_unique(),
        "regions": rows["community"].count(),
        "modularity": found.modularity,
        "runs": runs,
        "rounds": found.rounds,
        "settled": found.settled,
    }
    job.table("consensus", pl.DataFrame([summary]).fill_nan(None))


@task("communities", version=1, tables=["communities", "community_profiles"])
def name_communities(job: Job, *, found: Output, regions: Output, network: Output) -> None:
    import numpy as np

    rows = found.frame(PARTITION)
    about = regions.frame(NAMES).with_columns(
        *regions.frame(PARENTS), persons=np.load(network.path(POPULATION))
    )
    rows = about[rows["number"]].hstack(rows.drop("number"))
    job.table("communities", rows.select("region", "name", "community", "agreement", "reason"))
    profiles = (
        rows.drop_nulls("community")
        .sort("persons", descending=True, maintain_order=True)
        .group_by("community")
    )
    job.table(
        "community_profiles",
        profiles.agg(
            regions=pl.len().cast(pl.Int64),
            persons=pl.sum("persons"),
            parents=pl.col("parent").drop_nulls().n_unique().cast(pl.Int64).replace(0, None),
            agreement=pl.mean("agreement"),
            largest=pl.col("name").head(LARGEST_NAMED).str.join(", "),
        ).sort("community"),
    )


@task("communities", version=1, libraries=["scikit-learn"], tables=["ami"])
def compare_partitions(
    job: Job, *, partitions: Sequence[Partition], regions: Output, parent: str | None
) -> None:
    """Each pair is compared on the regions that have a community, or a parent, in both."""
    from engine.communities.ami import ami

    frames = [partition.found.frame(PARTITION) for partition in partitions]
    sides = [
        (p.network, p.weighting, frame["community"]) for p, frame in zip(partitions, frames, strict=True)
    ]
    if parent:
        sides.append((parent, "", regions.frame(PARENTS)["parent"].gather(frames[0]["number"]).rank("dense")))
    rows = []
    for (a, weighting_a, first), (b, weighting_b, second) in combinations(sides, 2):
        both = pl.DataFrame({"a": first, "b": second}).drop_nulls().cast(pl.Int64)
        weighting = weighting_a if weighting_b in (weighting_a, "") else f"{weighting_a} vs {weighting_b}"
        reason = "fewer than 2 regions are in both partitions" if both.height < 2 else None
        value = None if reason else ami(both["a"].to_numpy(), both["b"].to_numpy())
        rows.append((weighting, a, b, value, both.height, reason, weighting_a, weighting_b or None))
    schema = {"weighting": str, "a": str, "b": str, "ami": float, "regions": int, "reason": str}
    job.table("ami", pl.DataFrame(rows, schema | {"weighting_a": str, "weighting_b": str}, orient="row"))


def plan_communities(plan: Plan, study: StudyFile, regions: Step, networks: Mapping[str, Weighted]) -> None:
    runs = study.communities.runs or PRESETS[study.preset].louvain_runs
    partitions = []
    for name, weighted in networks.items():
        for weighting in WEIGHTINGS:
            labels = {"network": name, "weighting": weighting}
            call = find_communities(weighted=weighted, weighting=weighting, runs=runs, seed=study.seed)
            found = plan.add(f"communities {name}, {weighting}", call, labels).output(PARTITION)
            population = weighted.network.step.output(POPULATION)
            call = name_communities(found=found, regions=regions.output(NAMES, PARENTS), network=population)
            plan.add(f"name communities {name}, {weighting}", call, labels)
            partitions.append(Partition(name, weighting, found))
    parent = study.regions.parent if study.regions else None
    call = compare_partitions(partitions=partitions, regions=regions.output(PARENTS), parent=parent)
    plan.add("compare communities", call, {})
