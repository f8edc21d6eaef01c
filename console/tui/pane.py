"""A view on screen."""

from collections.abc import Collection, Hashable, Sequence
from typing import Any

from rich.cells import cell_len

from neutop.node.common import units
from neutop.node.feed.feed import Feed
from neutop.node.views.listing import Listing
from neutop.node.views.view import View
from neutop.widgets import charts, look
from neutop.widgets.columns import Heading, fit
from neutop.widgets.table import VirtualTable

_STEP = 0.015
_NAMING = "name", "method", "ip", "title", "subject", "router"
"""The columns by which people tell rows apart."""


class _ViewRows:
    def __init__(self, listing: Listing[Any], names: Sequence[str], blank: str | None) -> None:
        self._listing, self._names, self._blank = listing, names, blank
        self.key_at, self.position = listing.key_at, listing.position

    def __len__(self) -> int:
        return len(self._listing)

    def cells(self, key: Hashable) -> list[str]:
        row, columns = self._listing.row(key), self._listing.view.columns
        clock, blank = self._listing.clock, self._blank
        cells = ["" if n == blank else columns[n].show(getattr(row, n), clock) for n in self._names]
        if row and "trend" in self._names:
            cells[self._names.index("trend")] = charts.sparkline(row.trend, len(row.trend))
        return cells

    def tone(self, key: Hashable) -> str | None:
        return self._listing.view.tone(self._listing.row(key))


class Pane(VirtualTable):
    def __init__(
        self,
        feed: Feed,
        view: View[Any],
        title: str,
        *,
        under: "tuple[Pane, str] | None" = None,
        only: Collection[str] = (),
        newest_first: bool = False,
        header: bool = True,
        id: str | None = None,
    ) -> None:
        """``under`` is the pane above, and this view's column that holds that pane's keys.
        With ``newest_first``, the cursor stays on the top row until it is moved.
        A view's second pane needs an ``id``; relations lead to the one without."""
        columns = {n: c for n, c in view.columns.items() if (n in only if only else c.title)}
        headings = [Heading(c.title, c.number, c.drop, n in _NAMING) for n, c in columns.items()]
        super().__init__(headings, header=header, id=id or view.name)
        self.view, self.under, self.names = view, under, list(columns)
        self.filter = ""
        self.sort: tuple[str | None, bool] = None, False
        self._feed, self._heading, self._newest_first = feed, title, newest_first
        self._listing: Listing[Any] | None = None
        self._listing_options: tuple[object, ...] = ()
        self._caption, self._has_next_step = "", False
        self.no_rows = view.empty
        self.incomplete = False
        """Rows may still come, so an empty table does not mean that there are none."""

    @property
    def row(self) -> Any:
        """The row under the cursor, or None."""
        return self._listing.row(self.cursor_key) if self._listing else None

    def sync(self) -> None:
        # A filter looks through all rows, and not only those under the pane above.
        under = None if self.filter else self.under
        scope = (under[1], under[0].cursor_key) if under else None
        before = self.stale, self.empty_text
        if self._listing is not None and self._listing_options == (self.filter, scope, self.sort):
            was_whole, changed = self._listing.is_whole, self._listing.sync()
            self._describe()
            if changed or self.flashing or before != (self.stale, self.empty_text):
                self.redraw(changed if was_whole else ())
        else:
            self._listing_options = self.filter, scope, self.sort
            engine, (sort, reverse) = self._feed.engine, self.sort
            self._listing = Listing(
                engine,
                self.view,
                filter=self.filter,
                scope=scope,
                sort=sort,
                reverse=reverse,
                step=_STEP,
            )
            self._describe()
            self.pinned |= self._listing.position(self.cursor_key) is None
            self.load(_ViewRows(self._listing, self.names, scope[0] if scope else None))
        # Rows arrive in no order at first, so the cursor stays on top until all are read.
        settled = self._feed.is_settled(self.view.needs + self.view.uses)
        if not self._listing.is_whole:
            self._continue_soon()
        elif len(self.rows) and not self._newest_first and settled:
            self.pinned = False

    def _continue_soon(self) -> None:
        """A very large table is filtered and sorted in steps, so that keys work between them."""

        def step() -> None:
            self._has_next_step = False
            if self.region.area:
                self.sync()

        if not self._has_next_step:
            self._has_next_step = True
            self.set_timer(_STEP / 3, step)

    def _describe(self) -> None:
        node = self._feed.node
        outage = self.view.outage(node)
        self.stale = outage is not None and outage.state == "stale"
        self.empty_text = "No row matches the filter." if self.filter else self.no_rows
        is_busy = self._listing is not None and not self._listing.is_whole
        self.empty_text = "Looking..." if self.incomplete or is_busy else self.empty_text
        title, warning = self._heading, ""
        if self.under and not self.filter and (above := self.under[0].row):
            title += f" {self.under[0].view.columns[above._fields[0]].show(above[0], node.clock)}"
        elif self.under:
            title = title.rpartition(" ")[0]
        if self.sort[0]:
            title += f", by {self.view.columns[self.sort[0]].title} {'↓' if self.sort[1] else '↑'}"
        if outage and outage.state == "starting":
            self.empty_text = "Reading..."
        elif outage:
            self.empty_text = f"Unknown: {outage.reason}. {outage.remedy}"
            age = f" for {units.age(node.now - outage.since)}" if self.stale else ""
            warning = f"{outage.source} {outage.state}{age}: "
        # The findings and the sources have rows that say what is incomplete.
        reasons = self.view.incomplete(node) if self.view.needs and not outage else []
        note = " (looking...)" if is_busy else f" (incomplete: {reasons[0]})" if reasons else ""
        # Textual would cut it with a glyph that a node's own console does not have.
        if note and 0 < (room := self.size.width - 4 - cell_len(warning + title)) < cell_len(note):
            note = fit(note, room)
        if warning + title + note != self._caption:
            self._caption = warning + title + note
            bad = look.TONES["bad"] + look.BOLD
            self.border_title = look.safe((warning, bad), title, (note, look.TONES["warn"]))
