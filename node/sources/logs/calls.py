"""What a log says about RPC calls, as their caller or as their server."""

import re
from collections import Counter
from typing import Any

from neutop.node.model import Change, Delete
from neutop.node.model.agents import (
    NEUTRON,
    LoggedCall,
    RaisedTimeout,
    ServedCall,
    TimeoutCount,
    service_of,
)
from neutop.node.sources.logs.records import Record
from neutop.node.sources.logs.shapes import SECONDS, MessageReader, on

_ID = r"([0-9a-f]{32})\b"
_METHOD = r"(?:\w+\.)*(\w+)"  # In the log, the namespace comes before the method.
_ELAPSED = f"Time elapsed: {SECONDS}"
_REMEMBERED = 2000

TIMED_OUT = "Timed out waiting for a reply"
"""This comes at the end of other messages, and in tracebacks."""
TIMED_OUT_ID = re.compile(rf"{TIMED_OUT}.{{0,200}}?\b(?:message ID|msg_id'?:?) '?{_ID}")


class CallReader(MessageReader):
    def __init__(self, origin: str, *, past: bool = False) -> None:
        super().__init__(origin)
        self._past, self._counts = past, Counter[tuple[str, str | None, float]]()
        self._service = service_of(origin)
        self._calls: dict[str, LoggedCall] = {}
        self._raised: set[str] = set()
        # These lines carry no id, and belong to the next line of the same process that has one.
        self._calling: dict[int, str] = {}
        self._timing_out: dict[int, str] = {}
        self._last_reply: dict[int, str] = {}

    def open_at(self, last_time: float) -> list[Change]:
        return [call._replace(open_until=last_time) for call in self._open()]

    def _open(self) -> list[LoggedCall]:
        return [c for c in self._calls.values() if not (c.replied or c.timed_out or c.abandoned)]

    def new_error(self, record: Record) -> None:
        self._timing_out.pop(record.pid, None)

    def _new(self, message_id: str, fields: dict[str, Any]) -> LoggedCall:
        return LoggedCall(message_id, self.origin, **{"service": self._service, **fields})

    def _update(self, message_id: str, **fields: Any) -> list[Change]:
        known = self._calls.get(message_id)
        call = known._replace(**fields) if known else self._new(message_id, fields)
        if call.started and call.started > (call.replied or call.timed_out or call.started) + 1:
            call = call._replace(started=None)  # The clock was set back, so its length is unknown.
        self._calls[message_id] = call
        if len(self._calls) > 2 * _REMEMBERED:
            self._calls = dict(list(self._calls.items())[-_REMEMBERED:])
        return [call]

    @on("Calling RPC method ", rf"{_METHOD} on")
    def calling(self, record: Record, method: str) -> list[Change]:
        self._calling[record.pid] = method
        return []

    @on("CAST unique_id")
    def cast(self, record: Record) -> list[Change]:
        self._calling.pop(record.pid, None)
        return []

    @on("Expecting reply to msg ", _ID)
    @on("CALL msg_id: ", _ID)
    def began(self, record: Record, message_id: str) -> list[Change]:
        if message_id in self._calls:  # Some releases log the start twice.
            return []
        return self._update(
            message_id, started=record.time, method=self._calling.pop(record.pid, None)
        )

    @on("received reply msg_id: ", _ID)
    @on("Received RPC response for msg ", _ID)
    def replied(self, record: Record, message_id: str) -> list[Change]:
        if message_id not in self._calls or self._calls[message_id].replied:
            return []
        self._last_reply[record.pid] = message_id
        return self._update(message_id, replied=record.time)

    @on("Call monitor heartbeat received")
    def reply_was_a_heartbeat(self, record: Record) -> list[Change]:
        message_id = self._last_reply.pop(record.pid, None)
        return self._update(message_id, replied=None) if message_id else []

    @on("Timeout in RPC method ", rf"{_METHOD}\. Waiting")
    @on("Failed reporting state!", method="report_state")
    def method_timed_out(self, record: Record, method: str) -> list[Change]:
        self._timing_out[record.pid] = method
        return []

    def timed_out(self, record: Record, message_id: str) -> list[Change]:
        known = self._calls.get(message_id) or self._new(message_id, {})
        # Each traceback that the exception passes through names the id again.
        method = self._timing_out.pop(record.pid, None) or known.method
        # A log can have any name, and can be shared by several services.
        service = "nova" if "ComputeManager." in record.message else service_of(record.logger)
        service = known.service if service == NEUTRON else service
        when = known.timed_out or record.time
        changes = self._update(message_id, method=method, timed_out=when, service=service)
        return changes if known.timed_out else [*changes, self._count(service, method, when)]

    def _count(self, service: str, method: str | None, when: float) -> TimeoutCount:
        key = service, method, when // 60 * 60
        self._counts[key] += 1
        count = TimeoutCount(self.origin, *key, self._past, self._counts[key])
        if len(self._counts) > _REMEMBERED:
            del self._counts[next(iter(self._counts))]
        return count

    @on("No calling threads waiting for msg_id", rf" ?: {_ID}")
    def replied_late(self, record: Record, message_id: str) -> list[Change]:
        return self._update(message_id, replied=record.time, late=True)

    @on("Increasing timeout for ", rf"{_METHOD} calls to (\d{{1,9}}) sec")
    def timeout_raised(self, record: Record, method: str, seconds: str) -> list[Change]:
        self._raised.add(method)
        return [RaisedTimeout(self.origin, method, float(seconds))]

    @on("Logging enabled!")
    def restarted(self, record: Record) -> list[Change]:
        raised, self._raised = self._raised, set()
        for by_pid in self._calling, self._timing_out, self._last_reply:
            by_pid.clear()
        lost = [call._replace(abandoned=True) for call in self._open()]
        self._calls.update((call.key, call) for call in lost)
        return [*lost, *(Delete(RaisedTimeout, (self.origin, method)) for method in raised)]

    @on("Replied ", rf"(?:.{{0,40}} with id {_ID} and method: {_METHOD}\. {_ELAPSED})?")
    def served(self, record: Record, call: str, method: str, seconds: str | None) -> list[Change]:
        return [ServedCall(call, record.time, float(seconds), method)] if seconds else []

    @on("sending reply msg_id: ", rf"{_ID}(?:.{{0,200}} time elapsed: {SECONDS})?")
    def sending_reply(self, record: Record, message_id: str, seconds: str | None) -> list[Change]:
        return [ServedCall(message_id, record.time, float(seconds))] if seconds else []
