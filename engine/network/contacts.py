"""Degree per layer, and the make-up of a person's contacts.

With A the 0/1 matrix of a layer, k the 0/1 vector of who has an attribute, and x its values (0 if unknown;
for a level, 1 for those who have it):

    ties = A 1        mean or share = (A x) / (A k)

A tie counts once in each layer that it is in, however many of the layer's relations it carries.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from engine.arrays import Floats, Ints, Offsets, PersonIds
from engine.compiled import kernel
from engine.errors import InputError
from engine.lanes import prefetch
from engine.network.store import WINDOW_ARCS, Network, SetIds, Span, over_spans, spans
from engine.progress import Progress, silent

MOST_LEVELS = 20
"""Only an attribute's commonest levels get a column; of two as common, the earlier. The rest stay in the
denominator of the shares."""

BLOCK_PERSONS = 1 << 13
AHEAD = 24
Slots = NDArray[np.uint16]
SLOTS_PER_FLOAT = 4


def contact_measures(
    network: Network,
    layers: Mapping[str, Sequence[str]],
    attributes: pl.DataFrame,
    rows: Ints,
    *,
    jobs: int,
    progress: Progress = silent,
) -> pl.DataFrame:
    """Return `ties LAYER` for each layer, then `LAYER: mean ATTRIBUTE` and `LAYER: share ATTRIBUTE LEVEL`.

    `attributes` holds numbers and Enums, with a row for each person of the network. `rows` are the persons
    wanted; -1 is someone outside the network, who has no ties.
    """
    return Contacts(network, layers, attributes).of(rows, jobs=jobs, progress=progress)


class Contacts:
    """Lays the attributes out once, for those who ask for one block of persons after another.

    Each layer has a tally with a slot for every column, then two for each attribute (the contacts who lack
    it, and those who add to none of its columns), then one for the ties. A person's record holds their
    numbers and then the slot in which they count for each attribute, so a contact is one read from memory.
    """

    def __init__(
        self, network: Network, layers: Mapping[str, Sequence[str]], attributes: pl.DataFrame
    ) -> None:
        assert not attributes.width or attributes.height == network.persons
        numbers = [column for column in attributes if column.dtype.is_numeric()]
        categories = [column for column in attributes if not column.dtype.is_numeric()]
        shown = [_commonest(column) for column in categories]
        measures = [f"mean {column.name}" for column in numbers] + [
            f"share {column.name} {level}"
            for column, levels in zip(categories, shown, strict=True)
            for level in levels.values()
        ]
        self.names = [f"ties {layer}" for layer in layers]
        self.names += [f"{layer}: {measure}" for layer in layers for measure in measures]
        if len(set(self.names)) < len(self.names):
            raise InputError(
                "Two of the contacts' measures would have the same name.", "rename an attribute or a layer."
            )

        unknown = len(measures) + 2 * np.arange(attributes.width)
        self._unknown_of_column = np.repeat(unknown, [1] * len(numbers) + [len(levels) for levels in shown])
        self._records = np.empty((network.persons, len(numbers) + -(-attributes.width // SLOTS_PER_FLOAT)))
        slots = self._records.view(np.uint16)[:, len(numbers) * SLOTS_PER_FLOAT :]
        for place, column in enumerate(numbers):
            values = column.cast(pl.Float64).to_numpy()
            known = ~np.isnan(values)
            self._records[:, place], slots[:, place] = np.where(known, values, 0), unknown[place] + known
        taken = len(numbers)
        for place, (column, levels) in enumerate(zip(categories, shown, strict=True), len(numbers)):
            codes = _codes(column)
            slot_of = np.full(max([codes.max(initial=0), *levels]) + 1, unknown[place] + 1, np.uint16)
            slot_of[0], slot_of[list(levels)] = unknown[place], taken + np.arange(len(levels))
            slots[:, place] = slot_of[codes]
            taken += len(levels)

        holds = np.zeros((len(network.set_ties), len(layers)), bool)
        for place, relations in enumerate(layers.values()):
            holds[:, place] = network.sets_with(relations)
        self._set_starts, self._set_layers = np.r_[0, np.cumsum(holds.sum(axis=1))], np.nonzero(holds)[1]
        self._network, self._layers = network, len(layers)
        self._measure = _measurer(len(numbers), attributes.width)

    def of(self, rows: Ints, *, jobs: int, progress: Progress = silent) -> pl.DataFrame:
        """Return the measures of these persons, reading only their ties."""
        network, order = self._network, np.argsort(rows, kind="stable")
        rows = np.asarray(rows, np.int64)[order]
        assert not len(rows) or rows.max() < network.persons
        degrees = np.empty((self._layers, len(rows)), np.int64)
        make_up = np.empty((len(self.names) - self._layers, len(rows)))
        ties = network.indptr, network.indices, network.sets, self._set_starts, self._set_layers
        records = self._records.reshape(-1)
        layout = records, records.view(np.uint16), self._unknown_of_column

        def of_span(span: Span) -> None:
            self._measure(*ties, *layout, rows, *np.searchsorted(rows, span), degrees, make_up)

        windows = (last for _, last in spans(network.indptr, WINDOW_ARCS))
        cuts = sorted({-1, *windows, *rows[BLOCK_PERSONS::BLOCK_PERSONS].tolist()})
        list(over_spans(network, of_span, pairwise(cuts), jobs, progress))
        places = np.argsort(order)
        columns = zip(self.names, (values[places] for values in (*degrees, *make_up)), strict=True)
        return pl.DataFrame([pl.Series(name, values, nan_to_null=True) for name, values in columns])


def _codes(column: pl.Series) -> Ints:
    """Return 0 for unknown, and the levels from 1."""
    return (column.to_physical().cast(pl.Int64) + 1).fill_null(0).to_numpy()


def _commonest(column: pl.Series) -> dict[int, str]:
    """Return the levels that get a column, by their code and in their order."""
    assert isinstance(column.dtype, pl.Enum)
    levels = column.dtype.categories
    kept = np.arange(len(levels))
    if len(levels) > MOST_LEVELS:
        persons = np.bincount(_codes(column), minlength=len(levels) + 1)[1:]
        kept = np.sort(np.argsort(-persons, kind="stable")[:MOST_LEVELS])
    return {place + 1: levels[place] for place in kept.tolist()}


@cache
def _measurer(numbers: int, attributes: int) -> Callable[..., None]:
    """Return the kernel for so many attributes: as constants, they let the compiler unroll its loops."""
    floats = numbers + -(-attributes // SLOTS_PER_FLOAT)

    @kernel()
    def measure(
        indptr: Offsets,
        indices: PersonIds,
        sets: SetIds,
        set_starts: Ints,
        set_layers: Ints,
        records: Floats,
        slots: Slots,
        unknown_of_column: Ints,
        rows: Ints,
        start: int,
        stop: int,
        degrees: Ints,
        make_up: Floats,
    ) -> None:
        layers, columns = len(degrees), len(unknown_of_column)
        width = columns + 2 * attributes + 1
        tally = np.empty(layers * width)
        for place in range(start, stop):
            tally[:] = 0
            u = rows[place]
            first, last = (indptr[u], indptr[u + 1]) if u >= 0 else (0, 0)
            for arc in range(first, last):
                soon = np.int64(indices[min(arc + AHEAD, len(indices) - 1)])
                prefetch(records, soon * floats)
                prefetch(records, (soon + 1) * floats - 1)
                record = np.int64(indices[arc]) * floats
                for member in range(set_starts[sets[arc]], set_starts[sets[arc] + 1]):
                    at = set_layers[member] * width
                    tally[at + width - 1] += 1
                    for number in range(numbers):
                        tally[at + number] += records[record + number]
                    for attribute in range(attributes):
                        tally[at + slots[(record + numbers) * SLOTS_PER_FLOAT + attribute]] += 1
            for layer in range(layers):
                at = layer * width
                ties = tally[at + width - 1]
                degrees[layer, place] = ties
                for column in range(columns):
                    known = ties - tally[at + unknown_of_column[column]]
                    make_up[layer * columns + column, place] = tally[at + column] / known

    return measure
