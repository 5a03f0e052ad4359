"""The decorator behind every numba kernel, and how its machine code is kept.

numba chooses the folder: `NUMBA_CACHE_DIR`, else `__pycache__` beside the source, else, for a read-only
installation, the user's cache folder.
"""

import ast
import hashlib
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import llvmlite
import numba
from numba.core import caching, event

from engine.compiling import announced

Function = TypeVar("Function", bound=Callable[..., Any])

_DIGITS = 16


def kernel(**options: Any) -> Callable[[Function], Function]:
    """Compile on first use, without the interpreter lock, and keep the machine code on disk."""

    def decorate(function: Function) -> Function:
        compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
        with suppress(RuntimeError, OSError):  # no writable folder, or no source: compile in each process
            compiled.enable_caching()
            compiled._cache._cache_file = _MachineCode(function, Path(compiled._cache.cache_path))
        return cast(Function, compiled)

    return decorate


def inlined(function: Function) -> Function:
    """Compile a part of other kernels, which may not allocate.

    Never call it from Python: it gets no entry for that, which would take longer to compile than the part.
    """
    options = {"forceinline": True, "_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(error_model="numpy", **options)(function))


class _MachineCode:
    """Keeps each version of a kernel under a name of its own, made from all that went into it.

    numba's own index notices a change in the kernel's file only, and not in a helper or constant from
    another. It also numbers the versions, so that after a kill, or with two processes compiling at once,
    an entry can lead to the code of another.
    """

    def __init__(self, function: Callable[..., Any], folder: Path) -> None:
        name = function.__qualname__.replace("<locals>.", "")
        self._name = f"{function.__module__.rpartition('.')[2]}.{name}.{sys.implementation.cache_tag}"
        self._folder = folder
        self._sources = _sources_digest(function.__module__)

    def load(self, key: object) -> Any:
        with suppress(Exception):  # a damaged file can raise anything, and is compiled again
            return self._files(key).load(key)
        return None

    def save(self, key: object, code: object) -> None:
        with suppress(OSError):  # a full disk costs the next run its compilation, and no more
            files = self._files(key)
            files.flush()
            files.save(key, code)
            for file in self._folder.glob(f"{self._name}.*.nb[ic]"):
                if self._sources not in file.name:
                    file.unlink()

    def _files(self, key: object) -> Any:
        """`key` holds the types of the arguments, the processor, and the values that a closure took."""
        version = _digest(repr((key, numba.__version__, llvmlite.__version__)).encode())
        return caching.IndexDataCacheFile(self._folder, f"{self._name}.{self._sources}.{version}", None)


@cache
def _sources_digest(module: str) -> str:
    """Return the digest of a module and of all that it imports from its package, however indirectly."""
    digests: dict[str, str] = {}
    waiting = [module]
    while waiting:
        if (name := waiting.pop()) not in digests:
            digests[name], imported = _read(name)
            waiting += imported
    return _digest(repr(sorted(digests.items())).encode())


@cache
def _read(module: str) -> tuple[str, list[str]]:
    """Return the digest of a module's source, and the modules of its package that it has imported."""
    source = Path(getattr(sys.modules.get(module), "__file__", "")).read_bytes()
    package = f"{module.partition('.')[0]}."
    names = _imports(ast.parse(source))
    return _digest(source), [name for name in names if name.startswith(package) and name in sys.modules]


def _imports(source: ast.Module) -> Iterator[str]:
    """Only imports at the top level give names to a kernel."""
    for statement in source.body:
        if isinstance(statement, ast.Import):
            yield from (alias.name for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom):
            yield str(statement.module)
            yield from (f"{statement.module}.{alias.name}" for alias in statement.names)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:_DIGITS]


class _Announcer:
    """Announces a kernel's compilation as one, with that of all it calls. numba compiles one at a time."""

    def __init__(self) -> None:
        self._depth, self._announcement = 0, ExitStack()

    def notify(self, happened: Any) -> None:
        self._depth += 1 if happened.is_start else -1
        if happened.is_start and self._depth == 1:
            self._announcement.enter_context(announced())
        elif self._depth == 0:
            self._announcement.close()


event.Listener.register(_Announcer)
event.register("numba:compile", _Announcer())
