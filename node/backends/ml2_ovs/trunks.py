"""ML2/OVS gives each trunk a bridge, ``tbr-``, whose name is the trunk's key.

The bridge holds the VM's interface, ``tpt-`` for the parent and an ``spt-`` for each subport.
Those are patched to ``tpi-`` and ``spi-`` on br-int.
"""

from collections.abc import Collection, Hashable, Iterator, Mapping
from typing import NamedTuple

from neutop.node.backends.trunks import (
    NO_LOCAL_VLAN,
    NO_VM,
    NOT_LISTED,
    LocalTrunk,
    SubportRow,
    TrunkWiring,
    listed_trunk,
)
from neutop.node.engine.rows import Within
from neutop.node.engine.state import Node
from neutop.node.evidence.ports import describe
from neutop.node.model import indexes
from neutop.node.model.cloud import NeutronPort
from neutop.node.model.facts import Index
from neutop.node.model.remedy import Remedy
from neutop.node.model.switch import DEAD_VLAN, Bridge, Port

_TRUNK_BRIDGES = Index(Bridge, lambda bridge: [bridge.name.startswith("tbr-")])
_PARENTS_BY_BRIDGE = Index(Port, lambda port: [port.bridge] if port.is_trunk_parent else [])
_PARENTS_BY_SUBPORT = Index(Port, lambda port: port.subport_ids if port.is_trunk_parent else [])


class _Wanted(NamedTuple):
    trunk_id: str | None
    listed: Mapping[str, int | None] | None
    """By the API, with their VLANs."""
    recorded: Collection[str] = ()
    """By the agent, on the VM's interface. This is used when the API cannot be asked."""


def _parent(node: Node, bridge: str) -> Port | None:
    """The VM's interface or, if that is gone, the parent's patch port."""
    ports = node.find(_PARENTS_BY_BRIDGE, bridge)
    return min(ports, key=lambda port: (port.name.startswith("tpt-"), port.name), default=None)


def _wanted(node: Node, bridge: str) -> _Wanted:
    parent = _parent(node, bridge)
    if trunk := listed_trunk(node, parent):
        return _Wanted(trunk.id, trunk.vlans)
    return _Wanted(parent.trunk_id, None, parent.subport_ids) if parent else _Wanted(None, None)


class TrunkBridges(TrunkWiring):
    def keys(self, node: Node) -> list[str]:
        return [bridge.name for bridge in node.find(_TRUNK_BRIDGES, True)]

    def trunk(self, node: Node, key: str) -> LocalTrunk | None:
        if node.get(Bridge, key) is None:
            return None
        parent, trunk_id = _parent(node, key), _wanted(node, key).trunk_id
        if parent is None or parent.name.startswith("tpt-"):
            return LocalTrunk(parent, key, trunk_id, NO_VM, False)
        ends = {port.name[:4] for port in node.find(indexes.PORTS_BY_IFACE_ID, parent.iface_id)}
        # The agent's last step is to record the trunk on the VM's interface.
        return LocalTrunk(parent, key, trunk_id, None, {"tpt-", "tpi-"} <= ends, bool(trunk_id))

    def subport_ids(self, node: Node, key: str) -> set[str]:
        wanted, ports = _wanted(node, key), node.find(indexes.PORTS_BY_BRIDGE, key)
        wired = [port.iface_id for port in ports if port.iface_id and port.name.startswith("spt-")]
        return {*wired, *wanted.recorded, *(wanted.listed or ())}

    def subport(self, node: Node, key: str, port_id: str) -> SubportRow | None:
        wanted = _wanted(node, key)
        ends = sorted(node.find(indexes.PORTS_BY_IFACE_ID, port_id), key=lambda end: end.name)
        outer = next((e for e in ends if e.bridge == key and e.name.startswith("spt-")), None)
        inner = next((e for e in ends if e.name.startswith("spi-")), None)
        listed = wanted.listed is not None and port_id in wanted.listed
        if not (node.get(Bridge, key) and (outer or listed or port_id in wanted.recorded)):
            return None
        vlan = wanted.listed[port_id] if wanted.listed and listed else outer.tag if outer else None
        known, problem = node.get(NeutronPort, port_id), None
        if outer is None or inner is None:
            problem = "one patch port is gone" if outer or inner else "not wired"
        elif outer.error or inner.error:
            problem = outer.error or inner.error
        elif wanted.listed is not None and not listed:
            problem = NOT_LISTED
        elif outer.tag != vlan:
            problem = f"wired to VLAN {outer.tag}"
        elif inner.tag in (None, DEAD_VLAN) and (known is None or known.admin_up):
            problem = "on the dead VLAN" if inner.tag else NO_LOCAL_VLAN
        name, status, ips = describe(node, port_id)
        wired, local = bool(outer and inner), inner.tag if inner else None
        return SubportRow(
            vlan, name, status, wired, local, ips, key, problem, wanted.trunk_id, port_id, key
        )

    def keys_with(self, node: Node, port_id: str) -> set[str]:
        parents = [trunk.parent_id for trunk in node.find(indexes.TRUNKS_BY_SUBPORT, port_id)]
        ports = [p for i in (port_id, *parents) for p in node.find(indexes.PORTS_BY_IFACE_ID, i)]
        ports += node.find(_PARENTS_BY_SUBPORT, port_id)
        return {port.bridge for port in ports if port.bridge.startswith("tbr-")}

    def changed_by(self, node: Node, port: Port) -> Iterator[Hashable]:
        if port.is_trunk_parent:
            yield Within(port.bridge)
        if port.iface_id:
            for bridge in {port.bridge, *self.keys_with(node, port.iface_id)}:
                yield bridge, port.iface_id

    def remedy(self, recover: Remedy, trunk_id: str | None) -> Remedy:
        return recover

    def rpc_subject(self, trunk_id: str | None) -> str | None:
        return trunk_id

    def log_words(self, key: str) -> list[str]:
        return [key.removeprefix("tbr-")]
