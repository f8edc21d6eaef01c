"""What this node can tell of a trunk: its agent's timeout, its wiring and its binding calls."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from neutop.commands.subports.cloud import Port, Trunk
from neutop.commands.subports.request import Pace
from neutop.node import sources
from neutop.node.backends.ml2_ovn import bindings
from neutop.node.clients.discovery import Discovery
from neutop.node.common.options import Options
from neutop.node.feed.feed import Feed
from neutop.node.feed.live import LiveFeed
from neutop.node.model import indexes
from neutop.node.model.agents import DEFAULT_RPC_TIMEOUT, LoggedCall, Settings, WireCall
from neutop.node.model.switch import Bridge, bridge_of_trunk
from neutop.node.views.subports import SUBPORTS, SubportRow

AGENT = "neutron-openvswitch-agent"
OVN_CURE = "run `neutop show findings` on the trunk's host, and where northd runs"
_PROXY_TIMEOUT = 60.0
_METHOD = "update_subport_bindings"


@dataclass(frozen=True, slots=True)
class Site:
    """Where neutop stands in relation to the trunk."""

    local: bool
    """The trunk's bridge is on this node."""
    running: bool
    """Some agent has the trunk, so a change to it starts a binding call."""
    timeout: float
    origin: str
    parent_wired: bool = True
    wiring: Mapping[str, SubportRow] | None = None
    ovn: bool = False
    """The server then binds inside the API request, so ``timeout`` is that request's."""

    @property
    def limit(self) -> str:
        return f"{self.timeout:g} s ({self.origin})"


@dataclass(frozen=True, slots=True)
class Call:
    seconds: float | None
    """None until the server has replied."""
    given_up: bool


def _feed(options: Options, *names: str, once: bool = False) -> Feed:
    discovery = Discovery(options)
    made = [sources.create(name, discovery) for name in names]
    return LiveFeed(made, once=once, ports_only=True)


def _wiring(feed: Feed, trunk: Trunk) -> dict[str, SubportRow] | None:
    node = feed.node
    if not node.live("ovsdb") or (bindings.is_chassis(node) and not node.live("ovn-sb")):
        return None
    keys = bridge_of_trunk(trunk.id), trunk.parent_id
    rows = feed.engine.table(SUBPORTS).rows.values()
    return {row.port_id: row for row in rows if row.trunk_key in keys}


def _ovn_site(feed: Feed, trunk: Trunk, parent: Port, pace: Pace) -> Site:
    binding = bindings.binding_of(feed.node, parent.id)
    local = binding is not None and binding.here
    origin = "as given" if pace.rpc_timeout else "assumed of the API's proxy; see --rpc-timeout"
    timeout, wiring = pace.rpc_timeout or _PROXY_TIMEOUT, _wiring(feed, trunk) if local else None
    return Site(local, local or parent.active, timeout, origin, wiring=wiring, ovn=True)


def survey(options: Options, trunk: Trunk, parent: Port, pace: Pace) -> Site:
    with _feed(options, "ovsdb", "config", "ovn-sb", once=True) as feed:
        feed.settle(10)
        node = feed.node
        if parent.on_ovn or (bindings.is_chassis(node) and not parent.host):
            return _ovn_site(feed, trunk, parent, pace)
        agent = node.get(Settings, AGENT.removeprefix("neutron-"))
        settings = agent or node.get(Settings, "")
        # After a migration, the old host can still have the bridge.
        elsewhere = bool(agent and parent.host and agent.host != parent.host)
        local = node.get(Bridge, bridge_of_trunk(trunk.id)) is not None and not elsewhere
        if pace.rpc_timeout:
            timeout, origin = pace.rpc_timeout, "as given"
        elif settings and (local or not (parent.host or parent.active)):
            timeout, origin = settings.rpc_timeout, "from this node's config"
        else:
            timeout, origin = DEFAULT_RPC_TIMEOUT, "assumed; see --rpc-timeout"
        if not local:
            return Site(False, parent.active, timeout, origin)
        ends = {port.name[:4] for port in node.find(indexes.PORTS_BY_IFACE_ID, parent.id)}
        wired = {"tpt-", "tpi-"} <= ends
        return Site(True, True, timeout, origin, wired, _wiring(feed, trunk))


class Host:
    """Follows the trunk while a job runs. Away from the trunk's host, it knows nothing."""

    def __init__(self, trunk: Trunk, feed: Feed | None = None) -> None:
        self._trunk, self._feed, self._lock = trunk, feed, threading.Lock()

    def pump(self, stop: threading.Event) -> None:
        """On its own thread, or a long API request would make the capture drop packets."""
        while self._feed and not stop.wait(0.1):
            with self._lock:
                self._feed.pump()

    @property
    def sees_calls(self) -> bool:
        with self._lock:
            return self._feed is not None and self._feed.node.live("amqp")

    def wiring(self) -> Mapping[str, SubportRow] | None:
        with self._lock:
            return _wiring(self._feed, self._trunk) if self._feed else None

    def call_since(self, moment: float) -> Call | None:
        """The trunk's first binding call since then, unless its reply may have been missed."""
        if self._feed is None:
            return None
        with self._lock:
            node, found = self._feed.node, None
            for call in reversed(list(node.all(WireCall).values())):
                if call.started < moment:
                    break
                if call.method == _METHOD and call.subject == self._trunk.id:
                    found = call
            if found is None or found.doubt:
                return None
            logged = node.get(LoggedCall, found.message_id)
        seconds = found.replied - found.started if found.replied else None
        return Call(seconds, bool(logged and (logged.timed_out or logged.late)))


@contextmanager
def watching(options: Options, trunk: Trunk, site: Site) -> Iterator[Host]:
    if not site.local:
        yield Host(trunk)
        return
    with _feed(options, "ovsdb", *(["ovn-sb"] if site.ovn else ["amqp", "logs"])) as feed:
        feed.settle(10, skip=lambda source: source == "logs")
        host, stop = Host(trunk, feed), threading.Event()
        thread = threading.Thread(target=host.pump, args=[stop], daemon=True)
        thread.start()
        try:
            yield host
        finally:
            stop.set()
            thread.join()
