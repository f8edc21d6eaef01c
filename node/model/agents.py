"""Neutron's agents: their settings, their RPC calls and their logs."""

from dataclasses import dataclass
from typing import ClassVar

DEFAULT_RPC_TIMEOUT = 60.0
MAX_RPC_TIMEOUT = 600.0
"""The default ``rpc_response_max_timeout``: no caller waits longer."""


@dataclass(frozen=True, slots=True)
class Settings:
    """The few options of one agent, or of the node, that neutop needs. None is a secret."""

    agent: str
    """Empty for the node as a whole."""
    host: str
    rpc_timeout: float = DEFAULT_RPC_TIMEOUT
    dvr: bool = False

    @property
    def key(self) -> str:
        return self.agent


@dataclass(frozen=True, slots=True)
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
    """Why the reply may have come and gone unseen."""
    KEEP: ClassVar[int] = 20_000

    @property
    def key(self) -> str:
        return self.message_id


@dataclass(frozen=True, slots=True)
class LoggedCall:
    """An RPC call as far as its caller's log tells."""

    message_id: str
    caller: str
    method: str | None = None
    started: float | None = None
    replied: float | None = None
    timed_out: float | None = None
    late: bool = False
    open_until: float | None = None
    """The end of a log that the user named, if the call was still open there."""
    KEEP: ClassVar[int] = 20_000

    @property
    def key(self) -> str:
        return self.message_id


@dataclass(frozen=True, slots=True)
class RaisedTimeout:
    """Neutron doubles a method's timeout each time it expires, until the agent restarts."""

    caller: str
    method: str
    seconds: float

    @property
    def key(self) -> tuple[str, str]:
        return self.caller, self.method


@dataclass(frozen=True, slots=True)
class Loop:
    """One iteration of an L2 agent's main loop."""

    agent: str
    iteration: int
    started: float
    seconds: float | None = None
    ports: int = 0
    KEEP: ClassVar[int] = 900

    @property
    def key(self) -> tuple[str, float]:
        return self.agent, self.started


@dataclass(frozen=True, slots=True)
class LogLine:
    serial: int
    time: float
    origin: str
    level: str
    text: str
    KEEP: ClassVar[int] = 5_000

    @property
    def key(self) -> int:
        return self.serial
