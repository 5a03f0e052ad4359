"""Set up a fresh clone and run the demo, the tests or the linters. It needs only Python 3.11 or later."""

import argparse
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
SCRIPTS = ENVIRONMENT / ("Scripts" if sys.platform == "win32" else "bin")
COMMANDS = {
    "demo": [["tiescope", "demo"]],
    "test": [["pytest", "--numprocesses", "2", "--dist", "loadfile"]],
    "lint": [
        ["ruff", "check"],
        ["ruff", "format", "--check"],
        ["mypy"],
        ["mypy", "--platform", "win32"],
        ["lint-imports", "--no-cache"],
    ],
}


def set_up(target: str) -> None:
    """Install the project into .venv, unless that was done for this very pyproject.toml."""
    stamp, project = ENVIRONMENT / f"installed {target}.toml", (ROOT / "pyproject.toml").read_bytes()
    if not stamp.exists() or stamp.read_bytes() != project:
        print(
            f"Installing tiescope and its libraries into {ENVIRONMENT}; this takes a few minutes.", flush=True
        )
        venv.create(ENVIRONMENT, with_pip=True)
        call(["python", "-m", "pip", "install", "--quiet", "--editable", target])
        stamp.write_bytes(project)


def call(command: list[str]) -> None:
    if status := subprocess.call([str(SCRIPTS / command[0]), *command[1:]], cwd=ROOT):
        sys.exit(status)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=COMMANDS)
    options, more = parser.parse_known_args()
    set_up("." if options.action == "demo" else ".[dev]")
    for command in COMMANDS[options.action]:
        call([*command, *more])
