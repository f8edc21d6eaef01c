"""Neutron, for a job that must outlast a restart of the API and never write twice."""

import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from neutop.commands.jobs.runner import Run
from neutop.node.clients.neutron.client import Json, Neutron, Refused
from neutop.node.common.errors import Unavailable
from neutop.node.common.options import Options

PATIENCE = 120.0
_LONGEST_REQUEST = 300.0

T = TypeVar("T")


def _may_pass(error: Unavailable) -> bool:
    if isinstance(error, Refused):
        return error.status >= 500 or error.status in (408, 429)
    return not error.denied


class Api(Neutron):
    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._run: Run | None = None
        self.troubled = False
        """A write has failed, so it may yet take effect a second time."""

    def serve(self, run: Run) -> None:
        """From now on, a failure that may pass is waited out."""
        self._run, self.timeout = run, _LONGEST_REQUEST

    def request(self, method: str, path: str, **arguments: Any) -> Json:
        failures: list[float] = []
        while True:
            try:
                return super().request(method, path, **arguments)
            except Unavailable as error:
                if method != "GET":
                    raise
                self._wait_out(error, failures)

    def write(
        self,
        action: str,
        items: Sequence[T],
        name: Callable[[T], str],
        send: Callable[[Sequence[T]], object],
        still_due: Callable[[Sequence[T]], Sequence[T]],
    ) -> bool:
        """One journalled step. After any failure it reads back, and sends only what is still due.

        Returns whether the first try succeeded.
        """
        assert self._run
        failures: list[float] = []
        while items:
            failure = None
            names = [name(item) for item in items]
            with self._run.step(action=action, names=names, at=round(time.time(), 3)) as result:
                try:
                    send(items)
                except Unavailable as error:
                    failure, self.troubled = error, True
                    result["in_doubt" if _may_pass(error) else "refused"] = error.reason
            if failure is None:
                return not failures
            if _may_pass(failure):
                self._wait_out(failure, failures)
            items = still_due(items)
            if items and not _may_pass(failure):
                raise failure
        return False

    def _wait_out(self, error: Unavailable, failures: list[float]) -> None:
        failures.append(time.monotonic())
        if not (self._run and _may_pass(error)) or failures[-1] - failures[0] > PATIENCE:
            raise error
        if len(failures) == 1:
            self._run.log(f"{error.reason}; trying for up to {PATIENCE:.0f} s")
        self._run.sleep(min(len(failures), 5))
