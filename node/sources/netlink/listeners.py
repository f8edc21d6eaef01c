"""Which router and metadata namespaces have a TCP listener."""

import math
import time
from collections.abc import Iterable

from neutop.node.clients.netlink.tables import listening_ports
from neutop.node.common import debug_log
from neutop.node.model.kernel import Listeners


class ListenerPoller:
    """A new listener sends no event. So poll often while one is expected, and otherwise rarely."""

    def __init__(self) -> None:
        self.refresh_requested = False
        """The next poll includes every namespace that has no listener."""
        self._times: dict[str, tuple[float, float]] = {}
        """When a namespace was new or last had a listener, and when to poll it again."""
        self._without_listener: set[str] = set()

    def forget(self, name: str) -> None:
        self._times.pop(name, None)
        self._without_listener.discard(name)

    def poll(self, namespaces: Iterable[str], *, starting: bool) -> list[Listeners]:
        found, now = [], time.monotonic()
        names = [name for name in namespaces if name.startswith(("qrouter-", "ovnmeta-"))]
        longest = max(10, len(names) * 1.5)
        refresh, self.refresh_requested = self.refresh_requested, False
        # If many namespaces exist at the start, do not treat them as new.
        new = -math.inf if starting and len(names) >= 8 else now
        for name in names:
            since, due = self._times.get(name, (new, now))
            if now < due and not (refresh and name in self._without_listener):
                continue
            self._times[name] = now, now + longest
            with debug_log.ignored(OSError):  # Unknown, for a kernel without sock_diag.
                found.append(Listeners(name, listening_ports(name)))
                self._without_listener.discard(name)
                if not found[-1].ports:
                    self._without_listener.add(name)
                    self._times[name] = since, now + min((now - since) / 10, longest)
        return found
