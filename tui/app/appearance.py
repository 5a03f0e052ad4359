"""Themes, and one filter that fits every line to the terminal's glyphs and colours."""

import os
import sys
import unicodedata
from dataclasses import dataclass, replace
from functools import cache, lru_cache

from rich.cells import cell_len
from rich.color import Color
from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from textual.filter import LineFilter
from textual.theme import BUILTIN_THEMES, Theme

from tui.draw import look
from tui.draw.look import Look

LOOKS = {"unicode": look.UNICODE, "cp437": look.CP437, "ascii": look.ASCII}
COLOURS = ("true", "256", "16", "none")

# The backgrounds are entries of the 256-colour table, so that they survive it.
THEMES = [
    Theme(
        "dark",
        "#5FAFD7",
        accent="#5FAFD7",
        foreground="#DADADA",
        background="#121212",
        surface="#1C1C1C",
        panel="#303030",
        warning=look.YELLOW,
        error=look.VERMILION,
        success=look.GREEN,
    ),
    Theme(
        "light",
        "#005FAF",
        accent="#005FAF",
        foreground="#1C1C1C",
        background="#FFFFFF",
        surface="#EEEEEE",
        panel="#DADADA",
        warning="#875F00",
        error="#AF3A00",
        success="#00785A",
        dark=False,
    ),
    *(
        replace(BUILTIN_THEMES[f"ansi-{name}"], name=f"{name}-16", accent="ansi_cyan", primary="ansi_cyan")
        for name in ("dark", "light")
    ),
]
# Picked by eye: automatic reduction merges orange with vermilion.
ON_LIGHT = {
    look.SKY: "#0072B2",
    look.ORANGE: "#B36B00",
    look.GREEN: "#00785A",
    look.PURPLE: "#A3477A",
    look.GREY: "#6C6C6C",
    look.YELLOW: "#875F00",
}
GROUND_ON_LIGHT = dict(
    zip(look.BACKDROP, ("#BCBCBC", "#C6C6C6", "#D0D0D0", "#DADADA", "#E4E4E4"), strict=True)
)
IN_256 = {
    look.SKY: "color(74)",
    look.ORANGE: "color(178)",
    look.GREEN: "color(36)",
    look.PURPLE: "color(175)",
    look.VERMILION: "color(166)",
}
IN_16 = {
    look.SKY: "cyan",
    look.ORANGE: "yellow",
    look.GREEN: "bright_blue",
    look.PURPLE: "magenta",
    look.VERMILION: "red",
    look.YELLOW: "yellow",
    look.GREY: "default",
}

# Stand-ins for the glyphs of Textual's widgets and of ours, first for CP437 and then for ASCII.
STAND_INS = {
    "╭┏": "┌", "╮┓": "┐", "╰┗": "└", "╯┛": "┘", "━╸╺▔": "─", "┃▕▏▎": "│",
    "▁▂": "_", "▃▅": "▄", "▆▇▊▉▋": "█", "▍": "▌",
    "►▶": ">", "◄◀": "<", "▼": "v", "▲": "^", "…": "~", "✓✔": "√", "•●": "*", "○": "o", "\u00d7✗": "x",
    "┌┐└┘├┤┬┴┼╪╔╗╚╝": "+", "─": "-", "═": "=", "│║": "|", "█▌▐▄▀▓■": "#", "░▒": ":", "·": ".", "√": "v",
}  # fmt: skip


@dataclass(frozen=True)
class Appearance:
    glyphs: str = "unicode"
    colours: str = "true"
    theme: str = "dark"

    @classmethod
    def guessed(cls, glyphs: str | None, colours: str | None, theme: str) -> "Appearance":
        console = Console()
        if sys.platform == "win32":
            usual = "unicode" if "WT_SESSION" in os.environ else "cp437"
        else:
            # Python itself turns the C locale into UTF-8; the terminal behind it may not have.
            usual = "unicode" if console.encoding.startswith("utf") and not sys.flags.utf8_mode else "ascii"
            usual = "unicode" if "utf" in (os.getenv("LC_ALL") or os.getenv("LANG", "")).lower() else usual
        system = (
            "none"
            if console.no_color
            else {"truecolor": "true", "256": "256"}.get(str(console.color_system), "16")
        )
        return cls(glyphs or usual, colours or system, theme)

    @property
    def look(self) -> Look:
        return replace(LOOKS[self.glyphs], colour=self.colours in ("true", "256") and self.glyphs != "ascii")

    @property
    def textual_theme(self) -> str:
        return self.theme if self.colours in ("true", "256") else f"{self.theme}-16"


class Fitting(LineFilter):
    def __init__(self, appearance: Appearance) -> None:
        super().__init__()
        self._appearance = appearance

    def apply(self, segments: list[Segment], background: object) -> list[Segment]:
        glyphs = self._appearance.glyphs
        return [
            Segment(
                text
                if glyphs == "unicode" or text.isascii()
                else "".join(_stand_in(c, glyphs) for c in text),
                style and _recoloured(style, self._appearance),
                control,
            )
            for text, style, control in segments
        ]


@cache
def _stand_in(character: str, encoding: str) -> str:
    """Return what the encoding has for a character, at the same width."""
    if character.encode(encoding, "ignore"):
        return character
    if stand_in := next((plain for fancy, plain in STAND_INS.items() if character in fancy), None):
        return _stand_in(stand_in, encoding)
    bare = unicodedata.normalize("NFKD", character).encode("ascii", "ignore").decode()
    return bare if len(bare) == cell_len(character) else "?" * cell_len(character)


@lru_cache(4096)
def _recoloured(style: Style, appearance: Appearance) -> Style:
    if appearance.colours == "none":
        return style.without_color + Style(meta=style.meta) if style.meta else style.without_color
    light = appearance.theme == "light"
    reduced = {"256": IN_256, "16": IN_16}.get(appearance.colours, {})
    ink = reduced | ON_LIGHT if light and appearance.colours != "16" else reduced
    ground = reduced | GROUND_ON_LIGHT if light else reduced

    def swapped(colour: Color | None, table: dict[str, str]) -> Color | None:
        other = table.get(colour.triplet.hex.upper()) if colour and colour.triplet else None
        return Color.parse(other) if other else None

    return style + Style.from_color(swapped(style.color, ink), swapped(style.bgcolor, ground))
