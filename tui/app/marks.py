"""Each state has a mark and a word, so that colour is never needed."""

from rich.text import Text

from tui.draw.look import GREEN, GREY, SKY, VERMILION, YELLOW, plain

MARKS = {
    "done": ("√", GREEN),
    "running": ("►", SKY),
    "silent": ("?", YELLOW),
    "stopped": ("■", YELLOW),
    "failed": ("x", VERMILION),
    "stale": ("~", YELLOW),
    "waits": ("·", GREY),
}
ENDINGS = {"lost": "stopped", "refused": "failed"}
"""The state that stands for each other way in which a run ends."""


def marked(state: str, words: str) -> Text:
    glyph, colour = MARKS[state]
    return Text.assemble((glyph, f"bold {colour}"), " ", plain(words))
