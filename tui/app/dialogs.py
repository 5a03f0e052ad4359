"""Dialogs. Each can be left with a plain key, for Esc may get lost on its way."""

import unicodedata
from collections.abc import Callable, Sequence
from inspect import isawaitable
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
LIST_KEYS = {"up": "cursor_up", "down": "cursor_down", "pageup": "page_up", "pagedown": "page_down"}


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
        Binding("enter,q,b,backspace,escape,question_mark,l,y,i", "dismiss", priority=True),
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
        Binding("y,enter", "dismiss(True)", priority=True),
        Binding("n,q,b,escape", "dismiss(False)", priority=True),
    ]

    def __init__(self, title: str, question: str) -> None:
        super().__init__()
        self._title, self._question = title, question

    def compose(self) -> ComposeResult:
        yield self.framed(Vertical(Static(plain(self._question))), self._title, "y yes · n no")


class Typing(Dialog[None]):
    """A dialog with a text field, which keeps every key but enter, tab and esc.

    The app hands it each key through `take`, in order. Left to Textual, keys that arrive together over a
    slow link overtake each other: 5, enter, 3 would save 53.
    """

    def __init__(self, field: Input) -> None:
        super().__init__()
        self.field = field
        field.cursor_blink = field.select_on_focus = False

    async def take(self, event: events.Key) -> None:
        if event.key in ("tab", "escape"):
            self.dismiss()
        elif event.key == "enter":
            await self.submit()
        elif event.is_printable and event.character:
            self.field.replace(event.character, *self.field.selection)
        else:
            for binding in Binding.make_bindings(Input.BINDINGS):
                if binding.key == event.key:
                    await self.field.run_action(binding.action)

    async def submit(self) -> None:
        raise NotImplementedError


class Chooser(Typing, Generic[Answer]):
    """A list that narrows as the user types. `typed` gives an answer for text that matches nothing."""

    def __init__(
        self,
        title: str,
        options: Sequence[tuple[str, str, Answer]],
        then: Callable[[Answer], object],
        typed: Callable[[str], Answer] | None = None,
    ) -> None:
        """An option is its name, a note beside it, and the answer to give to `then`."""
        super().__init__(
            Input(placeholder="Type a path, or choose" if typed else "Type to search", compact=True)
        )
        self._title, self._options, self._then, self._typed = title, options, then, typed
        self._names = [_bare(name) for name, _, _ in options]
        self._searched = [
            f"{name} {_bare(option[1])}" for name, option in zip(self._names, options, strict=True)
        ]
        self._shown = options
        self._narrowed_by: str | None = None

    def compose(self) -> ComposeResult:
        yield self.framed(
            Vertical(self.field, OptionList()), self._title, "up/down · enter choose · tab cancel"
        )

    def on_mount(self) -> None:
        self.query_one(OptionList).can_focus = False
        self._narrow()

    def on_input_changed(self) -> None:
        self._narrow()

    async def take(self, event: events.Key) -> None:
        if move := LIST_KEYS.get(event.key):
            self._narrow()
            await self.query_one(OptionList).run_action(move)
        else:
            await super().take(event)

    async def submit(self) -> None:
        self._narrow()
        if (at := self.query_one(OptionList).highlighted) is not None:
            await self._answer(self._shown[at][2])
        elif self._typed and self.field.value.strip():
            await self._answer(self._typed(self.field.value.strip()))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.app.call_later(self._answer, self._shown[event.option_index][2])

    async def _answer(self, answer: Answer) -> None:
        self.dismiss()
        if isawaitable(result := self._then(answer)):
            await result

    def _narrow(self) -> None:
        if (typed := self.field.value) == self._narrowed_by:
            return
        self._narrowed_by = typed
        bare = _bare(typed)
        words = bare.split()
        places = [at for at, text in enumerate(self._searched) if all(word in text for word in words)]
        if words:
            names, phrase = self._names, " ".join(words)
            places.sort(
                key=lambda at: (
                    names[at] != bare,
                    phrase not in names[at],
                    not names[at].startswith(words[0]),
                )
            )
        matches = [self._options[at] for at in places]
        more = f" · {MOST_OPTIONS} of {len(matches):,}; type to narrow" if len(matches) > MOST_OPTIONS else ""
        self.query_one(Vertical).border_title = plain(self._title + more)
        self._shown = matches[:MOST_OPTIONS]
        width = max((len(name) for name, note, _ in self._shown if note), default=0)
        options = self.query_one(OptionList)
        options.set_options(
            Text.assemble(plain(name.ljust(width)), "  ", plain(note, GREY)) for name, note, _ in self._shown
        )
        options.highlighted = 0 if self._shown else None


class Prompt(Typing):
    """One value to type. `accept` stores it, or returns what is wrong with it."""

    def __init__(
        self, title: str, value: str, about: str, accept: Callable[[str], str | None], verb: str = "save"
    ) -> None:
        super().__init__(Input(value, compact=True))
        self._title, self._about, self._accept, self._verb = title, about, accept, verb

    def compose(self) -> ComposeResult:
        yield self.framed(
            Vertical(self.field, Static(plain(self._about, GREY))),
            self._title,
            f"enter {self._verb} · tab cancel",
        )

    def on_mount(self) -> None:
        self.field.select_all()

    async def submit(self) -> None:
        if problem := self._accept(self.field.value):
            self.query_one(Static).update(plain(problem))
        else:
            self.dismiss()


def _bare(text: str) -> str:
    """Without case and accents, so that "sudwest" finds Súdwest-Fryslân."""
    if text.isascii():
        return text.lower()
    return "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))
