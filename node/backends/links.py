"""The interfaces that a traced packet uses: those of ports, and the NICs of provider bridges."""

import shlex
import textwrap
from abc import ABC, abstractmethod

from neutop.node.backends.endpoints import (
    ELSEWHERE,
    VM,
    Endpoint,
    Stop,
    not_followed,
)
from neutop.node.clients.ovsdb.query import Row, members
from neutop.node.clients.tracing.crossing import Translations, cross
from neutop.node.clients.tracing.readers import Readers
from neutop.node.clients.tracing.switch import Listed
from neutop.node.model.kernel import HOST
from neutop.node.model.network import NO_MEMBER, without_member
from neutop.node.model.packet import UNKNOWN_MAC, dhcp_request
from neutop.node.model.remedy import Remedy, bring_up


class Links(ABC):
    """The part of a topology that is the same for both backends."""

    def __init__(self, readers: Readers) -> None:
        self.readers, self.switch, self.cloud = readers, readers.switch, readers.cloud

    @property
    @abstractmethod
    def bridge(self) -> str:
        """The integration bridge."""

    def uplinks(self, bridge: str) -> list[Listed]:
        """The interfaces by which a provider bridge reaches other machines, NICs first."""
        bridges, listed = [bridge], self.switch.listed
        for name in bridges:
            peers = (
                listed.get(e.options.get("peer", "")) for e in listed.values() if e.bridge == name
            )
            bridges += {p.bridge for p in peers if p} - {*bridges, self.bridge}
        found = [each for each in listed.values() if each.bridge in bridges and self.is_exit(each)]
        return sorted(found, key=self._is_internal)

    def is_exit(self, port: Listed) -> bool:
        if port.bridge == self.bridge or port.bridge.startswith("tbr-") or port.type == "patch":
            return False
        if "remote_ip" in port.options:
            return False
        if not self._is_internal(port):
            return True
        # A host that routes the external network has an address on the bridge's own interface.
        device = self.readers.kernel.namespace(HOST).devices.get(port.name)
        return bool(device and device.is_up and device.addresses)

    def _is_up(self, port: Listed) -> bool:
        row = self.switch.interface(port.name)
        return row is not None and row.link_up

    def _is_internal(self, port: Listed) -> bool:
        row = self.switch.interface(port.name)
        return row is not None and row.type == "internal"

    def provider_entrance(
        self, physical: str, bridge: str, network: str, vlan: int | None
    ) -> Endpoint:
        if fault := self.provider_fault(physical, bridge, vlan):
            raise fault
        uplinks = [each for each in self.uplinks(bridge) if self._is_up(each)]
        # A bond takes a broadcast only on its active member.
        probe = dhcp_request(UNKNOWN_MAC)._replace(vlans=(vlan,) if vlan else ())
        active = (
            e
            for e in uplinks
            if not cross(self.switch, e, "", probe, Translations()).find("admissib")
        )
        name = (next(active, uplinks[0]) if len(uplinks) > 1 else uplinks[0]).name
        names = tuple(each.name for each in uplinks)
        return Endpoint(name, ELSEWHERE, network=network, interface=name, vlan=vlan, uplinks=names)

    def provider_fault(self, physical: str, bridge: str, vlan: int | None) -> Stop | None:
        place = f"physical network {physical}"
        if not bridge:
            advice = f"Add {physical}:BRIDGE to this node's bridge mappings."
            return Stop(place, "no-uplink", "it is mapped to no bridge here", Remedy(advice))
        if not any(each.bridge == bridge for each in self.switch.listed.values()):
            advice = f"ovs-vsctl add-br {shlex.quote(bridge)}, and add its NIC to it"
            return Stop(place, "no-uplink", f"its bridge {bridge} does not exist", Remedy(advice))
        if not self.uplinks(bridge):
            advice = f"ovs-vsctl add-port {shlex.quote(bridge)} NIC"
            return Stop(place, "no-uplink", f"its bridge {bridge} has no NIC", Remedy(advice))
        if not any(map(self._is_up, uplinks := self.uplinks(bridge))):
            text = f"every NIC of {bridge} is down: {', '.join(each.name for each in uplinks)}"
            return Stop(place, "link-down", text, Remedy("Check the cables and the switch ports."))
        ports = [self.switch.port_of(each.name) for each in uplinks if self._is_up(each)]
        if all(port.get("bond_active_slave") == NO_MEMBER for port in ports):
            text, remedy = without_member(ports[0]["name"], ports[0]["lacp"] or "off")
            return Stop(place, "link-down", text, remedy)
        if all(each.bridge == bridge for each in uplinks):
            return self._not_trunked(place, bridge, ports, vlan)
        return None

    def _not_trunked(
        self, place: str, bridge: str, ports: list[Row], vlan: int | None
    ) -> Stop | None:
        """A tag on any port of the bridge changes the VLAN, so then this cannot tell."""
        trunks = [sorted(members(port.get("trunks"))) for port in ports]
        if not all(each and (vlan or 0) not in each for each in trunks):
            return None
        beside = (each.name for each in self.switch.listed.values() if each.bridge == bridge)
        if any(row and row.tag for row in map(self.switch.interface, beside)) or ports[0]["tag"]:
            return None
        listed = textwrap.shorten(", ".join(map(str, trunks[0])), 60, placeholder=" and more")
        name, wanted = ports[0]["name"], f"VLAN {vlan}" if vlan else "frames with no tag"
        text = f"its uplink {name} does not carry {wanted}: it has only the trunks {listed}"
        remedy = Remedy(f"ovs-vsctl add Port {shlex.quote(name)} trunks {vlan or 0}")
        return Stop(place, "tag-wrong", text, remedy)

    def shared_id(self, port: Endpoint) -> Stop | None:
        """The patch ports of a trunk rightly have the id of its parent or subport."""
        rows = self.switch.having("iface-id", port.port_id) if port.port_id else []
        names = sorted(e.name for e in rows if e.name in self.switch.listed and e.type != "patch")
        if len(names) < 2:
            return None
        text = f"{' and '.join(names)} have the same iface-id, and only one gets its packets"
        return not_followed(port.name, text, "Correct the iface-id, or remove the old interface.")

    def link_fault(self, port: Endpoint) -> Stop | None:
        if shared := self.shared_id(port):
            return shared
        row = self.switch.interface(port.interface)
        if row is None or port.interface not in self.switch.listed:
            text = (
                f"the switch cannot use {port.interface}: {(row and row.error) or 'it is not open'}"
            )
            advice = "Start the VM, or reboot it hard." if port.kind == VM else "Restart its agent."
            return Stop(port.name, "link-down", text, Remedy(advice))
        if port.namespace:
            device = self.readers.kernel.namespace(port.namespace).devices.get(port.device)
            if device and not device.is_up:
                remedy = bring_up(port.namespace, port.device)
                return Stop(port.name, "link-down", f"{port.device} is down", remedy)
        elif not row.link_up and row.type != "internal":
            devices = self.readers.kernel.namespace(HOST).devices
            if port.kind == VM and row.type in ("", "system") and port.interface not in devices:
                remedy = Remedy("Start the VM, or reboot it hard.")
                return Stop(port.name, "link-down", f"{port.interface} no longer exists", remedy)
            name = shlex.quote(port.interface)
            advice = f"Check both ends of the link: ip link show {name}"
            advice = advice if row.is_enabled else f"ip link set {name} up"
            return Stop(port.name, "link-down", f"{port.interface} is down", Remedy(advice))
        return None
