"""Set up a fresh clone and run the demo, the tests or the linters. It needs only Python 3.11 to 3.13."""

import argparse
import re
import subprocess
import sys
import tomllib
import venv
from itertools import chain
from pathlib import Path

ROOT = Path(__file__).resolve().parent
SCRIPTS = "Scripts" if sys.platform == "win32" else "bin"
COMMANDS = {
    "demo": [["tiescope", "demo"]],
    "test": [["pytest", "--numprocesses", "2", "--dist", "loadfile", "--no-loadscope-reorder"]],
    "lint": [
        ["ruff", "check"],
        ["ruff", "format", "--check"],
        ["mypy"],
        ["mypy", "--platform", "win32", "--cache-dir", ".mypy_cache/win32"],
        ["lint-imports", "--no-cache"],
    ],
}


def lower_bounds(pyproject: str) -> list[str]:
    """Return `name==version` for each library that the project or an extra bounds from below."""
    project = tomllib.loads(pyproject)["project"]
    requirements = chain(project["dependencies"], *project["optional-dependencies"].values())
    bounds = (re.match(r"([\w.-]+)[^;]*>=([\w.]+)", requirement) for requirement in requirements)
    return [f"{bound[1]}=={bound[2]}" for bound in bounds if bound]


def set_up(environment: Path, target: str, *, lowest: bool) -> None:
    """Install the project into `environment`, unless that was done for this very pyproject.toml."""
    stamp = environment / f"installed {target}.toml"
    pyproject = (ROOT / "pyproject.toml").read_text(encoding="utf-8")
    if stamp.exists() and stamp.read_text(encoding="utf-8") == pyproject:
        return
    print(f"Installing tiescope and its libraries into {environment}; this takes a few minutes.", flush=True)
    venv.create(environment, with_pip=True)
    install = ["python", "-m", "pip", "install", "--quiet", "--only-binary", ":all:", "--editable", target]
    if lowest:
        (constraints := environment / "constraints.txt").write_text(
            "\n".join(lower_bounds(pyproject)), "utf-8"
        )
        install += ["--constraint", str(constraints)]
    run_together(environment, [install])
    stamp.write_text(pyproject, encoding="utf-8")


def run_together(environment: Path, commands: list[list[str]]) -> None:
    """Run programs of `environment` side by side, and exit once all have ended if one of them failed."""
    started = [subprocess.Popen([environment / SCRIPTS / name, *rest], cwd=ROOT) for name, *rest in commands]
    if failed := [process.returncode for process in started if process.wait()]:
        sys.exit(failed[0])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("action", choices=COMMANDS)
    parser.add_argument(
        "--lowest", action="store_true", help="use the oldest libraries that pyproject.toml allows"
    )
    options, more = parser.parse_known_args()
    environment = ROOT / (".venv-lowest" if options.lowest else ".venv")
    target = "." if options.action == "demo" else ".[dev,cuda]" if options.lowest else ".[dev]"
    set_up(environment, target, lowest=options.lowest)
    run_together(environment, [[*command, *more] for command in COMMANDS[options.action]])
