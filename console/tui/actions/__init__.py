"""Everything that can be done from a row."""

from neutop.console.tui.actions import arp, checks, jobs
from neutop.console.tui.actions.action import Action

ACTIONS: tuple[Action, ...] = (
    *arp.ACTIONS,
    *checks.ACTIONS,
    *jobs.ACTIONS,
)
