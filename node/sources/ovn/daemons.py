"""The state of ovn-northd, ovn-controller and the database servers on this node."""

import os
import time
from collections.abc import Hashable

from neutop.node.clients.discovery import Discovery
from neutop.node.clients.unixctl import has_socket
from neutop.node.common.errors import Unavailable
from neutop.node.model import Delete, Fact
from neutop.node.model.ovn import CONTROLLER, NORTHD, SIDES
from neutop.node.model.ovn_health import Daemon
from neutop.node.sources.ovn.presence import OvnSource, is_chassis
from neutop.node.sources.ovn.samplers import DaemonSampler, Sampler, ServerSampler


class DaemonSource(OvnSource):
    name = "ovn-ctl"

    def __init__(self, discovery: Discovery) -> None:
        super().__init__(discovery)
        self._daemons = [DaemonSampler(discovery, name) for name in (NORTHD, CONTROLLER)]
        servers = [ServerSampler(discovery, side) for side in SIDES]
        self._samplers: list[Sampler] = [*self._daemons, *servers]
        self._emitted: dict[tuple[type, Hashable], Fact] = {}
        self._missing = 0.0, False

    def is_present(self) -> bool:
        here = (has_socket(self.discovery, each.name) for each in self._samplers)
        return any(here) or is_chassis(self.discovery)

    def read(self) -> None:
        self.wait_for_ovn()
        try:
            while True:
                for sampler in self._samplers:
                    sampler.run()
                self._publish()
                sockets = [each.connection.fileno() for each in self._samplers if each.connection]
                self.wait(min(each.idle_seconds for each in self._samplers), sockets)
        finally:
            for sampler in self._samplers:
                sampler.close()

    def _controller_is_missing(self) -> bool:
        """A controller that was stopped cleanly leaves no socket. Only root sees all processes."""
        if time.monotonic() >= self._missing[0]:
            missing = os.geteuid() == 0 and not self.discovery.daemon(CONTROLLER)
            missing = missing and is_chassis(self.discovery)
            self._missing = time.monotonic() + 30, missing
        return self._missing[1]

    def _publish(self) -> None:
        before = self._emitted
        self._emitted = {(type(f), f.key): f for each in self._samplers for f in each.facts}
        controller = self._daemons[1]
        if not (controller.facts or controller.connection) and self._controller_is_missing():
            self._emitted[Daemon, CONTROLLER] = Daemon(CONTROLLER, state="dead")
        self.emit([
            *(Delete(*key) for key in before.keys() - self._emitted.keys()),
            *(fact for key, fact in self._emitted.items() if before.get(key) != fact),
        ])  # fmt: skip
        silent = [each.name for each in self._daemons if each.silent]
        answering = [each.name for each in self._samplers if each.samples and not each.silent]
        if silent:
            reason = f"no answer from {' or '.join(silent)}"
            self.down(Unavailable(reason, "Check whether it is stopped, or busy with a long run."))
        elif answering:
            self.live(f"the control sockets of {', '.join(answering)}")
            self.settled = all(each.decided for each in self._samplers)
        elif not any(each.connection for each in self._daemons):
            problems = [each.problem for each in reversed(self._daemons) if each.problem]
            self.down(max(problems, key=lambda problem: problem.denied))
