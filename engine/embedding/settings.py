"""What defines an embedding. Planning reads this, so it imports no heavy library."""

import math
from dataclasses import dataclass, replace
from typing import Literal

_FEWEST_EPOCHS, _SAMPLES_PER_PERSON = 5, 2_000


@dataclass(frozen=True)
class DeepWalk:
    """The defaults are the best settings of the embedding study."""

    dimension: int = 32
    num_walks: int = 100
    """Walks from each person in each epoch."""
    walk_length: int = 20
    """Persons in a walk, the start included."""
    window_size: int = 5
    epochs: int = 2
    negatives: int = 5
    learning_rate: float = 0.025
    downsample: float = 0.001
    """word2vec's threshold for skipping frequent persons; 0 keeps every visit."""
    backend: Literal["numba", "gensim"] = "numba"


@dataclass(frozen=True)
class Line:
    dimension: int = 16
    """The width of each order."""
    order: Literal["first", "second", "both"] = "both"
    epochs: int | None = None
    """Samples for each arc. None chooses by the size of the network."""
    negatives: int = 5
    learning_rate: float | None = None

    @property
    def width(self) -> int:
        return self.dimension * (2 if self.order == "both" else 1)

    def for_network(self, persons: int, arcs: int) -> "Line":
        """Return the settings with those left open filled in, for a network of `persons` who have a tie.

        What a person's vector has learnt depends on their samples, not on the epochs. The best rate falls
        with the root of their number, and with that of the negatives, whose pushes are most of the noise.
        """
        degree = max(arcs, 1) / max(persons, 1)
        epochs = self.epochs or max(_FEWEST_EPOCHS, math.ceil(_SAMPLES_PER_PERSON / degree))
        rate = min(0.6, 7 / math.sqrt(epochs * degree)) * math.sqrt(min(1, 5 / self.negatives))
        return replace(self, epochs=epochs, learning_rate=self.learning_rate or float(f"{rate:.2g}"))
