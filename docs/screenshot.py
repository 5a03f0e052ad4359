"""Make the README's picture from the demo: python docs/screenshot.py"""

import asyncio
import tempfile
from pathlib import Path

import tiescope
from sessions.demo import USUAL_FOLDER, copy_demo
from tui.app.app import Tiescope
from tui.app.desk import Desk

PICTURE = Path(__file__).resolve().with_name("workbench.svg")


async def photograph(study: Path) -> str:
    app = Tiescope(Desk(study))
    async with app.run_test(size=(120, 36)) as pilot:
        await pilot.press("3")
        while not (app.bench and app.bench.pane.content.table == "scores"):
            await pilot.pause(0.1)
        await pilot.pause()
        return app.export_screenshot(simplify=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        study = copy_demo(Path(folder) / USUAL_FOLDER)
        tiescope.open(study).run()
        PICTURE.write_text(asyncio.run(photograph(study)), encoding="utf-8")
