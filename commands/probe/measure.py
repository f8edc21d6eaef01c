"""The iterations: add ports, bind them, ping through them, and see them reported up."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from neutop.commands.jobs.runner import Failed, Run
from neutop.commands.probe.control_plane import ControlPlane
from neutop.commands.probe.guest import Guest, ping
from neutop.commands.probe.results import ITERATION, Measurement, Result
from neutop.commands.probe.switch import LocalSwitch
from neutop.node.common.deadline import Deadline
from neutop.node.common.errors import Unavailable

MAX_FAILURES = 3
"""After this many failures in a row, the probe stops."""


@dataclass
class Stopwatch:
    host: LocalSwitch
    plane: ControlPlane
    result: Result
    timeout: float
    run: Run

    def measure(self, iterations: int) -> None:
        run, failures = self.run, 0
        run.status("making the scratch switch")
        with run.step(action="prepare"):
            self.plane.prepare()
            (target,) = self.host.plug(self.plane.add(1), run.sleep)
            # A switch's first port on a node also waits for the switch's own flows.
            if not self.plane.wait_until_up([target.port], run.sleep):
                raise Failed(
                    f"the first port did not come up in {self.timeout:g} s, so nothing was"
                    " measured; `neutop show findings` may say why"
                )
        run.status("measuring")
        for number in range(1, iterations + 1):
            with run.step(action="iterate", iteration=number):
                try:
                    with self._timed(number, ITERATION):
                        self._iterate(number, target)
                    failures = 0
                except Unavailable as problem:
                    run.log(f"iteration {number} failed: {problem.reason}")
                    failures += 1
                run.done += 1
            if failures == MAX_FAILURES:
                return

    def _iterate(self, number: int, target: Guest) -> None:
        pause, late = self.run.sleep, f"in {self.timeout:g} s"
        with self._timed(number, "add_ports"):
            ports = self.plane.add(self.result.ports)
        with self._timed(number, "bind_port"):
            guests = self.host.plug(ports, pause)
        with self._timed(number, "ping_port"):
            if lost := ping(guests, target.port.ip, Deadline(self.timeout), pause):
                raise Unavailable(f"no ping from {lost[0].port.ip} was answered {late}")
        with self._timed(number, "port_up"):
            if not self.plane.wait_until_up(ports, pause):
                raise Unavailable(f"a port that passes traffic was not reported up {late}")

    @contextmanager
    def _timed(self, iteration: int, phase: str) -> Iterator[None]:
        """A phase that the user interrupts is neither a success nor a failure."""
        began = time.perf_counter()

        def record(*, failed: bool) -> None:
            seconds = round(time.perf_counter() - began, 6)
            self.result.measurements.append(Measurement(iteration, phase, seconds, failed))

        try:
            yield
        except Unavailable:
            record(failed=True)
            raise
        record(failed=False)
