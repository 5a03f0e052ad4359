"""Count, SCI and DSCI of each network, on the regions that all have, and each pair of networks compared."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING

import polars as pl

from engine.errors import InputError, choose_from
from engine.regions.codes import COMBINED
from sessions.sections import StudyFile
from sessions.stages.region_table import CENTROIDS, NAMES
from sessions.stages.regions import ABSENT, COUNTS, POPULATION, Placed
from sessions.steps import FACTS, Job, Output, Plan, Step, table_file, task

if TYPE_CHECKING:
    from engine.arrays import Floats, Ints
    from engine.regions.connectivity import Distances

USED, KM, BINS = "used.npy", "km.npy", "bins.npy"
WEIGHTINGS = {"count": "Count", "sci": "SCI", "dsci": "DSCI"}
"""As tables name them, and as sentences do."""
HEAVIEST = 500
NO_CENTROIDS = "the regions have no centroids"


@dataclass(frozen=True)
class Weighted:
    """A network on the regions that are compared."""

    network: Output
    pairs: Output

    def layers(self) -> list[str]:
        return list(self.network.facts()["layers"])

    def used(self) -> "Ints":
        import numpy as np

        return np.asarray(np.load(self.pairs.path(USED)))

    def distances(self) -> "Distances | None":
        import numpy as np

        from engine.regions.connectivity import Distances

        return (
            Distances(*(np.load(self.pairs.path(name)) for name in (KM, BINS)))
            if self.pairs.has(KM)
            else None
        )

    def weights(self, weighting: str, layer: str = COMBINED, *, at_most: bool = False) -> "Floats":
        """Return a value for each pair; `at_most` gives censored pairs the highest count they can have."""
        import numpy as np

        from engine.regions.connectivity import pairs_of, weigh

        used = self.used()
        counts = pairs_of(np.load(self.network.path(COUNTS), mmap_mode="r")[self.layers().index(layer)], used)
        if at_most:
            counts += pairs_of(np.load(self.network.path(ABSENT), mmap_mode="r"), used)
        return weigh(counts, np.load(self.network.path(POPULATION))[used], self.distances(), weighting)


@task("regions", version=1, tables=["region_coverage"])
def choose_regions(
    job: Job, *, regions: Output, networks: Mapping[str, Output], chosen: Sequence[str], bins: int | None
) -> None:
    """Keep the regions that have people in every network and, if others have one, a centroid."""
    import numpy as np

    from engine.regions.connectivity import Distances

    offered = [layer for network in networks.values() for layer in network.facts()["offered"]]
    for layer in chosen:
        if layer not in offered:
            fix = choose_from(layer, offered) if offered else "remove connectivity.layers."
            raise InputError(f'connectivity.layers: no network has a layer "{layer}".', fix)
    centroids = regions.frame(CENTROIDS)
    places = centroids.select("x", "y").to_numpy()
    unplaced = np.isnan(places).any(axis=1)
    reasons: list[str | None] = ["no centroid" if lost and not unplaced.all() else None for lost in unplaced]
    for name, network in networks.items():
        for region in np.flatnonzero(np.load(network.path(POPULATION)) <= 0):
            reasons[region] = reasons[region] or f"no people in {name}"
    used = np.flatnonzero([reason is None for reason in reasons])
    if len(used) < 2:
        causes = ", ".join(sorted(set(filter(None, reasons)))) or "there are no more"
        raise InputError(
            f"Only {len(used)} of the {len(reasons):,} regions can be compared ({causes}).",
            "check the column of regions or the population of each network; a comparison needs two regions.",
        )
    np.save(job.folder / USED, used)
    if not unplaced.all():
        distances = Distances.between(places[used], in_degrees=centroids["in_degrees"][0], bins=bins)
        np.save(job.folder / KM, distances.km)
        np.save(job.folder / BINS, distances.bins)
    why = pl.Series(reasons, dtype=pl.String)
    job.table("region_coverage", regions.frame(NAMES).with_columns(compared=why.is_null(), reason=why))


@task("connectivity", version=1, tables=["connectivity", "heaviest_pairs", "decay", "decay_bins"])
def describe_connectivity(job: Job, *, weighted: Weighted, regions: Output, min_distance_km: float) -> None:
    import numpy as np

    used, distances, layers = weighted.used(), weighted.distances(), weighted.layers()
    names = regions.frame(NAMES)[used]
    first, second = (index.astype(np.int32) for index in np.triu_indices(len(used), 1))

    def rows(at: "Ints", **values: "Floats") -> pl.DataFrame:
        ends = {"source": names["region"].gather(first[at]), "target": names["region"].gather(second[at])}
        km = distances.km[at] if distances else np.full(len(at), np.nan)
        return pl.DataFrame(
            {**ends, "distance_km": km, **{k: v[at] for k, v in values.items()}}, nan_to_null=True
        )

    parts, heaviest = [], []
    for done, layer in enumerate(layers, 1):
        weights = {weighting: weighted.weights(weighting, layer) for weighting in WEIGHTINGS}
        parts.append(job.folder / f"layer-{done}.parquet")
        rows(np.flatnonzero(weights["count"]), **weights).select(
            pl.lit(layer).alias("layer"), pl.all()
        ).write_parquet(parts[-1])
        for weighting, values in weights.items() if layer == COMBINED else ():
            positive = np.flatnonzero(values > 0)
            top = rows(positive[np.argsort(-values[positive], kind="stable")[:HEAVIEST]], weight=values)
            heaviest.append(
                top.select(
                    pl.lit(weighting).alias("weighting"),
                    pl.int_range(1, pl.len() + 1).alias("rank"),
                    pl.all(),
                )
            )
        job.progress(done, len(layers))
    pl.scan_parquet(parts, glob=False).sink_parquet(job.folder / table_file("connectivity"))
    for part in parts:
        part.unlink()
    job.table("heaviest_pairs", pl.concat(heaviest))
    _describe_decay(job, weighted, distances, min_distance_km)


def _describe_decay(
    job: Job, weighted: Weighted, distances: "Distances | None", min_distance_km: float
) -> None:
    import numpy as np

    from engine.regions.connectivity import decay_exponent

    row: dict[str, object] = {"bins": 0, "reason": NO_CENTROIDS}
    if distances:
        sci = weighted.weights("sci")
        found = decay_exponent(sci, distances, min_distance_km)
        row = {"exponent": found.value, "bins": found.n, "reason": found.reason}
        if weighted.network.has(ABSENT):
            row["exponent_at_most"] = decay_exponent(
                weighted.weights("sci", at_most=True), distances, min_distance_km
            ).value
        pairs = np.bincount(distances.bins)
        means = {"distance_km": distances.means(distances.km), "sci": distances.means(sci)}
        job.table("decay_bins", pl.DataFrame({"bin": np.arange(len(pairs)), "pairs": pairs, **means}))
    job.table(
        "decay",
        pl.DataFrame([row], {"exponent": float, "exponent_at_most": float, "bins": int, "reason": str}),
    )


@task("connectivity", version=1, tables=["similarity", "similarity_by_distance", "similarity_scatter"])
def compare_networks(job: Job, *, a: Weighted, b: Weighted) -> None:
    """Compare layer by layer; a network that lacks the layer takes part with all its ties."""
    from engine.regions.connectivity import scatter, similarity, similarity_by_distance

    distances, layers = a.distances(), list(dict.fromkeys([*a.layers(), *b.layers()]))
    rows, grids = [], []
    for done, layer in enumerate(layers, 1):
        own = [layer if layer in side.layers() else COMBINED for side in (a, b)]
        for weighting in WEIGHTINGS:
            x, y = a.weights(weighting, own[0]), b.weights(weighting, own[1])
            found = similarity(x, y)
            reason = NO_CENTROIDS if weighting == "dsci" and not distances else found.reason
            rows.append((layer, weighting, found.n, found.value, reason, *own))
            if layer == COMBINED:
                grids.append(scatter(x, y).select(pl.lit(weighting).alias("weighting"), pl.all()))
                if weighting == "dsci" and distances:
                    job.table("similarity_by_distance", similarity_by_distance(x, y, distances.km))
        job.progress(done, len(layers))
    schema = {
        "layer": str,
        "weighting": str,
        "pairs": int,
        "r": float,
        "reason": str,
        "layer_a": str,
        "layer_b": str,
    }
    job.table("similarity", pl.DataFrame(rows, schema, orient="row"))
    job.table("similarity_scatter", pl.concat(grids))


def plan_pairs(
    plan: Plan, study: StudyFile, regions: Step, networks: Sequence[Placed]
) -> dict[str, Weighted]:
    """Return the networks, in the study's order, on the regions that they share."""
    steps = {name: placed.step for name in study.networks for placed in networks if placed.name == name}
    call = choose_regions(
        regions=regions.output(NAMES, CENTROIDS),
        networks={name: step.output(FACTS, POPULATION) for name, step in steps.items()},
        chosen=study.connectivity.layers or [],
        bins=study.connectivity.bins,
    )
    pairs = plan.add("choose regions", call, {}).output(USED, KM, BINS)
    return {
        name: Weighted(step.output(FACTS, POPULATION, COUNTS, ABSENT), pairs) for name, step in steps.items()
    }


def plan_connectivity(plan: Plan, study: StudyFile, regions: Step, networks: Mapping[str, Weighted]) -> None:
    for name, weighted in networks.items():
        call = describe_connectivity(
            weighted=weighted,
            regions=regions.output(NAMES),
            min_distance_km=study.connectivity.min_distance_km,
        )
        plan.add(f"weigh {name}", call, {"network": name})
    for a, b in combinations(networks, 2):
        plan.add(f"compare {a} with {b}", compare_networks(a=networks[a], b=networks[b]), {"a": a, "b": b})
