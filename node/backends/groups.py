"""Why a port's security groups drop a packet: they lack a rule, or the switch lacks its flows."""

import shlex

from neutop.node.backends.endpoints import Endpoint, Stop
from neutop.node.backends.topology import Topology
from neutop.node.clients.neutron.client import Json
from neutop.node.clients.tracing.cloud import CloudReader
from neutop.node.model.packet import OUTSIDE_ADDRESSES, Packet, contains
from neutop.node.model.remedy import Remedy

NOT_INSTALLED = "rule-not-installed"
_PROTOCOLS = {
    "tcp": ("tcp", "6"),
    "udp": ("udp", "17"),
    "icmp": ("icmp", "1", "ipv6-icmp", "icmpv6", "58"),
}


def dropped_by_groups(topology: Topology, port: Endpoint, direction: str, packet: Packet) -> Stop:
    """``packet`` is as the security groups see it."""
    cloud, ingress, names = topology.cloud, direction == "ingress", topology.groups_of(port)
    other = packet.source if ingress else packet.destination
    peer = "outside" if other in OUTSIDE_ADDRESSES else other
    rule = f"{direction} rule for {packet.label} {'from' if ingress else 'to'} {peer}"
    if not names and cloud.get("ports", port.port_id):
        text = f"it has no security group, and so no {rule}"
        cure = f"openstack port set --security-group GROUP {port.port_id}"
        return Stop(port.name, "security-group", text, Remedy(cure))
    if fault := topology.group_fault(port):
        return fault
    halted = topology.why_changes_wait()
    for id, name in zip(port.groups, names, strict=True):
        rules = cloud.find("security-group-rules", security_group_id=id, direction=direction)
        if any(_allows(cloud, each, packet, other) for each in rules):
            text = f"security group {name} has an {rule}, but the switch has no flow for it"
            if halted:
                return Stop(port.name, NOT_INSTALLED, f"{text}: {halted.text}", halted.remedy)
            return Stop(port.name, NOT_INSTALLED, text, topology.restore_rules)
    if len(names) == 1:
        text = f"security group {names[0]} has no {rule}"
    elif names:
        text = f"none of the security groups {', '.join(names)} has an {rule}"
    else:
        text = f"no security group of this port has an {rule}"
    text += "; a stateless group needs one for replies too" if packet.is_reply else ""
    cure = _new_rule(topology, port, ingress, packet, other)
    if halted:
        text += f" on the switch, and {halted.text}, so a new rule is not installed"
        cure = f"{halted.remedy} Then, if it is still dropped: {cure}"
    return Stop(port.name, "security-group", text, Remedy(cure))


def _allows(cloud: CloudReader, rule: Json, packet: Packet, other: str) -> bool:
    """False if that is not certain, as for an address group."""
    protocol, low, high = map(rule.get, ("protocol", "port_range_min", "port_range_max"))
    if (rule.get("ethertype") == "IPv6") != packet.is_ipv6 or rule.get("remote_address_group_id"):
        return False
    if protocol and protocol.lower() not in _PROTOCOLS.get(packet.protocol, ()):
        return False
    if packet.protocol == "icmp":  # The range is then a type and a code.
        echo = ((8, 0), (128, 129))[packet.is_ipv6][packet.is_reply]
        if low not in (None, echo) or high not in (None, 0):
            return False
    elif low is not None and not low <= packet.destination_port <= (high or low):
        return False
    if group := rule.get("remote_group_id"):
        holders = cloud.find("ports", fixed_ips=f"ip_address={other}")
        return any(group in (each.get("security_groups") or ()) for each in holders)
    return not rule.get("remote_ip_prefix") or contains(rule["remote_ip_prefix"], other)


def _new_rule(topology: Topology, port: Endpoint, ingress: bool, packet: Packet, other: str) -> str:
    names, protocol = topology.groups_of(port), packet.protocol
    group = port.groups[0] if names else "GROUP"
    if names and len(topology.cloud.find("security-groups", name=names[0])) == 1:
        group = names[0]  # Every project has a group named default.
    words = ["openstack security group rule create", shlex.quote(group)]
    words += [] if ingress else ["--egress"]
    words += ["--ethertype IPv6"] if packet.is_ipv6 else []
    words += [f"--protocol {'ipv6-icmp' if packet.label == 'ICMPv6' else protocol}"]
    ports = "1024:65535" if packet.is_reply else packet.destination_port
    words += [] if protocol == "icmp" else [f"--dst-port {ports}"]
    prefix = f"{other}/{128 if packet.is_ipv6 else 32}"
    words += [f"--remote-ip {'CIDR' if other in OUTSIDE_ADDRESSES else prefix}"]
    if not names:
        words += [f" # to find GROUP: openstack port show {port.port_id} -c security_group_ids"]
    return " ".join(words)
