"""The wizard that makes a new study. It hands keys to the current step, and slow work to threads."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from textual import events, on
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.message import Message
from textual.screen import Screen
from textual.widgets import OptionList, Static
from textual.worker import get_current_worker

from engine.threads import allowed_cores
from sessions.failures import Failure, failure_of
from sessions.setup.machine import Speeds, measure_speeds
from tui.wizard.columns import ColumnsStep
from tui.wizard.cost import CostStep
from tui.wizard.files import FilesStep
from tui.wizard.outcome import OutcomeStep
from tui.wizard.preview import PreviewStep
from tui.wizard.step import ACCENT, ERROR, GOOD, MUTED, Choices, Field, Key, Part, Rows, Step, line, lines

Answer = TypeVar("Answer")
PAGE = 10
TRACE_LINES = 3


@dataclass(frozen=True)
class WizardResult:
    study: Path
    run: bool


class _Finished(Message, bubble=False):
    """A thread's work is done; `then` is what the screen does with it."""

    def __init__(self, then: Callable[[], None], ticket: object = None) -> None:
        super().__init__()
        self.then, self.ticket = then, ticket


class Wizard(Screen[WizardResult | None]):
    AUTO_FOCUS = ""
    DEFAULT_CSS = """
    Wizard { background: $background; }
    Wizard > #frame {
        padding: 0 1;
        border: solid $primary;
        border-title-color: $foreground;
        border-title-style: bold;
        border-subtitle-color: $text-muted;
    }
    Wizard #lead { margin: 1 0; text-style: bold; }
    Wizard Step { display: none; height: 1fr; }
    Wizard #notice { max-height: 9; }
    Wizard > #keys { padding: 0 1; background: $panel; }
    """

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder, self.choices = folder.resolve(), Choices()
        self.speeds: Speeds | None = None
        self.trial_failure = ""
        self._steps = [
            FilesStep(self.folder),
            PreviewStep(),
            ColumnsStep(),
            OutcomeStep(),
            CostStep(self.folder),
        ]
        self._at, self._trial_began = 0, False
        self._ticket: object = None
        """Stands for the work that the screen is waiting for; the answer to any other is dropped."""
        self._doing = ""
        self._held: deque[tuple[str, str | None]] = deque()
        self._failure: Failure | None = None

    @property
    def step(self) -> Step:
        return self._steps[self._at]

    @property
    def busy(self) -> bool:
        return self._ticket is not None

    def compose(self) -> ComposeResult:
        yield Vertical(Static(id="tabs"), Static(id="lead"), *self._steps, Static(id="notice"), id="frame")
        yield Static(id="keys")

    def on_mount(self) -> None:
        self.query_one("#frame").border_title = "New study"
        with self._guarded():
            self._go_to(0)

    def on_resize(self) -> None:
        with self._guarded():
            if not self.busy:
                self.step.draw()

    def on_descendant_focus(self) -> None:
        self._draw_frame()

    def on_key(self, event: events.Key) -> None:
        """Every key passes through here, so that keys typed quickly act in the order typed."""
        typing = isinstance(self.focused, Field)
        if self._key_named(event.key) or (event.is_printable and (typing or self.busy)):
            event.stop()
            event.prevent_default()
            self._press(event.key, event.character)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        event.stop()
        if isinstance(rows := event.option_list, Rows) and not self.busy:
            with self._guarded():
                rows.go_to(event.option_index)
                self.step.moved(rows)
                self.step.pick()

    def work(self, doing: str, compute: Callable[[], Answer], then: Callable[[Answer], None]) -> None:
        """Compute in a thread, then go on here. Meanwhile keys that need the answer wait for it."""
        self._ticket = ticket = object()
        self._doing = doing

        def attempt() -> None:
            try:
                self.post_message(_Finished(partial(then, compute()), ticket))
            except Exception as error:
                self.post_message(_Finished(partial(self._fail, error), ticket))

        self.run_worker(attempt, thread=True, description=doing)

    @on(_Finished)
    def _take_answer(self, message: _Finished) -> None:
        if message.ticket not in (None, self._ticket):
            return
        if message.ticket:
            self._ticket = None
        with self._guarded():
            message.then()
        while self._held and not self.busy:
            self._press(*self._held.popleft())

    def move(self, by: int) -> None:
        if isinstance(rows := self.focused, Rows) and rows.option_count:
            rows.go_to(rows.at + by)
            self.step.moved(rows)

    def go_on(self) -> None:
        self._go_to(self._at + 1)

    def finish(self, study: Path, *, run: bool) -> None:
        self._leave(WizardResult(study, run))

    def _leave(self, result: WizardResult | None = None) -> None:
        self._held.clear()
        self._ticket = object()  # no key acts any more
        if self.is_active:
            self.dismiss(result)

    def _go_to(self, at: int) -> None:
        self.step.display = False
        self._at, self._ticket = at, None
        self.step.display = True
        self.step.enter()
        if isinstance(self.step, ColumnsStep) and not self._trial_began:  # to be done by the last step
            self._trial_began = True
            self.run_worker(self._time_this_computer, thread=True, description="trial")

    def _time_this_computer(self) -> None:
        worker = get_current_worker()
        try:
            self.speeds = measure_speeds(allowed_cores(), lambda: worker.is_cancelled)
        except Exception as error:
            self.trial_failure = f"There are no estimates. {failure_of(error).problem}"
        self.post_message(_Finished(self._offer_estimates))

    def _offer_estimates(self) -> None:
        if self.busy:
            self.set_timer(0.1, lambda: self.post_message(_Finished(self._offer_estimates)))
        elif isinstance(self.step, CostStep):
            self.step.estimate()

    def _keys(self) -> list[Key]:
        own = self.step.keys()
        if isinstance(self.focused, Field):
            return own
        moves = {"up k": -1, "down j": 1, "pageup": -PAGE, "pagedown": PAGE, "home": -(10**9), "end": 10**9}
        back = (
            Key("b escape", partial(self._go_to, self._at - 1), "back")
            if self._at
            else Key("escape", self._leave)
        )
        return [
            *own,
            *(Key(names, partial(self.move, by)) for names, by in moves.items()),
            back,
            Key("q", self._leave, "leave"),
        ]

    def _key_named(self, name: str) -> Key | None:
        return next((key for key in self._keys() if name in key.names.split()), None)

    def _press(self, name: str, character: str | None) -> None:
        leaves = name in ("b", "q", "escape") and not self._held and not isinstance(self.focused, Field)
        if self.busy and not leaves:
            self._held.append((name, character))
            return
        self._failure = None
        with self._guarded():
            if key := self._key_named(name):
                key.act()
            elif isinstance(self.focused, Field) and character:
                self.focused.insert_text_at_cursor(character)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """Textual would print the traceback with its variables, and those hold persons' rows."""
        try:
            yield
        except Exception as error:
            self._fail(error)
        self._draw_frame()

    def _fail(self, error: Exception) -> None:
        self._failure = failure_of(error)
        self._held.clear()

    def _draw_frame(self) -> None:
        tabs: list[Part] = []
        for at, step in enumerate(self._steps):
            mark, style = (
                ("√", GOOD) if at < self._at else ("►", f"bold {ACCENT}") if at == self._at else ("·", MUTED)
            )
            tabs += [(f"{mark} {step.NAME}", style), "    "]
        self.query_one("#tabs", Static).update(line(*tabs[:-1]))
        self.query_one("#frame").border_subtitle = f"step {self._at + 1} of {len(self._steps)}"
        self.query_one("#lead", Static).update(
            line((f"{self._doing}...", MUTED)) if self.busy else self.step.lead()
        )
        notice = self.query_one("#notice", Static)
        notice.display = self._failure is not None
        if failure := self._failure:
            trace = [line((frame, MUTED)) for frame in failure.trace[-TRACE_LINES:]]
            notice.update(
                lines([line((f"x {failure.problem}", ERROR)), *trace, line(("Fix: ", "bold"), failure.fix)])
            )
        shown, taken = [], set[str]()
        for key in self._keys():
            shown += [key] if key.does and key.names.split()[0] not in taken else []
            taken.update(key.names.split())
        hints = (line((key.shown or key.names.split()[0], f"bold {ACCENT}"), f" {key.does}") for key in shown)
        self.query_one("#keys", Static).update(Content("  ").join(hints))
