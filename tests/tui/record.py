"""Record the sessions that the workbench's snapshots draw, and draw those anew: python tests/tui/record.py

The sessions are the demo's, with 8 dimensions. Recorded, their tables are the same on every processor.
With --snapshots the recording stays as it is, which is enough when no table or step has changed.
"""

import json
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import tiescope
from sessions.demo import copy_demo
from sessions.history.user_journal import add_note
from sessions.store import CURVES, MANIFEST, MARKER, is_table

HERE = Path(__file__).parent


def run_twice(folder: Path) -> Path:
    study = copy_demo(folder)
    study.write_text(study.read_text() + "\n[[embeddings]]\ndimension = 8\n")
    first = tiescope.open(study).run().session
    add_note(first, "The whole study, before trying fewer bins of distance.")
    study.write_text(study.read_text() + "\n[connectivity]\nbins = 20\n")
    tiescope.open(study).run()
    return first.parents[1]


def pack(workspace: Path) -> None:
    """Keep the sessions and the tables, as `clean` would."""
    with zipfile.ZipFile(HERE / "recorded.zip", "w", zipfile.ZIP_LZMA) as archive:
        for path in sorted(path for path in workspace.rglob("*") if path.is_file()):
            name = path.relative_to(workspace).as_posix()
            if path.name == MANIFEST:
                record = json.loads(path.read_bytes())
                archive.writestr(name, json.dumps({key: record[key] for key in ("files", "seconds")}))
            elif name.startswith("sessions/") or is_table(path.name) or path.name in (CURVES, MARKER):
                archive.write(path, name)


if __name__ == "__main__":
    if "--snapshots" not in sys.argv:
        with tempfile.TemporaryDirectory() as folder:
            pack(run_twice(Path(folder)))
    command = [sys.executable, "-m", "pytest", "-q", str(HERE / "test_screens.py")]
    sys.exit(subprocess.run(command, env=os.environ | {"UPDATE_SNAPSHOTS": "1"}, check=False).returncode)
