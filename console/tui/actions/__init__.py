"""Everything that can be done from a row. Each imports its operation only when it is started."""

from neutop.console.tui.actions import arp, checks, jobs, remedy, subports, trace, why

ACTIONS = (
    *(why.explain, trace.trace, remedy.repair),
    *(subports.add, subports.remove, subports.recover),
    arp.repair_many,
    *(checks.run_one, checks.run_all),
    *(jobs.resume, jobs.undo, jobs.cancel),
)
