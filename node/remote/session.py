"""One neutop on one node, as the operator's machine sees it."""

import os
import select
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from neutop.node.remote import link, push, ssh
from neutop.node.remote.api import Gateway
from neutop.node.remote.hosts import Host, NodeFailed
from neutop.node.remote.link import Link, LinkLost, Message

_MOST_NOISE = 1 << 16
_TO_TYPE = 120.0
_TO_UNPACK = 60.0
_CLOCK_SAMPLES = 5


@dataclass(frozen=True)
class Access:
    """How to reach neutop on any node."""

    timeout: float
    version: str
    gateway: Gateway | None = None
    remote_command: str | None = None
    bundle: push.Bundle | None = None
    may_ask: bool = False
    tell: Callable[[str], None] = lambda text: None


class Offset(NamedTuple):
    seconds: float
    """How far the node's clock is ahead of ours."""
    error: float


class Session:
    def __init__(
        self,
        host: Host,
        access: Access,
        receive: Callable[[Message], None] = lambda message: None,
        deadline: float | None = None,
        waiting: set[ssh.Ssh] | None = None,
    ) -> None:
        """Raises NodeFailed if neutop has not answered there by the monotonic ``deadline``.
        Until it has, its ssh is in ``waiting``, so that another thread can end it."""
        self._waiting = set() if waiting is None else waiting
        self.host, self._access, self._receive = host, access, receive
        deadline = deadline or time.monotonic() + access.timeout
        try:
            self._greet(ssh.start_script(access.remote_command), deadline)
        except NodeFailed as why:
            if access.bundle is None or why.state not in ("missing", "other-version"):
                raise
            self._start_bundle(access.bundle)
        assert self._ssh.process.stdout and self._ssh.process.stdin
        pipes = self._ssh.process.stdout, self._ssh.process.stdin
        reading, writing = (os.dup(each.fileno()) for each in pipes)
        for each in pipes:
            each.close()
        self.link = Link(reading, writing, access.timeout, self._on_message)
        self.link.start()

    def _start_bundle(self, bundle: push.Bundle) -> None:
        access = self._access
        try:
            self._greet(bundle.start_script, time.monotonic() + access.timeout)
        except NodeFailed as why:
            if why.state != "missing":
                raise
            access.tell(f"copying the bundle to {push.CACHE} on {self.host.name}")
            push.copy(bundle, self.host, access.timeout, may_ask=access.may_ask)
            self._greet(bundle.start_script, time.monotonic() + max(access.timeout, _TO_UNPACK))

    def _greet(self, script: str, deadline: float) -> None:
        timeout, may_ask = self._access.timeout, self._access.may_ask
        self._ssh = ssh.Ssh(self.host, script, timeout, may_ask=may_ask, stdin=subprocess.PIPE)
        self._waiting.add(self._ssh)
        try:
            theirs = self._greeting(deadline + (_TO_TYPE if may_ask else 0))
            if theirs != self._access.version:
                reason = f"it has {theirs[:60]}, and this is {self._access.version}"
                raise NodeFailed("other-version", reason, ssh.INSTALL)
        except BaseException:
            self._ssh.close()
            raise
        finally:
            self._waiting.discard(self._ssh)

    def _greeting(self, deadline: float) -> str:
        assert self._ssh.process.stdout
        descriptor, line, poll = self._ssh.process.stdout.fileno(), b"", select.poll()
        poll.register(descriptor, select.POLLIN)
        for _ in range(_MOST_NOISE):
            if not poll.poll(max(deadline - time.monotonic(), 0) * 1000):
                reason = f"no answer in {self._access.timeout:g} s"
                raise NodeFailed("unreachable", reason, "It is down, cut off or frozen.")
            if not (byte := os.read(descriptor, 1)):  # What follows the line is the link's.
                raise self._ssh.failure()
            if byte == b"\n" and link.GREETING in line:
                return line.partition(link.GREETING)[2].decode(errors="replace")
            line = b"" if byte == b"\n" else line + byte
        raise NodeFailed("failed", "the remote command prints text, and is not neutop")

    def _on_message(self, message: Message) -> None:
        if message.kind != "call":
            self._receive(message)
        elif gateway := self._access.gateway:
            gateway.answer(self.link, message)

    def start(self, arguments: list[str], **fields: object) -> None:
        has_api = self._access.gateway is not None
        self.link.send("start", arguments=arguments, api=has_api, **fields)

    def call(self, name: str, timeout: float, /, **arguments: object) -> Message:
        try:
            return self.link.call(name, timeout, **arguments)
        except LinkLost as why:
            raise self.failure(why) from None

    def value(self, name: str, timeout: float, /, **arguments: object) -> Any:
        return self.call(name, timeout, **arguments).fields.get("value")

    def offset(self) -> Offset:
        """As NTP does it: the quickest of a few exchanges is the most exact."""
        samples = []
        for _ in range(_CLOCK_SAMPLES):
            began = time.time()
            theirs = float(self.value("time", self._access.timeout))
            half = (time.time() - began) / 2
            samples.append(Offset(theirs - began - half, abs(half)))
        return min(samples, key=lambda each: each.error)

    def failure(self, why: LinkLost) -> NodeFailed:
        if why.is_silent:
            return NodeFailed("frozen", why.reason, "It has stopped, or the network to it is cut.")
        found = self._ssh.failure()
        return found if found.state == "failed" else NodeFailed("unreachable", why.reason)

    def close(self) -> None:
        self.link.close()
        self._ssh.close()
