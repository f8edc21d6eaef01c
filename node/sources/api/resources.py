"""What the API source reads. To read another resource, declare it and add it to RESOURCES."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from neutop.node.clients.neutron import reads, router_status
from neutop.node.clients.neutron.attachments import attachments
from neutop.node.clients.neutron.client import Neutron
from neutop.node.model import Fact, indexes
from neutop.node.model.attachments import Attachments
from neutop.node.model.cloud import ROUTER_DEVICE_PREFIX, NeutronPort, Router, Trunk
from neutop.node.model.facts import Facts
from neutop.node.model.kernel import (
    PERMANENT,
    Link,
    Namespace,
    Neighbour,
    router_id,
    router_namespace,
)
from neutop.node.model.network import NETWORK
from neutop.node.model.ovn import Binding, LogicalRouter
from neutop.node.model.routing import RouterStatus, Routing
from neutop.node.model.status import Health
from neutop.node.model.switch import Port

Question = tuple[str, str]
"""A resource's name and an id."""


@dataclass(frozen=True)
class Answer:
    facts: Sequence[Fact]
    """The key of each is the id that was asked for."""
    proves_absence: bool = True
    """An id that has no fact is reported as Unlisted."""
    next_questions: Sequence[Question] = ()
    lists: Mapping[str, Mapping[str, Sequence[Fact]]] = field(default_factory=dict)
    """Other facts that each id needs, in named lists. A list replaces the last one of its name."""


@dataclass(frozen=True, kw_only=True)
class Resource:
    name: str
    fact: type
    on: Mapping[type, Callable[[Facts, list[Any]], Iterable[str | None]]]
    """For each kind of fact, the ids that are affected when facts of that kind change."""
    is_wanted: Callable[[Facts, str], bool]
    fetch: Callable[[Neutron, Mapping[str, Any]], Answer]
    """Gets the ids, each with its ``local_data``. It runs on the source's thread."""
    local_data: Callable[[Facts, str], object] = lambda node, id: None
    interval: float = 120
    """Seconds between readings while nothing changes."""
    batch_size: int = 60


def _is_port_wanted(node: Facts, id: str) -> bool:
    binding = node.get(Binding, id)
    is_subport = node.find(indexes.TRUNKS_BY_SUBPORT, id) or (binding and binding.parent)
    return bool(is_subport) or bool(node.find(indexes.PORTS_BY_IFACE_ID, id))


def _fetch_ports(api: Neutron, ids: Mapping[str, None]) -> Answer:
    ports = reads.ports(api, "id", ids)
    return Answer(ports, proves_absence=len(ports) == len(ids) or api.is_admin())


PORTS = Resource(
    name="port",
    fact=NeutronPort,
    on={
        Port: lambda node, ports: (port.iface_id for port in ports),
        Binding: lambda node, bindings: (each.name for each in bindings if each.parent),
        Trunk: lambda node, trunks: (
            id for trunk in trunks for id in trunk.vlans if not _is_port_wanted(node, id)
        ),
    },
    is_wanted=_is_port_wanted,
    fetch=_fetch_ports,
)


def _possible_parents(node: Facts, ports: list[Any]) -> Iterator[str | None]:
    yield from (port.iface_id for port in ports)
    for bridge in {port.bridge for port in ports if port.bridge.startswith("tbr-")}:
        on_bridge = node.find(indexes.PORTS_BY_BRIDGE, bridge)
        yield from (port.iface_id for port in on_bridge if port.is_trunk_parent)


def _is_trunk_wanted(node: Facts, parent_id: str) -> bool:
    """The parent is on a trunk bridge, or it has an interface here and is known to be a parent."""
    ports, known = node.find(indexes.PORTS_BY_IFACE_ID, parent_id), node.get(NeutronPort, parent_id)
    if node.find(indexes.BINDINGS_BY_PARENT, parent_id) or (known and known.has_trunk):
        return any(port.is_trunk_parent or not port.peer for port in ports)
    return any(port.is_trunk_parent for port in ports)


def _fetch_trunks(api: Neutron, parent_ids: Mapping[str, None]) -> Answer:
    trunks = reads.trunks(api, "port_id", parent_ids)
    return Answer(trunks, next_questions=[("port", id) for each in trunks for id in each.vlans])


TRUNKS = Resource(
    name="trunk",
    fact=Trunk,
    on={
        Port: _possible_parents,
        Binding: lambda node, bindings: (binding.parent for binding in bindings),
        NeutronPort: lambda node, ports: (port.id for port in ports if port.has_trunk),
    },
    is_wanted=_is_trunk_wanted,
    fetch=_fetch_trunks,
    interval=20,
)


def _router_devices(node: Facts, id: str) -> dict[str, str]:
    links = node.find(indexes.LINKS_BY_NAMESPACE, router_namespace(id))
    return {k.name: k.mac for k in links if k.mac and k.name.startswith(ROUTER_DEVICE_PREFIX)}


def _fetch_routers(api: Neutron, devices: Mapping[str, Mapping[str, str]]) -> Answer:
    routers, ports = reads.routers(api, devices)
    lists = {}
    for router in routers:
        networks = [interface.network_id for interface in router.interfaces]
        lists[router.id] = {id: [p for p in ports if p.network_id == id] for id in networks}
    return Answer(routers, lists=lists)


ROUTERS = Resource(
    name="router",
    fact=Router,
    on={
        Namespace: lambda node, namespaces: (router_id(each.name) for each in namespaces),
        Link: lambda node, links: map(router_id, {link.namespace for link in links}),
        Neighbour: lambda node, entries: map(
            router_id, {entry.namespace for entry in entries if entry.state == PERMANENT}
        ),
    },
    is_wanted=lambda node, id: node.get(Namespace, router_namespace(id)) is not None,
    fetch=_fetch_routers,
    local_data=_router_devices,
    interval=30,
    batch_size=10,
)


def _router_of(name: str) -> str | None:
    """From the name of its namespace, or its name in OVN."""
    prefix, _, id = name.partition("-")
    return id if prefix in ("qrouter", "snat", "neutron") else None


def _uses_router(node: Facts, id: str) -> bool:
    has_namespace = any(node.get(Routing, f"{kind}-{id}") for kind in ("qrouter", "snat"))
    return has_namespace or node.get(LogicalRouter, f"neutron-{id}") is not None


def _is_ha(node: Facts, id: str) -> bool:
    found = (node.get(Routing, f"{kind}-{id}") for kind in ("qrouter", "snat"))
    return any(each.named("ha-") for each in found if each)


ROUTER_STATUS = Resource(
    name="router-status",
    fact=RouterStatus,
    on={
        Routing: lambda node, found: (_router_of(each.namespace) for each in found),
        LogicalRouter: lambda node, found: (
            _router_of(each.name)
            for each in found
            if not (
                node.get(RouterStatus, _router_of(each.name)) and node.get(LogicalRouter, each.name)
            )
        ),
    },
    is_wanted=lambda node, id: node.get(Health, NETWORK) is not None and _uses_router(node, id),
    fetch=lambda api, ids: Answer(router_status.read(api, ids), proves_absence=False),
    local_data=_is_ha,
    batch_size=10,
)


def _attachments_read(node: Facts, ports: list[Any]) -> list[str]:
    return [port.iface_id for port in ports if node.get(Attachments, port.iface_id)]


ATTACHMENTS = Resource(
    name="attachments",
    fact=Attachments,
    on={Port: _attachments_read},
    is_wanted=lambda node, id: bool(node.find(indexes.PORTS_BY_IFACE_ID, id)),
    fetch=lambda api, ids: Answer(attachments(api, list(ids)), proves_absence=False),
    batch_size=20,
)
"""It is first read when a reader wants the topic "attachments PORT"."""

RESOURCES = TRUNKS, ROUTERS, PORTS, ROUTER_STATUS, ATTACHMENTS
"""When several are due at the same time, the first is read first."""
