"""The routers that this node has or uses, and their floating IPs."""

from collections.abc import Iterator
from typing import Annotated, NamedTuple

from neutop.node.common import units
from neutop.node.diagnosis.network import floating, routers
from neutop.node.diagnosis.network.tunnels import same_form
from neutop.node.engine.rows import Column, count
from neutop.node.engine.state import Node
from neutop.node.model.cloud import Router
from neutop.node.model.network import NAMESPACES, NETWORK, LocalVlan, Tunnel
from neutop.node.model.ovn import Binding, LogicalRouter, LogicalSwitch
from neutop.node.model.routing import Routing
from neutop.node.views.listing import natural
from neutop.node.views.view import Relation, View
from neutop.node.views.whole import all_at_once, unread

_USES = NETWORK, "ovsdb", "ovn-sb", "api"


class RouterRow(NamedTuple):
    router: Annotated[str, Column("Router", "Its name, or the start of its id")]
    kind: Annotated[str, Column("Kind", "legacy, ha, dvr, snat, fip, ovn, or router if not known")]
    state: Annotated[
        str | None,
        Column("State", "master, backup or fault; on OVN, the gateway's host and its BFD state"),
    ]
    problem: Annotated[str | None, Column("Problem", "What is wrong with it now")]
    gateway: Annotated[str | None, Column("Gateway", "Its external addresses", drop=1)]
    interfaces: Annotated[str | None, Column("Interfaces", "Its internal addresses", drop=2)]
    floating: Annotated[int, count("FIPs", "Its floating IPs here", drop=3)]
    name: Annotated[str, Column("", "Its namespace, or its name in OVN")]
    standby: Annotated[str | None, Column("", "The hosts that can take over")]


def _joined(words: Iterator[str] | tuple[str, ...]) -> str | None:
    return " ".join(words) or None


def _kind(routing: Routing) -> str:
    prefix = routing.namespace.partition("-")[0]
    if prefix != "qrouter":
        return prefix
    if routing.named("ha-"):
        return "ha"
    return "legacy" if routing.named("qg-") else "dvr" if routing.named("rfp-") else "router"


def _of_namespace(node: Node, routing: Routing) -> RouterRow:
    name = routing.namespace
    known, status = node.get(Router, routers.id_of(name)), routers.status_of(node, name)
    outer = (a for d in routing.named("qg-", "fg-") for a in d.addresses if not a.endswith("/32"))
    kind = _kind(routing)
    return RouterRow(
        (known and known.name) or units.short(routers.id_of(name)),
        "dvr" if kind == "router" and known and known.distributed else kind,
        routers.ha_role(routing),
        None,
        _joined(outer),
        _joined(a for device in routing.named("qr-", "sg-") for a in device.addresses),
        len(routing.host_routes) or len(list(floating.of_namespace(node, routing))),
        name,
        _joined(status.standby) if status else None,
    )


def _of_logical(node: Node, router: LogicalRouter) -> RouterRow:
    gateways, states = [port for port in router.ports if port.is_gateway], []
    for port in gateways:
        own = node.get(Binding, f"cr-{port.name}")
        tunnels = node.all(Tunnel).values()
        bfd = [
            t.bfd
            for t in tunnels
            if t.bfd and same_form(t.remote) == same_form(port.tunnel_address)
        ]
        where = "here" if own and own.here else f"on {port.host}" if port.host else "on no chassis"
        states.append(f"{where}, BFD {bfd[0]}" if bfd else where)
    return RouterRow(
        router.label or units.short(routers.id_of(router.name)),
        "ovn",
        "; ".join(states) or None,
        None,
        _joined(address for port in gateways for address in port.addresses),
        _joined(a for port in router.ports if not port.is_gateway for a in port.addresses),
        len(list(floating.of_logical(node, router))),
        router.name,
        _joined(host for port in gateways for host in port.standby),
    )


def _router_rows(node: Node) -> Iterator[tuple[str, RouterRow]]:
    faults = (
        *routers.of_deleted_routers(node),
        *routers.ha_faults(node),
        *routers.broken(node),
        *routers.forwarding_off(node),
    )
    problems = {fault.filter.removeprefix("name="): fault.summary for fault in faults}
    rows = [_of_namespace(node, each) for each in node.all(Routing).values()]
    rows += [_of_logical(node, each) for each in node.all(LogicalRouter).values()]
    return ((row.name, row._replace(problem=problems.get(row.name))) for row in rows)


def _router_detail(node: Node, row: RouterRow) -> Iterator[tuple[str, str]]:
    if routing := node.get(Routing, row.name):
        for device in routing.devices:
            vlan = node.get(LocalVlan, device.name)
            network = [f"network {units.short(vlan.network)}"] if vlan else []
            yield (
                device.name,
                ", ".join(["up" if device.up else "down", *device.addresses, *network]),
            )
        yield from (("SNAT", r.text) for r in routing.nat or () if not r.inside)
    if logical := node.get(LogicalRouter, row.name):
        yield from ((port.name[:15], " ".join(port.addresses)) for port in logical.ports)


ROUTERS = View(
    name="routers",
    help="Routers, with their interfaces, gateway and HA state",
    row_type=RouterRow,
    **all_at_once(_router_rows, Tunnel, Binding, LocalVlan, LogicalSwitch, *floating.INPUTS),
    needs=("netlink",),
    uses=_USES,
    wants=(NAMESPACES,),
    own_gaps=unread(NAMESPACES, "the routers' namespaces"),
    order=lambda row: (row.kind == "fip", natural(row.router), row.name),
    empty="No routers.",
    tone=lambda row: "bad" if row.problem else None,
    detail=_router_detail,
    related=lambda node, row: [Relation("Its neighbours", "namespaces", row.name)],
)


class FloatingIpRow(NamedTuple):
    address: Annotated[str, Column("Floating IP", "The external address")]
    fixed: Annotated[str | None, Column("Fixed IP", "On OVN, only the API gives it")]
    device: Annotated[str | None, Column("Device", "Where it arrives; none on a backup", drop=1)]
    nat: Annotated[str | None, Column("NAT", "The kinds of iptables rule that it has")]
    problem: Annotated[str | None, Column("Problem", "The first part that it lacks")]
    router: Annotated[str, Column("", "Its router's namespace, or its name in OVN")]
    rules: Annotated[str | None, Column("", "Its iptables rules")]


def _floating_rows(node: Node) -> Iterator[tuple[object, FloatingIpRow]]:
    found = [(name, floating.of_namespace(node, it)) for name, it in node.all(Routing).items()]
    found += [(name, floating.of_logical(node, it)) for name, it in node.all(LogicalRouter).items()]
    for name, own in found:
        for it in own:
            kinds = (k for k in ("DNAT", "SNAT") if any(f"-j {k}" in rule for rule in it.rules))
            yield (name, it.address), FloatingIpRow(
                it.address, it.fixed, it.place, _joined(kinds), it.problem, name,
                "; ".join(it.rules) or None,
            )  # fmt: skip


FLOATING_IPS = View(
    name="floating-ips",
    help="The floating IPs of those routers, and their NAT rules",
    row_type=FloatingIpRow,
    **all_at_once(_floating_rows, *floating.INPUTS),
    needs=("netlink",),
    uses=_USES,
    wants=(NAMESPACES,),
    own_gaps=ROUTERS.own_gaps,
    order=lambda row: (natural(row.address), row.router),
    empty="No floating IPs.",
    tone=lambda row: "bad" if row.problem else None,
)
