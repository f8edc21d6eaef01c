"""The interface that the console and the commands read one node through."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from datetime import tzinfo
from typing import TypeVar

from neutop.node.engine.tables import Engine
from neutop.node.model.facts import Touched
from neutop.node.model.status import Undecided

RESTING_GAP = 2.5
_F = TypeVar("_F", bound="Feed")


class Feed(ABC):
    """Changes come in and are applied to one engine, on the thread that calls ``pump``. Requests
    go back to the sources. A feed that has no sources, such as a replay, ignores the requests.

    The node's time and zone are ``node.clock``.
    """

    def __init__(self, zone: tzinfo | None) -> None:
        self.engine = Engine(zone)
        self.node = self.engine.node
        self.paused = False
        self.on_arrival: Callable[[], None] = lambda: None
        """Called on any thread when there is something to ``pump``."""

    def __enter__(self: _F) -> _F:
        self.start()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.close(error)

    def start(self) -> None:  # noqa: B027
        """A second call does nothing."""

    @abstractmethod
    def close(self, error: BaseException | None = None) -> None:
        """``error`` is what ended the reader, if anything did."""

    @abstractmethod
    def pump(self, wait: float = 0) -> Touched:
        """Applies what has arrived, waiting up to ``wait`` seconds for the first of it."""

    def pump_for(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self.pump(min(left, 0.25))

    def is_settled(self, sources: Collection[str] | None = None) -> bool:
        """Each of these sources, or of all, has given all that it has for now."""
        return True

    def settle(
        self,
        timeout: float,
        *,
        health_only: bool = False,
        skip: Callable[[str], bool] = lambda source: False,
    ) -> list[str]:
        """Pumps until each source has settled, or with ``health_only`` has reported its health.
        Returns the sources that ran out of time."""
        return []

    @property
    def undecided(self) -> int:
        """How many symptoms are too recent to be findings."""
        undecided = self.node.get(Undecided, None)
        return undecided.count if undecided else 0

    @property
    def is_looking(self) -> bool:
        """A fault that is already there may still become a finding."""
        return bool(self.undecided) or not self.is_settled()

    @property
    def is_calm(self) -> bool:
        """No port waits and no finding changes, so a ``pump`` every RESTING_GAP is enough."""
        return False

    @property
    def ended(self) -> bool:
        """Nothing more will come."""
        return False

    def decide(self, timeout: float, tell: Callable[[str], None] = lambda text: None) -> bool:
        """Waits for each symptom seen so far to end or to become a finding. False if one needs
        longer, and is shown as information. ``tell`` says why a long wait goes on."""
        return not self.undecided

    def poll_slowly(self, slowly: bool) -> None:  # noqa: B027
        """Whether the sources may poll half as often."""

    def show(self, ports: Collection[str]) -> None:  # noqa: B027
        """These ports are on screen."""

    def ask(self, readings: Collection[tuple[str, str]]) -> None:  # noqa: B027
        """Read these resources from the API again."""

    def want(self, topics: Collection[str]) -> None:  # noqa: B027
        """These costly readings, such as stacks, are needed now. Say so again each second."""

    def read_namespaces(self, names: Collection[str]) -> None:  # noqa: B027
        """For a feed that reads namespaces only on demand. ``settle`` waits for them."""

    def search_logs(self, words: Collection[str], seconds: float) -> None:  # noqa: B027
        """Adds what all the logs, however old, say about these ports and servers. History has no
        limit from then on, so this is for a reader that is about to exit."""

    def refresh(self) -> None:  # noqa: B027
        """Fresh data is wanted now."""

    def retry(self) -> None:  # noqa: B027
        """Like ``refresh``, and also tries again what failed and is not retried automatically."""
