"""How a long computation keeps its place, so that a stop costs minutes and changes no result."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray


class Checkpoints(Protocol):
    """Belongs to one computation with one set of arguments."""

    def last(self) -> Mapping[str, NDArray[Any]] | None:
        """Return what was saved last, by this process or an earlier one. The arrays may be read-only."""

    def due(self) -> bool:
        """Return whether to save now. It is cheap: ask wherever the work could be taken up again."""

    def save(self, **state: ArrayLike) -> None:
        """Replace the saved state, whole or not at all. Numbers and text only; no objects."""


class _Forgetful:
    def last(self) -> None:
        return None

    def due(self) -> bool:
        return False

    def save(self, **state: ArrayLike) -> None:
        """Keep nothing."""


forgetful: Checkpoints = _Forgetful()
