"""The main screen: what each key does."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, TypeVar

from rich.text import Text
from textual.binding import Binding, BindingType

from neutop.commands.jobs.plan import Plan
from neutop.console.context import Context
from neutop.console.operation import Operation
from neutop.console.tui import clipboard, details, keys
from neutop.console.tui.actions import ACTIONS
from neutop.console.tui.frame import Frame
from neutop.console.tui.help import help_text
from neutop.console.tui.operation import OperationDialog
from neutop.console.tui.saving import Saver
from neutop.node.feed.feed import Feed
from neutop.node.views.search import search
from neutop.node.views.view import Relation
from neutop.widgets.chooser import Chooser
from neutop.widgets.dialog import Dialog
from neutop.widgets.form import Field, Form
from neutop.widgets.text import printable
from neutop.widgets.text_dialog import TextDialog

T = TypeVar("T")


class MainScreen(Frame):
    BINDINGS: ClassVar[list[BindingType]] = [
        # With priority it acts at once, so that the text typed next goes into the filter.
        *(Binding(k.default, k.name, id=k.name, priority=k.name == "filter") for k in keys.KEYS),
        *(Binding(action.key, f"act('{action.name}')", id=action.name) for action in ACTIONS),
        *(Binding(digit, f"tab('{digit}')") for digit in "1234567890"),
    ]

    def __init__(self, context: Context, feed: Feed, keymap: Mapping[str, str]) -> None:
        super().__init__(context, feed, keymap)
        self._saver = None if context.elsewhere else Saver(self, feed.engine, self.say)

    def _open(self, dialog: Dialog[T], then: Callable[[T], None]) -> None:
        self.app.push_screen(dialog, lambda answer: None if answer is None else then(answer))

    def _follow(self, relation: Relation) -> None:
        self.navigator.follow(relation)
        self._show_current_tab()

    def operate(
        self, make_plan: Callable[[], Plan], on_failed_plan: Callable[[], None] | None = None
    ) -> None:
        operation = Operation(make_plan, self.context.runner())
        self.operations.append(operation)
        self.feed.paused = False

        def closed(_: None) -> None:
            if not operation.started:
                self.operations.remove(operation)
                if operation.faults and on_failed_plan:
                    on_failed_plan()

        self.app.push_screen(OperationDialog(operation), closed)

    def ask(
        self, title: str, fields: Sequence[Field], make_plan: Callable[[dict[str, Any]], Plan]
    ) -> None:
        def answered(answers: dict[str, Any]) -> None:
            filled = [replace(field, value=answers[field.name]) for field in fields]
            self.operate(partial(make_plan, answers), lambda: self.ask(title, filled, make_plan))

        self._open(Form(title, fields, "show the plan"), answered)

    def show(self, title: str, text: Callable[[int], Text]) -> None:
        self.app.push_screen(TextDialog(title, text))

    def action_tab(self, key: str) -> None:
        self.navigator.open(next(tab for tab in self.navigator.tabs if tab.key == key))
        self._show_current_tab()

    def action_act(self, name: str) -> None:
        for action in self._actions():
            if action.name == name:
                if reason := self._why_not(action):
                    self.say(f"Cannot {action.label}: {reason}.")
                else:
                    action.start(self, self.pane.row)

    def action_actions(self) -> None:
        choices = []
        for action in self._actions():
            why = self._why_not(action)
            text = f"{action.help} (not possible: {why})" if why else action.help
            choices.append((keys.shown(self.keymap[action.name]), text, action.name))
        if choices:
            self._open(Chooser("Actions", choices), self.action_act)
        else:
            self.say("This table has no actions.")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "tab":  # Settings files may use 0, which had no tab in the first release.
            return not any(parameters[0] in each.split(",") for each in self.keymap.values())
        return action != "filter" or self.focused is not self._input

    def action_filter(self) -> None:
        self._filter_bar.display = self._input.can_focus = True
        self.set_focus(self._input)
        self._input.action_end()

    def action_open(self) -> None:
        child = self.navigator.tab.child_of(self.pane)
        if child and len(child.rows) and not child.filter:
            self.navigator.tab.current = child
            self._show_current_tab()
        else:
            self.action_details()

    def action_details(self) -> None:
        self.sync()
        if self.pane.row:
            dialog = details.dialog(self.feed.node, self.pane.view, self.pane.cursor_key)
            self._open(dialog, self._follow)

    def action_back(self) -> None:
        if self.navigator.tab.filter or not self._input.has_focus:
            self.navigator.back()
        self._show_current_tab()

    def action_find(self) -> None:
        def find(text: str) -> list[tuple[str, str, Relation]]:
            return [(kind, it.label, it) for kind, it in search(self.feed.node, text)]

        self._open(Chooser("Find", search=find, hint="A name, id, MAC or address"), self._follow)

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
            values = details.values(self.feed.node, self.pane.view, row)
            choices = [(name, printable(value), printable(value)) for name, value in values]
            everything = "\n".join(f"{name}: {value}" for name, value, _ in choices)
            dialog = Chooser("Copy", [("all values", "", everything), *choices])
            self._open(dialog, lambda text: self.say(clipboard.copy(self.app, text)))

    def action_pause(self) -> None:
        self.feed.paused = not self.feed.paused
        self.pump()
        self.tick()

    def action_refresh(self) -> None:
        self.feed.retry()
        self.say("Asking every source again.")

    def action_save(self) -> None:
        if self._saver:
            self._saver.save()
        else:
            self.say(f"Cannot save: this is {self.context.elsewhere}, not the node.")

    def action_help(self) -> None:
        named = [(each.name, each.help) for each in self.KEYS] + [(a.name, a.help) for a in ACTIONS]
        listed = [(keys.shown(self.keymap[name], every=True), text) for name, text in named]
        self.show("Help", partial(help_text, [*keys.NAVIGATION, *listed], self.pane.view))

    def action_quit(self) -> None:
        if any(operation.running for operation in self.operations):
            stay = "Stay", "and let it finish", None
            stop = "Quit", "the job stops, and can be resumed", True
            self._open(Chooser("A job is running", [stay, stop]), lambda _: self.app.exit())
        else:
            self.app.exit()
