"""Faults that drop a packet. Each is a context manager on a ``Site``, which cures it at its end."""

import os
import signal
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass

from tests.cloud.nodes import L2_AGENT
from tests.packets import paths, probes
from tests.packets.guests import path_on
from tests.packets.site import OUTSIDE, OVN
from tests.system import sh

FAULTS = {}
VIP = "10.{}.0.250"


@dataclass
class Fault:
    cause: str
    path: Callable
    """Gives the ``Path`` that the fault breaks."""
    present: Callable
    names: Callable
    """Gives a text that the verdict must have."""


def fault(cause, path, names=lambda site: "", only=None):
    """``only`` is the one backend that can have it."""

    def register(function):
        if only in (None, "ovn" if OVN else "ovs"):
            FAULTS[function.__name__] = Fault(cause, path, contextmanager(function), names)
        return function

    return register


def to_peer(site):
    return paths.ping(site.web, site.peer.ip)


def to_db(site):
    return paths.connect(site.web, site.db, site.db.ip, 80)


def to_far(site):
    return paths.ping(site.web, site.far.ip)


def to_outside(site):
    return paths.ping(site.web, OUTSIDE)


def to_floating(site):
    return paths.from_outside(site.web, site.floating)


def changed(site, change, cure):
    """Runs one shell command on the node, and the other at the end."""
    site.node.sh("bash -ec", change)
    try:
        yield
    finally:
        site.node.sh("bash -ec", cure)


def without_rules(site, guest, **wanted):
    rules = list(
        site.api.security_group_rules(security_group_id=site.groups[guest.id].id, **wanted)
    )
    for rule in rules:
        site.api.delete_security_group_rule(rule)
    try:
        yield
    finally:
        kept = "direction", "ethertype", "protocol", "port_range_min", "port_range_max"
        bodies = (rule.to_dict(original_names=True) for rule in rules)
        site.add_rules(guest.port, [{name: body[name] for name in kept} for body in bodies])


def while_agent_is_stopped(site, change):
    """The agent would repair this at once, and does when it starts again."""
    with site.node.stopped(L2_AGENT) if not OVN else site.node.frozen(L2_AGENT):
        site.node.sh("bash -ec", change)
        yield
    if OVN:
        site.node.stop(L2_AGENT)
        site.node.start(L2_AGENT)


def killed(site, namespace, program, agent):
    """Ends the lab's process of that name in the namespace. A restart of the agent cures it."""
    inode = os.stat(path_on(site.node, f"/run/netns/{namespace}")).st_ino
    with site.node.frozen(agent):
        for pid in sh("pgrep --exact", program).split():
            if os.stat(f"/proc/{pid}/ns/net").st_ino == inode:
                os.kill(int(pid), signal.SIGKILL)
        yield
    site.node.stop(agent)
    site.node.start(agent)


@fault("security-group", to_db, lambda site: "ingress rule for TCP 80")
def no_ingress_rule(site):
    yield from without_rules(site, site.db, protocol="tcp")


@fault("security-group", to_peer, lambda site: "egress rule for ICMP")
def no_egress_rule(site):
    yield from without_rules(site, site.web, direction="egress")


@fault("security-group", lambda site: paths.ping(site.web, site.db.ip6), lambda site: "ICMPv6")
def no_ipv6_rule(site):
    yield from without_rules(site, site.db, protocol="ipv6-icmp")


def from_vip(site):
    vip = VIP.format(site.number)
    site.api.update_port(site.peer.id, allowed_address_pairs=[{"ip_address": vip}])
    site.peer.ip_command(f"addr replace {vip}/32 dev eth0")
    return paths.ping(site.peer, site.web.ip, source=vip)


@fault("port-security", from_vip, lambda site: VIP.format(site.number))
def no_allowed_address_pair(site):
    pairs = site.api.get_port(site.peer.id).allowed_address_pairs
    site.api.update_port(site.peer.id, allowed_address_pairs=[])
    try:
        yield
    finally:
        site.api.update_port(site.peer.id, allowed_address_pairs=pairs)


@fault("port-not-bound", to_peer)
def port_disabled(site):
    site.api.update_port(site.web.id, is_admin_state_up=False)
    try:
        yield
    finally:
        site.api.update_port(site.web.id, is_admin_state_up=True)


@fault("link-down", to_peer, lambda site: site.peer.tap)
def tap_down(site):
    tap = site.peer.tap
    yield from changed(site, f"ip link set {tap} down", f"ip link set {tap} up")


@fault("link-down", to_peer, lambda site: "no-forward")
def port_does_not_forward(site):
    change = f"ovs-ofctl mod-port br-int {site.peer.tap}"
    yield from changed(site, f"{change} no-forward", f"{change} forward")


@fault("conntrack-zone-full", to_peer, lambda site: "its limit of 1 ")
def zone_limit_reached(site):
    """An entry of UDP outlasts the test."""
    zone = f"get Bridge br-int external_ids:ct-zone-{site.web.id}" if OVN else ""
    zone = site.node.sh(f"ovs-vsctl {zone or f'get Port {site.web.tap} tag'}").strip('"\n')
    site.node.sh(f"ovs-appctl dpctl/ct-set-limits zone={zone},limit=1")
    try:
        site.node.sh(f"ovs-appctl dpctl/flush-conntrack zone={zone}")
        probes.udp(site.web.path, site.peer.path, site.peer.ip, 7)
        yield
    finally:
        site.node.sh(f"ovs-appctl dpctl/ct-del-limits zone={zone}")


@fault("mtu-too-small", lambda site: paths.ping(site.web, site.peer.ip, 1400), lambda site: "1300")
def tap_mtu_too_small(site):
    def set_to(mtu):
        inner = f"ip -n {site.peer.namespace} link set eth0 mtu {mtu}"
        return f"ip link set {site.peer.tap} mtu {mtu}; {inner}"

    yield from changed(site, set_to(1300), set_to(site.front.mtu))


@fault("mtu-too-small", lambda site: paths.ping(site.web, site.far.ip, 1440), lambda site: "eth1")
def underlay_mtu_too_small(site):
    yield from changed(site, "ip link set eth1 mtu 1450", "ip link set eth1 mtu 1500")


@fault("qdisc-drops", to_peer, lambda site: f"{site.peer.tap} has the qdisc pfifo limit 0")
def tap_queue_holds_nothing(site):
    root = f"dev {site.peer.tap} root"
    yield from changed(site, f"tc qdisc replace {root} pfifo limit 0", f"tc qdisc del {root}")


@fault("qdisc-drops", to_far, lambda site: "eth1 has the qdisc blackhole")
def underlay_queue_drops_all(site):
    root = "dev eth1 root"
    yield from changed(site, f"tc qdisc replace {root} blackhole", f"tc qdisc del {root}")


@fault("qdisc-drops", to_db, lambda site: "has the qdisc blackhole", only="ovs")
def router_queue_drops_all(site):
    tc = f"tc -n qrouter-{site.edge.id} qdisc"
    each = f"for it in $(ip netns exec qrouter-{site.edge.id} ls /sys/class/net | grep ^qr-); do"
    yield from changed(
        site,
        f"{each} {tc} replace dev $it root blackhole; done",
        f"{each} {tc} del dev $it root; done",
    )


@fault("flow-drops", to_peer, lambda site: "table 0, priority 999, cookie 0xbad")
def foreign_flow(site):
    add = (
        f"ovs-ofctl add-flow br-int cookie=0xbad,priority=999,ip,nw_dst={site.peer.ip},actions=drop"
    )
    yield from changed(site, add, "ovs-ofctl del-flows br-int cookie=0xbad/-1")


@fault("flows-missing", to_peer, lambda site: "br-int table 0")
def flows_deleted(site):
    yield from while_agent_is_stopped(site, "ovs-ofctl del-flows br-int")


@fault("tunnel-missing", to_far)
def tunnel_deleted(site):
    found = f"ovs-vsctl --bare --columns name find Interface type={'geneve' if OVN else 'vxlan'}"
    yield from while_agent_is_stopped(site, f"ovs-vsctl del-port $({found})")


@fault("tunnel-address-wrong", to_far)
def tunnel_address_removed(site):
    address = "198.51.100.11/24 dev br-phy"
    yield from changed(site, f"ip addr del {address}", f"ip addr add {address}")


@fault("no-uplink", to_outside, lambda site: "br-ex has no NIC")
def uplink_removed(site):
    yield from changed(site, "ovs-vsctl del-port eth2", "ovs-vsctl add-port br-ex eth2")


@fault("link-down", to_outside, lambda site: "eth2")
def uplink_down(site):
    yield from changed(site, "ip link set eth2 down", "ip link set eth2 up")


def metadata_namespace(site):
    return f"ovnmeta-{site.front.id}" if OVN else f"qrouter-{site.edge.id}"


@fault("metadata-missing", lambda site: paths.metadata(site.web, metadata_namespace(site)))
def metadata_proxy_killed(site):
    agent = "neutron-ovn-metadata-agent" if OVN else "neutron-l3-agent"
    yield from killed(site, metadata_namespace(site), "haproxy", agent)
