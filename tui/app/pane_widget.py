"""The pane: lines that were painted elsewhere, with a cursor on what can be opened."""

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from tui.app.focus import Content, Item, Spot

GUTTER = 2
SIDEWAYS = 16


class PaneWidget(ScrollView, can_focus=True, inherit_bindings=False):
    class Opened(Message):
        """The selected item was clicked again."""

    def __init__(self) -> None:
        super().__init__()
        self.content = Content()
        self._cursor = 0
        self._left_at: dict[str, Item] = {}
        self._found: tuple[str, int] | None = None

    @property
    def selected(self) -> Spot | None:
        return self.content.spots[self._cursor] if self.content.spots else None

    def show(self, content: Content, *, anew: bool) -> None:
        """Unless it is shown `anew`, the cursor stays on its item and the page where it is.

        A list that was shown before is taken up at the row where it was left.
        """
        if was := self.selected:
            self._left_at[self.content.listing] = was.item
        anew = anew or content.listing != self.content.listing
        self.content, item = content, self._left_at.get(content.listing)
        places = [at for at, spot in enumerate(content.spots) if spot.item == item]
        self._cursor = min(places, key=lambda at: abs(at - self._cursor), default=0)
        self.virtual_size = Size(content.width + GUTTER, len(content.lines))
        if anew:
            self.scroll_to(0, 0, animate=False, force=True, immediate=True)
            if self._cursor:
                self._reveal()
        self.refresh()

    def select(self, spot: Spot) -> None:
        """The lines may have been painted again since the spot was seen."""
        spots = self.content.spots
        places = [at for at, known in enumerate(spots) if known.item == spot.item]
        self._cursor = min(
            places,
            key=lambda at: (abs(spots[at].line - spot.line), abs(spots[at].start - spot.start)),
            default=self._cursor,
        )
        self._reveal()

    def find(self, line: int) -> None:
        """Bring a line to the top, or as near as it gets, and mark it."""
        self._found = self.content.listing, line
        self.scroll_to(y=line, animate=False, immediate=True)
        self.refresh()

    def _reveal(self) -> None:
        """By force, for new lines have no scrollbar until the next refresh."""
        if spot := self.selected:
            self.scroll_to_region(Region(0, spot.line, 1, 1), animate=False, force=True, immediate=True)
        self.refresh()

    def move(self, step: int) -> None:
        """Go to the nearest item above or below; where none is on or next to the page, scroll."""
        if here := self.selected:
            top, height = round(self.scroll_y), self.size.height
            near = [
                s
                for s in self.content.spots
                if (s.line - here.line) * step > 0 and top - 1 <= s.line <= top + height
            ]
            if near:
                self.select(min(near, key=lambda s: (abs(s.line - here.line), abs(s.start - here.start))))
                return
        self.scroll_relative(y=step, animate=False, immediate=True)

    def across(self, step: int) -> None:
        here, at = self.selected, self._cursor + step
        if here and 0 <= at < len(self.content.spots) and self.content.spots[at].line == here.line:
            self.select(self.content.spots[at])
        else:
            self.scroll_relative(x=step * SIDEWAYS, animate=False, immediate=True)

    def page(self, step: int) -> None:
        self.scroll_relative(y=step * (self.size.height - 1), animate=False, immediate=True)
        if here := self.selected:
            self._settle_near(here.line + step * (self.size.height - 1))

    def edge(self, step: int) -> None:
        line = 0 if step < 0 else len(self.content.lines)
        self.scroll_to(y=line, animate=False, immediate=True)
        self._settle_near(line)

    def _settle_near(self, line: int) -> None:
        """Enter must not open a row that is out of sight, if one is in sight."""
        top = round(self.scroll_y)
        if seen := [spot for spot in self.content.spots if top <= spot.line < top + self.size.height]:
            self.select(min(seen, key=lambda spot: abs(spot.line - line)))

    def on_click(self, event: events.Click) -> None:
        if place := event.get_content_offset(self):
            x, y = place + self.scroll_offset
            if row := [spot for spot in self.content.spots if spot.line == y]:
                spot = min(row, key=lambda spot: abs((spot.start + spot.end) / 2 + GUTTER - x))
                if spot == self.selected:
                    self.post_message(self.Opened())
                self.select(spot)

    def render_line(self, y: int) -> Strip:
        left, top = self.scroll_offset
        width, base = self.size.width, self.rich_style
        if top + y >= len(self.content.lines):
            return Strip.blank(width, base)
        line, gutter = Strip(self.content.lines[top + y]), " " * GUTTER
        if (spot := self.selected) and spot.line == top + y:
            before, chosen, after = (
                line.crop(0, spot.start),
                line.crop(spot.start, spot.end),
                line.crop(spot.end),
            )
            line, gutter = Strip.join([before, chosen.apply_style(Style(reverse=True)), after]), "> "
        elif self._found == (self.content.listing, top + y):
            line = line.apply_style(Style(reverse=True))
        whole = Strip.join([Strip([Segment(gutter)]), line]).apply_style(base)
        return whole.crop_extend(left, left + width, base)
