"""What every source shares: its own thread, its health, and trying again with backoff."""

import contextlib
import logging
import select
import socket
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, ClassVar, NoReturn

from neutop.node.clients.discovery import Discovery
from neutop.node.common.errors import Unavailable
from neutop.node.common.secrets import mask
from neutop.node.model import Change, Delete
from neutop.node.model.facts import Facts
from neutop.node.model.status import Gap, Health, HealthState

log = logging.getLogger(__name__)
Sink = Callable[[Sequence[Change]], None]


class Stopped(Exception):
    """Ends a source's thread."""


class Source(ABC):
    name: str
    longest_backoff: ClassVar[float] = 2.0
    urgent: ClassVar[bool] = True
    """If false, a few changes do not wake the console. They wait for its next update."""

    def __init__(self, discovery: Discovery) -> None:
        self.discovery = discovery
        self.once = False
        """The reader wants one complete answer and then exits."""
        self.ports_only = False
        """The reader does not need load balancers and other chassis."""
        self.on_demand = False
        """The reader says which namespaces it needs."""
        self.unattended = False
        """The reader runs all the time, and nobody watches it."""
        self.slack = 1
        """Multiplies the time between routine polls."""
        self.settled = False
        """It has emitted all that it has for now, or has reported a failure."""
        self.has_reported = False
        """Its health is no longer "starting"."""
        self._health = Health(self.name, "starting", discovery.clock.now())
        self._gaps: dict[str, str] = {}
        self._was_live = self._stopping = False
        self._sink: Sink = lambda changes: None
        self._wakeup_read, self._wakeup_write = socket.socketpair()
        self._wakeup_write.setblocking(False)
        # A daemon, so that a source stuck in a library call cannot delay exit.
        self._thread = threading.Thread(target=self._run, name=self.name, daemon=True)

    @abstractmethod
    def read(self) -> None:
        """Connects, then emits changes until something fails. All waiting is done in ``wait``."""

    def observe(self, node: Facts, touched: Mapping[type, list[Any]]) -> None:  # noqa: B027
        """Called on the engine's thread, for a source whose work depends on what others see."""

    def show(self, ports: Collection[str]) -> None:  # noqa: B027
        """These ports are on screen."""

    def ask(self, readings: Collection[tuple[str, str]]) -> None:  # noqa: B027
        """A finding waits for a newer reading of these."""

    def want(self, topics: Collection[str]) -> None:  # noqa: B027
        """A reader needs these costly readings now. It says so again each second while it does."""

    def read_namespaces(self, names: Collection[str]) -> None:  # noqa: B027
        """With ``on_demand``, these are the only ones to read."""

    def search(self, words: Collection[str], seconds: float) -> list[Change]:
        """Runs on the caller's thread. Gives the past of these ports and servers."""
        return []

    def refresh(self) -> None:
        """Fresh data is wanted now."""
        self.wake()

    def retry(self) -> None:
        """The user asked for it, so also try again what is not retried automatically."""
        self.refresh()

    def start(self, sink: Sink) -> Health:
        """Returns its first health. The sink may block, so only the source's thread calls it."""
        self._sink, starting = sink, self._health
        log.debug("%s: starting", self.name)
        self._thread.start()
        return starting

    def stop(self) -> None:
        self._stopping = True
        self.wake()

    def join(self, timeout: float) -> None:
        self._thread.join(timeout)

    def wake(self) -> None:
        with contextlib.suppress(OSError):
            self._wakeup_write.send(b"!")

    def emit(self, changes: Sequence[Change]) -> None:
        if self._stopping:
            raise Stopped
        if changes:
            self._sink(changes)

    def wait(self, seconds: float, readable: Iterable[int] = (), urgent: int = -1) -> list[int]:
        """Returns the descriptors that are ready, early if any is or if ``wake`` is called."""
        poll = select.poll()
        for descriptor in (self._wakeup_read.fileno(), *readable):
            poll.register(descriptor, select.POLLIN)
        if urgent >= 0:
            poll.register(urgent, select.POLLPRI)
        ready = [descriptor for descriptor, _ in poll.poll(max(seconds, 0) * 1000)]
        if self._stopping:
            raise Stopped
        if self._wakeup_read.fileno() in ready:
            self._wakeup_read.recv(4096)
            ready.remove(self._wakeup_read.fileno())
        return ready

    def finish(self) -> NoReturn:
        """For a source that has nothing more to read."""
        self.settled = True
        while True:
            self.wait(3600)

    def incomplete(self, topic: str, reason: str) -> None:
        """Says why only a part was read, or with no reason that this has ended."""
        if self._gaps.get(topic, "") != reason:
            self._gaps[topic] = reason
            gap = Gap(self.name, topic, mask(reason))
            self.emit([gap if reason else Delete(Gap, gap.key)])

    def live(self, reading: str, remedy: str = "") -> None:
        self._was_live = True
        self._report("live", reading, remedy)

    def down(self, problem: Unavailable) -> None:
        state: HealthState = "denied" if problem.denied else "absent"
        state = "stale" if self._was_live else state
        self._report(state, problem.reason, problem.remedy, problem.tried)
        self.settled = True

    def _report(
        self, state: HealthState, reason: str, remedy: str, tried: tuple[str, ...] = ()
    ) -> None:
        since = self._health.since if state == self._health.state else self.discovery.clock.now()
        health = Health(self.name, state, since, mask(reason), remedy, tried)
        if health != self._health:
            log.debug("%s: %s: %s; tried %s", self.name, state, reason, list(tried))
            self._health = health
            self.emit([health])
        self.has_reported = True

    def _run(self) -> None:
        backoff = 0.25
        with contextlib.suppress(Stopped), self._wakeup_read, self._wakeup_write:
            while True:
                try:
                    self.read()
                except Stopped:
                    raise
                except Exception as error:  # If the thread ended, its rows would look live.
                    # The traceback is logged once, and not again at each retry.
                    problem = _explain(error)
                    is_new = mask(problem.reason) != self._health.reason
                    log.debug("%s: failed: %r", self.name, error, exc_info=is_new)
                    if self._health.state == "live":
                        backoff = 0.25
                    self.down(problem)
                self.wait(backoff)
                backoff = min(backoff * 2, self.longest_backoff)


def _explain(error: Exception) -> Unavailable:
    if isinstance(error, Unavailable):
        return error
    if isinstance(error, PermissionError):
        return Unavailable(str(error), "Run neutop with sudo.", denied=True)
    if isinstance(error, OSError):
        return Unavailable(str(error))
    return Unavailable(f"{type(error).__name__}: {error}", "This is a bug in neutop; report it.")
