"""Ten equal-count bins of more values than memory holds, by the rule of `engine.bins`.

Of M values sorted stably, rank r goes in bin floor(10 r / M). It is enough to know the nine values at which
a bin begins, and how many lie below each: a value between two of them has its bin, and one equal to any of
them takes the next rank of that value.
"""

import numpy as np

from engine.arrays import Floats, Ints
from engine.compiled import kernel

TENTHS = 10
CUTS = TENTHS - 1

BUCKET_BITS = 12
REACH = (16 << 52) - 1
"""A range's buckets cover the 16 doublings below its top; anything smaller shares the first bucket. So whole
numbers up to 512 have a bucket each, and take one pass."""
LARGEST = np.iinfo(np.int64).max

Buckets = tuple[Ints, Ints, Ints]
"""For each range and bucket: how many values, the least and the greatest."""


class Tenths:
    """Hands out the bins of one pass. The values must come in the same order in every pass."""

    def __init__(self, cuts: Floats, below: Ints, total: int) -> None:
        self._cuts, self._next_ranks, self._total = cuts, below.copy(), total

    def of(self, values: Floats) -> Ints:
        """Return the bins of the next values; -1 for NaN."""
        return _assign(values, self._cuts, self._next_ranks, self._total)


class CutSearch:
    """Finds where the bins begin, exactly, by narrowing a range around each cut in every pass.

    Values are 0 or more, or NaN, which is left out. Such floats sort as their bits do, so all is in integers.
    A pass is `count` on each block, in any thread, `add` for each answer, and then `narrow`.
    """

    def __init__(self, greatest: float) -> None:
        top = int(np.float64(greatest).view(np.int64))
        self._low, self._high = np.zeros(CUTS, np.int64), np.full(CUTS, top)
        self._below = np.zeros(CUTS, np.int64)
        self._total: int | None = None
        self._begin([(0, top)])

    @property
    def done(self) -> bool:
        return not self._ranges

    def count(self, values: Floats) -> Buckets:
        buckets = self._empty_buckets()
        _count(values.view(np.int64), self._layout, *buckets)
        return buckets

    def add(self, buckets: Buckets) -> None:
        for combine, so_far, more in zip((np.add, np.minimum, np.maximum), self._found, buckets, strict=True):
            combine(so_far, more, out=so_far)

    def narrow(self) -> None:
        counts, least, greatest = self._found
        if self._total is None:
            self._total = int(counts.sum())
        for cut, rank in enumerate(_first_ranks(self._total)):
            if (around := (self._low[cut], self._high[cut])) in self._ranges:
                place = self._ranges.index(around)
                bucket = np.searchsorted(counts[place].cumsum(), rank - self._below[cut], side="right")
                self._below[cut] += counts[place, :bucket].sum()
                self._low[cut], self._high[cut] = least[place, bucket], greatest[place, bucket]
        ranges = zip(self._low.tolist(), self._high.tolist(), strict=True)
        self._begin(sorted({(low, high) for low, high in ranges if low < high}))

    def tenths(self) -> Tenths:
        return Tenths(self._low.view(np.float64), self._below, self._total or 0)

    def _begin(self, ranges: list[tuple[int, int]]) -> None:
        self._ranges, self._layout = ranges, np.zeros((len(ranges), 4), np.int64)
        for place, (low, high) in enumerate(ranges):
            base = max(low, high - REACH)
            self._layout[place] = low, high, base, max((high - base).bit_length() - BUCKET_BITS, 0)
        self._found = self._empty_buckets()

    def _empty_buckets(self) -> Buckets:
        shape = len(self._ranges), 1 << BUCKET_BITS
        return np.zeros(shape, np.int64), np.full(shape, LARGEST), np.zeros(shape, np.int64)


def _first_ranks(total: int) -> Ints:
    """Return the first rank of the bins 1 to 9, or the last rank where there are too few values."""
    return np.minimum(-(-total * np.arange(1, TENTHS) // TENTHS), total - 1)


@kernel()
def _count(bits: Ints, layout: Ints, counts: Ints, least: Ints, greatest: Ints) -> None:
    for place in range(len(layout)):
        low, high, base, shift = layout[place]
        for value in bits:
            if np.uint64(value - low) <= np.uint64(high - low):  # one test, which is seldom mispredicted
                bucket = max(value - base, 0) >> shift
                counts[place, bucket] += 1
                least[place, bucket] = min(least[place, bucket], value)
                greatest[place, bucket] = max(greatest[place, bucket], value)


@kernel()
def _assign(values: Floats, cuts: Floats, next_ranks: Ints, total: int) -> Ints:
    bins = np.full(len(values), -1)
    for place, value in enumerate(values):
        if np.isnan(value):
            continue
        passed = 0
        for cut in range(CUTS):
            passed += cuts[cut] < value
        bins[place] = passed
        if passed < CUTS and cuts[passed] == value:
            bins[place] = next_ranks[passed] * TENTHS // total
            next_ranks[passed] += 1
    return bins
