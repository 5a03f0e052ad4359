"""The small made-up country that ships with tiescope."""

import shutil
from pathlib import Path

from engine.errors import InputError
from sessions.places import USUAL_NAME

USUAL_FOLDER = Path("tiescope-demo")
SAMPLE_DATA = Path(__file__).resolve().parents[1] / "sample_data"


def require_empty(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not empty.", "name a new or empty folder; nothing was overwritten.")


def copy_demo(folder: Path) -> Path:
    """Return the path of the demo's study in `folder`. An earlier copy is left as the user has edited it."""
    files = [path.relative_to(SAMPLE_DATA) for path in SAMPLE_DATA.rglob("*.*") if path.is_file()]
    files = [path for path in files if not path.parts[0].endswith(".tiescope")]
    if not all((folder / path).is_file() for path in files):
        require_empty(folder)
        for path in files:  # copyfile, because an installation's files may be read-only
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(SAMPLE_DATA / path, folder / path)
    return folder / USUAL_NAME
