"""Whether the L3 agent's routers are ready for a port: its ARP entry, and the metadata proxy."""

from collections.abc import Iterable, Iterator

from neutop.node.backends.backend import NeededRouters
from neutop.node.backends.ml2_ovs import arp
from neutop.node.engine.state import Node
from neutop.node.engine.tables import Engine
from neutop.node.evidence.causes import Cause, agent_fault
from neutop.node.evidence.ports import router_label
from neutop.node.evidence.sources import not_live
from neutop.node.model import indexes
from neutop.node.model.agents import Settings
from neutop.node.model.cloud import NeutronPort, Router
from neutop.node.model.facts import Index
from neutop.node.model.kernel import (
    PERMANENT,
    Link,
    Listeners,
    Neighbour,
    router_id,
    router_namespace,
)
from neutop.node.model.network import LocalVlan
from neutop.node.model.remedy import Remedy, repopulate_arp
from neutop.node.model.routing import DhcpServer, Routing
from neutop.node.model.status import Health

PERMANENT_BY_MAC = Index(
    Neighbour, lambda n: [n.mac] if n.state == PERMANENT and router_id(n.namespace) else []
)
RESTART_L3_AGENT = Remedy("Restart neutron-l3-agent.")


def _settings(node: Node) -> Settings:
    return node.get(Settings, "l3-agent") or node.get(Settings, "") or Settings("", "")


def has_proxy(node: Node, namespace: str) -> bool | None:
    """None if no proxy is needed there, or if its listeners or settings cannot be seen."""
    listeners, settings = node.get(Listeners, namespace), _settings(node)
    if listeners is None:
        return None
    if settings.metadata_port in listeners.ports:
        return True
    if not node.live("config"):  # The proxy may be turned off, or on another port.
        return None
    links = node.find(indexes.LINKS_BY_NAMESPACE, namespace)
    serving = any("." in a for k in links if k.name.startswith("qr-") for a in k.addresses)
    return False if settings.metadata_proxy and serving else None  # A standby has no addresses.


def _without_proxy(node: Node) -> list[str]:
    return [each for each in node.all(Listeners) if has_proxy(node, each) is False]


def without_proxy(node: Node) -> list[str]:
    return node.derived(_without_proxy, Listeners, Link, Settings, Health)


def namespaces_near(node: Node, port_id: str) -> list[str]:
    """Those of the routers and of the DHCP server that have a device on a port's network."""

    def networks(names: Iterable[str]) -> set[str]:
        return {vlan.network for name in names if (vlan := node.get(LocalVlan, name))}

    own = networks(port.name for port in node.find(indexes.PORTS_BY_IFACE_ID, port_id))
    servers = [f"qdhcp-{network}" for network in own]
    return [name for name in servers if node.get(DhcpServer, name)] + [
        name
        for name, routing in node.all(Routing).items()
        if own & networks(device.name for device in routing.named("qr-", "sg-"))
    ]


def faults_for(node: Node, port: NeutronPort) -> Iterator[Cause]:
    agent = agent_fault(node, "l3-agent")
    for router in node.find(indexes.ROUTERS_BY_NETWORK, port.network_id):
        namespace, name = router_namespace(router.id), router_label(node, router.id)
        keys = [(namespace, i.device, f.ip) for i in router.interfaces for f in port.fixed_ips]
        for entry in filter(None, (arp.arp_row(node, key) for key in keys)):
            if entry.verdict in ("missing", "wrong-mac"):
                text = f"{name} has no correct ARP entry for {entry.ip}"
                if agent:
                    yield agent._replace(text=f"{agent.text}, and {text}")
                else:
                    yield Cause("arp-missing", text, repopulate_arp(router.id))
        if has_proxy(node, namespace) is False:
            yield Cause("metadata-missing", f"{name} has no metadata proxy", RESTART_L3_AGENT)


def not_ready(engine: Engine, needed: NeededRouters) -> list[str]:
    """After a reboot the node has no trace of the routers that it needs, so the API is asked."""
    node, problems = engine.node, []
    if unseen := not_live(node, "api"):
        return unseen
    for each, networks in sorted(needed().items()):
        namespace, router = router_namespace(each), node.get(Router, each)
        name, tally = router_label(node, each), engine.table(arp.TALLIES).rows.get(namespace)
        if tally is None:
            problems.append(f"{name} has no namespace")
        elif router is None or networks - {i.network_id for i in router.interfaces}:
            problems.append(f"{name} is missing an interface")
        else:
            if tally.repairable != 0:
                problems.append(f"{name} is missing ARP entries: {tally.summary}")
            if _settings(node).metadata_proxy and not has_proxy(node, namespace):
                doubt = "" if node.live("config") else " on the default port; no config was read"
                problems.append(f"{name} has no metadata proxy{doubt}")
    return not_live(node, "netlink") or problems
