"""Record the result tables that the workbench's snapshots draw: python tests/tui/record.py

They are the demo's, with 8 dimensions. Recorded, they are the same on every processor.
"""

import json
import tempfile
import zipfile
from pathlib import Path

import tiescope
from sessions.demo import copy_demo

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        study = copy_demo(Path(folder))
        study.write_text(study.read_text() + "\n[[embeddings]]\ndimension = 8\n")
        session = tiescope.open(study).run().session
        steps, workspace = json.loads((session / "steps.json").read_text()), session.parents[1]
        with zipfile.ZipFile(Path(__file__).with_name("recorded.zip"), "w", zipfile.ZIP_LZMA) as archive:
            archive.writestr("sessions/0001/steps.json", json.dumps(steps))
            for key in sorted({step["key"] for step in steps}):
                result = workspace / "results" / key
                record = json.loads((result / "result.json").read_text())
                files = {name: file for name, file in record["files"].items() if name.startswith("table-")}
                archive.writestr(
                    f"results/{key}/result.json", json.dumps({"files": files, "seconds": record["seconds"]})
                )
                for path in (path for name in (*files, "curves.json") if (path := result / name).exists()):
                    archive.write(path, f"results/{key}/{path.name}")
