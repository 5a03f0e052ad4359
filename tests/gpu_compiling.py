"""Compile kernels for an H100 without one: gpu_compiling.py LAUNCHED.json FOLDER writes the PTX of each."""

import json
import sys
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from numba import cuda
from numba.cuda import dispatcher

H100 = (9, 0)


def example(described):
    if isinstance(described, list):
        return tuple(map(example, described))
    dtype, dimensions = described.split()
    return np.zeros((2,) * int(dimensions), dtype)[()]


if __name__ == "__main__":
    # numba asks the GPU for its generation whenever one function calls another.
    dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=H100)
    for name, arguments in json.loads(Path(sys.argv[1]).read_text()).items():
        module, function = name.split()
        kernel = getattr(import_module(module), function)
        types = tuple(map(kernel.typeof_pyval, example(arguments)))
        ptx, _ = cuda.compile_ptx(kernel.py_func, types, fastmath=True, cc=H100)
        Path(sys.argv[2], f"{function}.ptx").write_text(ptx)
