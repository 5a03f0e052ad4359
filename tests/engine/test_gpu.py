"""The GPU's kernels in numba's simulator, in the real compiler, and on a real GPU where there is one."""

import re
import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path

import pytest
from town import in_new_process

TESTS = Path(__file__).resolve().parents[1]
CHECKS = ("-m", "pytest", "-q", "-p", "no:cacheprovider", TESTS / "gpu_checks.py")


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    """numba chooses its simulator on import, so the checks need a process of their own."""
    launched = tmp_path_factory.mktemp("gpu") / "launched.json"
    environment = {"NUMBA_ENABLE_CUDASIM": "1", "LAUNCHED_KERNELS": str(launched)}
    return in_new_process(*CHECKS, cwd=TESTS.parent, **environment), launched


def test_in_the_simulator_the_kernels_do_what_the_cpus_do(simulated):
    ended, _ = simulated
    assert ended.status == 0, ended.out + ended.err


@pytest.mark.skipif(
    not (find_spec("numba_cuda") and shutil.which("ptxas")), reason="numba-cuda or ptxas is not installed"
)
def test_every_kernel_compiles_for_an_h100_in_single_precision_without_spilling(simulated, tmp_path):
    ended = in_new_process(TESTS / "gpu_compiling.py", simulated[1], tmp_path)
    assert ended.status == 0, ended.err
    sources = "".join(file.read_text() for file in (TESTS.parent / "engine/embedding/cuda").glob("*.py"))
    kernels = re.findall(r"@gpu_kernel\ndef (\w+)", sources)
    assert len(kernels) == len(list(tmp_path.glob("*.ptx"))) > 0
    for kernel in kernels:
        ptx = tmp_path / f"{kernel}.ptx"
        assert ".f64" not in ptx.read_text(), kernel
        command = ["ptxas", "-v", "-arch=sm_90", ptx, "-o", ptx.with_suffix(".cubin")]
        report = subprocess.run(command, capture_output=True, text=True, check=False).stderr
        if "Unsupported .version" in report:
            pytest.skip("ptxas is older than the compiler that numba-cuda uses")
        assert " 0 bytes stack frame, 0 bytes spill stores" in report, report


@pytest.mark.skipif(
    not (find_spec("numba_cuda") and shutil.which("nvidia-smi")), reason="there is no GPU, or no numba-cuda"
)
def test_on_a_real_gpu_the_kernels_do_what_the_cpus_do():
    ended = in_new_process(*CHECKS, cwd=TESTS.parent, NUMBA_ENABLE_CUDASIM="0")
    assert ended.status == 0, ended.out + ended.err
