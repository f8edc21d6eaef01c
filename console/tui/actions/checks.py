"""Running sanity checks."""

from neutop.commands.checks.board import board_of
from neutop.console.tui.actions.action import Action, Host
from neutop.node.common.errors import BadInput


def _start(host: Host, name: str | None) -> None:
    feed = host.feed
    try:
        board_of(feed).start(name, host.context.runner(), lambda: feed.on_arrival())
        feed.paused = False
    except BadInput as fault:
        host.say(f"Cannot run: {fault}.")


ACTIONS = (
    Action(
        name="run_check",
        key="x",
        label="run",
        help="Run this check",
        views=("checks",),
        start=lambda host, row: _start(host, row.name),
        why_not=lambda node, row: None if row else "no check is under the cursor",
    ),
    Action(
        name="run_checks",
        key="X",
        label="run all",
        help="Run every check that the config selects",
        views=("checks",),
        start=lambda host, row: _start(host, None),
    ),
)
