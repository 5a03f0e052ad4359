"""A second process, whose kernels are compiled as for a processor without AVX-512."""

import os
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from tempfile import TemporaryDirectory
from unittest.mock import patch

from llvmlite.binding import get_host_cpu_features
from numba.core.registry import cpu_target


@contextmanager
def without_avx512() -> Iterator[Executor | None]:
    """Give None on a processor that has no AVX-512 to switch off."""
    if not get_host_cpu_features().get("avx512f"):
        yield None
        return
    with TemporaryDirectory() as cache, ProcessPoolExecutor(1, get_context("spawn")) as pool:
        with patch.dict(os.environ, NUMBA_CPU_NAME="x86-64-v3", NUMBA_CPU_FEATURES="", NUMBA_CACHE_DIR=cache):
            target = pool.submit(_target).result()  # starts the process
        assert "+avx512" not in target
        yield pool


def _target() -> str:
    return str(cpu_target.target_context.codegen().magic_tuple())
