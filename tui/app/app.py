"""The app: it wires the screens together, and keeps data out of a crash."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from textual import events
from textual.app import App
from textual.filter import LineFilter
from textual.widget import AwaitMount

from engine.errors import InputError
from sessions.demo import USUAL_FOLDER, copy_demo
from sessions.failures import debugging, failure_of
from sessions.places import find_study, studies_near
from tui.app.appearance import THEMES, Appearance, Fitting
from tui.app.desk import Desk
from tui.app.dialogs import Chooser, Reading, Typing
from tui.app.start import Start
from tui.app.workbench import Workbench
from tui.draw.look import plain

if TYPE_CHECKING:
    from rich.text import Text

    from sessions.history.past import Session
    from tui.wizard.screen import WizardResult


class Crash(Exception):
    """Textual prints an error's `__rich__` in place of its traceback, which lists every local variable."""

    def __rich__(self) -> "Text":
        return plain(f"error: {self}")


class Tiescope(App[None]):
    ENABLE_COMMAND_PALETTE = False  # ours can be left without Esc
    TITLE = "tiescope"

    def __init__(
        self,
        desk: Desk | None = None,
        appearance: Appearance | None = None,
        *,
        run: bool = False,
        replayed: "Session | None" = None,
    ) -> None:
        self.appearance = appearance or Appearance()
        self._fitting = Fitting(self.appearance)
        super().__init__()
        self.animation_level = "none"
        self.bench: Workbench | None = None
        self._first = desk, run, replayed
        for theme in THEMES:
            self.register_theme(theme)
        self.theme = self.appearance.textual_theme

    def on_mount(self) -> None:
        desk, run, replayed = self._first
        if desk:
            self.open(desk, run=run, replayed=replayed)
        else:
            self.push_screen(Start(Path()))

    async def on_event(self, event: events.Event) -> None:
        """Give a dialog with a text field its keys directly, once it is there to take them."""
        if (
            isinstance(event, events.Key)
            and not event.is_forwarded
            and isinstance(dialog := self.screen, Typing)
        ):
            await AwaitMount(dialog, [dialog])
            await dialog.take(event)
        else:
            await super().on_event(event)

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), self._fitting]

    def open(self, desk: Desk, *, run: bool = False, replayed: "Session | None" = None) -> None:
        self.bench = Workbench(desk, self.appearance, replayed)
        if run and not desk.follow().is_live:
            self.bench.call_later(self.bench.action_run_all)
        if isinstance(self.screen, Start | Workbench):
            self.switch_screen(self.bench)
        else:
            self.push_screen(self.bench)

    def action_open_path(self, path: str, run: bool = False) -> None:
        try:
            self.open(Desk(find_study(Path(path).expanduser())), run=run)
        except InputError as error:
            self.push_screen(Reading("It cannot be opened", plain(error)))

    def action_open_study(self) -> None:
        options = [(str(path), "", str(path)) for path in studies_near(Path())]
        self.push_screen(Chooser("Open a study", options, self.action_open_path, str))

    def action_demo(self) -> None:
        try:
            self.action_open_path(str(copy_demo(USUAL_FOLDER)), run=True)
        except (InputError, OSError) as error:
            self.push_screen(Reading("The sample cannot be copied here", plain(failure_of(error))))

    def action_new_study(self) -> None:
        from tui.wizard.screen import Wizard

        def saved(result: "WizardResult | None") -> None:
            if result:
                self.action_open_path(str(result.study), result.run)

        self.push_screen(Wizard(Path()), saved)

    def action_restyle(self, setting: str, value: str) -> None:
        self.appearance = replace(self.appearance, **{setting: value})
        self._fitting, self.theme = Fitting(self.appearance), self.appearance.textual_theme
        if self.bench:
            self.bench.appearance = self.appearance
            self.bench.repaint()
        for widget in self.screen.query("*"):
            widget.refresh()

    def _handle_exception(self, error: Exception) -> None:
        super()._handle_exception(error if debugging() else Crash(failure_of(error)))
