"""The control sockets of OVS's and OVN's daemons, which ``ovs-appctl`` uses."""

import os
from glob import escape, glob

from neutop.node.clients.ovsdb.connection import Connection, connect
from neutop.node.clients.ovsdb.servers import ovn_run_directory
from neutop.node.common import debug_log
from neutop.node.common.errors import Unavailable


def sockets_of(daemon: str, directory: str | None = None) -> list[str]:
    """With or without a pid in the name, the newest first. The default directory is OVN's."""
    times = {}
    for path in glob(f"{escape(directory or ovn_run_directory())}/{daemon}.*ctl"):
        with debug_log.ignored(OSError):
            times[path] = os.stat(path).st_mtime
    return sorted(times, key=times.__getitem__, reverse=True)


def open_control(daemon: str, directory: str | None = None) -> Connection:
    """A command is a method of the connection. A daemon that was killed leaves its socket behind,
    so each socket is tried. Raises Unavailable."""
    pattern = f"{directory or ovn_run_directory()}/{daemon}.*ctl"
    try:
        if sockets := sockets_of(daemon, directory):
            return connect([f"unix:{path}" for path in sockets], remedy="")
    except Unavailable as problem:
        if problem.denied:
            reason = f"{pattern}: permission denied"
            raise Unavailable(reason, "Run neutop with sudo.", denied=True) from None
    variable = "OVS_RUNDIR" if daemon.startswith("ovs") else "OVN_RUNDIR"
    remedy = f"If it runs here, set {variable} to the directory of its socket."
    raise Unavailable(f"{daemon} does not run on this node", remedy, tried=[pattern])
