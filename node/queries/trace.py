"""``neutop trace``: what would happen to a packet. The console calls the same function."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from neutop.node.backends.topologies import topology_of
from neutop.node.backends.topology import Topology
from neutop.node.clients.discovery import Discovery
from neutop.node.clients.tracing.cloud import CloudReader
from neutop.node.clients.tracing.readers import reading
from neutop.node.common.deadline import Deadline
from neutop.node.common.errors import BadInput, Unavailable
from neutop.node.diagnosis.trace import tracer
from neutop.node.diagnosis.trace.tracer import Request as Request
from neutop.node.engine.state import Node
from neutop.node.model.trace import Trace

_ONE_AT_A_TIME = threading.Lock()


@contextmanager
def opened(
    discovery: Discovery, timeout: float, cloud: CloudReader | None = None
) -> Iterator[Topology]:
    """Without ``cloud``, it uses the API if it can. Raises Unavailable."""
    with (
        Deadline(timeout).holding(_ONE_AT_A_TIME, "another trace"),
        reading(discovery, timeout, cloud or CloudReader(discovery.options, timeout)) as readers,
    ):
        for name in () if discovery.options.ovsdb else ("ovsdb-server", "ovs-vswitchd"):
            if readers.daemon_state(name) == "T":
                raise Unavailable(f"{name} is stopped by a signal", "Send it SIGCONT.")
        yield topology_of(readers)


def ask(
    discovery: Discovery, request: Request, timeout: float = 15, cloud: CloudReader | None = None
) -> Trace:
    """Raises BadInput or Unavailable."""
    with opened(discovery, timeout, cloud) as topology:
        return tracer.run(topology, request, discovery.clock.now())


def stored(node: Node, request: Request) -> Trace:
    """The latest such trace that a recording has at its current moment. Raises BadInput."""
    probe = f"{request.protocol.upper()} {request.port}" if request.port else "ICMP"
    is_fixed = request.destination in (tracer.DHCP, tracer.METADATA)

    def is_named(word: str, end: str, trace: Trace) -> bool:
        return word in end.replace("(", " ").replace(")", " ").split() or word in trace.ports

    found = [
        each
        for each in node.all(Trace).values()
        if is_named(request.source, each.source, each)
        and is_named(request.destination, each.destination, each)
        and (is_fixed or each.probe.removesuffix("v6") == probe)
    ]
    if not found:
        raise BadInput("the recording has no such trace; `neutop show traces` lists those it has")
    return max(found, key=lambda each: each.time)
