"""The control sockets of OVS's and OVN's daemons, which ``ovs-appctl`` uses."""

import os
from collections.abc import Iterator
from glob import escape, glob
from itertools import chain

from neutop.node.clients.discovery import Discovery
from neutop.node.clients.ovsdb.connection import Connection, connect
from neutop.node.clients.ovsdb.servers import ovn_run_directory
from neutop.node.common import debug_log
from neutop.node.common.errors import Unavailable

_PROCESS_NAMES = {"ovnnb_db": "ovsdb-server-nb", "ovnsb_db": "ovsdb-server-sb"}


def sockets_of(discovery: Discovery, daemon: str, directory: str | None = None) -> Iterator[str]:
    """Those in the directory, the newest first, and then the one that its process listens on,
    which may be in a container. The default directory is OVN's."""
    times = {}
    for path in glob(f"{escape(directory or ovn_run_directory())}/{daemon}.*ctl"):
        with debug_log.ignored(OSError):
            times[path] = os.stat(path).st_mtime
    yield from sorted(times, key=times.__getitem__, reverse=True)
    if running := discovery.daemon(_PROCESS_NAMES.get(daemon, daemon)):
        yield from (path for path in running.sockets(".ctl") if path not in times)


def has_socket(discovery: Discovery, daemon: str) -> bool:
    return any(sockets_of(discovery, daemon))


def open_control(discovery: Discovery, daemon: str, directory: str | None = None) -> Connection:
    """A command is a method of the connection. A daemon that was killed leaves its socket behind,
    so each socket is tried. Raises Unavailable."""
    pattern = f"{directory or ovn_run_directory()}/{daemon}.*ctl"
    remotes = (f"unix:{path}" for path in sockets_of(discovery, daemon, directory))
    try:
        if first := next(remotes, None):
            return connect(chain([first], remotes), remedy="")
    except Unavailable as problem:
        if problem.denied:
            reason = f"{pattern}: permission denied"
            raise Unavailable(reason, "Run neutop with sudo.", denied=True) from None
    variable = "OVS_RUNDIR" if daemon.startswith("ovs") else "OVN_RUNDIR"
    if os.geteuid() and discovery.daemon(daemon):
        reason = f"{daemon} runs, but only root can find its socket"
        raise Unavailable(reason, "Run neutop with sudo.", denied=True, tried=[pattern])
    remedy = f"If it runs here, set {variable} to the directory of its socket."
    raise Unavailable(f"{daemon} does not run on this node", remedy, tried=[pattern])
