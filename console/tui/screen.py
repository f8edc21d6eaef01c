"""The main screen: the tabs, and what each key does to them."""

import socket
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.screen import Screen
from textual.widgets import Input

from neutop.commands.plan import Plan
from neutop.console.context import Context
from neutop.console.tui import bars, clipboard, details, keys
from neutop.console.tui.actions import ACTIONS
from neutop.console.tui.actions.action import Action
from neutop.console.tui.help import Help
from neutop.console.tui.navigation import Navigator
from neutop.console.tui.operation import Operation, OperationDialog
from neutop.console.tui.pane import Pane
from neutop.console.tui.saving import Saver
from neutop.console.tui.tabs import TABS
from neutop.console.tui.tabs.checks import ChecksTab
from neutop.console.tui.tabs.past_checks import PastChecksTab
from neutop.node.search import search
from neutop.node.session import Session
from neutop.node.views.view import Relation
from neutop.widgets import look
from neutop.widgets.chooser import Chooser
from neutop.widgets.dialog import Dialog
from neutop.widgets.form import Field, Form
from neutop.widgets.label import Label
from neutop.widgets.line import Line
from neutop.widgets.text import printable

T = TypeVar("T")
_WIDE = 150
_MESSAGE_SECONDS = 4


class MainScreen(Screen[None]):
    AUTO_FOCUS = None
    KEYS: tuple[keys.Key, ...] = keys.KEYS

    def __init__(self, context: Context, session: Session, keymap: Mapping[str, str]) -> None:
        super().__init__()
        self.context, self.session, self._keymap = context, session, keymap
        tabs = [PastChecksTab if context.elsewhere and tab is ChecksTab else tab for tab in TABS]
        self.navigator = Navigator([tab(session) for tab in tabs])
        self._host, self._mark = ("", "COPY") if context.elsewhere else (socket.gethostname(), "")
        self._saver = None if context.elsewhere else Saver(self, session.engine, self.say)
        self.operations: list[Operation] = []
        self._header, self._tab_bar, self._footer = Line(), Line(), Line()
        self._side = Label(id="side", classes="box")
        self._side.border_title = "Details"
        self._input = Input(
            placeholder="word  key=value  a|b  !word", compact=True, select_on_focus=False
        )
        self._filter_bar = Horizontal(
            Label(look.safe(("Filter", look.KEY))), self._input, id="filter"
        )
        self._message = "", 0.0
        for key in self.KEYS:
            # With priority it acts at once, so that text typed straight after lands in the filter.
            self._bindings.bind(keymap[key.name], key.name, priority=key.name == "filter")
        for action in ACTIONS:
            self._bindings.bind(keymap[action.name], f"act('{action.name}')")
        for tab in filter(lambda tab: tab.key, TABS):
            self._bindings.bind(tab.key, f"tab('{tab.key}')")

    @property
    def pane(self) -> Pane:
        return self.navigator.tab.current

    def compose(self) -> ComposeResult:
        yield from (self._header, self._tab_bar)
        yield Horizontal(*self.navigator.tabs, self._side, id="body")
        yield from (self._filter_bar, self._footer)

    def on_mount(self) -> None:
        self._arrive()

    def on_resize(self) -> None:
        self._side.display = self.size.width >= _WIDE
        self.call_after_refresh(self.tick)

    def on_screen_resume(self) -> None:
        self.tick()

    def pump(self) -> None:
        self.session.pump()

    def sync(self) -> None:
        """After the engine has changed."""
        self.navigator.tab.sync()
        if self._side.display:
            row = self.pane.row
            pairs = details.facts(self.session.node, self.pane.view, row) if row else []
            self._side.set(details.as_text(pairs, self._side.size.width))
        self._footer.set(self._footer_text())

    def tick(self) -> None:
        """Once a second."""
        for operation in [each for each in self.operations if each.started and not each.running]:
            self.operations.remove(operation)
            self.session.refresh()
            if self.is_active and (outcome := operation.outcome):
                self.say(f"Job {outcome.job_id} {outcome.state}: {outcome.text}")
        self.sync()
        self.navigator.tab.tick()
        width = self.app.size.width - 2
        node, paused = self.session.node, self.session.paused
        self._header.set(bars.header(node, width, self._host, self._mark, paused=paused))
        self._tab_bar.set(bars.tab_bar(self.navigator.tabs, self.navigator.tab, width))

    def _footer_text(self) -> Text:
        if time.monotonic() < self._message[1]:
            return look.safe((self._message[0], look.BOLD))
        if self._input.has_focus:
            return look.hints(("enter", "keep the filter"), ("esc", "clear it"))
        return bars.footer(self._hints(), self._named("help", "quit"), self.app.size.width - 2)

    def _named(self, *names: str) -> list[tuple[str, str]]:
        labels = {key.name: key.label for key in self.KEYS}
        labels |= {action.name: action.label for action in ACTIONS}
        return [(keys.shown(self._keymap[name]), labels[name]) for name in names]

    def _hints(self) -> list[tuple[str, str]]:
        usable = [action.name for action in self._actions() if not self._why_not(action)]
        back = ["back"] * self.navigator.can_go_back
        rest = "filter", "find", "sort", "copy", "actions", "pause", "logs"
        modes = [(refusal, "")] if (refusal := self.context.runner().refusal) else []
        if self.session.paused:
            modes.append(("PAUSED", f"({keys.shown(self._keymap['pause'])} resumes)"))
        return modes + self._named(*usable, "open", *back, *rest)

    def _arrive(self) -> None:
        """Makes the screen show where the navigator is."""
        current = self.navigator.tab
        for tab in self.navigator.tabs:
            tab.display = tab is current
        with self._input.prevent(Input.Changed):
            self._input.value = current.filter
        self._filter_bar.display = bool(current.filter)
        self._input.can_focus = False
        self.set_focus(current.current)
        self.session.show(())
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
        self._arrive()

    def _open(self, dialog: Dialog[T], then: Callable[[T], None]) -> None:
        self.app.push_screen(dialog, lambda answer: None if answer is None else then(answer))

    def _follow(self, relation: Relation) -> None:
        self.navigator.follow(relation)
        self._arrive()

    def _actions(self) -> list[Action]:
        return [action for action in ACTIONS if self.pane.view.name in action.views]

    def _why_not(self, action: Action) -> str | None:
        """Even making a plan would read the live node."""
        elsewhere = self.context.elsewhere
        return f"this is {elsewhere}, not the node" if elsewhere else action.why_not(self.pane.row)

    def say(self, text: str, seconds: float = _MESSAGE_SECONDS) -> None:
        self._message = text, time.monotonic() + seconds
        self.sync()

    def operate(
        self, make_plan: Callable[[], Plan], refused: Callable[[], None] | None = None
    ) -> None:
        operation = Operation(make_plan, self.context.runner())
        self.operations.append(operation)
        self.session.paused = False

        def closed(_: None) -> None:
            if not operation.started:
                self.operations.remove(operation)
                if operation.faults and refused:
                    refused()

        self.app.push_screen(OperationDialog(operation), closed)

    def ask(
        self, title: str, fields: Sequence[Field], make_plan: Callable[[dict[str, Any]], Plan]
    ) -> None:
        def answered(answers: dict[str, Any]) -> None:
            filled = [replace(field, value=answers[field.name]) for field in fields]
            self.operate(partial(make_plan, answers), lambda: self.ask(title, filled, make_plan))

        self._open(Form(title, fields), answered)

    def action_tab(self, key: str) -> None:
        self.navigator.open(next(tab for tab in self.navigator.tabs if tab.key == key))
        self._arrive()

    def action_act(self, name: str) -> None:
        for action in self._actions():
            if action.name == name:
                if reason := self._why_not(action):
                    self.say(f"Cannot {action.label}: {reason}.")
                else:
                    action.start(self, self.pane.row)

    def action_actions(self) -> None:
        choices = [
            (keys.shown(self._keymap[a.name]), f"{a.help} (no: {why})" if why else a.help, a.name)
            for a in self._actions()
            for why in [self._why_not(a)]
        ]
        if choices:
            self._open(Chooser("Actions", choices), self.action_act)
        else:
            self.say("Nothing can be changed from this table.")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "filter" or self.focused is not self._input

    def action_filter(self) -> None:
        self._filter_bar.display = self._input.can_focus = True
        self.set_focus(self._input)
        self._input.action_end()

    def action_open(self) -> None:
        child = self.navigator.tab.child_of(self.pane)
        if child and len(child.rows) and not child.filter:
            self.navigator.tab.current = child
            self._arrive()
        else:
            self.action_details()

    def action_details(self) -> None:
        self.sync()
        if self.pane.row:
            dialog = details.Details(self.session.engine, self.pane.view, self.pane.cursor_key)
            self._open(dialog, self._follow)

    def action_back(self) -> None:
        if self.navigator.tab.filter or not self._input.has_focus:
            self.navigator.back()
        self._arrive()

    def action_find(self) -> None:
        def find(text: str) -> list[tuple[str, str, Relation]]:
            return [(kind, it.label, it) for kind, it in search(self.session.node, text)]

        self._open(Chooser("Find", search=find), self._follow)

    def action_logs(self) -> None:
        if self.pane.view.name != "logs":
            self._follow(Relation("", "logs"))

    def action_sort(self) -> None:
        pane, columns = self.pane, self.pane.view.columns

        def sort(name: str) -> None:
            biggest_first = bool(name) and columns[name].number
            pane.sort = name or None, not pane.sort[1] if name == pane.sort[0] else biggest_first
            pane.pinned = True
            self.tick()

        choices = [(columns[name].title, columns[name].help, name) for name in pane.names]
        self._open(Chooser("Sort by", [*choices, ("Default", "The usual order", "")]), sort)

    def action_copy(self) -> None:
        if row := self.pane.row:
            pairs = [
                (n, printable(v)) for n, v in details.facts(self.session.node, self.pane.view, row)
            ]
            whole = "\n".join(f"{name}: {value}" for name, value in pairs)
            choices = [("the whole row", "", whole), *((n, value, value) for n, value in pairs)]
            self._open(
                Chooser("Copy", choices), lambda text: self.say(clipboard.copy(self.app, text))
            )

    def action_pause(self) -> None:
        self.session.paused = not self.session.paused
        self.pump()
        self.tick()

    def action_refresh(self) -> None:
        for source in self.session.sources:
            source.retry()
        self.say("Asking every source again.")

    def action_save(self) -> None:
        if self._saver:
            self._saver.save()
        else:
            self.say(f"Cannot save: this is {self.context.elsewhere}, not the node.")

    def action_help(self) -> None:
        named = [(each.name, each.help) for each in self.KEYS] + [(a.name, a.help) for a in ACTIONS]
        listed = [(keys.shown(self._keymap[name], every=True), text) for name, text in named]
        self.app.push_screen(Help([*keys.NAVIGATION, *listed], self.pane.view))

    def action_quit(self) -> None:
        if any(operation.running for operation in self.operations):
            choices = [
                ("Stay", "and let it finish", False),
                ("Quit", "it stops, and can be resumed", True),
            ]
            self._open(
                Chooser("A job is running", choices), lambda sure: self.app.exit() if sure else None
            )
        else:
            self.app.exit()
