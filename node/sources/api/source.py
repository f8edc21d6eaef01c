"""Asks the API about the resources that this node uses, and nothing else."""

import time
from collections.abc import Collection, Sequence

from neutop.node.clients.discovery import Discovery
from neutop.node.clients.neutron.client import Neutron
from neutop.node.common.errors import Unavailable
from neutop.node.model import Change, Delete
from neutop.node.model.cloud import Reading, Unlisted
from neutop.node.model.facts import Facts, Touched
from neutop.node.model.switch import Port
from neutop.node.sources.api.resources import PORTS, RESOURCES, Question, Resource
from neutop.node.sources.api.schedule import Schedule
from neutop.node.sources.source import Source

_TIMEOUT = 20.0
_MIN_PAUSE, _MAX_PAUSE = 0.1, 15.0
_PAUSE_FACTOR = 3
"""After a request, pause this many times as long as it took, so a slow server is asked less."""
_PING_EVERY = 20.0


class ApiSource(Source):
    name, urgent = "api", False
    longest_backoff = 15

    def __init__(self, discovery: Discovery, resources: Sequence[Resource] = RESOURCES) -> None:
        super().__init__(discovery)
        self._resources = {resource.name: resource for resource in resources}
        self._schedule = Schedule(resources)
        self._local_data: dict[Question, object] = {}
        self._shown: Collection[str] = ()
        self._on_screen: set[Question] = set()
        self._unwanted: list[Question] = []
        self._lists_needed_by: dict[Question, set[str]] = {}
        self._lists: dict[str, set[Delete]] = {}
        """The facts in each of ``Answer.lists``, as the changes that would delete them."""
        self._reachable = self._missed_changes = False
        self._paused_until = 0.0
        self._failing: str | None = None
        """The resource whose last request has not been answered."""

    @property
    def settled(self) -> bool:
        if self._reachable:
            return self._schedule.complete and not self._missed_changes
        return self._failed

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

    def want(self, topics: Collection[str]) -> None:
        """A topic that is a resource's name and an id starts the readings of that one."""
        for name, _, id in (topic.partition(" ") for topic in topics if self._reachable):
            if id and name in self._resources and (name, id) not in self._schedule:
                self._schedule.want((name, id))
                self.wake()

    def refresh(self) -> None:
        self._schedule.want_all()
        self.wake()

    def retry(self) -> None:
        self._paused_until = 0.0
        super().retry()

    def observe(self, node: Facts, touched: Touched) -> None:
        if self._failed and not self._was_live:  # Usually there are no credentials.
            self._missed_changes = True
            return
        shown = filter(None, (node.get(Port, name) for name in self._shown))
        self._on_screen = {(PORTS.name, port.iface_id) for port in shown if port.iface_id}
        changed = False
        for resource in self._resources.values():
            ids: set[str] = set()
            for kind, affected in resource.on.items():
                facts = list(node.all(kind).values()) if self._missed_changes else touched.get(kind)
                ids.update(filter(None, affected(node, facts or [])))
            for id in ids:
                question = resource.name, id
                if resource.is_wanted(node, id):
                    self._local_data[question] = resource.local_data(node, id)
                    self._schedule.want(question)
                    changed = True
                elif question in self._schedule:
                    self._schedule.forget(question)
                    self._unwanted.append(question)
                    changed = True
        self._missed_changes = False
        if changed and self._reachable:
            self.wake()

    def down(self, problem: Unavailable) -> None:
        super().down(problem)
        self._reachable = False

    def read(self) -> None:
        try:
            self._follow(Neutron(self.discovery.options, _TIMEOUT))
        except Unavailable as problem:
            if problem.denied:
                self.down(problem)
                self._pause(900)  # Sending a refused password many times could lock the account.
            raise

    def _pause(self, seconds: float) -> None:
        self._paused_until = time.monotonic() + seconds
        while (left := self._paused_until - time.monotonic()) > 0:
            self.wait(left)

    def _follow(self, api: Neutron) -> None:
        asked = None
        self._schedule.want_all()
        while True:
            self.emit(self._delete_unwanted())
            began = time.monotonic()
            batch = self._schedule.take(began, self._on_screen) if self._reachable else None
            if batch:
                name, ids = batch
                failed_before, self._failing = self._failing, name
                self._fetch(api, self._resources[name], ids)
                self._failing = None if failed_before == name else failed_before
            elif asked is None or began - asked > _PING_EVERY:
                api.ping()
            else:
                self.wait(min(self._schedule.idle_time(began), asked + _PING_EVERY + 0.1 - began))
                continue
            # A server that fails one kind of request must not look healthy between the failures.
            if not (self._failing and self._schedule.has_any(self._failing)):
                self.live(f"{api.endpoint} as cloud {api.cloud}")
            self._reachable, asked = True, time.monotonic()
            if not self.once:  # First readings are more urgent than repeated ones.
                pause = (asked - began) * (_PAUSE_FACTOR if self._schedule.complete else 0.5)
                self._pause(min(max(pause, _MIN_PAUSE), _MAX_PAUSE))

    def _fetch(self, api: Neutron, resource: Resource, ids: list[str]) -> None:
        name = resource.name
        answer = resource.fetch(api, {id: self._local_data.get((name, id)) for id in ids})
        for question in answer.next_questions:  # Before this question counts as answered.
            if question not in self._schedule:
                self._schedule.want(question)
        changes: list[Change] = []
        for id, lists in answer.lists.items():
            self._lists_needed_by[name, id] = set(lists)
            for list_name, facts in lists.items():
                members = {Delete(type(fact), fact.key) for fact in facts}
                changes += *facts, *(self._lists.get(list_name, members) - members)
                self._lists[list_name] = members
        found = {fact.key: fact for fact in answer.facts}
        for id in ids:
            if (name, id) not in self._schedule:
                self._unwanted.append((name, id))
            elif id in found:
                changes += found[id], Delete(Unlisted, (name, id))
            else:
                changes.append(Delete(resource.fact, id))
                if answer.proves_absence:
                    changes.append(Unlisted(name, id))
            changes.append(Reading(name, id, self.discovery.clock.now()))
        self.emit(changes)
        for id in ids:
            changing = getattr(found.get(id), "status", "ACTIVE") != "ACTIVE"
            self._schedule.answered((name, id), time.monotonic(), changing=changing)

    def _delete_unwanted(self) -> list[Change]:
        """Deletes the facts that this node no longer needs, so that memory does not grow."""
        deletes: list[Delete] = []
        while self._unwanted:
            question = name, id = self._unwanted.pop()
            if question not in self._schedule:
                deletes += Delete(Reading, question), Delete(Unlisted, question)
                deletes.append(Delete(self._resources[name].fact, id))
                self._lists_needed_by.pop(question, None)
                self._local_data.pop(question, None)
        for list_name in self._lists.keys() - set().union(*self._lists_needed_by.values()):
            deletes += self._lists.pop(list_name)
        return [delete for delete in deletes if not self._is_needed(delete)]

    def _is_needed(self, fact: Delete) -> bool:
        names = [name for name, each in self._resources.items() if each.fact is fact.kind]
        is_scheduled = any((name, str(fact.key)) in self._schedule for name in names)
        return is_scheduled or any(fact in members for members in self._lists.values())
