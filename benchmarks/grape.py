"""GRAPE as a peer. It needs an environment of its own, with `ensmallen`."""

import json
import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.measuring import Row, faster
from benchmarks.networks import Graph

GRAPE_PYTHON = "TIESCOPE_GRAPE_PYTHON"


def grape_speed(graph: Graph, model: str, jobs: int, amount: int, **settings: int) -> float | None:
    """Return the millions a second at which a model does `amount` of work, or None without GRAPE."""
    if not (python := os.getenv(GRAPE_PYTHON)):
        print(f"GRAPE is absent. Install ensmallen in an environment, and name its Python in {GRAPE_PYTHON}.")
        return None
    arcs = {"source": np.repeat(np.arange(graph.persons), np.diff(graph.indptr)), "target": graph.indices}
    with TemporaryDirectory() as folder:
        ties, script = Path(folder) / "ties.csv", Path(__file__).with_name("grape_training.py")
        pl.DataFrame(arcs).filter(pl.col("source") < pl.col("target")).write_csv(ties, include_header=False)
        command = [python, "-I", str(script), str(ties), str(graph.persons), model, json.dumps(settings)]
        printed = subprocess.check_output(command, env=os.environ | {"RAYON_NUM_THREADS": str(jobs)})
    return amount / float(printed.split()[-1]) / 1e6


def faster_than_grape(case: str, ours: float, peer: float | None, unit: str, target: float) -> Row:
    """Without GRAPE, the target counts as missed."""
    if peer is None:
        return Row(case, f"{ours:.2f} {unit}", "absent", "", f"{target:g}x", False)
    return faster(case, ours, peer, unit, target)
