"""Runs `show --json` on each node, and keeps the last that each has printed."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from neutop.node.common.errors import Unavailable
from neutop.node.recording import codec
from neutop.node.recording.layout import Damaged
from neutop.node.remote.fleet import Fleet
from neutop.node.remote.hosts import NodeFailed
from neutop.node.remote.link import Message
from neutop.node.views.view import View

_FIRST_RETRY, _LAST_RETRY = 5.0, 300.0
_MAY_PASS = "unreachable", "frozen"
"""Only these are tried again unasked. Refused logins can get the operator's address banned."""
_MOST_WARNINGS, _LONGEST_LINE = 50, 1 << 28


@dataclass
class Report:
    rows: list[dict[str, Any]] = field(default_factory=list)
    sources: list[dict[str, Any]] = field(default_factory=list)
    incomplete: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    has_printed: bool = False
    status: int | None = None


class Reports:
    def __init__(self, fleet: Fleet, view: View[Any], words: list[str]) -> None:
        self.fleet, self._view, self._words = fleet, view, words
        self.latest: dict[str, Report] = {}
        """Those of nodes that answer. A failed node's old rows are not kept."""
        self.changed = threading.Event()
        self.on_warning: Callable[[str, str], None] = lambda name, text: None
        self._retries = {name: threading.Event() for name in fleet.hosts}

    def collect(self, longest: float) -> None:
        self.fleet.each(lambda name: self._run(name, longest))

    def follow(self) -> None:
        """For words that have --watch. It returns at once."""
        for name in self.fleet.hosts:
            threading.Thread(target=self._follow, args=(name,), daemon=True).start()

    def retry(self) -> None:
        for name in list(self.fleet.failures):
            self._retries[name].set()

    def _follow(self, name: str) -> None:
        pause = _FIRST_RETRY
        while True:
            began = time.monotonic()
            self.fleet.failures[name] = why = self._until_it_fails(name)
            self.latest.pop(name, None)
            self.changed.set()
            pause = _FIRST_RETRY if time.monotonic() - began > _LAST_RETRY else pause
            self._retries[name].wait(pause if why.state in _MAY_PASS else None)
            self._retries[name].clear()
            pause = min(pause * 2, _LAST_RETRY)

    def _until_it_fails(self, name: str) -> NodeFailed:
        try:
            self._run(name, None)
        except NodeFailed as why:
            return why
        except (Unavailable, OSError) as problem:
            return NodeFailed("failed", str(problem))
        return NodeFailed("failed", "neutop has ended there")

    def _run(self, name: str, longest: float | None) -> None:
        report, ended = Report(), threading.Event()
        unfinished = {1: bytearray(), 2: bytearray()}

        def receive(message: Message) -> None:
            if message.kind == "exit":
                report.status = int(message.fields["status"])
                ended.set()
            elif message.kind == "output":
                stream = message.fields["stream"]
                (data := unfinished[stream]).extend(message.data)
                if len(data) > _LONGEST_LINE:
                    raise ValueError("a line is too long")
                if b"\n" in message.data:
                    *lines, unfinished[stream] = data.split(b"\n")
                    for line in lines:
                        (self._on_rows if stream == 1 else self._on_warning)(name, report, line)

        session = self.fleet.connect(name, receive)
        try:
            session.link.lost.add_done_callback(lambda _: ended.set())
            session.start(self._words)
            if not ended.wait(longest):
                raise NodeFailed("frozen", f"its neutop did not end in {longest:g} s")
            if report.status is None:
                raise session.failure(session.link.lost.result())
            if not report.has_printed:
                said = report.warnings[-1:] or [f"neutop ended with status {report.status}"]
                raise NodeFailed("failed", said[0])
        finally:
            session.close()

    def _on_warning(self, name: str, report: Report, line: bytearray) -> None:
        text = line.decode(errors="replace").removeprefix("neutop: ")
        report.warnings = [*report.warnings[-_MOST_WARNINGS:], text]
        self.on_warning(name, text)

    def _on_rows(self, name: str, report: Report, line: bytearray) -> None:
        try:
            printed = codec.loads(bytes(line))
        except Damaged:
            raise ValueError("its output is not JSON") from None
        keys = self._view.columns
        report.rows = [
            {"node": name, **{key: _as_stored(row[key]) for key in keys}} for row in printed["rows"]
        ]
        report.sources = [{"node": name, **source} for source in printed["sources"]]
        report.incomplete = [f"on {name}, {reason}" for reason in printed["incomplete"]]
        report.has_printed = True
        self.latest[name] = report
        self.fleet.failures.pop(name, None)
        self.changed.set()

    def in_order(self) -> list[Report]:
        return list(filter(None, map(self.latest.get, self.fleet.hosts)))


def _as_stored(value: Any) -> Any:
    return tuple(map(_as_stored, value)) if isinstance(value, list) else value
