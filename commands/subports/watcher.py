"""What this node can see of a trunk: where it runs, its wiring and its binding calls."""

import logging
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from neutop.commands.subports.request import Pace
from neutop.node import sources
from neutop.node.backends.choice import backend_of, backend_of_driver
from neutop.node.backends.pacing import Placement, SubportPacing
from neutop.node.backends.trunks import SubportRow
from neutop.node.clients.discovery import Discovery
from neutop.node.common.options import Options
from neutop.node.feed.feed import Feed
from neutop.node.feed.live import LiveFeed
from neutop.node.model.agents import LoggedCall, WireCall
from neutop.node.model.cloud import NeutronPort, Trunk
from neutop.node.model.switch import bridge_of_trunk
from neutop.node.views.subports import SUBPORTS

log = logging.getLogger(__name__)

Wiring = Mapping[str, SubportRow] | None
"""By port id. None if the trunk's switch cannot be seen."""


class BindingCall(NamedTuple):
    seconds: float | None
    """None until the server has replied."""
    timed_out: bool


class TrunkWatcher:
    """With no feed, as on any node but the trunk's host, it knows nothing."""

    def __init__(self, trunk: Trunk, pacing: SubportPacing, feed: Feed | None = None) -> None:
        self._trunk, self._pacing, self._feed, self._lock = trunk, pacing, feed, threading.Lock()

    def pump(self, stop: threading.Event) -> None:
        """Runs on its own thread, or a long API request would make the capture drop packets."""
        while self._feed and not stop.wait(0.1):
            with self._lock:
                self._feed.pump()

    @property
    def sees_calls(self) -> bool:
        with self._lock:
            return self._feed is not None and self._feed.node.live("amqp")

    def wiring(self) -> Wiring:
        with self._lock:
            if not (self._feed and all(map(self._feed.node.live, self._pacing.wiring_sources))):
                return None
            keys = bridge_of_trunk(self._trunk.id), self._trunk.parent_id
            rows = self._feed.engine.table(SUBPORTS).rows.values()
            return {row.port_id: row for row in rows if row.trunk_key in keys}

    def call_since(self, moment: float) -> BindingCall | None:
        """The trunk's first binding call since then, unless its reply may have been missed."""
        if self._feed is None:
            return None
        with self._lock:
            node, found = self._feed.node, None
            for call in reversed(list(node.all(WireCall).values())):
                if call.started < moment:
                    break
                if call.method == "update_subport_bindings" and call.subject == self._trunk.id:
                    found = call
            if found is None or found.doubt:
                return None
            logged = node.get(LoggedCall, found.message_id)
        seconds = found.replied - found.started if found.replied else None
        return BindingCall(seconds, bool(logged and (logged.timed_out or logged.late)))


def _feed(options: Options, *names: str, once: bool = False) -> Feed:
    discovery = Discovery(options)
    return LiveFeed([sources.create(name, discovery) for name in names], once=once, ports_only=True)


def locate(
    options: Options, trunk: Trunk, parent: NeutronPort, pace: Pace
) -> tuple[SubportPacing, Placement, Wiring]:
    with _feed(options, "ovsdb", "config", "ovn-sb", once=True) as feed:
        feed.settle(10)
        # If the parent is unbound, or its binding is hidden, this node's backend is assumed.
        pacing = (backend_of_driver(parent.driver) if parent.host else backend_of(feed.node)).pacing
        placement = pacing.locate(feed.node, trunk, parent)
        if pace.rpc_timeout:
            placement = replace(placement, timeout=pace.rpc_timeout, timeout_origin="as given")
        log.debug("trunk %s is wired by %s: %s", trunk.id, pacing.agent, placement)
        wiring = TrunkWatcher(trunk, pacing, feed).wiring() if placement.local else None
        return pacing, placement, wiring


@contextmanager
def watching(options: Options, trunk: Trunk, pacing: SubportPacing) -> Iterator[TrunkWatcher]:
    with _feed(options, *pacing.wiring_sources, *pacing.call_sources) as feed:
        feed.settle(10, skip=lambda source: source == "logs")
        watcher, stop = TrunkWatcher(trunk, pacing, feed), threading.Event()
        thread = threading.Thread(target=watcher.pump, args=[stop], daemon=True)
        thread.start()
        try:
            yield watcher
        finally:
            stop.set()
            thread.join()
