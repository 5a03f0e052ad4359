"""The counts of an import's rows, kept in its checkpoints: resumed after the reading, it reads nothing."""

from collections.abc import Mapping
from dataclasses import astuple
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike, NDArray

from engine.checkpoints import Checkpoints
from engine.reading.files import Tally
from engine.reading.ties import TieFiles


class WithTallies:
    def __init__(self, checkpoints: Checkpoints, files: TieFiles) -> None:
        self._checkpoints, self._files = checkpoints, files
        saved = checkpoints.last()
        self._earlier = [Tally(*counts) for counts in saved["tallies"].tolist()] if saved else []

    @property
    def tallies(self) -> list[Tally]:
        has_read = any(tally.read for tally in self._files.tallies)
        return self._files.tallies if has_read else self._earlier

    def last(self) -> Mapping[str, NDArray[Any]] | None:
        return self._checkpoints.last()

    def due(self) -> bool:
        return self._checkpoints.due()

    def save(self, **state: ArrayLike) -> None:
        self._checkpoints.save(**state, tallies=list(map(astuple, self.tallies)))

    def folder(self, otherwise: Path) -> Path:
        return self._checkpoints.folder(otherwise)

    def discard(self, file: Path) -> None:
        self._checkpoints.discard(file)
