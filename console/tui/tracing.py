"""The dialog that shows a trace. The trace runs on a thread, so that keys keep working."""

import re
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any, ClassVar, Protocol

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll

from neutop.commands import remedies
from neutop.commands.jobs.plan import Plan
from neutop.console import tracing
from neutop.console.context import Context
from neutop.node.common.errors import BadInput, Unavailable
from neutop.node.feed.feed import Feed
from neutop.node.model.cloud import NeutronPort
from neutop.node.model.trace import DELIVERED, DROPPED, UNKNOWN, Trace
from neutop.node.queries import trace as query
from neutop.widgets import look
from neutop.widgets.dialog import Dialog
from neutop.widgets.form import Field, Form
from neutop.widgets.label import Label
from neutop.widgets.text import printable

_FIELDS = (
    ("source", "From", "A server, port or address; or outside"),
    ("destination", "To", "A VM, port or address; or gateway, dhcp, metadata or outside"),
    ("packet", "Packet", "icmp, tcp PORT or udp PORT"),
    ("size", "Size", "Of the IP packet, in bytes. Leave it empty for a small one"),
)


class Host(Protocol):
    context: Context
    feed: Feed

    def operate(self, make_plan: Callable[[], Plan]) -> None: ...


def request_of(answers: dict[str, Any]) -> query.Request:
    source, destination, packet, size = (answers[name].strip() for name, _, _ in _FIELDS)
    found = re.fullmatch(r"icmp|(tcp|udp) *([0-9]{1,5})", packet.lower() or "icmp")
    if not found or (found[1] and not 0 < int(found[2]) < 65536):
        raise BadInput("the packet is icmp, tcp PORT or udp PORT, with a port from 1 to 65535")
    if size and not (re.fullmatch(r"[0-9]{2,5}", size) and 68 <= int(size) < 65536):
        raise BadInput("the size is a number from 68 to 65535")
    if not source or not destination:
        raise BadInput("give a source and a destination")
    probe = found[1] or "icmp", int(found[2] or 0), int(size) if size else None
    return query.Request(source, destination, *probe, ipv6=answers["ipv6"])


class TraceDialog(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("t", "change"),
        Binding("f", "flows"),
        Binding("r", "repair"),
    ]

    def __init__(self, host: Host, ports: Sequence[str]) -> None:
        super().__init__()
        self._host, self._ports, self._label = host, ports, Label()
        known = host.feed.node.get(NeutronPort, ports[0])
        self._port_name = printable(known.name if known else "").strip() or ports[0]
        self._answers: dict[str, Any] = {"source": self._port_name, "destination": "gateway"}
        self._answers |= {"packet": "icmp", "size": "", "ipv6": False}
        self._pending: Future[Trace] | None = None
        self._trace: Trace | None = None
        self._message, self._flows = "", False
        self._box = self.frame("Trace")

    def compose(self) -> ComposeResult:
        with self._box:
            yield VerticalScroll(self._label)

    def on_mount(self) -> None:
        self.query_one(VerticalScroll).styles.max_height = max(self.app.size.height - 4, 1)
        self._timer = self.set_interval(0.05, self._collect, pause=True)
        if place := self._host.context.not_the_node:
            stored = self._host.feed.node.all(Trace).values()
            own = [each for each in stored if not set(each.ports).isdisjoint(self._ports)]
            self._trace = max(own, key=lambda each: each.time, default=None)
            self._message = f"This is {place}, and it has no trace of this port so far."
            self._draw()
        else:
            self._start(self._answers)

    def _start(self, answers: dict[str, Any] | None) -> None:
        if answers is None:
            return
        self._answers, self._trace, self._message = answers, None, "Tracing..."
        future: Future[Trace] = Future()
        # Names are not unique, so the one that the form filled in stands for the row's port.
        ends = (end for end in ("source", "destination") if answers[end].strip() == self._port_name)
        asked = answers | dict.fromkeys(ends, self._ports[0])

        def work() -> None:
            try:
                future.set_result(query.ask(self._host.context.discovery, request_of(asked)))
            except Exception as error:
                future.set_exception(error)

        self._pending = future
        threading.Thread(target=work, name="trace", daemon=True).start()
        self._timer.resume()
        self._draw()

    def _collect(self) -> None:
        if not (self._pending and self._pending.done()):
            return
        finished, self._pending = self._pending, None
        self._timer.pause()
        try:
            self._trace = finished.result()
        except (BadInput, Unavailable) as error:
            self._message = f"Cannot trace: {error}"
        else:
            self._host.feed.engine.apply([self._trace])
        self._draw()

    @property
    def _can_repair(self) -> bool:
        known = self._trace is not None and self._trace.remedy.operation in remedies.PLANNERS
        return known and not self._host.context.not_the_node

    def _draw(self) -> None:
        keys = [] if self._host.context.not_the_node else [("t", "another trace")]
        keys += [("f", "flows")] if self._trace else []
        keys += [("r", "repair")] if self._can_repair else []
        self._box.border_subtitle = look.hints(*keys, ("esc", "close"))
        self._label.set(self._text(min(self.app.size.width, 100) - 8))

    def _text(self, width: int) -> Text:
        if self._trace is None:
            return look.lines(*map(look.safe, look.wrap(self._message, width)))
        styles = {DROPPED: look.TONES["bad"], UNKNOWN: look.TONES["warn"], DELIVERED: look.GOOD}
        lines = tracing.lines(self._trace, width, flows=self._flows, wrap_flows=True)
        shown = [look.safe((line, styles.get(result, look.PLAIN))) for line, result in lines]
        made = f"Traced at {self._host.feed.node.clock.show(self._trace.time)}."
        return look.lines(*shown, look.safe((made, look.DIM)))

    def action_change(self) -> None:
        if not self._pending and not self._host.context.not_the_node:
            fields = [
                Field(name, label, self._answers[name], text) for name, label, text in _FIELDS
            ]
            fields.append(Field("ipv6", "IPv6", self._answers["ipv6"], "Use the IPv6 addresses"))
            self.app.push_screen(Form("Trace", fields, "trace"), self._start)

    def action_flows(self) -> None:
        self._flows = not self._flows
        self._draw()

    def action_repair(self) -> None:
        if self._trace and self._can_repair:
            remedy, options = self._trace.remedy, self._host.context.options
            self.dismiss(None)
            self._host.operate(partial(remedies.PLANNERS[remedy.operation], remedy, options))
