"""What is still lacking before a port, a trunk or this host's routers can be used."""

from collections.abc import Mapping

from neutop.node.backends.ml2_ovn import bindings
from neutop.node.common import units
from neutop.node.diagnosis.boots import lookup
from neutop.node.diagnosis.boots.boot import Boot
from neutop.node.diagnosis.boots.routing import has_metadata, lacks_metadata
from neutop.node.diagnosis.boots.verdict import verdict
from neutop.node.engine.state import Node
from neutop.node.engine.tables import Engine
from neutop.node.model.agents import Settings
from neutop.node.model.cloud import Router
from neutop.node.model.kernel import router_namespace
from neutop.node.model.ovn import LogicalSwitch
from neutop.node.model.status import Health
from neutop.node.views.namespaces import NAMESPACES
from neutop.node.views.subports import SUBPORTS
from neutop.node.views.trunks import trunk_row


def blind(node: Node, *sources: str) -> list[str]:
    down = [
        health for each in sources if (health := node.get(Health, each)) and health.state != "live"
    ]
    return [
        f"{health.source} is {health.state}: {health.reason or 'no answer yet'}" for health in down
    ]


def _api_is_expected(node: Node) -> bool:
    health = node.get(Health, "api")
    return health is not None and health.state != "absent"


def _port_lacks(node: Node, boot: Boot) -> list[str]:
    if boot.port is None or not boot.port.is_ready:
        return [f"port {boot.name} is not wired. {verdict(node, boot).text}"]
    binding = bindings.binding_of(node, boot.port_id)
    if binding and not (binding.here and binding.up):
        return [f"port {boot.name} is installed, but southbound does not have it up here"]
    status = boot.known.status if boot.known and node.live("api") else "unknown"
    if _api_is_expected(node) and status != "ACTIVE":
        return [f"port {boot.name} is wired, but its status in the API is {status}"]
    return []


def _subport_lacks(engine: Engine, port_id: str) -> list[str]:
    node = engine.node
    rows = [row for row in engine.table(SUBPORTS).rows.values() if row.port_id == port_id]
    lacks = []
    for row in rows:
        if row.problem:
            lacks.append(f"subport {row.name}: {row.problem}")
        elif _api_is_expected(node) and row.status != "ACTIVE":
            status = row.status or "unknown"
            lacks.append(f"subport {row.name} is wired, but its status in the API is {status}")
        elif (owner := trunk_row(node, row.trunk_key)) and owner.parent_id:
            lacks += _interface_lacks(node, owner.parent_id)
        else:
            lacks.append(f"subport {row.name} has no parent on this node")
    return lacks if rows else [f"subport {units.short(port_id)} is not wired on this node"]


def _interface_lacks(node: Node, word: str) -> list[str]:
    boots = lookup.latest_boots(node, word)
    lacks = [text for boot in boots for text in _port_lacks(node, boot)]
    return lacks if boots else [f"{word} has no interface on this node"]


def port(engine: Engine, word: str) -> list[str]:
    node = engine.node
    subports = sorted(lookup.subports(node, word))
    lacks = [text for port_id in subports for text in _subport_lacks(engine, port_id)]
    # A name can be both a subport's and an interface's.
    if not subports or any(boot.port for boot in lookup.latest_boots(node, word)):
        lacks += _interface_lacks(node, word)
    return blind(node, "ovsdb") or list(dict.fromkeys(lacks))


def trunk(engine: Engine, word: str) -> list[str]:
    """Judges by each subport, because a trunk turns ACTIVE before they do."""
    node = engine.node
    bridges = [boot.trunk_key for boot in lookup.latest_boots(node, word)]
    rows = [row for bridge in bridges or [word] if (row := trunk_row(node, bridge))]
    lacks = []
    for row in rows:
        if row.problem:
            lacks.append(f"trunk {row.name}: {row.problem}")
        elif _api_is_expected(node) and row.active != row.subports:
            subports = units.plural(row.subports, "subport")
            lacks.append(f"trunk {row.name}: {row.active or 0} of {subports} ACTIVE")
        elif row.parent_id:
            lacks += _interface_lacks(node, row.parent_id)
    return blind(node, "ovsdb") or (lacks if rows else [f"no trunk {word} is on this node"])


def metadata(engine: Engine, needed: Mapping[str, set[str]]) -> list[str]:
    """``needed`` has the distributed routers that this host's ports need, with their networks."""
    node, lacks = engine.node, []
    settings = node.get(Settings, "l3-agent") or node.get(Settings, "")
    for router_id, networks in sorted(needed.items()):
        namespace, router = router_namespace(router_id), node.get(Router, router_id)
        name = f"router {(router and router.name) or units.short(router_id)}"
        row = engine.table(NAMESPACES).rows.get(namespace)
        if row is None:
            lacks.append(f"{name} has no namespace")
        elif router is None or networks - {each.network_id for each in router.interfaces}:
            lacks.append(f"{name} lacks an interface")
        else:
            if row.repairable != 0:
                lacks.append(f"{name} lacks ARP entries: {row.summary}")
            if (settings is None or settings.metadata_proxy) and not has_metadata(node, namespace):
                doubt = "" if node.live("config") else " on the default port; the config is unread"
                lacks.append(f"{name} has no metadata proxy{doubt}")
    return blind(node, "netlink", "api") or lacks


def ovn_metadata(engine: Engine) -> list[str]:
    """OVN's agent makes a proxy only once a port is claimed, so only running VMs count."""
    node = engine.node
    lacks = (lacks_metadata(node, datapath) for datapath in node.all(LogicalSwitch))
    return blind(node, "netlink", "ovn-sb") or sorted(filter(None, lacks))
