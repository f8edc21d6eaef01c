"""Routers that do not forward, lack a part, have no master or two, or should be gone."""

from collections.abc import Iterator

from neutop.node.common import units
from neutop.node.diagnosis.network.fault import Cut, Fault, kept_until
from neutop.node.diagnosis.network.ports import behind, behind_logical, networks_of
from neutop.node.engine.state import Node
from neutop.node.evidence.ports import router_label
from neutop.node.model.cloud import Router
from neutop.node.model.facts import Index
from neutop.node.model.network import NETWORK, LocalVlan
from neutop.node.model.ovn import LogicalRouter, LogicalSwitch
from neutop.node.model.remedy import Remedy, bring_up
from neutop.node.model.routing import IPV6_FORWARDING, Device, DhcpServer, RouterStatus, Routing
from neutop.node.model.status import Health

_NOT_FORWARDING = Index(Routing, lambda routing: [True] if routing.off else [])
_EMPTY = Index(DhcpServer, lambda server: [] if server.devices else [True])
_REBUILD = Remedy("Restart neutron-l3-agent, which sets up its routers again.")
_EMPTY_FOR = 600
_ELECTION = 45
"""An election takes three VRRP intervals, and the agents then report it in batches."""


def id_of(name: str) -> str:
    """From the name of a namespace, or of a logical router."""
    return name.partition("-")[2] or name


def label(node: Node, name: str) -> str:
    if logical := node.get(LogicalRouter, name):
        return f"router {logical.label or units.short(id_of(name))}"
    if name.startswith("fip-"):
        return f"namespace {name}"
    return router_label(node, id_of(name)) + (" (SNAT)" if name.startswith("snat-") else "")


def status_of(node: Node, name: str) -> RouterStatus | None:
    return node.get(RouterStatus, id_of(name)) if node.live("api") else None


def forwarding_off(node: Node) -> Iterator[Fault]:
    for routing in node.find(_NOT_FORWARDING, True):
        name = routing.namespace
        yield Fault(
            "forwarding-off", label(node, name), f"does not forward: {routing.off[0]} is 0",
            Remedy("", "restore-forwarding", name),
            tuple(f"{name}: {sysctl} = 0" for sysctl in routing.off),
            "routers", f"name={name}", behind(node, routing), (NETWORK, name),
            # The agent turns IPv6 forwarding on only after it hears that the router is the master.
            grace=_ELECTION if routing.named("ha-") and routing.off == (IPV6_FORWARDING,) else None,
        )  # fmt: skip


def _broken_device(routing: Routing) -> tuple[Device, str, Remedy] | None:
    """An HA backup has no addresses, and keeps its gateway down."""
    for device in routing.named("qr-", "sg-", "qg-", "fg-"):
        if device.addresses and not device.up:
            return device, f"has {device.name} down", bring_up(routing.namespace, device.name)
        if not (device.addresses or routing.named("ha-")) and device.name.startswith("qr-"):
            return device, f"has no address on {device.name}", _REBUILD
    return None


def _lacks_snat(routing: Routing) -> bool:
    gateways = [f" -o {each.name} " for each in routing.named("qg-") if each.ipv4]
    rules = [rule.text for rule in routing.nat or () if rule.target == "SNAT"]
    is_known = routing.nat is not None and bool(gateways)
    return is_known and not any(gateway in rule for gateway in gateways for rule in rules)


@kept_until(Routing, RouterStatus, Router, LocalVlan, Health)
def broken(node: Node) -> Iterator[Fault]:
    code = "router-broken"
    for name, routing in node.all(Routing).items():
        subject, place = label(node, name), ("routers", f"name={name}")
        if found := _broken_device(routing):
            device, summary, remedy = found
            state = " ".join([device.name, "up" if device.up else "down", *device.addresses])
            cut = behind(node, routing)
            if device.name.startswith(("qr-", "sg-")):
                vlan = node.get(LocalVlan, device.name)
                cut = Cut(networks=frozenset([vlan.network] if vlan else ()))
            evidence = (f"{name}: {state}",)
            yield Fault(code, subject, summary, remedy, evidence, *place, cut, (NETWORK, name))
        elif (status := status_of(node, name)) and status.snat and _lacks_snat(routing):
            yield Fault(
                code, subject, "has no SNAT rule for its gateway", _REBUILD,
                ("api: enable_snat is true",), *place, Cut(), ("router-status", status.id),
                also=(NETWORK, name),
            )  # fmt: skip


def ha_role(routing: Routing) -> str | None:
    """By its addresses, which keepalived gives only to the master. None if it is not HA."""
    devices = routing.named("ha-")
    if not devices:
        return None
    is_master = any(a.startswith("169.254.0.") and a.endswith("/24") for a in devices[0].ipv4)
    if routing.ha_state == "fault" or not (devices[0].up and routing.vrrp):
        return "fault"
    return "master" if is_master else "backup"


def _local_ha_problem(routing: Routing) -> tuple[str, Remedy] | None:
    device, role = routing.named("ha-")[0], ha_role(routing)
    restart = Remedy("Read the L3 agent's log. Restart neutron-l3-agent to start keepalived again.")
    if not device.up:
        command = f"ip -n {routing.namespace} link set {device.name} up"
        return f"is in the fault state: {device.name} is down", Remedy(f"Run: {command}")
    if routing.ha_state == "fault":
        advice = "Read keepalived's lines in the system log. Its health check may fail."
        return "is in the fault state", Remedy(advice)
    if not routing.vrrp:
        return "has no keepalived that takes part in VRRP", restart
    if routing.ha_state and (routing.ha_state == "primary") != (role == "master"):
        advice = "Check neutron-keepalived-state-change, or restart neutron-l3-agent."
        return f"is the {role} here, but the agent has it as {routing.ha_state}", Remedy(advice)
    return None


def _reported_ha_problem(status: RouterStatus | None) -> tuple[str, Remedy] | None:
    if status and len(status.active) > 1:
        advice = "Check that VRRP passes between those hosts: their ha- ports, and the tunnels."
        return f"is active on {' and '.join(status.active)}", Remedy(advice)
    if status and status.standby and not (status.active or status.unknown):
        advice = f"Run `neutop show routers` on {', '.join(status.standby)}."
        return "is active on no host", Remedy(advice)
    return None


@kept_until(Routing, RouterStatus, Router, LocalVlan, LogicalRouter, LogicalSwitch, Health)
def ha_faults(node: Node) -> Iterator[Fault]:
    code = "ha-router-fault"
    for name, routing in node.all(Routing).items():
        if not routing.named("ha-"):
            continue
        status, place = status_of(node, name), ("routers", f"name={name}")
        if found := _local_ha_problem(routing):
            device, socket = routing.named("ha-")[0], "a" if routing.vrrp else "no"
            evidence = (
                f"{name}: {' '.join([device.name, *device.addresses])}",
                f"it has {socket} VRRP socket; the state file says {routing.ha_state or 'nothing'}",
            )
            # Another host takes over, unless this one has kept the addresses.
            cut = behind(node, routing) if not device.up else Cut()
            yield Fault(code, label(node, name), *found, evidence, *place, cut, (NETWORK, name))
        elif status and (found := _reported_ha_problem(status)):
            hosts = f"api: active on {list(status.active)}, standby on {list(status.standby)}"
            cut = Cut(networks=networks_of(node, routing, active=False))
            if ha_role(routing) == "master" and not status.active:
                continue  # The agent reports a change some seconds after it.
            reading = "router-status", status.id
            yield Fault(
                code, label(node, name), *found, (hosts,), *place, cut, reading, grace=_ELECTION
            )
    for name, router in node.all(LogicalRouter).items():
        for port in (each for each in router.ports if each.is_gateway and not each.host):
            hosts = ", ".join(port.standby)
            advice = f"Check ovn-controller on {hosts}."
            if not hosts:
                advice = (
                    "Give a host enable-chassis-as-gw in ovn-cms-options, and a bridge mapping."
                )
            yield Fault(
                code, label(node, name), "has its gateway on no chassis", Remedy(advice),
                (f"southbound: no chassis has claimed cr-{port.name}",),
                "routers", f"name={name}", behind_logical(node, name), ("ovn-sb", name),
            )  # fmt: skip


@kept_until(Routing, RouterStatus, Health)
def of_deleted_routers(node: Node) -> Iterator[Fault]:
    for name, routing in node.all(Routing).items():
        if (status := status_of(node, name)) and status.gone:
            devices = tuple(f"{name}: {' '.join([d.name, *d.addresses])}" for d in routing.devices)
            yield Fault(
                "leftovers", f"namespace {name}", "belongs to a router that Neutron does not have",
                Remedy("Restart neutron-l3-agent, which removes it at its first full sync."),
                (f"api: there is no router {status.id}", *devices),
                "routers", f"name={name}", reading=("router-status", status.id),
            )  # fmt: skip


def leftovers(node: Node) -> Iterator[Fault]:
    yield from of_deleted_routers(node)
    for server in node.find(_EMPTY, True):
        if node.now - server.changed > _EMPTY_FOR:
            name = server.namespace
            yield Fault(
                "leftovers", f"namespace {name}", "has no port",
                Remedy(f"If its network is gone, run: ip netns delete {name}"),
                (f"{name} has only its loopback device",), "namespaces", name,
                reading=None, since=server.changed, harmless=True,
            )  # fmt: skip
