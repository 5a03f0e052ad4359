"""All that a painting of the pane rests on, as it stood when the painting was asked for."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sessions.failures import Failure
from sessions.following import RunState
from sessions.store import Workspace
from tui.app.exporter import Request
from tui.app.focus import Focus
from tui.draw.look import Look

if TYPE_CHECKING:
    from sessions.history.timeline import Timeline
    from sessions.status import Status


@dataclass(frozen=True)
class Sight:
    focus: Focus
    width: int
    height: int
    look: Look
    status: "Status | None"
    problem: Failure | None
    """Why there is no status."""
    run: RunState
    workspace: Workspace
    timeline: "Timeline | None"
    """Of the session that is being replayed."""
    request: Request
    notes_added: int
