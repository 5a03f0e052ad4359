"""Machine code on disk: a package of two kernels is edited and run in new processes."""

import os
import subprocess
import sys

import pytest

from engine.compiled import kernel
from engine.compiling import on_compiling

KERNELS = """
from engine.compiled import kernel
from toy.helper import scaled

@kernel()
def apply(number):
    return scaled(number)

def adder(amount):
    @kernel()
    def add(number):
        return number + amount
    return add
"""
HELPER = """
from engine.compiled import inlined
from toy import constants

@inlined
def scaled(number):
    return number * constants.FACTOR
"""
SCRIPT = """
from engine.compiling import on_compiling
from toy.kernels import adder, apply
with on_compiling(lambda: print("compiling"), lambda seconds: None):
    print({})
"""


@pytest.fixture
def toy(tmp_path):
    package = tmp_path / "toy"
    package.mkdir()
    sources = {"__init__": "", "kernels": KERNELS, "helper": HELPER, "constants": "FACTOR = 2"}
    for name, source in sources.items():
        (package / f"{name}.py").write_text(source)
    return package


def printed(package, call="apply(10)", **variables):
    paths = os.pathsep.join([str(package.parent), *sys.path])
    environment = os.environ | {"PYTHONPATH": paths, "NUMBA_CACHE_DIR": ""} | variables
    command = [sys.executable, "-B", "-c", SCRIPT.format(call)]
    return subprocess.check_output(command, env=environment, text=True).split()


def test_machine_code_is_reused_until_a_constant_two_imports_away_changes_or_it_is_damaged(toy):
    assert printed(toy) == ["compiling", "20"]
    old = set(toy.glob("__pycache__/*"))
    (toy / "constants.py").write_text("FACTOR = 3")
    assert printed(toy) == ["compiling", "30"]
    new = set(toy.glob("__pycache__/*"))
    assert (len(new), new & old) == (len(old), set())
    for file in new:
        file.write_bytes(file.read_bytes()[:40])
    assert printed(toy) == ["compiling", "30"]
    assert printed(toy) == ["30"]


def test_closures_that_two_processes_compiled_are_told_apart_in_a_third(toy):
    for amount in (1, 2):
        assert printed(toy, f"adder({amount})(10)") == ["compiling", str(10 + amount)]
    assert printed(toy, "*(adder(amount)(10) for amount in (1, 2, 1))") == ["11", "12", "11"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a variable move the user's cache folder")
def test_an_installation_that_cannot_be_written_keeps_its_code_in_the_users_cache(toy, tmp_path):
    (toy / "__pycache__").touch()  # permissions would not stop an administrator
    assert printed(toy, XDG_CACHE_HOME=str(tmp_path / "cache")) == ["compiling", "20"]
    assert printed(toy, XDG_CACHE_HOME=str(tmp_path / "cache")) == ["20"]
    assert printed(toy, XDG_CACHE_HOME=str(toy / "__pycache__")) == ["compiling", "20"]


def test_a_compilation_that_fails_ends_too():
    heard = []
    with on_compiling(lambda: heard.append("began"), lambda _: heard.append("ended")):
        for _ in range(2):
            with pytest.raises(Exception, match="missing"):
                kernel()(lambda number: number.missing)(1)
    assert heard == ["began", "ended"] * 2
