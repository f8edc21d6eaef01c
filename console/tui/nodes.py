"""The list of several nodes, and of their findings."""

import os
import select
import signal
import sys
import threading
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from rich.console import Console
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType

from neutop.console.tui import keys, settings
from neutop.node.common.clock import HOST_CLOCK
from neutop.node.engine.rows import Column
from neutop.widgets import look
from neutop.widgets.chooser import Chooser
from neutop.widgets.columns import Heading
from neutop.widgets.line import Line
from neutop.widgets.table import VirtualTable
from neutop.widgets.text_dialog import TextDialog

Row = dict[str, Any]
Table = tuple[Mapping[str, Column], list[Row]]
_TONES = {"ok": None, "info": None, "starting": None, "warning": "warn", "unknown": "warn"}
_NOTE_SECONDS = 15
_KEYS = {
    "open": "open the node",
    "details": "details",
    "refresh": "retry",
    "quit": "quit",
}


class Source(NamedTuple):
    nodes: Callable[[], Table]
    findings: Callable[[], Table]
    changed: threading.Event
    retry: Callable[[], None]


class _Rows:
    def __init__(self, columns: Mapping[str, Column], rows: Sequence[Row]) -> None:
        self._columns, self.by_key = columns, dict[Hashable, Row]()
        for row in rows:
            key = (row["code"], row["subject"], row["nodes"][0]) if "code" in row else row["node"]
            self.by_key[(key, len(self.by_key)) if key in self.by_key else key] = row
        self._keys = list(self.by_key)
        self._positions = {key: position for position, key in enumerate(self._keys)}

    def __len__(self) -> int:
        return len(self._keys)

    def key_at(self, position: int) -> Hashable:
        return self._keys[position]

    def position(self, key: Hashable) -> int | None:
        return self._positions.get(key)

    def cells(self, key: Hashable) -> list[str]:
        return [it.show(self.by_key[key][name], HOST_CLOCK) for name, it in self._columns.items()]

    def tone(self, key: Hashable) -> str | None:
        row = self.by_key[key]
        return _TONES.get(row.get("severity") or row["state"], "bad")


class _Pane(VirtualTable):
    def __init__(self, title: str, table: Callable[[], Table]) -> None:
        self._table = table
        self._columns = {name: column for name, column in table()[0].items() if column.title}
        super().__init__([Heading(it.title, it.number, it.drop) for it in self._columns.values()])
        self.by_key: dict[Hashable, Row] = {}
        self.add_class("box")
        self.border_title = title

    def sync(self) -> None:
        rows = self.rows = _Rows(self._columns, self._table()[1])
        self.by_key = rows.by_key
        self.redraw()


class NodesApp(App[str]):
    CSS_PATH = "app.tcss"
    CSS = """
    _Pane.box { height: 1fr; padding: 0; }
    _Pane.box:focus { border: round ansi_cyan; border-title-style: bold; }
    .plain _Pane.box:focus { border: solid ansi_cyan; }
    """
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(key.default, key.name, id=key.name) for key in keys.KEYS if key.name in _KEYS
    ]
    crash: BaseException | None = None

    def __init__(self, source: Source, theme: str | None, selected: str | None, note: str) -> None:
        super().__init__(ansi_color=True)
        chosen = settings.load()
        light = (theme or chosen.theme or settings.terminal_theme()) == "light"
        if light:
            look.use_light_colours()
        self.theme, self.animation_level = "ansi-light" if light else "ansi-dark", "none"
        # Textual's crash report prints local variables, and this process has credentials.
        self.error_console = Console(quiet=True)
        self.set_class(look.glyphs().plain, "plain", update=False)
        self._keys = chosen.keys or keys.default_keys()
        self._source, self._selected = source, selected
        self._note = note, time.monotonic() + _NOTE_SECONDS
        self._list = _Pane("Nodes", source.nodes)
        self._findings = _Pane("Findings", source.findings)
        self._header, self._message, self._footer = Line(), Line(), Line()

    def compose(self) -> ComposeResult:
        yield from (self._header, self._list, self._findings, self._message, self._footer)

    def on_ready(self) -> None:
        self.set_keymap({name: self._keys[name] for name in _KEYS})
        hints = [(keys.shown(self._keys[name]), label) for name, label in _KEYS.items()]
        self._footer.set(look.hints(hints[0], ("tab", "other table"), *hints[1:]))
        self._source.changed.set()
        self._tick()
        self._list.focus()
        self._list.select(self._selected)
        self.set_interval(0.5, self._tick)

    def _tick(self) -> None:
        if _terminal_has_closed():  # Textual does not notice that, and would never exit.
            os._exit(128 + signal.SIGHUP)
        note, until = self._note
        self._message.display = bool(note) and time.monotonic() < until
        self._message.set(look.safe((note, look.BOLD)))
        if not self._source.changed.is_set():
            return
        self._source.changed.clear()
        self._list.sync()
        states = [row["state"] for row in self._list.by_key.values()]
        counts = ", ".join(f"{states.count(state)} {state}" for state in dict.fromkeys(states))
        self._header.set(look.safe(("neutop", look.KEY), f" {len(states)} nodes: {counts}"))
        is_whole = set(states) == {"ok"}
        self._findings.empty_text = f"No fault found{'' if is_whole else ' so far'}."
        self._findings.sync()

    @property
    def _row(self) -> Row | None:
        pane = self._findings if self._findings.has_focus else self._list
        return pane.by_key.get(pane.cursor_key)

    def action_open(self) -> None:
        if (row := self._row) is None or len(self.screen_stack) > 1:
            return
        names = row.get("nodes") or [row["node"]]
        if len(names) == 1:
            self.exit(names[0])
        else:
            chooser = Chooser("Open a node", [(name, "", name) for name in names])
            self.push_screen(chooser, lambda name: self.exit(name) if name else None)

    def action_details(self) -> None:
        if (row := self._row) is None or len(self.screen_stack) > 1:
            return
        pairs = [
            (key, str(each))
            for key, value in row.items()
            if key not in ("nodes", "since") and value is not None
            for each in (value if isinstance(value, tuple) else (value,))
        ]
        self.push_screen(TextDialog("Details", lambda width: look.labelled(pairs, width)))

    def action_refresh(self) -> None:
        self._source.retry()
        self._note = "Connecting again to the nodes that gave no answer.", time.monotonic() + 4

    def bell(self) -> None:
        """Textual has no hook for a crash, but calls this in its ``except`` block."""
        self.crash = self.crash or sys.exc_info()[1]
        super().bell()


def _terminal_has_closed() -> bool:
    poll = select.poll()
    poll.register(0, select.POLLHUP)
    return bool(poll.poll(0))


def choose(source: Source, theme: str | None, selected: str | None, note: str) -> str | None:
    """The node to open, or None to quit."""
    app = NodesApp(source, theme, selected, note)
    signal.signal(signal.SIGTERM, lambda *_: app.exit())
    name = app.run(mouse=False)
    if app.crash:
        raise app.crash
    return name
