"""Whether two stored files hold the same values, but for rounding."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

RELATIVE, ABSOLUTE = 1e-6, 1e-9
TOLERANCE = f"numbers agree within {RELATIVE:g} of their size plus {ABSOLUTE:g}, and all else is equal"
BLOCK_VALUES = 1 << 22


def are_close(old: Path, new: Path) -> bool:
    if old.suffix == ".parquet":
        return _frames_close(pl.read_parquet(old, glob=False), pl.read_parquet(new, glob=False))
    if old.suffix == ".npy":
        return _arrays_close(np.load(old, "r"), np.load(new, "r"))
    return old.suffix == ".json" and _values_close(json.loads(old.read_bytes()), json.loads(new.read_bytes()))


def _frames_close(old: pl.DataFrame, new: pl.DataFrame) -> bool:
    if old.schema != new.schema or old.height != new.height:
        return False
    return all(
        a.is_null().equals(b.is_null()) and _arrays_close(a.to_numpy(), b.to_numpy())
        if a.dtype.is_float()
        else a.equals(b)
        for a, b in zip(old, new, strict=True)
    )


def _arrays_close(old: ArrayLike, new: ArrayLike) -> bool:
    a, b = np.asarray(old), np.asarray(new)
    if (a.shape, a.dtype) != (b.shape, b.dtype):
        return False
    a, b = a.reshape(-1), b.reshape(-1)
    blocks = (slice(start, start + BLOCK_VALUES) for start in range(0, len(a), BLOCK_VALUES))
    if a.dtype.kind == "f":
        return all(np.allclose(b[block], a[block], RELATIVE, ABSOLUTE, equal_nan=True) for block in blocks)
    return all(np.array_equal(a[block], b[block]) for block in blocks)


def _values_close(old: Any, new: Any) -> bool:
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(_values_close(old[key], new[key]) for key in old)
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(_values_close, old, new))
    return _arrays_close(old, new) if isinstance(old, float) and isinstance(new, float) else bool(old == new)
