"""The main screen's actions on sessions: replaying one, comparing two, and adding a note."""

from collections.abc import Callable
from functools import partial
from operator import call
from typing import TYPE_CHECKING

from engine.errors import InputError
from sessions.failures import failure_of
from sessions.history.user_journal import add_note
from tui.app.actions import PANES, SESSIONS
from tui.app.browsing import Browsing, Option
from tui.app.dialogs import Prompt
from tui.app.focus import Item
from tui.app.player import Player
from tui.app.telling import clock

if TYPE_CHECKING:
    from sessions.history.past import Session

STEPS_IN_A_PAGE = 10


class Recalling(Browsing):
    # Replaying

    def steer(self, move: Callable[[Player], None]) -> None:
        if self.player:
            move(self.player)
            self._message = None
            self.look(at_once=True)
        else:
            self.say("That key is for a replay: press 9, then enter on a session.")

    def action_play(self) -> None:
        if self.player:
            self.steer(Player.play)
        else:
            self.action_page(1)

    def action_speed(self, step: int) -> None:
        self.steer(lambda player: player.change_speed(step))

    def action_scrub(self, step: int) -> None:
        self.steer(lambda player: player.scrub(step))

    def action_jump(self, steps: int) -> None:
        self.steer(lambda player: player.jump(steps))

    @property
    def _is_on_timeline(self) -> bool:
        """There the rows are the run's steps, and sideways is time."""
        return self.player is not None and self.at.pane == SESSIONS and not self.steps.has_focus

    def action_move(self, step: int) -> None:
        (self.action_jump if self._is_on_timeline else super().action_move)(step)

    def action_across(self, step: int) -> None:
        (self.action_scrub if self._is_on_timeline else super().action_across)(step)

    def action_page(self, step: int) -> None:
        if self._is_on_timeline:
            self.action_jump(step * STEPS_IN_A_PAGE)
        else:
            super().action_page(step)

    def action_edge(self, step: int) -> None:
        if self._is_on_timeline:
            self.steer(lambda player: player.seek(step * float("inf")))
        else:
            super().action_edge(step)

    def action_find(self) -> None:
        if not (self._is_on_timeline and self.player and (timeline := self.player.timeline)):
            super().action_find()
            return
        whole = timeline.ended - timeline.began
        options: list[Option] = [
            (
                span.step,
                clock(span.began - timeline.began, whole),
                partial(self.steer, partial(Player.seek, now=span.began)),
            )
            for span in timeline.spans
        ]
        self._ask("Go to a step", options, call, "This session worked on no step.")

    def action_back(self) -> None:
        at = self.at
        if at.compared and not at.detail:
            self.turn(compared="")
        elif self.player and not (at.detail or at.as_table or self.zoomed or self.steps.has_focus):
            self.replay(None)
        else:
            super().action_back()

    def _open(self, item: Item) -> None:
        kind, name = item[0], str(item[1])
        if kind == "step" and self.status and name in self.status.steps:
            self._open_step(self.status.steps[name])
        elif kind == "session" and self.run.is_live and self._session(name).folder == self.run.session:
            self._turn_to_run()
        elif kind == "session":
            self.record("open", f"replay of session {name}")
            self.replay(self._session(name))
        elif kind != "step":
            super()._open(item)

    def _turn_to_run(self) -> None:
        """The workbench already follows the newest run, so it only turns to the step that is running."""
        step = self.status and self.run.activity and self.status.steps.get(self.run.activity.step)
        if step:
            self._open_step(step)
        else:
            self.action_pane(0)
        self.say("Following the run.")

    # Comparing and noting

    def action_compare(self) -> None:
        if not (name := self._selected_session()):
            self.say(f"c compares two sessions, in the list of the {PANES[SESSIONS]} pane.")
        elif self.at.compared in ("", name):
            self.turn(compared="" if self.at.compared else name)
        else:
            self.record("compare", f"{self.at.compared} and {name}")
            self.turn(detail=("compared", self.at.compared, name), compared="")

    def action_note(self) -> None:
        name = self._selected_session() or (self.run.session.name if self.run.session else "")
        if not name:
            self.say("A note goes with a session, and there is none yet. Press R to run the study.")
            return

        def accept(typed: str) -> str | None:
            try:
                add_note(self._session(name).folder, typed)
            except (InputError, OSError) as error:
                return str(failure_of(error))
            self.notes_added += 1
            self.repaint()
            self.say(f"Added the note to session {name}.")
            return None

        about = "It is kept as you type it, so name no person in it."
        self.app.push_screen(Prompt(f"A note on session {name}", "", about, accept))

    def session_commands(self) -> dict[str, str]:
        command, name = (
            self.desk.command,
            self.player.session.name if self.player else self._selected_session(),
        )
        commands = {"To list the sessions": command("sessions")}
        if self.at.pane == SESSIONS and self.at.detail:
            commands["To compare these two"] = command("diff", *map(str, self.at.detail[1:]))
        elif name:
            commands["To print its timeline and findings"] = command("replay", name, "--headless")
            commands["To compute it again and compare"] = command("replay", name, "--verify")
        return commands

    def _selected_session(self) -> str:
        spot = self.pane.selected
        return str(spot.item[1]) if spot and spot.item[0] == "session" else ""

    def _session(self, name: str) -> "Session":
        from sessions.history.past import Session

        return Session(self.desk.workspace, self.desk.workspace.sessions / name)
