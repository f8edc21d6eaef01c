"""Everything that can be done from a row. Each imports its operation only when it is started."""

from neutop.console.tui.actions import arp, checks, jobs, remedy, subports
from neutop.console.tui.actions.action import Action

ACTIONS: tuple[Action, ...] = (
    *remedy.ACTIONS,
    *subports.ACTIONS,
    *arp.ACTIONS,
    *checks.ACTIONS,
    *jobs.ACTIONS,
)
