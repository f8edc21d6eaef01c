"""A table that draws only the lines on screen, so that its size does not matter."""

import time
from collections.abc import Collection, Hashable, Sequence
from typing import ClassVar, Protocol

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from textual.binding import Binding, BindingType
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from neutop.widgets import look
from neutop.widgets.columns import GAP, Heading, fit, pages
from neutop.widgets.text import printable

_FLASH_SECONDS = 0.9
_MEASURED_ROWS = 200
_CURSOR, _UNFOCUSED_CURSOR = Style(reverse=True), Style(underline=True)


class Rows(Protocol):
    def __len__(self) -> int: ...
    def key_at(self, position: int) -> Hashable: ...
    def position(self, key: Hashable) -> int | None: ...
    def cells(self, key: Hashable) -> Sequence[str]: ...
    def tone(self, key: Hashable) -> str | None: ...


class FixedRows:
    """Rows that do not change. Their keys are their positions."""

    def __init__(self, rows: Sequence[Sequence[str]] = ()) -> None:
        self._rows = rows

    def __len__(self) -> int:
        return len(self._rows)

    def key_at(self, position: int) -> Hashable:
        return position

    def position(self, key: Hashable) -> int | None:
        return key if isinstance(key, int) and key < len(self._rows) else None

    def cells(self, key: Hashable) -> Sequence[str]:
        return self._rows[self.position(key) or 0]

    def tone(self, key: Hashable) -> str | None:
        return None


class VirtualTable(Widget, can_focus=True):
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "step(-1)"),
        Binding("down,j", "step(1)"),
        Binding("pageup", "page(-1)"),
        Binding("pagedown", "page(1)"),
        Binding("home,g", "step(-1000000000)"),
        Binding("end,G", "step(1000000000)"),
        Binding("left", "column_page(-1)"),
        Binding("right", "column_page(1)"),
    ]

    class Moved(Message):
        """The user moved the cursor."""

    def __init__(
        self, headings: Sequence[Heading], *, header: bool = True, id: str | None = None
    ) -> None:
        super().__init__(id=id)
        self.headings = headings
        self.rows: Rows = FixedRows()
        self.cursor_key: Hashable = None
        self.pinned = True
        """The cursor stays at the top, whichever row that is, until the user moves it."""
        self.stale = self.always_shows_cursor = False
        self.underlines_cursor = False
        """The cursor stays visible without the focus, because something else depends on it."""
        self.marks_changes = True
        """A row that has just changed is bold. That says nothing where all rows always change."""
        self.empty_text = ""
        self._header = int(header)
        self._cursor = self._top = self._page = 0
        self._sizes = [0] * len(headings)
        self._pages: list[dict[int, int]] = [{}]
        self._flashes: dict[Hashable, float] = {}
        self._strips: list[Strip] = []

    @property
    def room(self) -> int:
        return max(self.size.height - self._header, 1)

    @property
    def visible_keys(self) -> list[Hashable]:
        end = min(self._top + self.room, len(self.rows))
        return [self.rows.key_at(position) for position in range(self._top, end)]

    @property
    def flashing(self) -> bool:
        return bool(self._flashes)

    def load(self, rows: Rows) -> None:
        self.rows, self._sizes = rows, [0] * len(self.headings)
        self._measure([rows.cells(rows.key_at(n)) for n in range(min(len(rows), _MEASURED_ROWS))])
        self.redraw()

    def select(self, key: Hashable) -> None:
        if (position := self.rows.position(key)) is not None:
            self._place(position)

    def redraw(self, changed: Collection[Hashable] = ()) -> None:
        """Call it when the rows have changed. Only lines that differ reach the terminal."""
        found = 0 if self.pinned else self.rows.position(self.cursor_key)
        if found is not None:  # Its row stays on the same line of the screen.
            self._top += found - self._cursor if self._top else 0
            self._cursor = found
        self._clamp_cursor()
        now, keys = time.monotonic(), self.visible_keys
        self._flashes = {key: until for key, until in self._flashes.items() if until > now}
        if self.marks_changes and len(changed) < len(self.rows):  # Not on the first load.
            self._flashes.update((key, now + _FLASH_SECONDS) for key in keys if key in changed)
        cells = [self.rows.cells(key) for key in keys]
        self._measure(cells)
        self._pages = pages(self.headings, self._sizes, self.size.width - 2)
        self._page = min(self._page, len(self._pages) - 1)
        titles = [each.title for each in self.headings]
        strips = [self._line(" ", titles, look.BOLD)] if self._header else []
        strips += [self._row(key, each) for key, each in zip(keys, cells, strict=True)]
        self._show(strips if keys else self._placeholder())
        self._label()

    def render_line(self, y: int) -> Strip:
        if not (len(self.rows) or any(each.cell_length for each in self._strips)):
            self._strips = self._placeholder()  # The first frame comes before ``on_resize``.
        return self._strips[y] if y < len(self._strips) else self._strip("")

    def _clamp_cursor(self) -> None:
        count = len(self.rows)
        self._cursor = max(min(self._cursor, count - 1), 0)
        self.cursor_key = self.rows.key_at(self._cursor) if count else None
        top = max(min(self._top, self._cursor), self._cursor - self.room + 1)
        self._top = max(min(top, count - self.room), 0)

    def _measure(self, rows: Sequence[Sequence[str]]) -> None:
        """Columns only grow, so that the table does not move sideways."""
        for column, cells in enumerate(zip(*rows, strict=True)):
            if size := max(cell_len(printable(cell[:400])) for cell in cells):
                title = len(self.headings[column].title) if self._header else 0
                self._sizes[column] = max(self._sizes[column], size, title)

    def _row(self, key: Hashable, cells: Sequence[str]) -> Strip:
        tone = self.rows.tone(key)
        style = look.DIM if self.stale else look.TONES[tone]
        style += look.BOLD if key in self._flashes else look.PLAIN
        if key == self.cursor_key and (self.has_focus or self.always_shows_cursor):
            style += _CURSOR
        elif key == self.cursor_key and self.underlines_cursor:
            style += _UNFOCUSED_CURSOR
        return self._line(look.mark(tone), cells, style)

    def _line(self, mark: str, cells: Sequence[str], style: Style) -> Strip:
        text = (" " * GAP).join(
            fit(printable(cells[column][:400]), width, self.headings[column].right)
            for column, width in self._pages[self._page].items()
        )
        return self._strip(f"{mark} {text}", style)

    def _strip(self, text: str, style: Style = look.PLAIN) -> Strip:
        return Strip([Segment(text, style)]).adjust_cell_length(self.size.width, style)

    def _placeholder(self) -> list[Strip]:
        wrapped = look.wrap(self.empty_text, max(self.size.width - 3, 1))
        return [self._strip(f"  {line}") for line in wrapped]

    def _show(self, strips: list[Strip]) -> None:
        before, self._strips = self._strips, strips
        for y in range(max(len(before), len(strips))):
            if before[y : y + 1] != strips[y : y + 1]:
                self.refresh(Region(0, y, self.size.width, 1))

    def _label(self) -> None:
        count = len(self.rows)
        parts = [f"{self._cursor + 1:,} of {count:,}"] if count > self.room else []
        if len(self._pages) > 1:
            parts.insert(0, f"←→ columns {self._page + 1}/{len(self._pages)}")
        if (label := "  ".join(parts) or None) != self.border_subtitle:
            self.border_subtitle = label

    def _place(self, position: int) -> None:
        self.pinned, self._cursor = False, position
        self._clamp_cursor()
        self.redraw()
        self.post_message(self.Moved())

    def action_step(self, rows: int) -> None:
        self._place(self._cursor + rows)

    def action_page(self, screens: int) -> None:
        self._top += screens * self.room
        self.action_step(screens * self.room)

    def action_column_page(self, direction: int) -> None:
        self._page = (self._page + direction) % len(self._pages)
        self.redraw()

    def on_resize(self) -> None:
        self.redraw()

    def watch_has_focus(self, focused: bool) -> None:
        super().watch_has_focus(focused)
        self.redraw()
