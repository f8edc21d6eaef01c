"""DHCP and metadata: servers that do not run, and answers that are failures."""

from collections.abc import Iterator

from neutop.node.common import units
from neutop.node.diagnosis.network.fault import Cut, Fault
from neutop.node.engine.state import Node
from neutop.node.evidence.boot import Boot
from neutop.node.model.facts import Index
from neutop.node.model.network import NETWORK
from neutop.node.model.remedy import Remedy
from neutop.node.model.routing import DhcpAnswer, DhcpServer, MetadataAnswer
from neutop.node.model.switch import Port
from neutop.node.model.timeline import NamedLogs

_TRIES = 3
"""One offer without a lease is normal: a network can have several DHCP servers."""
_ONGOING, _REMEMBERED, _RESTARTING = 600, 3600, 30
_WITHOUT_LEASE = Index(DhcpAnswer, lambda answer: [True] if answer.tries >= _TRIES else [])
PORTS_BY_MAC = Index(Port, lambda port: [port.mac] if port.mac and port.is_vm else [])
_NO_LEASE = {
    "OFFER": (
        "got {tries} DHCP offers of {ip} and took no lease",
        "The offers may not reach the guest. Run `neutop trace` with --dhcp, and read its console.",
    ),
    "NAK": (
        "was refused a DHCP lease {tries} times",
        "The guest asks for an address that is not its port's. Remove its stored lease.",
    ),
    "NONE": (
        "asked {tries} times, and the DHCP server has no address for it",
        "Check that its subnet has DHCP enabled, and read the DHCP agent's log.",
    ),
}


def server_problem(server: DhcpServer) -> str | None:
    """With SLAAC alone, dnsmasq serves only DNS."""
    addresses = [a for d in server.devices for a in d.addresses if not a.startswith("169.254.")]
    has_ipv4 = any(":" not in address for address in addresses)
    if addresses and not (67 in server.udp if has_ipv4 else server.udp):
        return "has no dnsmasq on this host"
    if addresses and not any(device.up for device in server.devices):
        return f"has its DHCP device {server.devices[0].name} down"
    return "has a dnsmasq that does not read its requests" if server.unread else None


_FAULTY = Index(DhcpServer, lambda server: [True] if server_problem(server) else [])


def dhcp_not_running(node: Node) -> Iterator[Fault]:
    for server in node.find(_FAULTY, True):
        name, network = server.namespace, server.namespace.removeprefix("qdhcp-")
        ports = ", ".join(map(str, sorted(server.udp))) or "none"
        devices = (f"{name}: {' '.join([d.name, *d.addresses])}" for d in server.devices)
        # The agent writes the files again when it restarts dnsmasq for a changed subnet.
        is_unsure = node.now - server.changed < _RESTARTING or server.unread
        yield Fault(
            "dhcp-not-running", f"network {units.short(network)}", server_problem(server) or "",
            Remedy("Read the DHCP agent's log for the reason. Then restart neutron-dhcp-agent."),
            (*devices, f"UDP ports of DHCP and DNS that have a socket: {ports}"),
            "dhcp", f"network={network}", Cut(networks=frozenset([network])), (NETWORK, name),
            grace=10 if is_unsure else None,
        )  # fmt: skip


def _age(node: Node, time: float) -> float:
    return 0 if node.get(NamedLogs, None) else node.now - time


def _no_lease(node: Node, answer: DhcpAnswer) -> Fault:
    port = next(iter(node.find(PORTS_BY_MAC, answer.mac)), None)
    text, advice = _NO_LEASE[answer.kind]
    return Fault(
        "dhcp-no-lease", f"port {port.name}" if port else f"the client {answer.mac}",
        text.format(tries=answer.tries, ip=answer.ip), Remedy(advice),
        (f"{node.clock.show(answer.time)} {answer.evidence}",), "dhcp-ports", answer.mac,
        reading=None, since=answer.first, harmless=_age(node, answer.time) > _ONGOING,
    )  # fmt: skip


def dhcp_no_lease(node: Node) -> Iterator[Fault]:
    for answer in node.find(_WITHOUT_LEASE, True):
        # dnsmasq also hears the strangers on a provider network, and VMs on other hosts.
        may_be_far = answer.kind != "NONE" and not answer.evidence.startswith("ovn")
        is_ours = node.find(PORTS_BY_MAC, answer.mac) or may_be_far
        is_unknown = answer.kind != "NONE" and (node.get(NamedLogs, None) or not node.live("ovsdb"))
        if (is_ours or is_unknown) and _age(node, answer.time) < _REMEMBERED:
            yield _no_lease(node, answer)


def _last_request(node: Node) -> MetadataAnswer | None:
    return max(
        node.all(MetadataAnswer).values(), key=lambda it: (it.time, it.failures), default=None
    )


def metadata_failing(node: Node) -> Iterator[Fault]:
    last = node.derived(_last_request, MetadataAnswer)
    if last is None or last.failures < _TRIES or _age(node, last.time) > _REMEMBERED:
        return
    advice = "Check nova-metadata, and nova_metadata_host and its port in the agent's config."
    if last.status == 403:
        advice = "Give Nova and the metadata agent the same metadata_proxy_shared_secret."
    summary = f"has failed the last {last.failures} requests with status {last.status}"
    summary += f": {last.reason}" if last.reason else ""
    yield Fault(
        "metadata-failing", "the metadata service", summary,
        Remedy(advice), (f"{node.clock.show(last.time)} {last.evidence}",), "dhcp", "",
        reading=None, since=last.first, harmless=_age(node, last.time) > _ONGOING,
    )  # fmt: skip


def logged_for(node: Node, boot: Boot, addresses: set[str]) -> Iterator[Fault]:
    """A guest that has given up still has no lease, however long ago that was."""
    began = boot.timeline.began or 0
    for answer in node.find(_WITHOUT_LEASE, True):
        if answer.mac in addresses and answer.time >= began:
            yield _no_lease(node, answer)
    last = node.derived(_last_request, MetadataAnswer)
    if last and last.time >= began:
        yield from (fault for fault in metadata_failing(node) if not fault.harmless)
