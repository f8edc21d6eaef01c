"""Finds the servers of OVN's databases, and the keys that they require."""

import contextlib
import logging
import os
from dataclasses import dataclass

from neutop.node.clients.discovery import Discovery
from neutop.node.clients.oslo import Config
from neutop.node.clients.ovsdb import query
from neutop.node.clients.ovsdb.connection import connect_switch
from neutop.node.clients.ovsdb.streams import Keys
from neutop.node.common import debug_log
from neutop.node.common.deadline import Deadline
from neutop.node.common.errors import Unavailable
from neutop.node.model.ovn import CONTROLLER, NORTHD
from neutop.node.model.ovn import Side as Side

log = logging.getLogger(__name__)
DATABASES: dict[Side, str] = {"nb": "OVN_Northbound", "sb": "OVN_Southbound"}
_KEYS = "private_key", "certificate", "ca_cert"


@dataclass(frozen=True, slots=True)
class Servers:
    remotes: tuple[str, ...]
    """The members of a cluster, or one server. Empty if the database was not found."""
    keys: Keys = ()


def ovn_run_directory() -> str:
    return os.environ.get("OVN_RUNDIR") or "/run/ovn"


def split(remotes: str) -> tuple[str, ...]:
    """OVN allows a cluster's id in the list of its members."""
    if remotes.startswith("file:"):  # Its name may hold spaces and commas.
        return (remotes,)
    return tuple(word for word in remotes.replace(",", " ").split() if not word.startswith("cid:"))


def locate(
    discovery: Discovery, side: Side, config: Config | None = None, timeout: float = 5
) -> Servers:
    """From the command line, Neutron's config, ``ovn-remote``, a local server, or the options of
    a local ovn-northd, in that order."""
    options, config = discovery.options, config or discovery.config_or_empty()
    remotes = split(getattr(options, f"ovn_{side}") or "")
    copied = options.root or (options.ovsdb or "").startswith("file:")
    if copied and not remotes:  # The servers that a copy names belong to another cloud.
        return Servers(())
    remotes = remotes or split(config.get("ovn", f"ovn_{side}_connection") or "")
    if not remotes and side == "sb":
        remotes = split((switch_ids(discovery, timeout) or {}).get("ovn-remote", ""))
    remotes = remotes or _local_remotes(discovery, side)
    keys: Keys = tuple(getattr(options, k) or config.file("ovn", f"ovn_{side}_{k}") for k in _KEYS)
    if not all(keys) and any(remote.startswith("ssl:") for remote in remotes):
        keys = _keys_of_daemons(discovery, timeout)
    log.debug("servers of %s: %s", DATABASES[side], ", ".join(remotes) or "none")
    return Servers(remotes, keys)


def _local_remotes(discovery: Discovery, side: Side) -> tuple[str, ...]:
    if os.path.exists(usual := f"{ovn_run_directory()}/ovn{side}_db.sock"):
        return (f"unix:{usual}",)
    if (server := discovery.daemon(f"ovsdb-server-{side}")) and (own := server.sockets(".sock")):
        return (f"unix:{own[0]}",)
    if northd := discovery.daemon(NORTHD):
        return tuple(
            f"unix:{northd.process.lasting_path(each[5:])}" if each.startswith("unix:") else each
            for each in split(northd.process.option(f"--ovn{side}-db") or "")
        )
    return ()


def controller_keys(discovery: Discovery, in_switch: query.Row) -> Keys:
    """ovn-controller prefers the switch's SSL row to its command line. Both name its own files."""
    controller = discovery.daemon(CONTROLLER)
    if controller is None:
        return tuple(map(in_switch.get, _KEYS))
    if not in_switch:
        return controller.keys
    return tuple(
        path and controller.process.lasting_path(path) for path in map(in_switch.get, _KEYS)
    )


def _keys_of_daemons(discovery: Discovery, timeout: float) -> Keys:
    keys = controller_keys(discovery, _switch_row(discovery, "SSL", " ".join(_KEYS), timeout))
    northd = discovery.daemon(NORTHD)
    return northd.keys if northd and not all(keys) else keys


def switch_ids(discovery: Discovery, timeout: float = 5) -> dict[str, str] | None:
    """The switch's ``external_ids``, which hold ovn-controller's settings."""
    return _switch_row(discovery, "Open_vSwitch", "external_ids", timeout).get("external_ids")


def _switch_row(discovery: Discovery, table: str, columns: str, timeout: float) -> query.Row:
    # A controller node has no switch.
    with debug_log.ignored(Unavailable), contextlib.closing(connect_switch(discovery)) as switch:
        select = query.selection(table, columns)
        return next(iter(query.rows(switch, "Open_vSwitch", select, Deadline(timeout))), {})
    return {}
