"""How soon the commands and the workbench answer. It needs a Unix terminal device."""

import json
import os
import select
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measuring import Options, Row, timed
from sessions.demo import copy_demo
from sessions.following import Follower
from sessions.places import workspace_beside
from sessions.pulse import ask_to_stop
from sessions.store import Workspace

REPEATS, EVENTS = 9, 1_000_000
AT_ONCE_S = 0.1
TIESCOPE = [sys.executable, "-m", "tiescope"]
EMPTY_TYPER = "import typer\napp = typer.Typer()\n@app.command()\ndef main(): pass\napp(['--help'])"
EMPTY_TEXTUAL = (
    "from textual.app import App\nfrom textual.widgets import Static\n"
    "class Empty(App):\n    def compose(self): yield Static('Network')\nEmpty().run()"
)
GRID = f"\n[[embeddings]]\nnum_walks = {list(range(20_000, 20_250))}\n"


class Terminal:
    def __init__(self, device: int, process: int) -> None:
        self._device, self.process = device, process

    def wait_for(self, words: str, after: str = "") -> None:
        while select.select([self._device], [], [], 0)[0] and after:
            os.read(self._device, 1 << 16)
        os.write(self._device, after.encode())
        seen = b""
        while words.encode() not in seen:
            if not select.select([self._device], [], [], 60)[0]:
                raise TimeoutError(f"the screen never showed {words}")
            seen += os.read(self._device, 1 << 16)


@contextmanager
def in_terminal(command: list[str]) -> Iterator[Terminal]:
    import pty
    import termios

    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (36, 120))
    environment = os.environ | {"TERM": "xterm-256color", "LANG": "C.UTF-8"}
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment) as process:
        try:
            yield Terminal(ours, process.pid)
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


def to_the_end(command: list[str]) -> float:
    return statistics.median(
        timed(lambda: subprocess.run(command, capture_output=True, check=True))[1] for _ in range(REPEATS)
    )


def to_first_frame(command: list[str]) -> float:
    times = []
    for _ in range(REPEATS):
        with in_terminal(command) as terminal:
            times.append(timed(lambda: terminal.wait_for("Network"))[1])
    return statistics.median(times)


def within(case: str, ours: float, peer: float, target: float) -> Row:
    return Row(
        case,
        f"{ours * 1000:.0f} ms",
        f"{peer * 1000:.0f} ms",
        f"{ours / peer:.1f}x",
        f"<{target:g}x",
        ours / peer <= target,
    )


def keys_under_load(study: Path) -> Iterator[Row]:
    """While a worker trains on every core, in a study of over 3,000 steps with a million events."""
    study.write_text(study.read_text() + GRID)
    follower = Follower(Workspace(workspace_beside(study)))
    with subprocess.Popen(
        [*TIESCOPE, "run", str(study)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ):
        while not ((run := follower.poll()).activity and run.activity.step.startswith("embed")):
            time.sleep(0.2)
        assert run.session is not None
        event = {
            "v": 1,
            "time": run.began,
            "event": "progress",
            "step": "earlier",
            "done": 1,
            "total": 2,
            "measures": {"loss": 2},
        }
        (run.session / "journal-0.jsonl").write_text((json.dumps(event) + "\n") * EVENTS)
        try:
            with in_terminal([*TIESCOPE, "open", str(study)]) as terminal:
                terminal.wait_for("of the ties are")
                presses = [("2", "Embeddings · "), ("3", "Prediction · "), ("1", "of the ties are")] * 15
                times = sorted(timed(lambda: terminal.wait_for(words, key))[1] for key, words in presses)  # noqa: B023
        finally:
            ask_to_stop(run.session)
    for name, seconds in (("median", statistics.median(times)), ("slowest of 45", times[-1])):
        yield Row(
            f"key to painted pane, {name}",
            f"{seconds * 1000:.0f} ms",
            "",
            "",
            f"{AT_ONCE_S * 1000:.0f} ms",
            seconds <= AT_ONCE_S,
        )


def run(options: Options) -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        study = copy_demo(Path(folder))
        subprocess.run([*TIESCOPE, "run", str(study)], capture_output=True, check=True)
        helping = to_the_end([*TIESCOPE, "--help"])
        yield within(
            "--help; an empty Typer app", helping, to_the_end([sys.executable, "-c", EMPTY_TYPER]), 1.5
        )
        yield within("run with nothing to do; --help", to_the_end([*TIESCOPE, "run", str(study)]), helping, 4)
        empty = to_first_frame([sys.executable, "-c", EMPTY_TEXTUAL])
        yield within(
            "first frame; an empty Textual app", to_first_frame([*TIESCOPE, "open", str(study)]), empty, 2
        )
        with_option = to_first_frame([*TIESCOPE, "open", str(study), "--jobs", str(options.jobs)])
        yield within("first frame, with an option", with_option, empty, 2)
        yield from keys_under_load(study)
