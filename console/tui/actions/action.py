"""How something that the user can do from a row is declared."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from rich.text import Text
from textual.app import App

from neutop.commands.checks.board import Board
from neutop.commands.jobs.plan import Plan
from neutop.console.context import Context
from neutop.node.common.errors import BadInput
from neutop.node.engine.state import Node
from neutop.node.feed.feed import Feed
from neutop.widgets.form import Field


class ActionScreen(Protocol):
    """The part of the main screen that an action may use."""

    context: Context
    feed: Feed
    board: Board

    @property
    def app(self) -> App[Any]: ...

    def operate(self, make_plan: Callable[[], Plan]) -> None:
        """Shows the plan, asks for confirmation, and runs it."""

    def ask(
        self, title: str, fields: Sequence[Field], make_plan: Callable[[dict[str, Any]], Plan]
    ) -> None:
        """A form, and then ``operate``. If the plan fails, the form opens again, filled in."""

    def show(self, title: str, text: Callable[[int], Text]) -> None: ...
    def say(self, text: str) -> None: ...


@dataclass
class Action:
    """Decorates the function that starts it. That gets the screen and the row under the cursor,
    which is None in an empty table."""

    name: str
    """Its name in the settings file."""
    key: str
    label: str
    help: str
    views: tuple[str, ...]
    why_not: Callable[[Node, Any], str | None] = lambda node, row: None
    only_reads: bool = False
    """It also works on a replay, a copy or a file."""

    def __call__(self, start: Callable[[ActionScreen, Any], None]) -> "Action":
        self.start = start
        return self


def file_field(help: str) -> Field:
    return Field("file", "Or a file", "", help, is_file=True)


def file_path(answer: str) -> str:
    if answer.strip() == "-":
        raise BadInput("the console cannot read standard input; name a file")
    return os.path.expanduser(answer.strip())
