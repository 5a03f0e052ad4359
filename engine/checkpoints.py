"""How a long computation keeps its place, so that a stop costs minutes and changes no result."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from pathlib import Path

    from numpy.typing import ArrayLike, NDArray


class Checkpoints(Protocol):
    """Belongs to one computation with one set of arguments."""

    def last(self) -> Mapping[str, NDArray[Any]] | None:
        """Return what was saved last, by this process or an earlier one. The arrays may be read-only."""

    def due(self) -> bool:
        """Return whether to save now. It is cheap: ask wherever the work could be taken up again."""

    def save(self, **state: ArrayLike) -> None:
        """Replace the saved state, whole or not at all. Numbers and text only; no objects."""

    def folder(self, otherwise: Path) -> Path:
        """Return a folder for files that are part of the state, which may be the new folder `otherwise`.

        They may only be made and appended to, and not during `save`. They are found as `save` left them.
        """

    def discard(self, file: Path) -> None:
        """Remove a file from that folder, as soon as no saved state needs it."""


class _Forgetful:
    def last(self) -> None:
        return None

    def due(self) -> bool:
        return False

    def save(self, **state: ArrayLike) -> None:
        """Keep nothing."""

    def folder(self, otherwise: Path) -> Path:
        otherwise.mkdir()
        return otherwise

    def discard(self, file: Path) -> None:
        file.unlink()


forgetful: Checkpoints = _Forgetful()
