"""Asks the API about the ports, trunks and routers that are on this node, and nothing else."""

import time
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from neutop.node.clients.discovery import Discovery
from neutop.node.clients.neutron import reads
from neutop.node.clients.neutron.client import Neutron
from neutop.node.common.errors import Unavailable
from neutop.node.model import Change, Delete, indexes
from neutop.node.model.cloud import (
    ROUTER_DEVICE_PREFIX,
    NeutronPort,
    Reading,
    Router,
    Trunk,
    Unlisted,
)
from neutop.node.model.facts import Facts
from neutop.node.model.kernel import (
    PERMANENT,
    Link,
    Namespace,
    Neighbour,
    router_id,
    router_namespace,
)
from neutop.node.model.switch import Port, Switch
from neutop.node.sources.api.schedule import Question, Schedule
from neutop.node.sources.source import Source

_TIMEOUT = 20.0
_MIN_GAP = 0.1
_REST = 3
"""After a request, rest this many times as long as it took: a slow server is asked less."""
_PROBE_EVERY = 20.0


class ApiSource(Source):
    name, urgent = "api", False
    longest_backoff = 15

    def __init__(self, discovery: Discovery) -> None:
        super().__init__(discovery)
        self._schedule = Schedule()
        self._devices: dict[str, dict[str, str]] = {}
        self._shown: Collection[str] = ()
        self._urgent: list[str] = []
        self._unwanted: list[Question] = []
        self._networks_of: dict[str, set[str]] = {}
        self._ports_on: dict[str, set[str]] = {}
        self._reachable = self._behind = False
        self._resting_until = 0.0
        self._asking: str | None = None
        """The resource whose last request has not been answered."""
        self._is_admin: bool | None = None

    @property
    def settled(self) -> bool:
        return self._schedule.complete and not self._behind if self._reachable else self._failed

    @settled.setter
    def settled(self, failed: bool) -> None:
        self._failed = failed

    def show(self, ports: Collection[str]) -> None:
        self._shown = ports

    def ask(self, readings: Collection[Question]) -> None:
        for question in readings:
            if question in self._schedule:
                self._schedule.want(question)
                self.wake()

    def refresh(self) -> None:
        self._schedule.want_all()
        self.wake()

    def retry(self) -> None:
        self._resting_until = 0.0
        super().retry()

    def observe(self, node: Facts, touched: Mapping[type, list[Any]]) -> None:
        if self._failed and not self._was_live:  # Usually for want of credentials, and for good.
            self._behind = True
            return
        if self._behind:
            touched = {kind: list(node.all(kind).values()) for kind in (Port, Namespace)}
        shown = filter(None, (node.get(Port, name) for name in self._shown))
        self._urgent = [port.iface_id for port in shown if port.iface_id]
        questions = _affected(node, touched)
        on_ovn: set[Question] = set()
        if (switch := node.get(Switch, None)) and switch.ovn:
            from neutop.node.sources.api import ovn  # Late, or `show ports` would pay for it.

            questions |= ovn.affected(node, touched, everything=self._behind)
            on_ovn = {question for question in questions if ovn.is_wanted(node, question)}
        for question in questions:
            if not (question in on_ovn or _is_wanted(node, question)):
                self._schedule.forget(question)
                self._unwanted.append(question)
                continue
            if question[0] == "router":
                links = node.find(indexes.LINKS_BY_NAMESPACE, router_namespace(question[1]))
                self._devices[question[1]] = {
                    k.name: k.mac
                    for k in links
                    if k.mac and k.name.startswith(ROUTER_DEVICE_PREFIX)
                }
            self._schedule.want(question)
        self._behind = False
        if questions and self._reachable:
            self.wake()

    def down(self, problem: Unavailable) -> None:
        super().down(problem)
        self._reachable = False

    def read(self) -> None:
        try:
            self._ask(Neutron(self.discovery.options, _TIMEOUT))
        except Unavailable as problem:
            if problem.denied:
                self.down(problem)
                # Trying a refused password again and again could lock the account.
                self._resting_until = time.monotonic() + 900
                while (left := self._resting_until - time.monotonic()) > 0:
                    self.wait(left)
            raise

    def _ask(self, api: Neutron) -> None:
        asked = self._is_admin = None
        self._schedule.want_all()
        while True:
            self.emit(self._take_back())
            began = time.monotonic()
            batch = self._schedule.take(began, self._urgent) if self._reachable else None
            if batch:
                refused, self._asking = self._asking, batch[0]
                self._answer(api, *batch)
                self._asking = None if refused == batch[0] else refused
            elif asked is None or began - asked > _PROBE_EVERY:
                api.request("GET", "/networks", params={"id": "none", "fields": "id"})
            else:
                self.wait(min(self._schedule.rest(began), asked + _PROBE_EVERY + 0.1 - began))
                continue
            # Or a server that fails one kind of request would look well, and get a login each time.
            if not (self._asking and self._schedule.has_any(self._asking)):
                self.live(f"{api.endpoint} as cloud {api.cloud}")
            self._reachable = True
            asked = time.monotonic()
            # A first answer is worth a quicker pace than a repeat, but one request at a time.
            rest = (asked - began) * (_REST if self._schedule.complete else 0.5)
            while (
                not self.once
                and (left := asked + min(max(rest, _MIN_GAP), 15) - time.monotonic()) > 0
            ):
                self.wait(left)

    def _answer(self, api: Neutron, resource: str, ids: list[str]) -> None:
        changes: list[Change] = []
        found: Mapping[str, NeutronPort | Trunk | Router]
        if resource == "port":
            found = {port.id: port for port in reads.ports(api, "id", ids)}
        elif resource == "trunk":
            found = {trunk.parent_id: trunk for trunk in reads.trunks(api, "port_id", ids)}
            for trunk in found.values():
                for subport in trunk.subports:  # Before the trunk counts as answered.
                    if ("port", subport.port_id) not in self._schedule:
                        self._schedule.want(("port", subport.port_id))
        else:
            routers, ports = reads.routers(api, {i: self._devices.get(i, {}) for i in ids})
            found = {router.id: router for router in routers}
            changes += self._networks(routers, ports)
        conclusive = resource != "port" or len(found) == len(ids) or self._sees_every_port(api)
        for each in ids:
            if (resource, each) not in self._schedule:
                self._unwanted.append((resource, each))
            elif each in found:
                changes += found[each], Delete(Unlisted, (resource, each))
            else:
                changes.append(Delete(_KINDS[resource], each))
                if conclusive:
                    changes.append(Unlisted(resource, each))
            changes.append(Reading(resource, each, time.time()))
        self.emit(changes)
        for each in ids:
            in_flux = getattr(found.get(each), "status", "ACTIVE") != "ACTIVE"
            self._schedule.answered((resource, each), time.monotonic(), in_flux=in_flux)

    def _sees_every_port(self, api: Neutron) -> bool:
        if self._is_admin is None:  # An empty cloud does not tell.
            self._is_admin = reads.is_admin(api)
        return bool(self._is_admin)

    def _networks(self, routers: list[Router], ports: list[NeutronPort]) -> list[Change]:
        """Replaces what is known of the ports on these routers' networks."""
        now: dict[str, set[str]] = {}
        for router in routers:
            self._networks_of[router.id] = {each.network_id for each in router.interfaces}
            now.update((network, set()) for network in self._networks_of[router.id])
        ports = [port for port in ports if port.network_id in now]
        for port in ports:
            now[port.network_id].add(port.id)
        gone = [i for network, ids in now.items() for i in self._ports_on.get(network, ids) - ids]
        self._ports_on.update(now)
        return [*ports, *(Delete(NeutronPort, port_id) for port_id in gone)]

    def _take_back(self) -> list[Change]:
        """Forgets what has left the node, so that memory stays flat."""
        changes: list[Change] = []
        ports: list[str] = []
        while self._unwanted:
            question = resource, each = self._unwanted.pop()
            if question in self._schedule:
                continue
            changes += Delete(Reading, question), Delete(Unlisted, question)
            if resource == "port":
                ports.append(each)
            else:
                changes.append(Delete(_KINDS[resource], each))
                self._networks_of.pop(each, None)
                self._devices.pop(each, None)
        for network in self._ports_on.keys() - set().union(*self._networks_of.values()):
            ports += [i for i in self._ports_on.pop(network) if ("port", i) not in self._schedule]
        held = self._ports_on.values()
        return changes + [Delete(NeutronPort, i) for i in ports if not any(i in on for on in held)]


_KINDS: dict[str, type] = {"port": NeutronPort, "trunk": Trunk, "router": Router}


def _affected(node: Facts, touched: Mapping[type, list[Any]]) -> set[Question]:
    """The questions whose answer, or whose reason to be asked, may have just changed."""
    questions: set[Question] = set()
    for port in touched.get(Port, ()):
        if port.iface_id:
            questions.add(("port", port.iface_id))
    for bridge in {port.bridge for port in touched.get(Port, ()) if port.bridge.startswith("tbr-")}:
        ports: Iterable[Port] = (*node.find(indexes.PORTS_BY_BRIDGE, bridge), *touched[Port])
        questions.update(("trunk", p.iface_id) for p in ports if p.iface_id and p.is_trunk_parent)
    for trunk in touched.get(Trunk, ()):
        gone = [s.port_id for s in trunk.subports if not _is_wanted(node, ("port", s.port_id))]
        questions.update(("port", port_id) for port_id in gone)
    namespaces = {namespace.name for namespace in touched.get(Namespace, ())}
    namespaces.update(link.namespace for link in touched.get(Link, ()))
    namespaces.update(n.namespace for n in touched.get(Neighbour, ()) if n.state == PERMANENT)
    questions.update(("router", each) for each in map(router_id, namespaces) if each)
    return questions


def _is_wanted(node: Facts, question: Question) -> bool:
    resource, each = question
    if resource == "router":
        return node.get(Namespace, router_namespace(each)) is not None
    local = node.find(indexes.PORTS_BY_IFACE_ID, each)
    if resource == "trunk":
        return any(port.is_trunk_parent for port in local)
    return bool(local or node.find(indexes.TRUNKS_BY_SUBPORT, each))
