"""This node's side of a probe: guests, plugged into its switch."""

import os
import socket
from collections.abc import Sequence

from neutop.commands.jobs.runner import Failed
from neutop.commands.ovsdb import ports as bridge_ports
from neutop.commands.probe.control_plane import MARK, Pause, ProbePort
from neutop.commands.probe.guest import Guest, bring_up
from neutop.node.clients.ovsdb.leader import LeaderClient
from neutop.node.clients.ovsdb.operations import VSWITCH
from neutop.node.clients.ovsdb.query import Row, includes
from neutop.node.clients.ovsdb.servers import Servers
from neutop.node.common.deadline import Deadline
from neutop.node.common.errors import Unavailable

_OURS = includes("external_ids", MARK, "scratch")
_LINKS_SECONDS = 30


class LocalSwitch:
    def __init__(self, servers: Servers, timeout: float) -> None:
        self._switch = LeaderClient(VSWITCH, servers, timeout, lock="neutop_probe")
        self._guests: list[Guest] = []
        self._prefix = f"npr{os.urandom(2).hex()}-"

    def settings(self) -> dict[str, str]:
        rows = self._switch.rows(VSWITCH.root, "external_ids")
        return rows[0]["external_ids"] if rows else {}

    def claim(self) -> None:
        """Takes the lock. Then each marked port is from this probe, or from one that has ended."""
        if not self._switch.writer().owns:
            raise Failed("another probe is running on this node, and nothing was changed")

    def plug(self, ports: Sequence[ProbePort], pause: Pause) -> list[Guest]:
        """The first guest is the one that the others ping."""
        first, interfaces, pinged = len(self._guests), [], self._guests[:1]
        for port in ports:
            self._guests.append(guest := Guest(port, f"{self._prefix}{len(self._guests)}"))
            guest.boot(*(each.port for each in pinged))
            ids = {"iface-id": port.id, "attached-mac": port.mac, "iface-status": "active"}
            interfaces.append(bridge_ports.Interface(guest.link, external_ids=ids))
        for each in pinged:
            each.add_neighbours(ports)
        bring_up(self._guests[first:])
        bridge = ports[0].bridge
        if not self._switch.rows("Bridge", "name", ("name", "==", bridge)):
            raise Unavailable(f"there is no bridge {bridge}", "Start this node's agent.")
        added = bridge_ports.adding(bridge, interfaces, {MARK: "scratch"})
        if not self._switch.applied(self._switch.commit(added, count=True), pause):
            raise Unavailable(f"ovs-vswitchd did not add a port in {self._switch.timeout:g} s")
        return self._guests[first:]

    def _ports(self) -> list[Row]:
        return self._switch.rows("Port", "_uuid name", _OURS)

    def leftovers(self) -> list[str]:
        return sorted(f"bridge port {row['name']}" for row in self._ports())

    def remove(self) -> None:
        guests, self._guests = self._guests, []
        try:
            if ids := [row["_uuid"] for row in self._ports()]:
                removed = self._switch.commit(bridge_ports.removing(ids), count=True)
                # With the rows gone, a stopped ovs-vswitchd releases the ports when it runs again.
                self._switch.applied(removed, lambda _: None)
        finally:
            for guest in guests:
                guest.close()
        Deadline(_LINKS_SECONDS).until(self._links_are_gone, "the kernel to remove the veth pairs")

    def _links_are_gone(self) -> bool:
        return not any(name.startswith(self._prefix) for _, name in socket.if_nameindex())

    def close(self) -> None:
        self._switch.close()
