"""A few seconds of each kind of work on made-up data. As a program, it prints the speeds, or a failure."""

import json
import sys
import time
import timeit
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from importlib import import_module
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from engine.threads import claim_cores
from sessions.failures import failure_of

PERSONS, RECORDS, RESPONDENTS, REGIONS = 20_000, 400_000, 3_000, 200
KEYS, BYTES = 300_000, 1 << 24
LIBRARIES = ("numba", "torch", "xgboost", "optuna", "sklearn.linear_model", "sklearn.metrics")
DINE_TIMED_STEPS = 300
REPEATS = 3
"""On a shared computer one short timing can be off several times over."""


def _seconds(work: Callable[[bool], object]) -> float:
    """Return how long `work(True)` takes, once a small `work(False)` has compiled what it needs."""
    work(False)
    return median(timeit.repeat(lambda: work(True), number=1, repeat=REPEATS))


def _network_speeds(folder: Path, cores: int) -> dict[str, float]:
    import numpy as np
    import polars as pl

    from engine.embedding.deepwalk import deepwalk
    from engine.explanation.utility import edge_utility
    from engine.network.building import build_network
    from engine.network.store import open_network
    from engine.reading.ties import TieColumns, TieFiles
    from sessions.setup import work

    random = np.random.default_rng(0)
    ends = random.integers(10**8, 10**8 + PERSONS, (2, RECORDS))
    ties = pl.DataFrame({"source": ends[0], "target": ends[1], "relation": ends[0] % 5})
    for whole in (False, True):
        (folder / str(whole)).mkdir()
        ties.head(RECORDS if whole else 100).write_csv(folder / f"{whole}.csv")

    def build(whole: bool) -> None:
        records = TieFiles([folder / f"{whole}.csv"], TieColumns(), "").records()
        build_network(records, folder / str(whole), jobs=cores)

    record = _seconds(build) / RECORDS
    networks = {whole: open_network(folder / str(whole)) for whole in (False, True)}
    settings = replace(work.USUAL, num_walks=12, epochs=1)

    def walk(whole: bool) -> None:
        deepwalk(
            np.asarray(networks[whole].indptr),
            np.asarray(networks[whole].indices),
            settings,
            seed=0,
            jobs=cores,
        )

    def utility(whole: bool) -> None:
        h = random.random((networks[whole].persons, settings.dimension), np.float32)
        edge_utility(networks[whole], h, np.empty_like(h), jobs=cores)

    token = _seconds(walk) / work.tokens(PERSONS, settings)
    return {"record": record, "token": token, "arc": _seconds(utility) / (2 * RECORDS)}


def _key_speed() -> float:
    import polars as pl

    from engine.reading.keys import rows_of
    from sessions.setup import work

    keys = pl.int_range(10**8, 10**8 + KEYS, eager=True).cast(pl.String)
    shuffled = keys.shuffle(0)
    seconds = _seconds(lambda whole: rows_of(shuffled, keys) if whole else None)
    return seconds / KEYS / work.beyond_cache(KEYS)


def _byte_speed(folder: Path) -> float:
    from sessions.digests import digest_of_file

    (path := folder / "bytes").write_bytes(bytes(BYTES))
    return _seconds(lambda _: digest_of_file(path)) / BYTES


def _compiling_speed() -> float:
    import numba

    def compile_anew(_: bool) -> None:
        numba.njit("float64(float64[:])")(lambda values: (values * values).sum())

    return _seconds(compile_anew)


def _dine_speed(cores: int) -> float:
    import numpy as np

    from engine.embedding.dine import dine
    from sessions.setup import work

    reports: list[tuple[float, float]] = []

    def until_timed(done: float, total: float, /, **measures: float) -> None:
        reports.extend([(done, time.perf_counter())] if done else [])
        if reports and done - reports[0][0] >= DINE_TIMED_STEPS:
            raise InterruptedError

    vectors = np.random.default_rng(0).normal(size=(PERSONS, work.USUAL.dimension)).astype(np.float32)
    with suppress(InterruptedError):
        dine(vectors, np.empty_like(vectors), seed=0, jobs=cores, progress=until_timed)
    (first, began), (last, ended) = reports[0], reports[-1]
    return (ended - began) / (last - first) / work.dine_step(*vectors.shape)


def _fitting_speed(estimator: str, cores: int) -> float:
    import numpy as np
    import polars as pl

    from engine.prediction.folds import make_folds
    from engine.prediction.nested import cross_validate
    from engine.prediction.target import Target
    from engine.prediction.tuning import Search
    from sessions.setup import work

    timed = work.Fitting(estimator, RESPONDENTS, 32, 1, folds=2, inner_folds=3, trials=10, prune=True)

    def fit(whole: bool) -> None:
        model, random = timed if whole else replace(timed, rows=100, trials=1), np.random.default_rng(0)
        features = random.normal(size=(model.rows, model.width))
        answers = (features[:, :3].sum(axis=1) + 2 * random.normal(size=model.rows) > 0).astype(np.int64)
        target = Target(answers, ("no", "yes"), "macro_auc")
        folds = make_folds(target, np.arange(model.rows), model.folds, model.inner_folds)
        cross_validate(
            pl.DataFrame(features), target, folds, Search(estimator, model.trials, model.prune), jobs=cores
        )

    return _seconds(fit) / work.fits(timed)


def _louvain_speed(cores: int) -> float:
    import numpy as np

    from engine.communities.consensus import consensus
    from sessions.setup import work

    places, runs = np.random.default_rng(0).random((REGIONS, 2)), 100
    weights = 1 / (0.001 + ((places[:, None] - places) ** 2).sum(axis=2))
    np.fill_diagonal(weights, 0)
    seconds = _seconds(lambda whole: consensus(weights, runs=runs if whole else 2, seed=0, jobs=cores))
    return seconds / work.louvain_runs(REGIONS, runs)


def main(jobs: int) -> None:
    cores, began = claim_cores(jobs), time.perf_counter()
    for library in LIBRARIES:
        import_module(library)
    loading = time.perf_counter() - began
    from threadpoolctl import threadpool_limits

    from sessions.setup.machine import Speeds

    with threadpool_limits(cores), TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        speeds = Speeds(
            loading=loading,
            compiling=_compiling_speed(),
            byte=_byte_speed(Path(folder)),
            key=_key_speed(),
            dine=_dine_speed(cores),
            louvain=_louvain_speed(cores),
            **_network_speeds(Path(folder), cores),
            **{estimator: _fitting_speed(estimator, cores) for estimator in ("linear", "knn", "xgb")},
        )
    print(json.dumps(asdict(speeds)))


if __name__ == "__main__":
    try:
        main(int(sys.argv[1]))
    except Exception as error:
        print(json.dumps({"failure": failure_of(error).details()}))
