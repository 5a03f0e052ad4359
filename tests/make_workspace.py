"""Make the workspace that stands for the current format in the tests: python tests/make_workspace.py

Run it once for each new format, and keep the earlier ones. It holds two sessions of the made-up town, the
first one cleaned, and no input file.
"""

import json
import tempfile
import zipfile
from pathlib import Path

from town import edit, write_town

import tiescope
from sessions.cleaning import clean, disk_use
from sessions.session import recorded_steps
from sessions.store import FORMAT
from sessions.tables import Tables

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        study, rows = tiescope.open(write_town(Path(folder))), {}
        study.run()
        edit(study.path, "num_walks = 20", "num_walks = 21")
        study.run("embed")
        with (plan := study.plan()).workspace.held():
            clean(plan, disk_use(plan))
        for session in plan.workspace.past_sessions():
            tables = Tables(recorded_steps(plan.workspace, session))
            rows[session.name] = {
                name: tables[name].height for name in tables.names if tables.is_current(name)
            }
        path = Path(__file__).parent / "sessions" / f"format-{FORMAT}.zip"
        with zipfile.ZipFile(path, "w", zipfile.ZIP_LZMA) as archive:
            archive.writestr("rows.json", json.dumps(rows, indent=1))
            for file in sorted(file for file in study.workspace.rglob("*") if file.is_file()):
                archive.write(file, file.relative_to(folder))
