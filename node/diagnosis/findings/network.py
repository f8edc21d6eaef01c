"""Faults that cut off ports which came up. ``diagnosis/network`` finds them."""

from collections.abc import Iterable, Iterator

from neutop.node.diagnosis.findings.rule import Symptom, rule
from neutop.node.diagnosis.network import (
    bindings,
    floating,
    flows,
    mtu,
    routers,
    services,
    tags,
    tunnels,
    uplinks,
)
from neutop.node.diagnosis.network.fault import Fault
from neutop.node.engine.state import Node
from neutop.node.engine.tables import Engine
from neutop.node.evidence.servers import MARKS_BY_SUBJECT
from neutop.node.model.cloud import Reading
from neutop.node.model.network import NETWORK, Checked
from neutop.node.model.ovn import LogicalRouter, Peers
from neutop.node.model.routing import Routing
from neutop.node.model.switch import STEM, Port

_WIRING, _NEW_ROUTER = 300, 45


def _read_at(node: Node, reading: tuple[str, str]) -> float:
    source, part = reading
    if source == "ovn-sb":
        southbound = node.get(LogicalRouter, part) or node.get(Peers, None)
        return southbound.read if southbound else 0
    checked = node.get(Checked, part) if source == NETWORK else node.get(Reading, reading)
    return checked.time if checked else 0


def _symptoms(node: Node, faults: Iterable[Fault]) -> Iterator[Symptom]:
    """What is polled must be seen in two readings, so the older one is asked for again."""
    for it in faults:
        readings = [(_read_at(node, each), each) for each in (it.reading, it.also) if each]
        checked, reading = min(readings) if readings else (None, None)
        yield Symptom(
            it.subject, it.summary, it.remedy, it.evidence, it.view, it.filter, it.since,
            members=(it.member,), checked=checked, reading=reading, grace=it.grace,
            past=it.harmless,
        )  # fmt: skip


def _is_being_wired(node: Node, fault: Fault) -> bool:
    """The OVS agent tags a port first. Its firewall can then take minutes, and the boot says so."""
    port = node.get(Port, fault.subject.removeprefix("port "))
    if port is None or port.installed:
        return False
    marks = node.find(MARKS_BY_SUBJECT, (port.iface_id or "")[:STEM])
    steps = [(m.time, m.event) for m in marks if m.event in ("picked", "details", "up")]
    time, last = max(steps, default=(0, "up"))
    return last != "up" and node.now - time < _WIRING


def _patient(node: Node, faults: Iterable[Fault]) -> Iterator[Fault]:
    """The L3 agent's first update of a router can be long, and starts keepalived last."""
    for it in faults:
        routing = node.get(Routing, (it.also or it.reading or ("", ""))[1])
        is_new = routing and 0 <= node.now - routing.made < _NEW_ROUTER
        yield it._replace(grace=_NEW_ROUTER) if is_new else it


@rule("flows-missing", "critical", needs="ovsdb network", grace=5)
def flows_missing(engine: Engine) -> Iterator[Symptom]:
    """A bridge, a wired port or a tunnelled network lacks the first flow that its packets meet, so
    they are dropped. Somebody deleted it, or ovs-vswitchd restarted while the OVS agent or
    ovn-controller was down. Only these first flows are checked; `neutop trace` follows the rest."""
    node = engine.node
    return _symptoms(node, (it for it in flows.missing(node) if not _is_being_wired(node, it)))


@rule("flows-stale", "critical", needs="ovsdb network", grace=8)
def flows_stale(engine: Engine) -> Iterator[Symptom]:
    """A wired port still has a flow that drops all that it sends, or has firewall flows for another
    VLAN. Flows for a port that is gone are only information: they do harm when a new port gets
    that number."""
    node = engine.node
    return _symptoms(node, (it for it in flows.stale(node) if not _is_being_wired(node, it)))


@rule("tag-wrong", "critical", needs="ovsdb network", grace=1)
def tag_wrong(engine: Engine) -> Iterator[Symptom]:
    """The port's VLAN tag is not the one that the OVS agent gave to its network on this host, so it
    is cut off, or is on another tenant's network. The agent does not notice. `neutop restore tag`
    writes the tag that the agent recorded in the ports' other_config."""
    return _symptoms(engine.node, tags.wrong(engine.node))


@rule("tunnel-missing", "critical", needs="ovsdb network", grace=8)
def tunnel_missing(engine: Engine) -> Iterator[Symptom]:
    """On ML2/OVS, br-tun is not joined to br-int, or a network's flows send to a tunnel that is
    gone. On OVN, southbound has a chassis to which this host has no tunnel. VMs then cannot reach
    the VMs, routers and DHCP servers on that host."""
    return _symptoms(engine.node, tunnels.missing(engine.node))


@rule("tunnel-down", "warning", needs="ovsdb network", grace=10)
def tunnel_down(engine: Engine) -> Iterator[Symptom]:
    """BFD runs on this tunnel, and the other end does not answer. OVN runs it to gateway chassis,
    and moves a gateway away from one that does not answer. If all tunnels are down, the fault is
    on this host or in its underlay."""
    return _symptoms(engine.node, tunnels.down(engine.node))


@rule("tunnel-address-wrong", "critical", needs="ovsdb netlink network", grace=2)
def tunnel_address_wrong(engine: Engine) -> Iterator[Symptom]:
    """Tunnels start at an address that no interface of this host has, or at another address than
    the configured one, to which the other hosts send. No tunnelled network then leaves the host."""
    return _symptoms(engine.node, tunnels.wrong_address(engine.node))


@rule("no-uplink", "critical", needs="ovsdb network", grace=1)
def no_uplink(engine: Engine) -> Iterator[Symptom]:
    """A port or a gateway here uses a physical network that leads nowhere: it is not mapped, or its
    bridge is missing, is not joined to br-int, or has no NIC that is up. A bridge with no NIC is
    accepted if the host has an address on it, because the host then routes its traffic."""
    return _symptoms(engine.node, uplinks.missing(engine.node))


@rule("mtu-too-small", "warning", needs="ovsdb netlink network", grace=2)
def mtu_too_small(engine: Engine) -> Iterator[Symptom]:
    """A NIC, the underlay or a tap is too small for a network's packets and their tunnel headers.
    Ping and DHCP work, and large transfers hang. Switches outside this host are not seen."""
    return _symptoms(engine.node, mtu.too_small(engine.node))


@rule("ha-router-fault", "critical", needs="network", grace=10)
def ha_router_fault(engine: Engine) -> Iterator[Symptom]:
    """An HA router cannot take part in VRRP on this host, or the L3 agent has missed its change of
    state. With admin credentials, also one that is active on no host or on two. On OVN, a router
    whose gateway no chassis has claimed. A backup is not a fault."""
    return _symptoms(engine.node, _patient(engine.node, routers.ha_faults(engine.node)))


@rule("router-broken", "critical", needs="network", grace=10)
def router_broken(engine: Engine) -> Iterator[Symptom]:
    """In a namespace of the L3 agent, an interface or the gateway is down, or an interface has no
    address. With credentials, also a router that should do SNAT and has no rule for it. The agent
    does not notice these."""
    return _symptoms(engine.node, _patient(engine.node, routers.broken(engine.node)))


@rule("floating-ip-broken", "critical", needs="network", grace=8)
def floating_ip_broken(engine: Engine) -> Iterator[Symptom]:
    """A floating IP has only some of its parts: the DNAT and SNAT rules, and its address on the
    gateway or, with DVR, its route and policy rule. One that has no part left, and one that OVN
    has lost, are found only with credentials."""
    return _symptoms(engine.node, _patient(engine.node, floating.broken(engine.node)))


@rule("forwarding-off", "critical", needs="network", grace=3)
def forwarding_off(engine: Engine) -> Iterator[Symptom]:
    """A namespace of the L3 agent has addresses, and a forwarding sysctl that they need is 0. The
    gateway answers ping, and routes nothing. The agent sets these only when it makes the namespace.
    `neutop restore forwarding` sets them to 1."""
    return _symptoms(engine.node, routers.forwarding_off(engine.node))


@rule("dhcp-not-running", "critical", needs="network", grace=1)
def dhcp_not_running(engine: Engine) -> Iterator[Symptom]:
    """A network's DHCP namespace has its address, and no dnsmasq answers there. Unless another host
    serves the network too, new VMs get no address, and running ones lose theirs with the lease."""
    return _symptoms(engine.node, services.dhcp_not_running(engine.node))


@rule("dhcp-no-lease", "warning", needs="logs")
def dhcp_no_lease(engine: Engine) -> Iterator[Symptom]:
    """ovn-controller or dnsmasq logged three or more answers in a row to a client, and no DHCPACK.
    The answers do not reach the guest, the guest rejects them, or the server has no address for it.
    Ten minutes after the last one it is only information."""
    return _symptoms(engine.node, services.dhcp_no_lease(engine.node))


@rule("metadata-failing", "critical", needs="logs")
def metadata_failing(engine: Engine) -> Iterator[Symptom]:
    """The metadata agent answered three or more requests in a row with a server error or with 403,
    so cloud-init gets no SSH key. Newer agents do not log a success, so the finding becomes
    information only ten minutes after the last failure."""
    return _symptoms(engine.node, services.metadata_failing(engine.node))


@rule("mac-binding-stale", "critical", needs="ovn-sb network", grace=3)
def mac_binding_stale(engine: Engine) -> Iterator[Symptom]:
    """An OVN router has learned a MAC for a floating IP or a gateway that now has another, so its
    VMs cannot reach that address. For a VM's fixed IP it is only information, because the port's
    own MAC wins. `neutop restore binding` deletes the row, and the router then asks again."""
    return _symptoms(engine.node, bindings.stale(engine.node))


@rule("leftovers", "warning", needs="network", grace=10)
def leftovers(engine: Engine) -> Iterator[Symptom]:
    """A router's namespace remains although Neutron has deleted the router, and it may still answer
    for addresses that others now have. That needs admin credentials. A DHCP namespace that has no
    port is only information."""
    return _symptoms(engine.node, routers.leftovers(engine.node))
