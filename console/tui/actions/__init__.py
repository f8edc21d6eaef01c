"""Everything that can be done from a row. Each imports its operation only when it is started."""

from neutop.console.tui.actions import arp, checks, cure, jobs, subports
from neutop.console.tui.actions.action import Action

ACTIONS: tuple[Action, ...] = (
    *cure.ACTIONS,
    *subports.ACTIONS,
    *arp.ACTIONS,
    *checks.ACTIONS,
    *jobs.ACTIONS,
)
