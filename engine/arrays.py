"""Names for the array types that the stages pass to each other."""

import numpy as np
from numpy.typing import NDArray

Offsets = NDArray[np.int64]
"""Where each person's arcs start; one longer than the number of persons."""

PersonIds = NDArray[np.int32]
"""Row numbers of persons in a network."""

Vectors = NDArray[np.float32]
"""Persons by dimensions. A person without ties has a row of NaN."""

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
