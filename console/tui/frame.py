"""The main screen's parts, which follow the engine and the navigator."""

import socket
import time
from collections.abc import Mapping

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.screen import Screen
from textual.widgets import Input

from neutop.commands.checks.board import Board
from neutop.console.context import Context
from neutop.console.operation import Operation
from neutop.console.tui import bars, details, keys
from neutop.console.tui.actions import ACTIONS
from neutop.console.tui.actions.action import Action
from neutop.console.tui.navigation import Navigator
from neutop.console.tui.pane import Pane
from neutop.console.tui.tabs import make_tabs
from neutop.console.tui.tabs.checks import ChecksTab, PastChecksTab
from neutop.console.tui.tabs.overview import OverviewTab
from neutop.console.tui.tabs.tab import Tab
from neutop.console.tui.tabs.tables import JobsTab
from neutop.console.wording import ending
from neutop.node.feed.feed import Feed
from neutop.widgets import look
from neutop.widgets.label import Label
from neutop.widgets.line import Line

_WIDE = 150
_MESSAGE_SECONDS = 4


class Frame(Screen[None]):
    AUTO_FOCUS = None
    KEYS: tuple[keys.Key, ...] = keys.KEYS

    def __init__(self, context: Context, feed: Feed, keymap: Mapping[str, str]) -> None:
        super().__init__()
        self.context, self.feed, self.keymap = context, feed, keymap
        self.board = Board(context.discovery)
        if context.elsewhere:
            checks: Tab = PastChecksTab(feed)
            self._host, self._mark = "", "COPY"
        else:
            checks = ChecksTab(feed, self.board, context.runner())
            self._host = socket.gethostname()
            self._mark = "FILE" if context.options.names_a_database_file else ""
        self.navigator = Navigator(make_tabs(feed, checks))
        self.operations: list[Operation] = []
        self._header, self._tab_bar, self._footer = Line(), Line(), Line()
        self._side = Label(id="side", classes="box")
        self._side.border_title = "Details"
        self._input = Input(
            placeholder="word  key=value  a|b  !word", compact=True, select_on_focus=False
        )
        prompt = Label(look.safe(("Filter", look.KEY)))
        self._filter_bar = Horizontal(prompt, self._input, id="filter")
        self._message = "", 0.0

    @property
    def pane(self) -> Pane:
        return self.navigator.tab.current

    @property
    def is_calm(self) -> bool:
        """It shows the overview, and nothing there changes each second."""
        is_overview = self.is_active and isinstance(self.navigator.tab, OverviewTab)
        return is_overview and not self.operations and self.feed.is_calm

    def compose(self) -> ComposeResult:
        yield from (self._header, self._tab_bar)
        yield Horizontal(*self.navigator.tabs, self._side, id="body")
        yield from (self._filter_bar, self._footer)

    def on_mount(self) -> None:
        self._show_current_tab()

    def on_resize(self) -> None:
        self._side.display = self.size.width >= _WIDE
        self.call_after_refresh(self.tick)

    def on_screen_resume(self) -> None:
        self.tick()

    def pump(self) -> None:
        self.feed.pump()

    def sync(self) -> None:
        """After the engine has changed."""
        self.navigator.tab.sync()
        if self._side.display:
            node, view, row = self.feed.node, self.pane.view, self.pane.row
            pairs = []
            if row:
                pairs = [details.outage_warning(node, view), *details.values(node, view, row)]
            self._side.set(look.labelled(pairs, self._side.size.width))
        self._footer.set(self._footer_text())

    def tick(self) -> None:
        """Once a second."""
        for operation in [each for each in self.operations if each.started and not each.running]:
            self.operations.remove(operation)
            self.feed.refresh()
            if self.is_active and (outcome := operation.outcome):
                self.say(ending(outcome))
        self.sync()
        self.navigator.tab.tick()
        shown = (pane for pane in self.navigator.tab.panes if not pane.has_class("hidden"))
        self.feed.want({topic for pane in shown for topic in pane.view.wants})
        width = self.app.size.width - 2
        node, paused = self.feed.node, self.feed.paused
        self._header.set(bars.header(node, width, self._host, self._mark, paused=paused))
        self._tab_bar.set(bars.tab_bar(self.navigator.tabs, self.navigator.tab, width))

    def _footer_text(self) -> Text:
        if time.monotonic() < self._message[1]:
            return look.safe((self._message[0], look.BOLD))
        if self._input.has_focus:
            return look.hints(("enter", "keep the filter"), ("esc", "clear it"))
        last = tuple(self._hints_for("help", "quit"))
        return bars.footer(tuple(self._hints()), last, self.app.size.width - 2)

    def _hints_for(self, *names: str) -> list[tuple[str, str]]:
        labels = {key.name: key.label for key in self.KEYS}
        labels |= {action.name: action.label for action in ACTIONS}
        return [(keys.shown(self.keymap[name]), labels[name]) for name in names]

    def _hints(self) -> list[tuple[str, str]]:
        back = ["back"] if self.navigator.can_go_back else []
        table = ["open", *back, "filter", "find", "sort", "copy"]
        table = [*back, "find"] if self.pane.has_class("hidden") else table
        menu = ["actions"] if self._actions() else []
        refusal = None if self._mark else self.context.runner().refusal  # The header has the mark.
        modes = [(refusal, "")] if refusal else []
        if any(operation.running for operation in self.operations):
            modes.append(("JOB RUNNING", f"(tab {JobsTab.key})"))
        if self.feed.paused:
            modes.append(("PAUSED", f"({keys.shown(self.keymap['pause'])} resumes)"))
        return modes + self._hints_for(*self._usable_actions(), *table, *menu, "pause", "logs")

    def _show_current_tab(self) -> None:
        current = self.navigator.tab
        for tab in self.navigator.tabs:
            tab.display = tab is current
        with self._input.prevent(Input.Changed):
            self._input.value = current.filter
        self._filter_bar.display = bool(current.filter)
        self._input.can_focus = False
        self.set_focus(current.current)
        self.feed.show(())
        self.tick()
        self.call_after_refresh(self.tick)

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if isinstance(event.widget, Pane) and event.widget is self.focused:
            self.navigator.tab.current = event.widget
        self.sync()

    def on_virtual_table_moved(self) -> None:
        self.sync()

    def on_input_changed(self, event: Input.Changed) -> None:
        tab = self.navigator.tab
        self.navigator.set_filter(event.value.strip())
        self.sync()
        # The cursor goes to where the matches are.
        other = tab.child_of(tab.current) or (tab.current.under and tab.current.under[0])
        if other and len(other.rows) and not len(tab.current.rows):
            tab.current = other

    def on_input_submitted(self) -> None:
        self._show_current_tab()

    def _actions(self) -> list[Action]:
        return [action for action in ACTIONS if self.pane.view.name in action.views]

    def _usable_actions(self) -> list[str]:
        return [action.name for action in self._actions() if not self._why_not(action)]

    def _why_not(self, action: Action) -> str | None:
        # Even a plan is refused, because making it would read the live node.
        if (other := self.context.not_the_node) and not action.only_reads:
            return f"this is {other}, not the node"
        return action.why_not(self.feed.node, self.pane.row)

    def say(self, text: str, seconds: float = _MESSAGE_SECONDS) -> None:
        self._message = text, time.monotonic() + seconds
        self.sync()
