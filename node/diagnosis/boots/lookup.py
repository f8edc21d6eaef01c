"""Finds the boots that a word means: a port, a server or a trunk, by any of their names."""

from neutop.node.common.errors import BadInput
from neutop.node.diagnosis.boots.boot import boots_of, unseen_boot
from neutop.node.engine.state import Node
from neutop.node.evidence import servers
from neutop.node.evidence.boot import Boot
from neutop.node.evidence.servers import VM_PORTS_BY_STEM
from neutop.node.model.cloud import NeutronPort, Trunk
from neutop.node.model.ovn import Binding
from neutop.node.model.switch import STEM, Port
from neutop.node.model.timeline import Guest, Mark, is_server

_SHORTEST_PREFIX = 4


def names(node: Node) -> dict[str, set[str]]:
    """The stems of the ports that each word stands for, and the ids of the servers."""
    words: dict[str, set[str]] = {}

    def add(port_id: str, *names: str | None) -> None:
        for name in filter(None, (port_id, *names)):
            words.setdefault(name.lower(), set()).add(port_id[:STEM])

    server_ids = set(node.all(Guest))
    for mark in node.all(Mark).values():
        server_ids.add(mark.subject if is_server(mark.subject) else mark.server)
        if not (mark.subject.startswith("tbr-") or is_server(mark.subject)):
            add(mark.port_id or mark.subject, *mark.aliases.split())
    for port in node.all(Port).values():
        if port.is_vm and port.iface_id:
            add(port.iface_id, port.name, port.mac, port.trunk_id)
            server_ids.update(servers.servers_of(node, port.iface_id[:STEM]))
            if known := node.get(NeutronPort, port.iface_id):
                add(known.id, known.name, *(fixed.ip for fixed in known.fixed_ips))
            if binding := node.get(Binding, port.iface_id):
                add(binding.name, binding.label)
    for server in server_ids - {""}:
        for name in filter(None, (server, servers.name_of(node, server))):
            words.setdefault(name.lower(), set()).update({server}, servers.stems_of(node, server))
    for trunk in node.all(Trunk).values():
        add(trunk.parent_id, trunk.name, trunk.id)
        for known in filter(None, (node.get(NeutronPort, sub.port_id) for sub in trunk.subports)):
            add(trunk.parent_id, known.id, known.name, known.mac, *(f.ip for f in known.fixed_ips))
    return words


def _matching(words: dict[str, set[str]], word: str) -> set[str]:
    word = word.strip().lower()
    stems = words.get(word)
    if stems is None and len(word) >= _SHORTEST_PREFIX:
        # A log may give only an id's stem, so a whole id can be longer than what is known.
        ids = (each for each in words if "-" in each[8:12] and len(each) >= STEM)
        near = {each: words[each] for each in ids if each.startswith(word)}
        choices = {frozenset(each) for each in near.values()}
        if len(choices) > 1:
            raise BadInput(f"{word} could be any of {', '.join(sorted(near)[:6])}; give more of it")
        stems = set(*choices) or words.get(word[:STEM] if len(word) == 36 else "")
    return stems or set()


def subports(node: Node, word: str) -> set[str]:
    """The ids of the subports that the word means. To ``latest_boots`` it means their parent."""
    ids = {port_id for trunk in node.all(Trunk).values() for port_id in trunk.vlans}
    ids.update(port_id for port in node.all(Port).values() for port_id in port.subport_ids)
    ids.update(binding.name for binding in node.all(Binding).values() if binding.parent)
    words: dict[str, set[str]] = {name: set() for name in names(node)}
    for port_id in ids:
        known = node.get(NeutronPort, port_id)
        more = (known.name, known.mac, *(each.ip for each in known.fixed_ips)) if known else ()
        for name in filter(None, (port_id, port_id[:STEM], *more)):
            words.setdefault(name.lower(), set()).add(port_id)
    return _matching(words, word)


def subjects(node: Node, word: str) -> list[str]:
    return sorted(_matching(names(node), word))


def later_failures(node: Node, boots: list[Boot]) -> list[Boot]:
    """Where the server of one of these boots has since failed in Nova, with no port involved."""
    newest = max((boot.timeline.began or 0 for boot in boots), default=0)
    ids = sorted({boot.server_id for boot in boots} - {""})
    last = [boot for server in ids for boot in boots_of(node, server)[-1:]]
    return [b for b in last if b.outcome == "failed" and (b.timeline.began or 0) > newest]


def latest_boots(node: Node, word: str) -> list[Boot]:
    """One for each port that the word means, such as each port of a server."""
    boots = []
    for stem in subjects(node, word):
        seen, ports = boots_of(node, stem), node.find(VM_PORTS_BY_STEM, stem)
        if ports and not (seen and seen[-1].port):
            seen = [unseen_boot(node, next(iter(ports)))]
        boots += seen[-1:]
    # An address or a name can have belonged to a port that is long gone.
    current = [boot for boot in boots if boot.port] or [boot for boot in boots if boot.has_port]
    newest = max((boot.timeline.began or 0 for boot in current), default=0)
    # A start that Nova has begun since then, and that has no port yet.
    return [b for b in boots if not b.has_port and (b.timeline.began or 0) > newest] + current
