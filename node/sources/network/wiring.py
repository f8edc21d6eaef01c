"""The columns of the switch's database that its monitor leaves out, because few need them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import pairwise
from typing import NamedTuple

from neutop.node.clients.discovery import Discovery
from neutop.node.clients.ovsdb import query
from neutop.node.clients.ovsdb.connection import connect_switch
from neutop.node.clients.ovsdb.query import Clause, Row, includes, selection
from neutop.node.common.deadline import Deadline
from neutop.node.model import Fact
from neutop.node.model.network import (
    NO_MEMBER,
    TUNNEL_TYPES,
    Bond,
    DpdkDevice,
    LocalVlan,
    Physnet,
    Tunnel,
    Underlay,
)
from neutop.node.model.switch import Port

_TIMEOUT = 5
_NONE: list[object] = ["set", []]
_OPENED = "ofport", ">", 0
_CONFIGURED = "other_config", "!=", ["map", []]
_UNTAGGED: list[Clause] = [("tag", "==", _NONE)]
_INSTALLED = includes("external_ids", "ovn-installed", "true")
SLICE = 1000
"""Rows in one transaction. The server serves nobody else during one."""
_SELECTIONS = (
    selection("Open_vSwitch", "external_ids cur_cfg"),
    selection("Bridge", "name"),
    selection("Interface", "name", _OPENED, ("type", "==", "internal")),
    selection("Port", "name bond_mode lacp bond_active_slave", ("bond_active_slave", "!=", _NONE)),
    selection("Interface", "name mtu", ("type", "==", "dpdk")),
    *(
        selection("Interface", "name type options bfd_status", ("type", "==", kind))
        for kind in TUNNEL_TYPES
    ),
)


class Wiring(NamedTuple):
    facts: list[Fact]
    bridges: list[str]
    """Without those of trunks, which have one flow each."""
    vlans: list[LocalVlan]
    ofports: dict[str, int]
    """Of each interface that is open, and is not internal."""
    installed: list[str]
    """The interfaces whose flows ovn-controller says that it has installed."""
    tunnel_bridge: str
    has_vswitchd: bool
    """One has run with this database."""
    is_local: bool


class Cuts(NamedTuple):
    """Where the large tables are divided. They change only the cost of a reading."""

    ports: int = 0
    ofports: Sequence[int] = ()
    tags: Sequence[int] = ()


def cuts_for(ports: Collection[Port]) -> Cuts:
    def cuts(values: Iterable[int | None]) -> list[int]:
        return sorted(set(sorted(filter(None, values))[SLICE::SLICE]))

    return Cuts(len(ports), cuts(p.ofport for p in ports), cuts(p.tag for p in ports))


def _ranges(column: str, cuts: Sequence[int]) -> list[list[Clause]]:
    """Together they have each row in which the column has a value."""
    return [
        [(column, ">=", low), *([(column, "<", high)] if high else [])]
        for low, high in pairwise([0, *(cut for cut in cuts if cut > 0), None])
    ]


def read(discovery: Discovery, cuts: Cuts) -> Wiring:
    """Raises Unavailable."""
    deadline = Deadline(_TIMEOUT)
    with closing(connect_switch(discovery)) as switch:

        def rows(select: dict[str, object]) -> list[Row]:
            return query.rows(switch, "Open_vSwitch", select, deadline)

        root, bridges, internal, bonds, dpdk, *tunnels = map(rows, _SELECTIONS)
        ports, opened, installed = list[Row](), list[Row](), list[Row]()
        for part in *_ranges("tag", cuts.tags), _UNTAGGED:
            ports += rows(selection("Port", "name tag other_config", *part, _CONFIGURED))
        for part in _ranges("ofport", cuts.ofports):
            where = *part, _OPENED
            opened += rows(
                selection("Interface", "name ofport", *where, ("type", "!=", "internal"))
            )
            installed += rows(selection("Interface", "name", *where, _INSTALLED))
    ofports = {row["name"]: row["ofport"] for row in opened}
    # The record of a stopped VM's port is not kept current when the agent restarts.
    present = ofports.keys() | {row["name"] for row in internal}
    vlans = [each for each in local_vlans(ports) if each.port in present]
    underlay, physnets = _settings(discovery, root[0]["external_ids"] if root else {})
    facts: list[Fact] = [underlay, *physnets, *vlans]
    facts += [_tunnel(row) for rows in tunnels for row in rows]
    facts += map(_bond, bonds)
    facts += [DpdkDevice(row["name"], row["mtu"]) for row in dpdk]
    return Wiring(
        facts,
        [row["name"] for row in bridges if not row["name"].startswith("tbr-")],
        vlans,
        ofports,
        [row["name"] for row in installed],
        underlay.tunnel_bridge,
        bool(root and root[0]["cur_cfg"]),
        underlay.is_local,
    )


def _number(text: str) -> int | None:
    return int(text) if text.isdecimal() and len(text) < 10 else None


def local_vlans(ports: Iterable[Row]) -> Iterator[LocalVlan]:
    for row in ports:
        get = row["other_config"].get
        if get("net_uuid") and (recorded := _number(get("tag", ""))):
            physnet = "" if get("physical_network") == "None" else get("physical_network", "")
            kind, segment = get("network_type", ""), _number(get("segmentation_id", ""))
            yield LocalVlan(
                row["name"], get("net_uuid"), kind, physnet, segment, recorded, row["tag"]
            )


def _bond(row: Row) -> Bond:
    mode, lacp = row["bond_mode"] or "active-backup", row["lacp"] or "off"
    return Bond(row["name"], mode, lacp, row["bond_active_slave"] != NO_MEMBER)


def _tunnel(row: Row) -> Tunnel:
    get, bfd = row["options"].get, row["bfd_status"].get("state", "")
    return Tunnel(row["name"], row["type"], get("local_ip", ""), get("remote_ip", ""), bfd)


def _settings(discovery: Discovery, ids: dict[str, str]) -> tuple[Underlay, list[Physnet]]:
    named = discovery.options.ovsdb or "unix:"
    is_local = bool(discovery.options.root) or named.startswith(("unix:", "tcp:127."))
    if "ovn-remote" in ids:
        # A host with several chassis has these options once for each.
        own = f"-{ids.get('system-id')}"
        names = "ovn-encap-ip", "ovn-bridge-mappings"
        addresses, mappings = (ids.get(name + own) or ids.get(name, "") for name in names)
        underlay = Underlay(tuple(_items(addresses)), *names, "", is_local)
    else:
        config = discovery.config_or_empty(discovery.daemon("neutron-openvswitch-agent"))
        mappings = config.get("ovs", "bridge_mappings") or ""
        underlay = Underlay(
            tuple(config.items("ovs", "local_ip")),
            "[ovs] local_ip",
            "[ovs] bridge_mappings" if mappings else "",
            config.get("ovs", "tunnel_bridge") or "br-tun",
            is_local,
        )
    pairs = (each.partition(":") for each in _items(mappings))
    return underlay, [Physnet(name.strip(), bridge.strip()) for name, _, bridge in pairs if bridge]


def _items(text: str) -> list[str]:
    return [each.strip() for each in text.split(",") if each.strip()]
