"""Neutron, for a job that must survive a restart of the API, and must not write twice."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from neutop.commands.jobs.runner import Run
from neutop.node.clients.neutron.client import Json, Neutron, Refused
from neutop.node.common.errors import Unavailable
from neutop.node.common.options import Options

RETRY_SECONDS = 120.0
_LONGEST_REQUEST = 300.0

Names = Sequence[str]


def _is_temporary(error: Unavailable) -> bool:
    if isinstance(error, Refused):
        return error.status >= 500 or error.status in (408, 429)
    return not error.denied


class JobApi(Neutron):
    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._run: Run | None = None
        self.had_failed_write = False
        """A write has failed, so the server may have done it twice."""

    def start_job(self, run: Run) -> None:
        """From now on, a request is retried after a temporary failure."""
        self._run, self.timeout = run, _LONGEST_REQUEST

    def request(self, method: str, path: str, **arguments: Any) -> Json:
        failures: list[float] = []
        while True:
            try:
                return super().request(method, path, **arguments)
            except Unavailable as error:
                if method != "GET":
                    raise
                self._wait_to_retry(error, failures)

    def write(
        self,
        action: str,
        names: Names,
        send: Callable[[Names], object],
        remaining: Callable[[Names], Names],
    ) -> bool:
        """One journalled step. After any failure it reads back, and sends only what remains.

        Returns whether the first try succeeded.
        """
        assert self._run
        failures: list[float] = []
        while names:
            failure = None
            with self._run.step(action=action, names=names, at=round(time.time(), 3)) as result:
                try:
                    send(names)
                except Unavailable as error:
                    failure, self.had_failed_write = error, True
                    result["in_doubt" if _is_temporary(error) else "refused"] = error.reason
            if failure is None:
                return not failures
            if _is_temporary(failure):
                self._wait_to_retry(failure, failures)
            names = remaining(names)
            if names and not _is_temporary(failure):
                raise failure
        return False

    def update(self, kind: str, id: str, values: Json) -> None:
        def differs(ids: Names) -> Names:
            found = self.list(f"{kind}s", list(values), id=id)
            return [id for data in found if any(data.get(key) != values[key] for key in values)]

        path, body = f"/{kind}s/{id}", {kind: values}
        self.write(f"update {kind}", [id], lambda _: self.request("PUT", path, json=body), differs)

    def delete(self, kind: str, id: str) -> None:
        """Neutron has no bulk delete. Deleting a network also deletes its subnets."""
        self.write(
            f"delete {kind}",
            [id],
            lambda _: self.request("DELETE", f"/{kind}s/{id}"),
            lambda _: [data["id"] for data in self.list(f"{kind}s", ["id"], id=id)],
        )

    def _wait_to_retry(self, error: Unavailable, failures: list[float]) -> None:
        failures.append(time.monotonic())
        if not (self._run and _is_temporary(error)) or failures[-1] - failures[0] > RETRY_SECONDS:
            raise error
        if len(failures) == 1:
            self._run.log(f"{error.reason}; trying for up to {RETRY_SECONDS:.0f} s")
        self._run.sleep(min(len(failures), 5))
