"""A text file of ties to a stored network, beside polars, pandas.factorize and scipy."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse

from benchmarks.measuring import Options, Row, faster, timed
from engine.network.building import build_network
from engine.reading.ties import TieColumns, TieFiles

SIZES = [(200_000, 12_000_000), (4_000_000, 24_000_000)]


def write_ties(path: Path, persons: int, rows: int) -> None:
    """Nine-digit keys that say nothing about order, in shuffled rows."""
    random = np.random.default_rng(0)
    keys = pl.Series(random.choice(10**9, persons, replace=False)).cast(pl.String).str.zfill(9)
    ends = {end: keys.gather(random.integers(persons, size=rows)) for end in ("source", "target")}
    pl.DataFrame({**ends, "relation": random.integers(101, 134, rows)}).write_csv(path)


def ours(path: Path, jobs: int) -> int:
    with TemporaryDirectory(dir=path.parent) as folder:
        return build_network(
            TieFiles([path], TieColumns(), "").records(), Path(folder), jobs=jobs
        ).network.ties


def peer(path: Path) -> int:
    """It keeps no relations, and holds every row in memory."""
    rows = pl.read_csv(path, infer_schema=False)
    codes, keys = pd.factorize(pl.concat([rows["source"], rows["target"]]).to_pandas())
    source, target = codes.astype(np.int32).reshape(2, -1)
    arcs = sparse.csr_array((source != target, (source, target)), shape=(len(keys), len(keys)))
    arcs = arcs + arcs.T
    sparse.save_npz(path.with_suffix(".npz"), arcs, compressed=False)
    return int(arcs.count_nonzero() // 2)


def run(options: Options) -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        path = Path(folder) / "ties.csv"
        write_ties(path, 100, 1000)
        ours(path, options.jobs)
        for persons, rows in SIZES:
            write_ties(path, persons, rows)
            (ties, seconds), (peer_ties, peer_seconds) = (
                timed(lambda: ours(path, options.jobs)),
                timed(lambda: peer(path)),
            )
            assert ties == peer_ties
            yield faster(
                f"{persons:,} persons, {rows:,} rows",
                rows / seconds / 1e6,
                rows / peer_seconds / 1e6,
                "M rows/s",
                2,
            )
