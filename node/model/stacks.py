"""What the threads of Python daemons wait on, as their stacks show it."""

from neutop.node.model import fact, history, keyed_by

STACKS = "stacks"
"""The name of the source, and the topic that a reader wants from it."""
BOOT_STACKS = "boot-stacks"
"""The topic for a reader that only needs to know why a port waits."""
FIRST_STACKS = "first-stacks"
"""With BOOT_STACKS: a port has become slow, and no stacks were read since."""


@history(2_000)
@fact("stacks.Wait")
class Wait:
    """A thread that had the same stack in each sample from ``time`` to ``last``."""

    daemon: str
    pid: int
    thread: int
    time: float
    last: float
    on: str
    """rpc, broker, database, http, ovsdb, openflow, privsep, command, libvirt, lock or nothing."""
    detail: str
    """Such as the RPC method, or the service that it sent a request to."""
    task: str
    """What the thread is for: loop, trunk, boot, report or other."""
    frames: tuple[str, ...]
    """The innermost first, without those of the standard library and of decorators."""
    over: bool = False
    key = keyed_by("pid", "thread", "time")

    @property
    def seconds(self) -> float:
        """A lower bound. It is 0 for a wait that only one sample has."""
        return self.last - self.time


@fact("stacks.StackReading")
class StackReading:
    """The last time at which a daemon's stacks were read."""

    daemon: str
    time: float
    green: bool = False
    """It uses eventlet, so only the green thread that runs can be seen."""
    key = keyed_by("daemon")
