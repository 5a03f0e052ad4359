"""The scores that a search has found so far, which is all that its checkpoint needs.

A search is a function of its scores. Run again with these at hand, it proposes the same candidates without
fitting them, and so brings its sampler to where it was.
"""

import json
from typing import Any

from numpy.typing import ArrayLike, NDArray

from engine.checkpoints import Checkpoints, forgetful


class Ledger:
    """It has a page for each split, with the score of each settings, in the order of fitting."""

    def __init__(self, checkpoints: Checkpoints = forgetful) -> None:
        self._checkpoints, self._saved = checkpoints, checkpoints.last() or {}
        self._pages: list[dict[str, float]] = json.loads(str(self._saved.get("scores", "[]")))
        self._given = 0
        self._entries = sum(map(len, self._pages))

    def next_page(self) -> dict[str, float]:
        if self._given == len(self._pages):
            self._pages.append({})
        self._given += 1
        return self._pages[self._given - 1]

    def saved(self, name: str) -> NDArray[Any] | None:
        """Return what was saved beside the scores."""
        return self._saved.get(name)

    def save_if_due(self, **more: ArrayLike) -> None:
        """Save if there is news: a search that only retraces its steps must not replace a later state."""
        if self._checkpoints.due():
            pages = [page.copy() for page in self._pages]  # other threads are adding to them
            if (entries := sum(map(len, pages))) > self._entries or more:
                self._entries = entries
                self._checkpoints.save(scores=json.dumps(pages), **more)
