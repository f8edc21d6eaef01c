"""What is still missing before a port, a trunk or this host's metadata can be used."""

import time
from collections.abc import Callable, Iterator
from functools import cache

from neutop.node.backends.choice import backend_of
from neutop.node.clients.discovery import Discovery
from neutop.node.common import units
from neutop.node.common.errors import Unavailable
from neutop.node.diagnosis.boots import lookup
from neutop.node.diagnosis.boots.boot import backend_for
from neutop.node.diagnosis.boots.verdict import verdict
from neutop.node.diagnosis.network import flows, tags
from neutop.node.diagnosis.network.ports import interfaces_of
from neutop.node.diagnosis.trunks import SUBPORT_ROWS, trunk_row
from neutop.node.engine.state import Node
from neutop.node.engine.tables import Engine
from neutop.node.evidence.boot import Boot
from neutop.node.evidence.sources import not_live
from neutop.node.feed.feed import Feed
from neutop.node.model.network import FLOWS, NETWORK, SWITCH, Checked
from neutop.node.model.status import Health

Gate = Callable[[Engine], list[str]]
"""Gives what is still missing. An empty list means ready."""

PORT_SOURCES: tuple[str, ...] = "ovsdb", "logs", "api", "config", "libvirt", "ovn-sb", NETWORK
METADATA_SOURCES: tuple[str, ...] = "netlink", "api", "config", "ovn-sb"
_FLOWS = "is wired, but its flows are not ready"


def until_ready(feed: Feed, gate: Gate, timeout: float) -> list[str]:
    """Returns what is still missing when the time is up."""
    deadline = time.monotonic() + timeout
    feed.settle(max(timeout, 5))
    asked, interval = time.monotonic(), 3.0
    while (missing := gate(feed.engine)) and time.monotonic() < deadline:
        if time.monotonic() - asked > interval and feed.is_settled():
            # After a mass reboot every host waits at once, so each asks less and less often.
            asked, interval = time.monotonic(), min(interval * 2, 30)
            feed.refresh()
        if any(_FLOWS in text for text in missing):
            feed.ask([(NETWORK, SWITCH)])
        feed.pump_for(0.25)
    return missing


def unchecked(node: Node) -> Iterator[str]:
    """What "ready" does not include, for a port or a trunk."""
    if (checked := node.get(Checked, FLOWS)) and checked.problem:
        yield f"the flows were not checked: {checked.problem}"
    if backend_of(node).wires_disabled_ports and not _api_is_expected(node):
        yield "the API was not asked, so the port may be disabled; `neutop trace` shows that"


def port(engine: Engine, word: str) -> list[str]:
    node = engine.node
    subports = sorted(lookup.subports(node, word))
    missing = [text for port_id in subports for text in _subport(engine, port_id)]
    # A name can be both a subport's and an interface's.
    if not subports or any(boot.port for boot in lookup.latest_boots(node, word)):
        missing += _interfaces(node, word)
    return not_live(node, "ovsdb") or list(dict.fromkeys(missing))


def trunk(engine: Engine, word: str) -> list[str]:
    """Judges by each subport, because a trunk turns ACTIVE before they do."""
    node = engine.node
    keys = [boot.trunk_key for boot in lookup.latest_boots(node, word)]
    rows = [row for key in keys or [word] if (row := trunk_row(node, key))]
    missing = []
    for row in rows:
        if row.problem:
            missing.append(f"trunk {row.name}: {row.problem}")
        elif _api_is_expected(node) and row.active != row.subports:
            subports = units.plural(row.subports, "subport")
            missing.append(f"trunk {row.name}: {row.active or 0} of {subports} ACTIVE")
        elif row.parent_id:
            missing += _interfaces(node, row.parent_id)
    return not_live(node, "ovsdb") or (missing if rows else [f"no trunk {word} is on this node"])


def metadata(discovery: Discovery, timeout: float, say: Callable[[str], None]) -> Gate:
    """``say`` is told how many routers are waited for, when that is known."""
    from neutop.node.clients.neutron import reads
    from neutop.node.clients.neutron.client import Neutron
    from neutop.node.sources.config.source import host_name

    @cache
    def needed_routers() -> dict[str, set[str]]:
        host = host_name(discovery.config_or_empty())
        needed = reads.routers_needed_by(Neutron(discovery.options, min(max(timeout, 5), 30)), host)
        say(f"The ports of {host} need {units.plural(len(needed), 'distributed router')}.")
        return needed

    def gate(engine: Engine) -> list[str]:
        try:
            return backend_of(engine.node).metadata_not_ready(engine, needed_routers)
        except Unavailable as error:
            return [str(error)]

    return gate


def _api_is_expected(node: Node) -> bool:
    health = node.get(Health, "api")
    return health is not None and health.state != "absent"


def _interfaces(node: Node, word: str) -> list[str]:
    boots = lookup.latest_boots(node, word)
    missing = [f"port {boot.name} {text}" for boot in boots if (text := _interface(node, boot))]
    return missing if boots else [f"{word} has no interface on this node"]


def _interface(node: Node, boot: Boot) -> str | None:
    if boot.port is None or not boot.port.is_ready:
        return f"is not wired. {verdict(node, boot).text}"
    if problem := backend_for(node, boot).not_ready(node, boot):
        return problem
    status = boot.neutron_port.status if boot.neutron_port and node.live("api") else "unknown"
    if _api_is_expected(node) and status != "ACTIVE":
        return f"is wired, but its status in the API is {status}"
    ports = interfaces_of(node, boot)
    for fault in tags.wrong(node):
        if any(fault.subject == f"port {each.name}" for each in ports):
            return f"{_FLOWS}: {fault.cause.text}"
    problem = flows.not_ready(node, ports) if node.get(Health, NETWORK) else None
    return problem and f"{_FLOWS}: {problem}"


def _subport(engine: Engine, port_id: str) -> list[str]:
    node, missing = engine.node, []
    rows = [row for row in engine.table(SUBPORT_ROWS).rows.values() if row.port_id == port_id]
    for row in rows:
        if row.problem:
            missing.append(f"subport {row.name}: {row.problem}")
        elif _api_is_expected(node) and row.status != "ACTIVE":
            status = row.status or "unknown"
            missing.append(f"subport {row.name} is wired, but its status in the API is {status}")
        elif (owner := trunk_row(node, row.trunk_key)) and owner.parent_id:
            missing += _interfaces(node, owner.parent_id)
        else:
            missing.append(f"subport {row.name} has no parent on this node")
    return missing if rows else [f"subport {units.short(port_id)} is not wired on this node"]
