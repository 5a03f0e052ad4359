"""The persons behind pairs of regions.

Each thread sweeps the persons in order and takes those of its own regions. So it alone writes their cells,
and the sums do not depend on the number of threads.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import polars as pl

from engine.arrays import Flags, Floats, PersonIds, Vectors
from engine.compiled import kernel
from engine.disclosure.counting import PERSONS, Marks
from engine.disclosure.tally import Tally
from engine.disclosure.ties import Arcs, by_relations
from engine.network.store import Network, Span
from engine.progress import Progress, part_of, silent
from engine.regions.aggregation import count_ties, sweep

COUNTING_SHARE = 0.1
BLOCK_CELLS = 1 << 22
"""With more cells than this, which is 800 MB, the regions take several sweeps."""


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

    def count(add: Callable[..., None], arcs: Arcs) -> None:
        add(arcs.own, kinds=arcs.sets, membership=grouping.membership, columns=homes.take(arcs.other))

    sides = _over_regions(network, marks, homes, regions, (len(layers), regions), count, jobs, progress)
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

    def count(add: Callable[..., None], arcs: Arcs) -> None:
        away, parts = homes.take(arcs.other), arcs.utility(h, dimension)
        _divide(parts, ties[0], homes, arcs.own, away)
        add(arcs.own, columns=away, values=parts)
        add(arcs.own, columns=np.where(away < 0, away, regions), values=parts)

    rest = part_of(progress, COUNTING_SHARE, 1)
    sides = _over_regions(network, marks, homes, regions, (1, regions + 1), count, jobs, rest)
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
    marks: Marks,
    homes: PersonIds,
    regions: int,
    page_shape: tuple[int, int],
    count: Callable[[Callable[..., None], Arcs], None],
    jobs: int,
    progress: Progress,
) -> pl.DataFrame:
    """Return the filled cells of each home's page. `count` gets what adds to them, and arcs of residents."""
    size, parts = page_shape[0] * page_shape[1], []
    step = max(1, BLOCK_CELLS // size)
    for low in range(0, regions, step):
        high = min(regions, low + step)
        tally = Tally.empty((high - low) * size)
        add = partial(tally.add, marks, page_shape=page_shape, pages=homes - np.int32(low))

        def of_share(span: Span, mine: Flags, add: Callable[..., None] = add) -> None:
            for arcs in Arcs.in_pieces(network, span[0] + np.flatnonzero(mine[homes[slice(*span)]])):
                count(add, arcs)

        chosen = np.zeros(regions, np.bool_)
        chosen[low:high] = True
        sweep(network, chosen, of_share, jobs, part_of(progress, low / regions, high / regions))
        filled = np.flatnonzero(tally.fields[:, PERSONS])
        parts.append(tally[filled].frame().with_columns(home=low + filled // size, cell=filled % size))
    return pl.concat(parts, rechunk=True)


@kernel()
def _divide(parts: Floats, ties: Floats, homes: PersonIds, own: PersonIds, away: PersonIds) -> None:
    for at in range(len(parts)):
        parts[at] /= ties[homes[own[at]], away[at]]
