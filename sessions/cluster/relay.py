"""The one function that Dask runs. It hands an order to a process of tiescope's own, and waits for the reply.

Steps stay out of Dask's process. So its memory manager never counts their mapped pages, their threads can be
limited, a crash spares the worker, and nothing that a library prints reaches a log.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from distributed import get_worker


def relay() -> Callable[[dict[str, Any], int, float], dict[str, Any]]:
    """Return the function. As an inner one it travels whole, so Dask imports nothing of tiescope.

    A user's own engine.py therefore cannot get in the way. It may use no name of tiescope's.
    """

    def compute_step(order: dict[str, Any], cores: int, sent: float) -> dict[str, Any]:
        order = order | {"behind_s": sent - time.time()}
        kept = vars(get_worker()).setdefault("tiescope_processes", {})
        for run in [run for run, process in list(kept.items()) if process.poll() is not None]:
            del kept[run]
        if order["holder"] not in kept:
            limits = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(cores))
            kept[order["holder"]] = started = subprocess.Popen(
                [sys.executable, "-P", "-m", "tiescope", "serve-steps", str(cores), str(os.getpid())],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | limits,
            )
            assert started.stdout is not None
            if not any(line.strip() == b"ready" for line in started.stdout):
                return {"status": started.wait(), "began": False}
        process = kept[order["holder"]]
        with suppress(OSError, ValueError):  # it has died
            process.stdin.write(json.dumps(order).encode() + b"\n")
            process.stdin.flush()
            return {"reply": json.loads(process.stdout.readline())}
        return {"status": process.wait(), "began": True}

    return compute_step
