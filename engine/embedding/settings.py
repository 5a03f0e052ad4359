"""What defines an embedding. Planning reads this, so it imports no heavy library."""

from dataclasses import dataclass
from typing import Literal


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
