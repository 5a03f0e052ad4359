"""The threads over which fits are spread."""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager

from threadpoolctl import ThreadpoolController


@contextmanager
def workers(jobs: int) -> Iterator[Executor]:
    """Yield a pool of `jobs` threads in which BLAS and OpenMP start no threads of their own.

    Every fit is then single-threaded, so its result cannot depend on `jobs`.
    """
    libraries = ThreadpoolController()
    openmp = libraries.select(user_api="openmp")  # its limit holds per thread, that of BLAS per process
    with libraries.limit(limits=1):
        pool = ThreadPoolExecutor(jobs, initializer=lambda: openmp.limit(limits=1))
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)
