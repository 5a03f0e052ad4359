"""Random draws inside kernels. A draw depends on its stream and its number, never on the thread."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Floats, Ints, PersonIds
from engine.compiled import kernel
from engine.lanes import prefetch

NOISE_POWER = 0.75
_HALF = np.uint64(32)
_LOW_HALF = np.uint64(2**32 - 1)

NoiseTable = NDArray[np.uint32]
"""Walker's alias table: per person, the chance (of 2**32) to stand when drawn, and who stands in if not."""


class Streams(NamedTuple):
    """One independent key for each use of randomness."""

    start: int
    order: int
    steps: int
    skips: int
    negatives: int
    census: int
    loss: int

    @classmethod
    def from_seed(cls, seed: int) -> "Streams":
        return cls(*np.random.default_rng(seed).integers(2**63, size=len(cls._fields)).tolist())


@kernel(forceinline=True)
def random_bits(stream: int, number: int) -> np.uint64:
    """Return draw `number` of a stream: 64 bits from the SplitMix64 generator."""
    bits = np.uint64(stream) + np.uint64(number) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel(forceinline=True)
def random_below(stream: int, number: int, limit: int) -> np.int64:
    """Return draw `number` of a stream as an integer from 0 up to `limit`, which is at most 2**32."""
    return np.int64(((random_bits(stream, number) >> _HALF) * np.uint64(limit)) >> _HALF)


def noise_table(frequency: Ints) -> NoiseTable:
    """Prepare to draw persons in proportion to frequency ** 0.75."""
    weight: Floats = np.power(frequency, NOISE_POWER)
    weight *= len(weight) / weight.sum()
    table = np.empty((len(weight), 2), np.uint32)
    _pair_off(weight, table)
    return table


@kernel()
def _pair_off(weight: Floats, table: NoiseTable) -> None:
    """Fill each slot of weight below 1 from one above 1, in one sweep. The weights have mean 1."""
    persons, heaviest = len(weight), 0
    for person in range(persons):
        heaviest = person if weight[person] > weight[heaviest] else heaviest
    for person in range(persons):  # stays for the slots that rounding leaves unpaired
        table[person, 0] = 0
        table[person, 1] = person if weight[person] > 0 else heaviest
    giver = 0
    for swept in range(persons):
        taker = swept
        # A giver that drops below 1 behind the sweep is filled at once; one ahead waits for the sweep.
        while taker <= swept and weight[taker] < 1:
            while giver < persons and weight[giver] < 1:
                giver += 1
            if giver == persons:
                return
            table[taker, 0] = np.uint32(max(weight[taker], 0.0) * 2.0**32)
            table[taker, 1] = giver
            weight[giver] -= 1 - weight[taker]
            taker = giver


@kernel(_nrt=False)
def draw_negatives(noise: NoiseTable, stream: int, first: int, drawn: PersonIds) -> None:
    """Fill `drawn` with the draws numbered from `first` on."""
    for at in range(len(drawn)):
        drawn[at] = random_below(stream, first + at, len(noise))
        prefetch(noise, 2 * np.int64(drawn[at]))
    for at in range(len(drawn)):
        person = np.uint32(drawn[at])
        stands = (random_bits(stream, first + at) & _LOW_HALF) < noise[person, 0]
        stand_in = noise[person, 1]
        drawn[at] = person if stands else stand_in
