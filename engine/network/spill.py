"""Records of ties on disk, by provisional numbers: the state that an import can be taken up from."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from engine.arrays import Ints, PersonIds
from engine.checkpoints import Checkpoints
from engine.compiled import kernel
from engine.errors import InputError
from engine.network.numbering import Numbering
from engine.reading.ties import Records

RELATION_BITS = 8
MOST_RELATIONS = 1 << RELATION_BITS


class Spill:
    """Blocks of records, and the counts that size the buckets. It begins where the last checkpoint was."""

    def __init__(self, scratch: Path, checkpoints: Checkpoints) -> None:
        self.folder, self._checkpoints = checkpoints.folder(scratch), checkpoints
        self.persons, self.relations = Numbering(), Numbering()
        self.arcs = np.zeros(0, np.int64)
        self.rows = np.zeros((2, MOST_RELATIONS), np.int64)
        self.blocks, self.dealt, self._is_whole = 0, 0, False
        if saved := checkpoints.last():
            self.persons.restore(saved["persons"])
            self.relations.restore(saved["relations"])
            self.arcs, self.rows = np.array(saved["arcs"]), np.array(saved["rows"])
            self.blocks, self.dealt, self._is_whole = (
                int(saved["blocks"]),
                int(saved["dealt"]),
                bool(saved["is_whole"]),
            )

    def take(self, records: Iterable[Records]) -> None:
        """Add the records, passing over as many as are there already. Once all are there, none is read."""
        known = int(self.rows[0].sum())
        for block in () if self._is_whole else records:
            if known < len(block.source):
                relation = block.relation if len(block.relation) == 1 else block.relation[known:]
                self._add(Records(block.source[known:], block.target[known:], relation))
                self._save_if_due()
            known = max(0, known - len(block.source))
        self._is_whole = True

    def block(self, number: int) -> tuple[PersonIds, NDArray[np.uint8]]:
        """Return a block's sources and targets, as two rows, and its relations."""
        with self._path(number).open("rb") as file:
            return np.load(file), np.load(file)

    def mark_dealt(self) -> None:
        """Note that the next block is in the buckets, which lie in the same folder."""
        self._checkpoints.discard(self._path(self.dealt))
        self.dealt += 1
        self._save_if_due()

    def _path(self, number: int) -> Path:
        return self.folder / f"records-{number}"

    def _add(self, records: Records) -> None:
        ends = np.stack([self.persons.numbers(records.source), self.persons.numbers(records.target)])
        relations = np.empty(len(records.source), np.uint8)
        relations[:] = self.relations.numbers(records.relation)
        if self.relations.count > MOST_RELATIONS:
            raise InputError(
                f"The ties have more than {MOST_RELATIONS} relation types.",
                "check that the relation column holds types, not weights or keys.",
            )
        if self.persons.count > len(self.arcs):
            self.arcs = np.pad(self.arcs, (0, self.persons.count * 5 // 4 - len(self.arcs)))
        _count(ends, relations, self.arcs, self.rows)
        with self._path(self.blocks).open("wb") as file:
            np.save(file, ends)
            np.save(file, relations)
        self.blocks += 1

    def _save_if_due(self) -> None:
        if self._checkpoints.due():
            self._checkpoints.save(
                persons=self.persons.as_bytes(),
                relations=self.relations.as_bytes(),
                arcs=self.arcs,
                rows=self.rows,
                blocks=self.blocks,
                dealt=self.dealt,
                is_whole=self._is_whole,
            )


@kernel()
def _count(ends: PersonIds, relations: NDArray[np.uint8], arcs: Ints, rows: Ints) -> None:
    for row, relation in enumerate(relations):
        source, target = ends[0, row], ends[1, row]
        rows[0, relation] += 1
        if source == target:
            rows[1, relation] += 1
        else:
            arcs[source] += 1
            arcs[target] += 1
