"""The screen that `tiescope` opens with."""

from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import Screen
from textual.widgets import OptionList, Static

from sessions.places import studies_near
from tui.draw.look import GREY, SKY, plain

ENTRIES = [
    ("d", "Try the sample", "demo"),
    ("n", "New study from your files", "new_study"),
    ("o", "Open a study", "open_study"),
]
MOST_RECENT = 8


class Start(Screen[None]):
    DEFAULT_CSS = """
    Start { align: center middle; }
    Start > Vertical {
        width: 72; height: auto; border: double $accent; border-title-style: bold; padding: 1 2;
    }
    Start OptionList, Start OptionList:focus {
        height: auto; margin-top: 1; border: none; padding: 0; background: $background;
        background-tint: transparent; text-wrap: nowrap; text-overflow: ellipsis;
    }
    Start OptionList:focus > .option-list--option-highlighted {
        color: $foreground; background: $background; text-style: reverse;
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(key, f"app.{call}") for key, _, call in ENTRIES),
        Binding("q", "app.quit"),
    ]

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._recent = studies_near(folder)[:MOST_RECENT]

    def compose(self) -> ComposeResult:
        with Vertical() as box:
            box.border_title, box.border_subtitle = "tiescope", "up/down · enter choose · q quit"
            yield Static(
                "What does a person's place in the network say about an outcome, and through which ties?"
            )
            yield OptionList(
                *(Text.assemble((key, f"bold {SKY}"), f"  {words}") for key, words, _ in ENTRIES),
                *([None] if self._recent else []),
                *(Text.assemble(("   recent  ", GREY), plain(path)) for path in self._recent),
            )

    def on_mount(self) -> None:
        self.query_one(OptionList).highlighted = 0

    async def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if event.option_index < len(ENTRIES):
            await self.run_action(f"app.{ENTRIES[event.option_index][2]}")
        else:
            await self.run_action(f"app.open_path({str(self._recent[event.option_index - len(ENTRIES)])!r})")
