"""The switch, as one trace sees it. Rows are read one at a time, and only when they are needed."""

import os
import re
import socket
import struct
import time
from collections.abc import Collection
from contextlib import ExitStack, closing
from functools import cached_property
from typing import Any, NamedTuple

from neutop.node.clients import unixctl
from neutop.node.clients.discovery import Discovery
from neutop.node.clients.openflow.connection import FLOWS, PORTS, open_bridge
from neutop.node.clients.ovsdb import query
from neutop.node.clients.ovsdb.connection import connect_switch
from neutop.node.clients.tracing import ofproto
from neutop.node.common.deadline import Deadline
from neutop.node.common.debug_log import ignored
from neutop.node.common.errors import Unavailable

TUNNEL_TYPES = "vxlan", "geneve", "gre", "stt"
MOST_TRACES = 400
_LISTED = re.compile(r"    (\S+) (\d+)/(\d+|none):(?: \(([\w-]+)(?:: (.*))?\))?")
_ZONE_LIMIT = re.compile(r"zone=(\d+),limit=([1-9]\d*),count=(\d+)")
_INTERFACE = (
    "_uuid name type ofport link_state admin_state mtu error external_ids status bfd_status"
)
_PORT_CONFIG, _NO_FORWARD = struct.Struct("!I28xI28x"), 1 << 5
_OXM_IN_PORT, _OXM_ETH_SRC, _OXM_ETH_TYPE, _OXM_ARP_SPA, _OXM_ND_TARGET = 0, 4, 5, 22, 31


class Listed(NamedTuple):
    """An interface that the switch has opened."""

    name: str
    bridge: str
    ofport: int
    datapath_port: int | None
    type: str
    options: dict[str, str]


class Sender(NamedTuple):
    """What a flow lets a port send from."""

    ofport: int
    prefix: str
    mac: str
    """Empty if the flow does not match it."""


class Interface(NamedTuple):
    """Its row in OVSDB, with its port's."""

    name: str
    type: str
    is_enabled: bool
    link_up: bool
    mtu: int | None
    error: str
    ids: dict[str, str]
    status: dict[str, str]
    bfd: dict[str, str]
    tag: int | None
    agent_record: dict[str, str]
    """The port's ``other_config``, where Neutron's agent keeps the network and its tag."""

    @property
    def port_id(self) -> str:
        return self.ids.get("iface-id", "")

    @property
    def mac(self) -> str:
        return self.ids.get("attached-mac", "").lower()


class SwitchReader:
    """Every method raises Unavailable."""

    def __init__(self, discovery: Discovery, deadline: Deadline, stack: ExitStack) -> None:
        self.discovery, self._deadline, self._stack = discovery, deadline, stack
        named = discovery.options.ovsdb or "unix:"
        if not re.match(r"unix:|(?:tcp|ssl):(?:127\.|localhost:|\[::1])", named):
            raise Unavailable(f"{named} may be another node's switch", "Trace on that node.")
        self._database = stack.enter_context(closing(connect_switch(discovery)))
        self._control = stack.enter_context(
            closing(unixctl.open_control(discovery, "ovs-vswitchd", self._run_directory()))
        )
        self._interfaces: dict[str, Interface | None] = {}
        self._traces, self._rest_until = 0, 0.0

    def _run_directory(self) -> str:
        remote = self._database.remote
        beside = os.path.dirname(os.path.abspath(remote[5:])) if remote[:5] == "unix:" else None
        return os.environ.get("OVS_RUNDIR") or beside or "/run/openvswitch"

    def rows(self, table: str, columns: str, *where: query.Clause) -> list[query.Row]:
        select = query.selection(table, columns, *where)
        return query.rows(self._database, "Open_vSwitch", select, self._deadline)

    @cached_property
    def ids(self) -> dict[str, str]:
        rows = self.rows("Open_vSwitch", "external_ids")
        return dict(rows[0]["external_ids"]) if rows else {}

    @cached_property
    def _listing(self) -> str:
        return str(self._control.call("dpif/show", deadline=self._deadline))

    @cached_property
    def listed(self) -> dict[str, Listed]:
        return parse_listing(self._listing)

    def full_zones(self, bridge: str, zones: Collection[int]) -> dict[int, int]:
        """Those of these conntrack zones that have reached a limit, each with that limit."""
        before = re.split(rf"^\s+{re.escape(bridge)}:$", self._listing, maxsplit=1, flags=re.M)[0]
        datapath = re.findall(r"^(\w+@\S+):", before, re.M)[-1:]
        asked = "dpctl/ct-get-limits", *datapath, f"zone={','.join(map(str, sorted(zones)))}"
        with ignored(Unavailable):  # A datapath that refuses this has no limits.
            found = _ZONE_LIMIT.findall(str(self._control.call(*asked, deadline=self._deadline)))
            return {int(zone): int(most) for zone, most, used in found if int(used) >= int(most)}
        return {}

    @cached_property
    def _by_datapath_port(self) -> dict[int | None, list[Listed]]:
        found: dict[int | None, list[Listed]] = {}
        for each in self.listed.values():
            found.setdefault(each.datapath_port, []).append(each)
        return found

    def at_datapath_port(self, number: int, bridges: set[str]) -> Listed | None:
        """Two datapaths can use the same number, so one on these bridges is preferred."""
        found = self._by_datapath_port.get(number, [])
        return min(found, key=lambda each: each.bridge not in bridges, default=None)

    def tunnel_to(self, remote: str) -> Listed | None:
        return next((e for e in self.listed.values() if e.options.get("remote_ip") == remote), None)

    def interface(self, name: str) -> Interface | None:
        if name not in self._interfaces:
            rows = self.rows("Interface", _INTERFACE, ["name", "==", name])
            self._interfaces[name] = self._join(rows[0]) if rows else None
        return self._interfaces[name]

    def having(self, key: str, value: str) -> list[Interface]:
        """Those with this pair in their ``external_ids``."""
        rows = self.rows("Interface", "name", query.includes("external_ids", key, value))
        return [
            found for name in sorted(r["name"] for r in rows) if (found := self.interface(name))
        ]

    def _join(self, row: query.Row) -> Interface:
        ports = self.rows("Port", "tag other_config", ["name", "==", row["name"]])
        port: query.Row = ports[0] if ports else {}
        return Interface(
            row["name"],
            row["type"] or "system",
            row["admin_state"] != "down",
            "down" not in (row["link_state"], row["admin_state"]),
            row["mtu"],
            row["error"] or "",
            row["external_ids"],
            row["status"],
            row["bfd_status"],
            port.get("tag"),
            port.get("other_config", {}),
        )

    def trace(self, bridge: str, flow: str, state: str) -> list[ofproto.Pass]:
        """``state`` is conntrack's answer at each step. No packet is given, so the switch learns
        nothing and runs no action. This rests after each call for as long as the call took, so it
        never takes more than half of ovs-vswitchd's main loop."""
        self._traces += 1
        if self._traces > MOST_TRACES:
            raise Unavailable(f"the path needs more than {MOST_TRACES} calls of ofproto/trace")
        time.sleep(max(self._rest_until - time.monotonic(), 0))
        began, states = time.monotonic(), ["--ct-next", state] * 24
        text = self._control.call("ofproto/trace", bridge, flow, *states, deadline=self._deadline)
        ended = time.monotonic()
        self._rest_until = ended + min(ended - began, 0.02)
        return ofproto.parse(str(text))

    def is_sent_nothing(self, port: Listed) -> bool:
        """It has the flag that ``ovs-ofctl mod-port`` calls no-forward."""
        with open_bridge(self.discovery, port.bridge) as connection:
            configs = dict(_PORT_CONFIG.iter_unpack(b"".join(connection.multipart(PORTS))))
        return bool(configs.get(port.ofport, 0) & _NO_FORWARD)

    def port_of(self, interface: str) -> query.Row:
        """The row that has its VLANs, which is a bond's if it is a member. Empty if it has gone."""
        for row in self.rows("Interface", "_uuid", ["name", "==", interface]):
            where = ["interfaces", "includes", ["uuid", row["_uuid"]]]
            for port in self.rows("Port", "name tag trunks lacp bond_active_slave", where):
                return port
        return {}

    def mirror_to(self, name: str) -> str:
        """The UUID of a mirror whose output is this port, or nothing."""
        for port in self.rows("Port", "_uuid", ["name", "==", name]):
            for row in self.rows("Mirror", "_uuid", ["output_port", "==", ["uuid", port["_uuid"]]]):
                return str(row["_uuid"])
        return ""

    def source_addresses(
        self, bridge: str, table: int, ofport: int | None = None, ip: str | None = None
    ) -> list[Sender]:
        """Each port and prefix that a flow of this table accepts as the sender of ARP, or as the
        target of a neighbour advertisement. The switch does the filtering."""
        match = _oxm(_OXM_IN_PORT, struct.pack("!I", ofport)) if ofport else b""
        if ip and ":" in ip:
            match += _oxm(_OXM_ETH_TYPE, b"\x86\xdd") + _oxm(10, b"\x3a") + _oxm(29, b"\x88")
            match += _oxm(_OXM_ND_TARGET, socket.inet_pton(socket.AF_INET6, ip))
        elif ip:
            match += _oxm(_OXM_ETH_TYPE, b"\x08\x06") + _oxm(_OXM_ARP_SPA, socket.inet_aton(ip))
        body = struct.pack("!B3xII4xQQHH", table, 2**32 - 1, 2**32 - 1, 0, 0, 1, 4 + len(match))
        body += match + bytes(-(4 + len(match)) % 8)
        with open_bridge(self.discovery, bridge) as connection:
            return [each for part in connection.multipart(FLOWS, body) for each in _senders(part)]


def parse_listing(text: str) -> dict[str, Listed]:
    """The answer of ``dpif/show``."""
    found, bridge = {}, ""
    for line in text.replace("\t", "  ").split("\n"):
        if port := _LISTED.match(line):
            pairs = (each.partition("=")[::2] for each in (port[5] or "").split(", "))
            number = None if port[3] == "none" else int(port[3])
            kind = port[4] or "system"
            found[port[1]] = Listed(port[1], bridge, int(port[2]), number, kind, dict(pairs))
        elif line.startswith("  "):
            bridge = line.strip().removesuffix(":")
    return found


def _oxm(field: int, data: bytes) -> bytes:
    return struct.pack("!HBB", 0x8000, field << 1, len(data)) + data


def _senders(part: bytes) -> list[Sender]:
    found, start = [], 0
    while start + 56 <= len(part):
        fields: dict[int, Any] = {}
        at, end = start + 52, start + 48 + int.from_bytes(part[start + 50 : start + 52], "big")
        while at + 4 <= min(end, len(part)):
            kind, field, size = struct.unpack_from("!HBB", part, at)
            if kind == 0x8000:
                fields[field >> 1] = part[at + 4 : at + 4 + size]
            at += 4 + size
        ofport = int.from_bytes(fields.get(_OXM_IN_PORT, b""), "big")
        mac = fields.get(_OXM_ETH_SRC, b"")[:6].hex(":")
        for field, family, size in (
            (_OXM_ARP_SPA, socket.AF_INET, 4),
            (_OXM_ND_TARGET, socket.AF_INET6, 16),
        ):
            if len(data := fields.get(field, b"")) >= size and _OXM_IN_PORT in fields:
                ip, mask = socket.inet_ntop(family, data[:size]), data[size:]
                prefix = f"/{int.from_bytes(mask, 'big').bit_count()}" if mask else ""
                found.append(Sender(ofport, ip + prefix, mac))
        is_arp = fields.get(_OXM_ETH_TYPE) == b"\x08\x06"
        if is_arp and _OXM_IN_PORT in fields and _OXM_ARP_SPA not in fields:
            found.append(Sender(ofport, "0.0.0.0/0", mac))
        start += max(int.from_bytes(part[start : start + 2], "big"), 56)
    return found
