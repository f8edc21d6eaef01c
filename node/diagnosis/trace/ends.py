"""Finds the port that the user's word names."""

import re

from neutop.node.backends.endpoints import Endpoint
from neutop.node.backends.topology import Topology
from neutop.node.common.errors import BadInput
from neutop.node.model import UUID
from neutop.node.model.packet import as_address
from neutop.node.model.switch import STEM

_HOW = (
    "give a port's id, tap name, MAC or address, a server's id or name, or one of the words"
    " outside, gateway and metadata"
)


class NotKnown(BadInput):
    """It may be on another node."""


def ports_named(topology: Topology, word: str) -> list[Endpoint]:
    """Several ports are those of one server. Raises BadInput unless the word is an address."""
    if ip := as_address(word):
        found = topology.local_holders(ip)
        floating = None if found else topology.floating(ip)
        if floating and floating.port:
            return [floating.port]
        found = [port for port in found if ip in port.addresses] or found
        return _one(word, found) if found else []
    word = word.lower() if re.fullmatch(UUID, word.lower()) else word
    for search in _on_switch, _in_libvirt, _by_name, _by_prefix:
        if found := search(topology, word):
            return found
    problem = (
        f"; the API cannot be used: {topology.cloud.problem}" if topology.cloud.problem else ""
    )
    raise NotKnown(f"{word} is not a port or a server that this node knows{problem}; {_HOW}")


def _one(word: str, ports: list[Endpoint]) -> list[Endpoint]:
    if len(ports) > 1:
        ids = ", ".join(port.port_id for port in ports[:5])
        raise BadInput(f"{word} names {len(ports)} ports: {ids}; give one of these ids")
    return ports


def _ports(topology: Topology, ids: list[str]) -> list[Endpoint]:
    return [port for id in dict.fromkeys(ids) if id and (port := topology.port(id))]


def _on_switch(topology: Topology, word: str) -> list[Endpoint]:
    switch = topology.switch
    if re.fullmatch(UUID, word):
        ids = [row.port_id for row in switch.having("vm-uuid", word)]
        return _ports(topology, ids or [word])
    if re.fullmatch(r"(?:[0-9a-f]{2}:){5}[0-9a-f]{2}", word.lower()):
        rows = switch.having("attached-mac", word.lower())
        return _one(word, _ports(topology, [row.port_id for row in rows]))
    row = switch.interface(word)
    if row is None and word.startswith("tap"):
        row = switch.interface(f"qvo{word[3:]}")
    return _ports(topology, [row.port_id]) if row else []


def _in_libvirt(topology: Topology, word: str) -> list[Endpoint]:
    servers = [each for each in topology.readers.servers(word) if each.name == word]
    if len(servers) > 1:
        ids = ", ".join(each.id for each in servers[:5])
        raise BadInput(f"{word} names {len(servers)} servers: {ids}; give one of these ids")
    return _on_switch(topology, servers[0].id) if servers else []


def _by_name(topology: Topology, word: str) -> list[Endpoint]:
    is_id = re.fullmatch(UUID, word)
    found = topology.named(word)
    if not found:
        rows = topology.cloud.find("ports", **{"device_id" if is_id else "name": word})
        rows = [row for row in rows if row.get("name") == word] or rows  # The API ignores case.
        found = _ports(topology, [row["id"] for row in rows[:20]])
    return found if is_id else _one(word, found)


def _by_prefix(topology: Topology, word: str) -> list[Endpoint]:
    if not re.fullmatch(r"[0-9a-f][0-9a-f-]{3,34}", word):
        return []
    names = [name for name in topology.switch.listed if word[:STEM] in name]
    rows = filter(None, map(topology.switch.interface, names[:20]))
    return _one(word, _ports(topology, [r.port_id for r in rows if r.port_id.startswith(word)]))
