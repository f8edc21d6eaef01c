"""Neutron's agents: their settings, their RPC calls and their logs."""

import re
from functools import lru_cache
from typing import NamedTuple

from neutop.node.model import fact, history, keyed_by, stored_as

L2_AGENT = "openvswitch-agent"
DEFAULT_VIF_TIMEOUT = 300.0
DEFAULT_RPC_TIMEOUT = 60.0
DEFAULT_REPORT_INTERVAL = 30.0
MAX_RPC_TIMEOUT = 600.0
"""The default ``rpc_response_max_timeout``: no caller waits longer."""
BRIEF_OUTAGE = 10.0
"""A connection to the broker that is back within this time has made no call time out."""
NEUTRON = "neutron"
_OTHER_SERVICES = {"nova": "nova", "n": "nova", "cinder": "cinder", "c": "cinder"}
"""By the first word of a name. DevStack's names are short, such as ``n-cpu``."""


@lru_cache(maxsize=256)
def service_of(caller: str) -> str:
    """The OpenStack service of a program or a log. One with any other name counts as Neutron's."""
    found = re.match(r"(?:devstack@)?(nova|cinder|[nc](?=-[a-z]))(?![a-z])", caller)
    return _OTHER_SERVICES[found[1]] if found else NEUTRON


@fact("agents.Settings")
class Settings:
    """The few options of one agent, or of the node, that neutop needs. They hold no secret."""

    agent: str
    """Empty for the node as a whole."""
    host: str
    rpc_timeout: float = DEFAULT_RPC_TIMEOUT
    dvr: bool = False
    metadata_proxy: bool = True
    metadata_port: int = 9697
    vif_timeout: float = DEFAULT_VIF_TIMEOUT
    """Nova's ``vif_plugging_timeout``."""
    report_interval: float = DEFAULT_REPORT_INTERVAL
    key = keyed_by("agent")


@fact("agents.Agents")
class Agents:
    """The agents that have a process. This fact is absent if processes cannot be seen."""

    running: frozenset[str]
    stopped: frozenset[str]
    key = None


@history(20_000, "captured calls")
@fact("agents.WireCall")
class WireCall:
    """An RPC call as seen on this node's AMQP connections."""

    message_id: str
    method: str
    started: float
    size: int = 0
    caller: str | None = None
    subject: str | None = None
    """The trunk, port or router that the call is about, where it names just one."""
    replied: float | None = None
    failed: bool = False
    doubt: str | None = None
    """Why the reply may have been missed."""
    subports: int = 0
    service: str = NEUTRON
    """Or ``nova``, ``cinder`` or ``other``: they often use the same broker."""
    key = keyed_by("message_id")

    @property
    def time(self) -> float:
        return self.started


@stored_as("agents.LoggedCall")
@history(20_000, "logged calls")
class LoggedCall(NamedTuple):
    """An RPC call as its caller's log shows it. A tuple for speed, as Port is."""

    message_id: str
    caller: str
    method: str | None = None
    started: float | None = None
    replied: float | None = None
    timed_out: float | None = None
    late: bool = False
    abandoned: bool = False
    """Its caller was restarted while it was open."""
    open_until: float | None = None
    """The end of a log that the user named, if the call was still open there."""
    service: str = NEUTRON

    @property
    def time(self) -> float:
        return self.timed_out or self.started or self.replied or 0

    @property
    def extra_retention(self) -> float:
        """A timeout counts as a day newer, so that quick calls do not push it out of history."""
        return 86400 if self.timed_out else 0

    @property
    def key(self) -> str:
        return self.message_id


@stored_as("agents.TimeoutCount")
@history(20_000)
class TimeoutCount(NamedTuple):
    """Every timeout of one method in one minute, also those whose calls are no longer kept."""

    caller: str
    service: str
    method: str | None
    time: float
    """The start of the minute."""
    past: bool
    """The readers of the past and of the present both count a minute in which they meet."""
    timeouts: int

    @property
    def key(self) -> tuple[str, str, str | None, float, bool]:
        return self[:5]


@history(20_000)
@fact("agents.ServedCall")
class ServedCall:
    """The server's side of a call, from its own log."""

    message_id: str
    time: float
    seconds: float
    method: str | None = None
    key = keyed_by("message_id")


@fact("agents.RaisedTimeout")
class RaisedTimeout:
    """Neutron doubles a method's timeout each time it expires, until the agent restarts."""

    caller: str
    method: str
    seconds: float
    key = keyed_by("caller", "method")


@history(900)
@fact("agents.Loop")
class Loop:
    """One iteration of an L2 agent's main loop."""

    agent: str
    iteration: int
    started: float
    seconds: float | None = None
    ports: int = 0
    key = keyed_by("agent", "started")

    @property
    def time(self) -> float:
        return self.started


@history(5_000, "log lines")
@fact("agents.LogLine")
class LogLine:
    serial: int
    time: float
    origin: str
    level: str
    text: str
    key = keyed_by("serial")
