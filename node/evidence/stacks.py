"""What the daemons' threads wait on, in words."""

from collections.abc import Collection

from neutop.node.common import units
from neutop.node.engine.state import Node
from neutop.node.model.facts import Index
from neutop.node.model.remedy import Remedy
from neutop.node.model.stacks import STACKS, StackReading, Wait
from neutop.node.model.status import Gap

BY_DAEMON = Index(Wait, lambda it: [it.daemon] if it.seconds else [])
OPEN = Index(Wait, lambda it: [] if it.over else [True])
_FRESH = 50.0
_WAITS_FOR = {
    "rpc": "the reply to its RPC call {}",
    "broker": "the broker to take its message {}",
    "database": "its database, in {}",
    "http": "an answer from {}",
    "ovsdb": "an OVSDB transaction, in {}",
    "openflow": "ovs-vswitchd to answer over OpenFlow, in {}",
    "privsep": "its privsep daemon, in {}",
    "command": "a program that it ran, in {}",
    "libvirt": "libvirt, in {}",
    "lock": "a lock, in {}",
}
CODES = {
    "rpc": "rpc-slow",
    "broker": "broker-lost",
    "database": "database-slow",
    "http": "api-slow",
    "ovsdb": "vswitchd-behind",
    "openflow": "vswitchd-stall",
    "libvirt": "nova-slow",
}
REMEDIES = {
    "rpc": Remedy("Run neutop on the controller, to see what the server waits on."),
    "broker": Remedy(
        "Check that the broker runs, can be reached, and has no memory or disk alarm."
    ),
    "database": Remedy("Look for locks and long queries in the database: SHOW FULL PROCESSLIST."),
    "http": Remedy("Check that service and its load balancer. Run neutop on the controller."),
    "ovsdb": Remedy("Check that ovsdb-server and ovs-vswitchd run, and read their logs."),
    "openflow": Remedy("Check that ovs-vswitchd runs, and is connected: ovs-vsctl list Controller"),
    "privsep": Remedy("Look at the agent's privsep-helper processes, and at their children."),
    "command": Remedy("Find that program among the daemon's children, and see why it hangs."),
    "libvirt": Remedy("Check that libvirt answers, with `virsh list`, and read its log."),
    "lock": Remedy("See what its other threads wait on: neutop show stacks"),
    "nothing": Remedy("Look for security groups with many rules, and for many changed ports."),
}


def waits_for(on: str, detail: str) -> str:
    """Completes "It waits for ..."."""
    return _WAITS_FOR.get(on, "its own work in {}").format(detail or "an HTTP service")


def citation(wait: Wait) -> str:
    frames = " < ".join(wait.frames[:4])
    return f"stack of {wait.daemon} (pid {wait.pid}) for {units.duration(wait.seconds)}: {frames}"


def covering(
    node: Node, daemon: str, tasks: Collection[str], began: float, ended: float
) -> list[Wait]:
    """The waits that lasted for a third of the period, or that a port waits for right now. The
    samples see only a part of each wait. The longest comes first."""
    is_now = ended >= node.now - 1
    found = [
        each
        for each in node.find(BY_DAEMON, daemon)
        if each.task in tasks
        if (is_now and not each.over)
        or min(each.last, ended) - max(each.time, began) >= (ended - began) / 3
    ]
    return sorted(found, key=lambda each: (each.on == "lock", -each.seconds, each.key))


def show_every_call(node: Node) -> bool:
    agents = [each for each in readings(node) if each.daemon.endswith("-agent")]
    return bool(agents) and not (
        any(each.green for each in agents) or node.get(Gap, (STACKS, "dump"))
    )


def readings(node: Node) -> list[StackReading]:
    """Those that say what is pending now."""
    found = node.all(StackReading).values() if node.live(STACKS) else ()
    return [each for each in found if node.now - each.time < _FRESH]
