"""What one service's log says about RPC calls and agent loops."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from neutop.node.model import Change, Delete
from neutop.node.model.agents import LoggedCall, LogLine, Loop, RaisedTimeout
from neutop.node.secrets import mask
from neutop.node.sources.logs.records import Record

_ID = r"([0-9a-f]{32})\b"
_METHOD = r"(?:\w+\.)*(\w+)"  # The log puts the namespace first; the wire has it apart.
_REMEMBERED = 2000
_LONGEST_TEXT = 2000

_ABOUT_RESOURCES = (
    "updated. Details",
    "Configuration for devices up ['",
    "DHCP configuration for ports",
    "router update for",
    "VIF port: ",
)
_NOTABLE_LEVELS = "WARNING", "ERROR", "CRITICAL"


class Interpreter:
    def __init__(self, origin: str, serials: Iterator[int]) -> None:
        self.origin = origin
        self.cut_off = 0
        self._serials = serials
        self._calls: dict[str, LoggedCall] = {}
        self._loop: Loop | None = None
        self._raised: set[str] = set()
        # These lines carry no id, and pair with the next line of the same process that does.
        self._calling: dict[int, str] = {}
        self._timing_out: dict[int, str] = {}
        self._last_reply: dict[int, str] = {}

    def read(self, record: Record) -> list[Change]:
        changes: list[Change] = []
        notable = record.level in _NOTABLE_LEVELS and not record.continued
        if notable:
            self._timing_out.pop(record.pid, None)
        for keyword, pattern, action in _SHAPES:
            if keyword in record.message:
                if found := pattern.search(record.message):
                    changes += action(self, record, *found.groups())
                elif record.message.startswith(keyword):
                    self.cut_off += 1
                    return changes
        if notable or any(word in record.message for word in (*_ABOUT_RESOURCES, "No calling thr")):
            text = mask(record.message[: _LONGEST_TEXT * 2])[:_LONGEST_TEXT]
            changes.append(
                LogLine(next(self._serials), record.time, self.origin, record.level, text)
            )
        return changes

    def reached_end(self, last_time: float) -> list[Change]:
        """Marks the calls that are still open, for a log that may be long over."""
        open_calls = [c for c in self._calls.values() if not (c.replied or c.timed_out or c.late)]
        return [replace(call, open_until=last_time) for call in open_calls]

    def _update(self, message_id: str, **fields: Any) -> list[Change]:
        call = self._calls.get(message_id) or LoggedCall(message_id, self.origin)
        call = self._calls[message_id] = replace(call, **fields)
        if len(self._calls) > _REMEMBERED:
            del self._calls[next(iter(self._calls))]
        return [call]

    def _calling_method(self, record: Record, method: str) -> list[Change]:
        self._calling[record.pid] = method
        return []

    def _cast(self, record: Record) -> list[Change]:
        self._calling.pop(record.pid, None)
        return []

    def _call_began(self, record: Record, message_id: str) -> list[Change]:
        if message_id in self._calls:  # Some releases log the start twice.
            return []
        return self._update(
            message_id, started=record.time, method=self._calling.pop(record.pid, None)
        )

    def _reply_came(self, record: Record, message_id: str) -> list[Change]:
        if message_id not in self._calls or self._calls[message_id].replied:
            return []
        self._last_reply[record.pid] = message_id
        return self._update(message_id, replied=record.time)

    def _reply_was_a_heartbeat(self, record: Record) -> list[Change]:
        message_id = self._last_reply.pop(record.pid, None)
        return self._update(message_id, replied=None) if message_id else []

    def _method_timed_out(self, record: Record, method: str = "report_state") -> list[Change]:
        self._timing_out[record.pid] = method
        return []

    def _timed_out(self, record: Record, message_id: str) -> list[Change]:
        known = self._calls.get(message_id) or LoggedCall(message_id, self.origin)
        # Each traceback that the exception passes through names the id again.
        method = self._timing_out.pop(record.pid, None) or known.method
        return self._update(message_id, method=method, timed_out=known.timed_out or record.time)

    def _reply_came_late(self, record: Record, message_id: str) -> list[Change]:
        return self._update(message_id, replied=record.time, late=True)

    def _timeout_raised(self, record: Record, method: str, seconds: str) -> list[Change]:
        self._raised.add(method)
        return [RaisedTimeout(self.origin, method, float(seconds))]

    def _restarted(self, record: Record) -> list[Change]:
        raised, self._raised = self._raised, set()
        for by_pid in self._calling, self._timing_out, self._last_reply:
            by_pid.clear()
        return [Delete(RaisedTimeout, (self.origin, method)) for method in raised]

    def _loop_line(
        self, record: Record, iteration: str, event: str, counts: str | None, seconds: str | None
    ) -> list[Change]:
        if event == "- ":  # A step within the loop, at DEBUG.
            return []
        # An iteration that never ended was cut short by a restart, and its time is not known.
        began = [Delete(Loop, self._loop.key)] if self._loop else []
        if seconds is None:
            self._loop = Loop(self.origin, int(iteration), record.time)
            return [*began, self._loop]
        self._loop = None
        ports = sum(map(int, re.findall(r": (\d{1,9})", counts or "")))
        took = float(seconds)
        return [*began, Loop(self.origin, int(iteration), record.time - took, took, ports)]


def _shape(
    keyword: str, rest: str, action: Callable[..., list[Change]]
) -> tuple[str, re.Pattern[str], Callable[..., list[Change]]]:
    return keyword, re.compile(re.escape(keyword) + rest), action


_I = Interpreter
_SHAPES = (
    _shape("Calling RPC method ", rf"{_METHOD} on", _I._calling_method),
    _shape("CAST unique_id", "", _I._cast),
    _shape("Expecting reply to msg ", _ID, _I._call_began),
    _shape("CALL msg_id: ", _ID, _I._call_began),
    _shape("received reply msg_id: ", _ID, _I._reply_came),
    _shape("Received RPC response for msg ", _ID, _I._reply_came),
    _shape("Call monitor heartbeat received", "", _I._reply_was_a_heartbeat),
    _shape("Timeout in RPC method ", rf"{_METHOD}\. Waiting", _I._method_timed_out),
    _shape("Failed reporting state!", "", _I._method_timed_out),
    _shape(
        "Timed out waiting for a reply",
        rf".{{0,200}}?\b(?:message ID|msg_id:?) {_ID}",
        _I._timed_out,
    ),
    _shape("No calling threads waiting for msg_id", rf" ?: {_ID}", _I._reply_came_late),
    _shape("Increasing timeout for ", rf"{_METHOD} calls to (\d{{1,9}}) sec", _I._timeout_raised),
    _shape("Logging enabled!", "", _I._restarted),
    _shape(
        "Agent rpc_loop - iteration:",
        r"(\d{1,12}) (started|- |completed\.(.*)Elapsed: ?(\d{1,9}\.\d{3}))",
        _I._loop_line,
    ),
)

KEYWORDS = (*(shape[0] for shape in _SHAPES), *_ABOUT_RESOURCES, *_NOTABLE_LEVELS)
"""A line with none of these says nothing that neutop uses, and need not be parsed."""
