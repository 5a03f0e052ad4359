"""Dialogs. Each can be left with a plain key, for Esc may get lost on its way."""

import unicodedata
from collections.abc import Callable, Sequence
from typing import ClassVar, Generic, TypeVar

from rich.console import RenderableType
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList, Static

from tui.draw.look import GREY, plain

Answer = TypeVar("Answer")
MOST_OPTIONS = 200


class Dialog(ModalScreen[Answer]):
    DEFAULT_CSS = """
    Dialog { align: center middle; background: transparent; }
    Dialog > .box {
        width: 80; max-width: 100%; height: auto; max-height: 100%; padding: 0 1;
        background: $surface; border: double $accent; border-title-style: bold; scrollbar-size-vertical: 1;
    }
    Dialog OptionList {
        height: 16; border: none; padding: 0; background: $surface; scrollbar-size-vertical: 1;
        text-wrap: nowrap; text-overflow: ellipsis;
    }
    Dialog OptionList > .option-list--option-highlighted {
        color: $foreground; background: $surface; text-style: reverse;
    }
    Dialog Input { margin-bottom: 1; }
    """

    def framed(self, box: Vertical | VerticalScroll, title: str, keys: str) -> Vertical | VerticalScroll:
        box.add_class("box")
        box.border_title, box.border_subtitle = plain(title), plain(keys)
        return box


class Reading(Dialog[None]):
    """Text to read."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,q,b,backspace,escape,question_mark,l,y,i", "dismiss"),
        Binding("j", "scroll(1)"),
        Binding("k", "scroll(-1)"),
        Binding("space", "scroll(15)"),
    ]

    def __init__(self, title: str, text: RenderableType, *, from_end: bool = False) -> None:
        super().__init__()
        self._title, self._text, self._from_end = title, text, from_end

    def compose(self) -> ComposeResult:
        yield self.framed(VerticalScroll(Static(self._text)), self._title, "up/down scroll · enter close")

    def on_mount(self) -> None:
        if self._from_end:
            self.query_one(VerticalScroll).scroll_end(animate=False)

    def action_scroll(self, lines: int) -> None:
        self.query_one(VerticalScroll).scroll_relative(y=lines, animate=False)


class Question(Dialog[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y,enter", "dismiss(True)"),
        Binding("n,q,b,escape", "dismiss(False)"),
    ]

    def __init__(self, title: str, question: str) -> None:
        super().__init__()
        self._title, self._question = title, question

    def compose(self) -> ComposeResult:
        yield self.framed(Vertical(Static(plain(self._question))), self._title, "y yes · n no")


class Typing(Dialog[Answer | None]):
    """A dialog with a text field, which keeps every key but enter, tab and esc."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("tab,escape", "dismiss", priority=True)]


class Chooser(Typing[Answer], Generic[Answer]):
    """A list that narrows as the user types. `typed` gives an answer for text that matches nothing."""

    def __init__(
        self,
        title: str,
        options: Sequence[tuple[str, str, Answer]],
        typed: Callable[[str], Answer] | None = None,
    ) -> None:
        """An option is its name, a note beside it, and the answer."""
        super().__init__()
        self._title, self._options, self._typed = title, options, typed
        self._shown = options

    def compose(self) -> ComposeResult:
        field = Input(placeholder="Type a path, or choose" if self._typed else "Type to search", compact=True)
        field.cursor_blink = False
        yield self.framed(Vertical(field, OptionList()), self._title, "up/down · enter choose · tab cancel")

    def on_mount(self) -> None:
        self.query_one(OptionList).can_focus = False
        self._narrow("")

    def on_input_changed(self, event: Input.Changed) -> None:
        self._narrow(event.value)

    def on_key(self, event: events.Key) -> None:
        options = self.query_one(OptionList)
        moves = {"up": options.action_cursor_up, "down": options.action_cursor_down}
        if move := (moves | {"pageup": options.action_page_up, "pagedown": options.action_page_down}).get(
            event.key
        ):
            move()
            event.stop()

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if (at := self.query_one(OptionList).highlighted) is not None:
            self.dismiss(self._shown[at][2])
        elif self._typed and event.value.strip():
            self.dismiss(self._typed(event.value.strip()))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(self._shown[event.option_index][2])

    def _narrow(self, typed: str) -> None:
        words = _bare(typed).split()
        matches = [
            option
            for option in self._options
            if all(word in _bare(f"{option[0]} {option[1]}") for word in words)
        ]
        if words:
            matches.sort(
                key=lambda option: (
                    _bare(option[0]) != _bare(typed),
                    not _bare(option[0]).startswith(words[0]),
                )
            )
        self._shown = matches[:MOST_OPTIONS]
        width = max((len(name) for name, note, _ in self._shown if note), default=0)
        options = self.query_one(OptionList)
        options.set_options(
            Text.assemble(plain(name.ljust(width)), "  ", plain(note, GREY)) for name, note, _ in self._shown
        )
        options.highlighted = 0 if self._shown else None


class Prompt(Typing[bool]):
    """One value to type. `accept` stores it, or returns what is wrong with it."""

    def __init__(self, title: str, value: str, about: str, accept: Callable[[str], str | None]) -> None:
        super().__init__()
        self._title, self._value, self._about, self._accept = title, value, about, accept

    def compose(self) -> ComposeResult:
        field = Input(self._value, compact=True)
        field.cursor_blink = False
        yield self.framed(
            Vertical(field, Static(plain(self._about, GREY))), self._title, "enter save · tab cancel"
        )

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if problem := self._accept(event.value):
            self.query_one(Static).update(plain(problem))
        else:
            self.dismiss(True)


def _bare(text: str) -> str:
    """Without case and accents, so that "sudwest" finds Súdwest-Fryslân."""
    return "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))
