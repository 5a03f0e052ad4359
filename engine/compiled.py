"""The decorator behind every numba kernel."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[Function], Function]:
    """Compile on first use, without the interpreter lock, and keep the machine code on disk.

    numba's cache notices a change in the kernel's own file only: after editing a helper in another
    file, delete the `*.nbi` files in `__pycache__`.
    """

    def decorate(function: Function) -> Function:
        compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
        with suppress(RuntimeError):  # no folder is writable: compile in each process instead
            compiled.enable_caching()
        return cast(Function, compiled)

    return decorate
