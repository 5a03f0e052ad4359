"""The frame of the main screen: what is shown, and keeping it up to date."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.screen import Screen
from textual.widgets import Static

from sessions.failures import Failure
from sessions.following import RunState
from tui.app import bars
from tui.app.actions import EXPORT, PANES, SESSIONS
from tui.app.appearance import Appearance
from tui.app.desk import Desk
from tui.app.dialogs import Reading
from tui.app.errands import Errands
from tui.app.exporter import Exporter
from tui.app.focus import Content, Focus
from tui.app.marks import marked
from tui.app.pane_widget import GUTTER, PaneWidget
from tui.app.player import Player
from tui.app.replay_bar import replay_bar
from tui.app.sight import Sight
from tui.app.step_tree import StepTree
from tui.app.telling import told
from tui.draw.look import GREY, plain

if TYPE_CHECKING:
    from sessions.history.past import Session
    from sessions.status import Status
    from tui.app.painting import Painter

Answer = TypeVar("Answer")

LOOK_EVERY_S = 0.25
SMALLEST, STEPS_FROM_WIDTH, STAGES_FROM_HEIGHT = (80, 24), 112, 30


class Bench(Screen[None]):
    DEFAULT_CSS = """
    Bench { layers: base over; overflow: hidden; }
    Bench > Static { height: 1; padding: 0 1; text-wrap: nowrap; text-overflow: ellipsis; }
    Bench #header, Bench #footer { background: $panel; }
    Bench #main { height: 1fr; layers: base over; }
    Bench #tabs { height: 2; padding: 0 1; text-wrap: nowrap; text-overflow: clip; }
    Bench StepTree, Bench PaneWidget {
        height: 1fr; border: solid $foreground 35%;
        border-title-color: $foreground; border-subtitle-color: $foreground;
        scrollbar-size: 1 1; scrollbar-gutter: stable; background: $background;
    }
    Bench StepTree { width: 36; overflow-x: hidden; }
    Bench StepTree.over { layer: over; }
    Bench StepTree:focus, Bench PaneWidget:focus { border: double $accent; border-title-style: bold; }
    Bench #cramped { layer: over; width: 100%; height: 100%; text-wrap: wrap; background: $background; }
    """

    def __init__(self, desk: Desk, appearance: Appearance, replayed: "Session | None" = None) -> None:
        super().__init__()
        self.desk, self.appearance = desk, appearance
        self.status: Status | None = None
        self.problem: Failure | None = None
        self.player, self.exporter = Player(replayed) if replayed else None, Exporter(desk)
        self.run = RunState(is_replayed=replayed is not None)
        self.at = Focus(SESSIONS if replayed else 0)
        self.notes_added = 0
        self._live_run = False
        self.steps, self.pane = StepTree(), PaneWidget()
        self.zoomed = self.steps_toggled = False
        self._message: Text | None = None
        self._states: Counter[str] = Counter()
        self._written: dict[str, Text] = {}
        self._painter: Painter | None = None
        self._following, self._planning, self._painting, self._reading = (Errands(self) for _ in range(4))

    def compose(self) -> ComposeResult:
        yield Static(id="header")
        with Horizontal(id="main"):
            yield self.steps
            with Vertical():
                yield Static(id="tabs")
                yield self.pane
        for line in ("replay", "progress", "message", "footer"):
            yield Static(id=line)
        yield Static(
            f"The workbench needs {SMALLEST[0]} columns and {SMALLEST[1]} rows. A run carries on meanwhile.",
            id="cramped",
        )

    def on_mount(self) -> None:
        self.pane.border_title = plain(PANES[self.at.pane])
        self.pane.focus()
        self.say("Reading the session..." if self.player else "Reading the study and its inputs...")
        self.lay_out()
        self.call_after_refresh(self.look)  # the first frame does not wait for the heavy libraries
        self.set_interval(LOOK_EVERY_S, self.look)

    def on_unmount(self) -> None:
        for errands in (self._following, self._planning, self._painting, self._reading):
            errands.close()
        self.exporter.close()
        self.desk.write_record()

    def on_resize(self, _: events.Resize) -> None:
        self.steps_toggled = False
        self.lay_out()

    def on_descendant_focus(self, _: events.DescendantFocus) -> None:
        self.steps.refresh()
        self.write_bars()

    @property
    def is_settled(self) -> bool:
        """Whether what is on the screen is all that the workbench has to show."""
        return (self.status or self.problem) is not None and not (
            self._painting.is_busy or self._reading.is_busy or (self.player and self._following.is_busy)
        )

    @property
    def has_live_run(self) -> bool:
        """During a replay, as it was last seen."""
        return self._live_run if self.player else self.run.is_live

    def lay_out(self) -> None:
        width, height = self.app.size
        self.query_one("#cramped").display = width < SMALLEST[0] or height < SMALLEST[1]
        self.steps.display = (width >= STEPS_FROM_WIDTH) != self.steps_toggled and not self.zoomed
        self.steps.set_class(width < STEPS_FROM_WIDTH, "over")
        self.query_one("#progress").display = not self.zoomed and (
            width < STEPS_FROM_WIDTH or not self.steps.display
        )
        self.query_one("#replay").display = self.player is not None
        self.query_one("#replay").styles.height = 2 if height >= STAGES_FROM_HEIGHT else 1
        self.query_one("#tabs").display = self.query_one("#message").display = not self.zoomed
        if not self.steps.display:
            self.pane.focus()
        self.write_bars()
        self.call_after_refresh(self.repaint)

    def turn(self, **changes: Any) -> None:
        """Look at something else."""
        self.at = replace(self.at, **changes)
        self._message = None
        self.write_bars()
        self.repaint(anew=changes.keys() != {"chosen"})

    def say(self, words: str) -> None:
        """Show a message until the user or the run moves on."""
        self._message = plain(words)
        self.write_bars()

    def in_background(self, job: Callable[[], Answer], then: Callable[[Answer], None]) -> None:
        self._reading.give(job, then)

    def repaint(self, *, anew: bool = False) -> None:
        if self.problem or self.status or (self.at.pane == SESSIONS and not self.player):
            sight = Sight(
                self.at,
                max(self.pane.size.width - GUTTER - 2, 20),
                self.pane.size.height,
                self.appearance.look,
                self.status,
                self.problem,
                self.run,
                self.desk.workspace,
                self.player.timeline if self.player else None,
                self.exporter.request,
                self.notes_added,
            )
            self._painting.give(partial(self._painted, sight), partial(self._show, anew=anew))

    def replay(self, session: "Session | None") -> None:
        """Replay a session; with None, return to the study as it is now."""
        self.player, self._live_run = Player(session) if session else None, self.has_live_run
        self.status, self.problem, self.run = None, None, RunState(is_replayed=session is not None)
        self.at = replace(self.at, detail=(), compared="")
        self.desk.look_again()
        self.steps.show(())
        self._count()
        self._show(Content(PANES[self.at.pane]), anew=True)
        self.say("Reading the session..." if session else "Reading the study and its inputs...")
        self.lay_out()
        self.look(at_once=True)

    def look(self, *, at_once: bool = False) -> None:
        """Follow the run, or the replay's clock. `at_once` is for a replay that has just been moved."""
        if (player := self.player) and (at_once or not self._following.is_busy):
            if at_once or not player.timeline or player.now != self.run.now:
                self._following.give(player.moment, partial(self._replayed, player))
        elif at_once or not self._following.is_busy:
            self._following.give(self.desk.follow, self._followed)
        if why := self.desk.false_start():
            self.say("The run did not start.")
            self.app.push_screen(Reading("The run did not start", plain(why)))
        if (news := self.exporter.poll()) is not None:
            self.repaint()
            if news:
                self.say(news)

    def write_bars(self) -> None:
        width, run, step = self.app.size.width - 2, self.run, self.steps.selected
        message = self._message or (
            told(run.log[-1])
            if run.log
            else plain("Press R to run the study." if self.status and not self.player else "", GREY)
        )
        if step and self.steps.has_focus and not self._message:
            message = marked(step.state(run), step.name + (f": {step.cause}" if step.cause else ""))
        lines = {
            "header": bars.header(
                self.desk.study.resolve().parent.name
                if self.desk.study.stem == "study"
                else self.desk.study.stem,
                run,
                width,
                starting=self.desk.is_starting,
            ),
            "tabs": bars.tabs(self.at.pane),
            "replay": replay_bar(self.player, run.now, width) if self.player else Text(),
            "progress": bars.progress(run, self._states, self.appearance.look, width),
            "message": message,
            "footer": bars.footer(self._applying(), width),
        }
        for name, text in lines.items():
            if self._written.get(name) != text:  # links are slow: send only what has changed
                self._written[name] = text
                self.query_one(f"#{name}", Static).update(text, layout=False)

    def _applying(self) -> set[str]:
        """Return the names of the actions that the footer offers."""
        content, in_pane, pane = self.pane.content, not self.steps.has_focus, self.at.pane
        facets = [values for name, values in content.choices.items() if name != content.stepping]
        looking = {
            "switch": self.steps.display,
            "steps": not self.steps.display,
            "open": bool(self.pane.selected) or not in_pane,
            "back": bool(self.at.detail or self.at.as_table or self.at.compared or self.player),
            "view": in_pane and len(content.views) > 1,
            "table": in_pane and bool(content.table),
            "choose": in_pane and any(len(values) > 1 for values in (*facets, content.views)),
            "find": bool(content.regions) or not in_pane or len(content.lines) > 2 * self.pane.size.height,
            "compare": in_pane and content.listing == "sessions",
            "findings": True,
            "log": True,
        }
        acting = {
            "run": in_pane and pane == EXPORT,
            "run_all": not self.run.is_live and self._states.total() > self._states["done"],
            "stop": self.run.is_live or self.exporter.is_busy,
            "note": pane == SESSIONS and self.run.session is not None,
            "mark": in_pane and (bool(content.table) or pane == EXPORT),
            "write": pane == EXPORT,
            "edit": True,
        }
        applies = looking | (
            dict.fromkeys(("play", "scrub", "jump", "speed"), True) if self.player else acting
        )
        return {name for name, holds in applies.items() if holds}

    def _replayed(self, player: Player, moment: "tuple[RunState, Status]") -> None:
        if player is self.player:
            run, status = moment
            has_moved = run.now != self.run.now
            if status is not self.status:
                self._take_status(status)
            self._take_run(run, repaint=has_moved)

    def _followed(self, run: RunState) -> None:
        if not self.player:
            self._take_run(run)
            if not self._planning.is_busy:
                self._planning.give(partial(self.desk.status, run), self._planned)

    def _planned(self, found: "Status | Failure | None") -> None:
        if not (self.player or found is None or found == self.problem):
            self._take_status(found)
            self.write_bars()
            self.repaint()

    def _take_run(self, run: RunState, *, repaint: bool = False) -> None:
        before, self.run = self.run, run
        self.steps.run = run
        if moved_on := (run.session, run.state, run.changes, list(run.activities)) != (
            before.session,
            before.state,
            before.changes,
            list(before.activities),
        ):
            self._message = None if self.status else self._message
            self._count()
            if run.activity and not self.steps.has_focus:
                self.steps.reveal(run.activity.step)
        if repaint or moved_on or run.last_word != before.last_word or run.state == "silent":
            self.steps.refresh()
            self.repaint()
        self.write_bars()

    def _take_status(self, found: "Status | Failure") -> None:
        if not (self.status or self.problem):
            self._message = None
            if not isinstance(found, Failure) and self.at == Focus() and found.is_of_regions_only:
                self.at = Focus(PANES.index("Connectivity"))
        if isinstance(found, Failure):
            self.problem, self.status = found, None
        else:
            self.problem, self.status = None, found
        self.steps.show(self.status.steps.values() if self.status else ())
        self._count()

    def _count(self) -> None:
        self._states = Counter(
            step.state(self.run) for step in (self.status.steps.values() if self.status else ())
        )
        self.steps.border_title = plain(f"Steps · {self._states['done']:,} of {self._states.total():,} done")
        self.steps.border_subtitle = bars.tally(
            Counter({s: n for s, n in self._states.items() if s in ("stale", "failed")})
        )

    def _painted(self, sight: Sight) -> Content:
        from tui.app.painting import Painter

        self._painter = self._painter or Painter()
        return self._painter.paint(sight)

    def _show(self, content: Content, *, anew: bool) -> None:
        self.pane.show(content, anew=anew)
        self.pane.border_title = plain(content.title)
        remarks = [
            "~ out of date" if content.is_old else "",
            content.corner,
            "marked" if content.table in self.exporter.request.marked else "",
            "not checked for release" if content.table or content.listing == "compared" else "",
        ]
        self.pane.border_subtitle = plain(" · ".join(filter(None, remarks)))
        self.write_bars()
