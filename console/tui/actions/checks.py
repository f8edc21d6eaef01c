"""Running sanity checks."""

from typing import Any

from neutop.console.tui.actions.action import Action, ActionScreen
from neutop.node.common.errors import BadInput
from neutop.node.engine.state import Node


def _start(screen: ActionScreen, name: str | None) -> None:
    try:
        screen.board.start(name, screen.context.runner(), screen.feed.on_arrival)
        screen.feed.paused = False
    except BadInput as fault:
        screen.say(f"Cannot run: {fault}.")


def _why_not(node: Node, row: object) -> str | None:
    return None if row else "no check is under the cursor"


@Action("run_check", "x", "run", "Run this check", ("checks",), _why_not)
def run_one(screen: ActionScreen, row: Any) -> None:
    _start(screen, row.name)


@Action("run_checks", "X", "run all", "Run every check that the config selects", ("checks",))
def run_all(screen: ActionScreen, row: object) -> None:
    _start(screen, None)
