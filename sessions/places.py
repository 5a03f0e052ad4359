"""Where studies and their workspaces are. The workbench's first frame waits for this, so it is light."""

import glob
import os
from itertools import islice
from pathlib import Path

from engine.errors import InputError, choose_from

USUAL_NAME = "study.toml"
MOST_FOLDERS = 200


def find_study(path: Path) -> Path:
    """Return the study file; a folder stands for the study.toml in it."""
    path = path / USUAL_NAME if path.is_dir() else path
    if not path.is_file():
        studies = [other.name for other in path.parent.glob("*.toml")]
        fix = (
            missing_file_fix(path)
            if studies
            else "check the path; `tiescope demo` makes a study to start from."
        )
        raise InputError(f"There is no study file {path}.", fix)
    return path


def workspace_beside(study: Path) -> Path:
    return study.with_name(f"{study.stem}.tiescope")


def folder_of(study: Path) -> Path:
    """Return where the paths in a study start."""
    return Path(os.path.normpath(study.parent))


def as_path(text: str) -> str:
    """A study may come from Windows."""
    return os.path.expanduser(text.replace("\\", "/"))  # noqa: PTH111


def named_by(text: str, folder: Path) -> list[Path]:
    """Return the file or folder that a path in a study names, or else the files that its pattern does."""
    if (path := folder / as_path(text)).exists():
        return [path]
    matches = (folder / name for name in glob.glob(as_path(text), root_dir=folder))  # noqa: PTH207
    return sorted(filter(Path.is_file, matches))


def studies_near(folder: Path) -> list[Path]:
    """Return the studies in a folder and just below it, the last used first. No list of them is kept."""

    def is_study(path: Path) -> bool:
        return path.name == USUAL_NAME or workspace_beside(path).is_dir()

    def last_used(path: Path) -> float:
        return max(
            place.stat().st_mtime for place in (path, workspace_beside(path) / "sessions") if place.exists()
        )

    folders = [folder, *islice((child for child in folder.glob("*") if child.is_dir()), MOST_FOLDERS)]
    return sorted(
        (path for place in folders for path in place.glob("*.toml") if is_study(path)),
        key=last_used,
        reverse=True,
    )


def missing_file_fix(path: Path) -> str:
    if path.is_dir():
        return f'it is a folder; name a file in it, or a pattern such as "{path.name}/*.csv".'
    beside = sorted(other.name for other in path.parent.glob("*") if other.is_file())
    return choose_from(path.name, beside) if beside else "check its folders; paths start at the study file."
