"""What the wizard's steps share: their keys, their lists, and the draft that they work on."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, cast

from rich.cells import cell_len, set_cell_size
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Input, OptionList

from sessions.setup.draft import Draft
from tui.draw.look import plain

if TYPE_CHECKING:
    from tui.wizard.screen import Wizard

MUTED, ACCENT, GOOD, WARNING, ERROR = (
    "$foreground-muted",
    "$text-accent",
    "$text-success",
    "$text-warning",
    "$text-error",
)
Part = str | tuple[str, str]
"""Text, or text and its style."""


@dataclass(frozen=True)
class Key:
    """One entry gives both what a key does and its place on the line of keys."""

    names: str
    """Textual's names for the keys, with spaces between them."""
    act: Callable[[], object]
    does: str = ""
    """Left empty, the key is not listed."""
    shown: str = ""


@dataclass
class Choices:
    """What has been chosen so far."""

    files: list[Path] = field(default_factory=list)
    draft: Draft = field(default_factory=lambda: Draft([]))


def line(*parts: Part) -> Content:
    """Return text letter for letter: it is never parsed as markup."""
    pairs = [(part, "") if isinstance(part, str) else part for part in parts]
    return Content.assemble(*((plain(text).plain, style) for text, style in pairs))


def lines(rows: Iterable[Content]) -> Content:
    return Content("\n").join(rows)


def fitted(text: str, width: int) -> str:
    """Return text in exactly `width` cells. Names differ most at their two ends, so the middle goes."""
    text = plain(text).plain.replace("\n", " ")
    if cell_len(text) > width > 1:
        text = f"{text[: width // 2]}~{text[len(text) - (width - width // 2 - 1) :]}"
    return set_cell_size(text, max(0, width))


def widest(texts: Iterable[str], most: int) -> int:
    return min(most, max(map(cell_len, texts), default=0))


def tick(ticked: bool, brackets: str = "[]") -> Part:
    return (f"{brackets[0]}{'√' if ticked else ' '}{brackets[1]} ", GOOD if ticked else MUTED)


class Rows(OptionList):
    """A list whose current row has a mark as well as a colour."""

    DEFAULT_CSS = """
    Rows, Rows:focus {
        height: 1fr;
        padding: 0;
        background: transparent;
        background-tint: transparent;
        border: solid $foreground 25%;
        border-title-color: $text-muted;
        scrollbar-size-vertical: 1;
        text-wrap: nowrap;
        text-overflow: clip;
    }
    Rows:focus {
        border: double $accent;
        border-title-color: $text-accent;
        border-title-style: bold;
    }
    Rows > .option-list--option-highlighted {
        color: $foreground;
        background: $foreground 8%;
        text-style: none;
    }
    Rows:focus > .option-list--option-highlighted {
        color: $foreground;
        background: $accent 20%;
        text-style: bold;
    }
    """

    def __init__(self, title: str = "", id: str | None = None) -> None:
        super().__init__(id=id, markup=False)
        self.border_title = line(title)
        self._rows: Sequence[Content] = ()
        self._marked_row = 0

    @property
    def at(self) -> int:
        return self.highlighted or 0

    def fill(self, rows: Sequence[Content], at: int | None = None) -> None:
        """Show these rows, and stay on the current one unless `at` is given."""
        at, scrolled = max(0, min(self.at if at is None else at, len(rows) - 1)), self.scroll_y
        self._rows, self._marked_row = rows, at
        self.set_options(self._marked(number, at) for number in range(len(rows)))
        self.scroll_y = scrolled
        self.highlighted = at if rows else None
        self.call_after_refresh(self.scroll_to_highlight)  # its height may change with its rows

    def go_to(self, row: int) -> None:
        if self._rows:
            before, now = self._marked_row, max(0, min(row, len(self._rows) - 1))
            for number in (before, now):
                self.replace_option_prompt_at_index(number, self._marked(number, now))
            self.highlighted = self._marked_row = now

    def _marked(self, number: int, at: int) -> Content:
        return line(("►" if number == at else " ", ACCENT), " ") + self._rows[number]


class Field(Input):
    """A line to type in, shown only while it is in use."""

    DEFAULT_CSS = """
    Field, Field:focus {
        display: none;
        border: double $accent;
        border-title-color: $text-accent;
        background: transparent;
    }
    """

    def __init__(self, title: str) -> None:
        super().__init__(select_on_focus=False)
        self.border_title, self.cursor_blink = line(title), False

    def open(self, text: str = "") -> None:
        self.value, self.display = text, True
        self.cursor_position = len(text)
        self.screen.set_focus(self)


class Step(Vertical):
    NAME: ClassVar[str]

    @property
    def wizard(self) -> "Wizard":
        return cast("Wizard", self.screen)

    @property
    def draft(self) -> Draft:
        return self.wizard.choices.draft

    @property
    def width(self) -> int:
        """The cells of a row in a list as wide as the step, known before the step is laid out."""
        return self.app.size.width - 9

    def enter(self) -> None:
        """Become the current step."""
        raise NotImplementedError

    def draw(self) -> None:
        raise NotImplementedError

    def lead(self) -> Content:
        """Return the sentence at the top."""
        raise NotImplementedError

    def keys(self) -> list[Key]:
        """Return the step's own keys. They go before the wizard's of the same name."""
        raise NotImplementedError

    def moved(self, rows: Rows) -> None:
        """Follow the cursor of one of the step's lists."""

    def pick(self) -> None:
        """Act on the current row, for the space bar or a click."""

    def close_field(self) -> None:
        self.screen.set_focus(self.query(Rows).first())
        self.query_one(Field).display = False

    def field_keys(self, submit: Callable[[str], None], does: str) -> list[Key]:
        def take() -> None:
            if text := self.query_one(Field).value.strip().strip('"'):
                submit(text)
            else:
                self.close_field()

        return [Key("enter", take, does), Key("tab escape", self.close_field, "cancel")]
