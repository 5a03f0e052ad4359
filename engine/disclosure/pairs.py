"""The persons behind pairs of regions. Each region's residents pass apart, so memory follows the regions."""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import add

import numpy as np
import polars as pl

from engine.arrays import Floats, PersonIds, Vectors
from engine.disclosure.tally import Marks, Tally
from engine.disclosure.ties import SPAN_ARCS, Arcs, by_relations
from engine.network.store import Network, spans
from engine.progress import Progress, part_of, silent
from engine.regions.aggregation import count_ties
from engine.threads import in_order

COUNTING_SHARE = 0.1


def tally_pairs(
    network: Network,
    marks: Marks,
    homes: PersonIds,
    regions: int,
    layers: Sequence[Sequence[str]],
    *,
    jobs: int,
    progress: Progress = silent,
) -> pl.DataFrame:
    """Return the sides of pairs: the persons of `home` with ties to `away`, for each layer by its number."""
    grouping = by_relations(network, layers)

    def count(home: int, arcs: Arcs) -> Tally:
        found = grouping.members(arcs)
        cells = found.groups * regions + homes[arcs.other[found.at]]
        return Tally.of(len(layers) * regions, marks, arcs.own[found.at], cells, None)

    sides = _over_regions(network, homes, regions, count, jobs, progress)
    return sides.with_columns(layer=pl.col("cell") // regions, away=pl.col("cell") % regions).drop("cell")


def tally_pair_utility(
    network: Network,
    marks: Marks,
    homes: PersonIds,
    regions: int,
    h: Vectors,
    dimension: int,
    *,
    jobs: int,
    progress: Progress = silent,
) -> pl.DataFrame:
    """Return the sides of pairs, where a tie contributes its utility over the ties of its pair.

    The rows without `away` are the residents' parts in Q, the sum over their region's pairs.
    """
    h = np.asarray(h)
    homes = np.where(np.isnan(h[:, 0]), np.int32(-1), homes)
    ties: Floats = np.zeros((1, regions, regions))
    count_ties(
        network, homes, [network.relations], ties, jobs=jobs, progress=part_of(progress, 0, COUNTING_SHARE)
    )
    ties[0][np.diag_indices(regions)] /= 2

    def count(home: int, arcs: Arcs) -> Tally:
        away = homes[arcs.other]
        parts = arcs.utility(h, dimension) / ties[0, home, away]
        cells = np.column_stack([away, np.full(len(away), regions)])
        return Tally.of(regions + 1, marks, arcs.own.repeat(2), cells.ravel(), parts.repeat(2))

    sides = _over_regions(network, homes, regions, count, jobs, part_of(progress, COUNTING_SHARE, 1))
    return sides.with_columns(away=pl.when(pl.col("cell") < regions).then("cell")).drop("cell")


def as_pairs(sides: pl.DataFrame, *within: str) -> pl.DataFrame:
    """Join the sides into unordered pairs, `home` <= `away`, with the `fewest` persons of either side."""
    ends = pl.col("home"), pl.col("away")
    turned = sides.drop("ties", "sum", "total").rename({"home": "away", "away": "home"})
    between = sides.filter(ends[0] < ends[1]).join(
        turned, on=[*within, "home", "away"], maintain_order="left"
    )
    largest, far_largest = pl.col("largest"), pl.col("largest_right")
    between = between.with_columns(
        fewest=pl.min_horizontal("persons", "persons_right"),
        persons=pl.col("persons") + pl.col("persons_right"),
        largest=pl.max_horizontal(largest, far_largest),
        second=pl.max_horizontal(pl.min_horizontal(largest, far_largest), "second", "second_right"),
        sketch=pl.col("sketch") + pl.col("sketch_right"),
    )
    inside = sides.filter(ends[0] == ends[1]).with_columns(
        pl.col("ties", "sum", "total") / 2, fewest="persons"
    )
    return pl.concat([between.select(inside.columns), inside])


def _over_regions(
    network: Network,
    homes: PersonIds,
    regions: int,
    count: Callable[[int, Arcs], Tally],
    jobs: int,
    progress: Progress,
) -> pl.DataFrame:
    """Return the filled cells of each region's tally. `count` sees only the arcs with both ends placed."""
    order = np.argsort(homes, kind="stable")
    starts = np.searchsorted(homes[order], np.arange(regions + 1))

    def of_region(home: int) -> pl.DataFrame:
        residents = order[starts[home] : starts[home + 1]]
        offsets = np.append(0, np.cumsum(network.indptr[residents + 1] - network.indptr[residents]))
        blocks = (
            Arcs.of(network, residents[slice(*span)]) for span in [*spans(offsets, SPAN_ARCS)] or [(0, 0)]
        )
        tally = reduce(
            add, (count(home, arcs.take(np.flatnonzero(homes[arcs.other] >= 0))) for arcs in blocks)
        )
        rows = tally.frame().with_columns(home=pl.lit(home, pl.Int64), cell=pl.int_range(pl.len()))
        return rows.filter(pl.col("persons") > 0)

    parts = []
    for part in in_order(of_region, range(regions), jobs):
        parts.append(part)
        progress(len(parts), regions)
    return pl.concat(parts, rechunk=True)
