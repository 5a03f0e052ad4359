"""tiescope as users get it: installed outside the checkout, and started beside files of their own."""

import shutil
import site
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from town import in_new_process

ROOT = Path(__file__).resolve().parents[1]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation", "--quiet"]


def installed(folder, source):
    """Return the scripts of a new environment that has `source`, and borrows our libraries."""
    venv.create(folder)
    paths = sysconfig.get_paths("venv", {"base": folder, "platbase": folder})
    Path(paths["purelib"], "libraries.pth").write_text("\n".join(site.getsitepackages()))
    python = Path(paths["scripts"], Path(sys.executable).name)
    ended = in_new_process(
        "-m", "pip", "install", "--ignore-installed", *OFFLINE, source, python=python, cwd=folder
    )
    assert ended.status == 0, ended.err
    return python, python.with_name("tiescope")


@pytest.fixture
def work(tmp_path):
    (folder := tmp_path / "work").mkdir()
    for name in ("engine", "sessions", "tui"):
        (folder / f"{name}.py").write_text("OWNER = 'the user'\n")
    return folder


def test_the_demo_runs_from_a_wheel(tmp_path, work):
    assert in_new_process("-m", "pip", "wheel", *OFFLINE, "--wheel-dir", tmp_path, ROOT).status == 0
    python, script = installed(tmp_path / "environment", next(tmp_path.glob("*.whl")))
    first = in_new_process("-m", "tiescope", "demo", "--headless", python=python, cwd=work)
    assert first.status == 0, first.err
    assert "A person's place in the network predicts vote" in first.out
    stable = next(line for line in first.out.splitlines() if "Stable over 5 seeds" in line)
    assert ('"university" ties' in stable, "neighbour" in stable) == (True, False)
    again = in_new_process("demo", "--headless", python=script, cwd=work)
    assert (again.out, "0 steps computed" in again.err) == (first.out, True)
    where = in_new_process("-c", "import tiescope; print(tiescope.__file__)", python=python, cwd=work)
    assert Path(where.out.strip()).is_relative_to(tmp_path)


@pytest.mark.skipif(
    not ((ROOT / ".git").exists() and shutil.which("git")), reason="this is not a git checkout"
)
def test_it_installs_from_a_git_url(tmp_path, work, town):
    python, script = installed(tmp_path / "environment", f"git+{ROOT.as_uri()}")
    assert (
        in_new_process("-m", "tiescope", "run", town, "--until", "network", python=python, cwd=work).status
        == 0
    )
    assert "ready" in in_new_process("show", town, python=script, cwd=work).out
    assert list((tmp_path / "environment").rglob("sample_data/study.toml"))


@pytest.mark.parametrize("imports", ["import engine, tiescope", "import tiescope, engine"])
def test_a_script_keeps_its_own_engine(work, town, imports):
    code = f"{imports}; tiescope.open({str(town)!r}).run('network'); print(engine.OWNER)"
    ended = in_new_process("-c", code, cwd=work)
    assert (ended.status, ended.out.strip()) == (0, "the user"), ended.err
