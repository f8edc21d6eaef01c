"""Does the same on many nodes at once. One that fails does not delay or stop the others."""

import threading
import time
from collections.abc import Callable, Container, Iterable, Sequence
from concurrent.futures import Future
from typing import TypeVar

from neutop.node.common import descriptors
from neutop.node.common.errors import BadInput, Unavailable
from neutop.node.remote.hosts import Host, NodeFailed
from neutop.node.remote.link import Message
from neutop.node.remote.session import Access, Session
from neutop.node.remote.ssh import Ssh

T = TypeVar("T")
_LOGINS = 8
"""sshd on a jump host begins to refuse at 10 connections that have not logged in."""


class Fleet:
    def __init__(self, hosts: Sequence[Host], access: Access) -> None:
        self.hosts, self.access = {host.name: host for host in hosts}, access
        self.sessions: dict[str, Session] = {}
        self.failures: dict[str, NodeFailed] = {}
        self.faults: dict[str, BadInput] = {}
        """Those of the failures that are about the request."""
        self._logins = threading.Semaphore(_LOGINS)
        self._waiting: set[Ssh] = set()
        descriptors.raise_limit()

    def __enter__(self) -> "Fleet":
        return self

    def __exit__(self, *_: object) -> None:
        for session in list(self.sessions.values()):
            session.close()
        for ssh in list(self._waiting):
            ssh.close()

    def connect(self, name: str, receive: Callable[[Message], None] = lambda _: None) -> Session:
        """Dead nodes can hold every turn, so a node waits for one only a part of the timeout."""
        timeout, place = self.access.timeout, list(self.hosts).index(name) / len(self.hosts)
        deadline = time.monotonic() + timeout
        has_turn = self._logins.acquire(timeout=place * timeout / 2)
        try:
            session = Session(self.hosts[name], self.access, receive, deadline, self._waiting)
        finally:
            if has_turn:
                self._logins.release()
        self.sessions[name] = session
        return session

    def each(self, work: Callable[[str], T], names: Iterable[str] | None = None) -> dict[str, T]:
        """The results of those that succeed, of these nodes or of all. One that has failed before
        is left out."""
        chosen = [it for it in (self.hosts if names is None else names) if it not in self.failures]
        running = {name: in_background(work, name) for name in chosen}
        results = {}
        for name, result in running.items():
            try:
                results[name] = result.result()
            except NodeFailed as why:
                self.failures[name] = why
            except Unavailable as why:
                self.failures[name] = NodeFailed("failed", why.reason, why.remedy)
            except BadInput as fault:
                self.failures[name] = NodeFailed("failed", "; ".join(fault.args))
                self.faults[name] = fault
        return results

    def missing(self) -> list[str]:
        """A line about each node that gave no answer."""
        return [self.failures[name].about(name) for name in self.hosts if name in self.failures]

    def records(self, answered: Container[str]) -> list[dict[str, object]]:
        records: list[dict[str, object]] = []
        for name in self.hosts:
            why = self.failures.get(name)
            state = why.state if why else "live" if name in answered else "starting"
            records.append({"node": name, "state": state, "reason": str(why) if why else None})
        return records

    def raise_faults(self) -> None:
        """If a node has refused the request itself."""
        for name in self.faults:
            del self.failures[name]
        for name, fault in self.faults.items():
            raise BadInput(*(f"{name}: {line}" for line in fault.args))


def in_background(work: Callable[[str], T], name: str) -> Future[T]:
    result = Future[T]()

    def run() -> None:
        try:
            result.set_result(work(name))
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return result
