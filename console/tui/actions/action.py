"""How something that the user can do from a row is declared."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from neutop.commands.jobs.plan import Plan
from neutop.console.context import Context
from neutop.node.engine.state import Node
from neutop.node.feed.feed import Feed
from neutop.widgets.form import Field


class Host(Protocol):
    """What an action may use of the screen."""

    context: Context
    feed: Feed

    def operate(self, make_plan: Callable[[], Plan]) -> None:
        """Opens the plan, asks, and runs it."""

    def ask(
        self, title: str, fields: Sequence[Field], make_plan: Callable[[dict[str, Any]], Plan]
    ) -> None:
        """A form, and then ``operate``. If the plan fails, the form comes back as it was."""

    def say(self, text: str) -> None: ...


@dataclass(frozen=True, kw_only=True)
class Action:
    name: str
    """Its name in the settings file."""
    key: str
    label: str
    help: str
    views: tuple[str, ...]
    start: Callable[[Host, Any], None]
    """Given the row under the cursor, which is None in an empty table."""
    why_not: Callable[[Node, Any], str | None] = lambda node, row: None
