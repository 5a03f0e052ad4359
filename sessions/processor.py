"""The kind of machine that computes. Another processor may round differently, and so give other results."""

import os
import platform
import re
from itertools import takewhile
from pathlib import Path

PROCESSORS = Path("/proc/cpuinfo")
VECTOR_FEATURE = re.compile(r"sse4_2|avx2?|fma|avx512(f|bw|dq|vl)|asimd|sve2?")


def this_machine() -> dict[str, object]:
    """Return what describes the machine, without its name or its user's."""
    model, features = _listed_by_linux() if PROCESSORS.exists() else _found_by_numpy()
    return {
        "system": platform.system(),
        "processor": platform.machine(),
        "model": model,
        "vector_features": " ".join(sorted(features)),
        "cores": os.cpu_count(),
    }


def _listed_by_linux() -> tuple[str, list[str]]:
    """This spares a run with nothing to do the import of numpy."""
    with PROCESSORS.open(encoding="utf-8") as file:
        pairs = (line.partition(":") for line in takewhile(str.strip, file))
        first = {name.strip(): value.strip() for name, _, value in pairs}
    features = first.get("flags", first.get("Features", "")).split()
    return first.get("model name", first.get("CPU part", "")), list(
        filter(VECTOR_FEATURE.fullmatch, features)
    )


def _found_by_numpy() -> tuple[str, list[str]]:
    import numpy as np

    extensions = np.show_config(mode="dicts")["SIMD Extensions"]
    return platform.processor(), [*extensions.get("baseline", ()), *extensions.get("found", ())]
