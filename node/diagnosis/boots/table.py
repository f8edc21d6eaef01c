"""A row for each boot."""

from collections.abc import Hashable, Iterable, Iterator
from typing import Annotated, NamedTuple

from neutop.node.backends.choice import ON_BACKEND
from neutop.node.common import units
from neutop.node.diagnosis.boots import boot as boots
from neutop.node.diagnosis.boots.verdict import of_the_boot
from neutop.node.diagnosis.boots.waiting import waits_on
from neutop.node.engine.rows import Column, Rows, Where, Within, duration, everything, on_health
from neutop.node.engine.state import Node
from neutop.node.evidence import servers
from neutop.node.evidence.boot import Boot
from neutop.node.evidence.timeline import LONGEST, WAITING_FOR
from neutop.node.model.agents import LoggedCall, Settings, WireCall
from neutop.node.model.cloud import NeutronPort
from neutop.node.model.errors import Errors
from neutop.node.model.facts import Index
from neutop.node.model.host import HALTED, Condition, DaemonLoad, Pressure, Recorded
from neutop.node.model.ovn import Absent, Binding
from neutop.node.model.stacks import Wait
from neutop.node.model.status import Health
from neutop.node.model.switch import STEM, Port
from neutop.node.model.timeline import Blocked, Guest, Incident, Mark, Phase, is_server

BootKey = tuple[str, float]
NOT_BOUND = "it is not bound"
NOT_PLUGGED = "Nova could not plug it"
FAILED_IN_NOVA = "the server failed in Nova"
_PLAIN = "fine", "unseen", "deleted", "disabled"
_MARKS_BY_BRIDGE = Index(Mark, lambda m: [m.bridge] if (m.bridge or "").startswith("tbr-") else [])


def _left(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds > 0 else "past"


class BootRow(NamedTuple):
    name: Annotated[str, Column("Port", "Its name, its server's name, or its id")]
    started: Annotated[
        float | None, Column("Began", "The time of its first evidence", moment=True, drop=2)
    ]
    outcome: Annotated[
        str, Column("Outcome", "waiting, up, timeout, failed, disabled, deleted or unknown", drop=1)
    ]
    seconds: Annotated[
        float | None, duration("Took", "From the interface's arrival until it is up, or until now")
    ]
    nova_left: Annotated[
        float | None, Column("Time left", "Time left of Nova's vif_plugging_timeout", _left, True)
    ]
    note: Annotated[str | None, Column("Why", "What it waits on, or its slowest stage")]
    port_id: Annotated[str, Column("", "Its id, or the start of it; empty before a port is seen")]
    vm_id: Annotated[str | None, Column("", "The server's id")]
    slowest_stage: Annotated[str | None, Column("", "The stage that took longest")]
    server: Annotated[str | None, Column("", "The server's name, from libvirt")]
    action: Annotated[str | None, Column("", "What Nova did, such as create or live migration")]
    nova_seconds: Annotated[float | None, duration("", "The time in Nova, the image and libvirt")]
    total_seconds: Annotated[float | None, duration("", "From Nova's request until the VM runs")]
    cause: Annotated[str, Column("Cause", "The code of its verdict, as `why` gives it", drop=3)]


def boot_at(node: Node, key: BootKey) -> Boot | None:
    return {boot.timeline.began or 0.0: boot for boot in boots.boots_of(node, key[0])}.get(key[1])


def boot_of(node: Node, row: BootRow) -> Boot | None:
    return boot_at(node, (row.port_id[:STEM] or row.vm_id or "", row.started or 0.0))


def _note(node: Node, boot: Boot) -> str | None:
    line, stage = boot.timeline, boot.slowest
    if boot.outcome == "waiting":
        return waits_on(node, boot).text
    if boot.outcome != "failed":
        took = units.duration(stage.seconds or 0) if stage else ""
        return f"{took} waiting for {WAITING_FOR[stage.name]}" if stage else None
    if "trunk-failed" in line.first:
        return "its subports were not wired"
    if "plug-failed" in line.first:
        return NOT_PLUGGED
    return FAILED_IN_NOVA if line.fails_in_nova else NOT_BOUND


def _rounded(seconds: float | None) -> float | None:
    return None if seconds is None else round(seconds, 3)


def row_of(node: Node, boot: Boot) -> BootRow:
    line, stage = boot.timeline, boot.slowest
    return BootRow(
        boot.name,
        line.began,
        boot.outcome,
        _rounded(boot.elapsed(node.now)),
        round(boot.deadline - node.now) if boot.outcome == "waiting" and boot.deadline else None,
        _note(node, boot),
        boot.port_id if boot.has_port else "",
        boot.server_id or None,
        stage.name if stage else None,
        boot.server_name or None,
        line.start.action if line.start else None,
        _rounded(line.nova_seconds),
        _rounded(line.total),
        of_the_boot(node, boot).cause,
    )


def _boot_row(node: Node, key: BootKey) -> BootRow | None:
    boot = boot_at(node, key)
    return row_of(node, boot) if boot else None


def _keys(node: Node, stem: str) -> list[BootKey]:
    return [(stem, boot.timeline.began or 0.0) for boot in boots.boots_of(node, stem)]


def _with_servers(node: Node, subject: str, *known: str | None) -> Iterator[Hashable]:
    """The boots of a server's ports depend on each other, and on what Nova logs about it."""
    yield Within(subject)
    ids = {subject} if is_server(subject) else servers.servers_of(node, subject)
    for server in ids.union(filter(None, known)):
        yield from map(Within, (server, *servers.stems_of(node, server)))


def _marked(node: Node, mark: Mark) -> Iterator[Hashable]:
    yield from _with_servers(node, mark.subject, mark.server)
    for stem in {each.subject for each in node.find(_MARKS_BY_BRIDGE, mark.subject)}:
        yield from _with_servers(node, stem)


def _on_guest(node: Node, guest: Guest) -> Iterator[Hashable]:
    for subject in guest.id, *(port[:STEM] for port in guest.ports):
        yield from _with_servers(node, subject)


def _on_binding(node: Node, binding: Binding) -> Iterable[Hashable]:
    server = servers.server_in(binding)
    return () if binding.parent else _with_servers(node, binding.name[:STEM], server)


def _was_late_near(row: BootRow, period: int) -> bool:
    """Only the cause of a slow boot depends on what else happened then."""
    return row.cause not in _PLAIN and -1 <= period - (row.started or 0) // LONGEST <= 2


def _near(began: float, ended: float) -> Iterator[Hashable]:
    for period in range(int(max(began, ended - 86400) // LONGEST), int(ended // LONGEST) + 1):
        yield Where(_was_late_near, period)


def _on_call(node: Node, call: WireCall | LoggedCall) -> Iterable[Hashable]:
    gave_up = call.timed_out if isinstance(call, LoggedCall) else None
    ended = gave_up or call.replied or 0
    return _near(call.time, ended) if gave_up or ended - call.time > 1 else ()


def _is_unexplained(row: BootRow, _: None) -> bool:
    return row.cause not in _PLAIN


def _on_condition(node: Node, it: Condition) -> Iterator[Hashable]:
    yield from _near(it.time - LONGEST * it.start_unseen, it.last)
    if it.kind in HALTED:  # On OVN, Neutron may not know of a port that came up quickly.
        yield Where(_is_recent, int(it.last // 60))


def _is_recent(row: BootRow, minute: int) -> bool:
    return (row.started or 0) > minute * 60 - 2 * LONGEST


def _on_errors(node: Node, it: Errors) -> Iterable[Hashable]:
    lasts = it.fatal or (it.known and it.known.lasting)
    return [Where(_is_unexplained)] if lasts else _near(it.first, it.time)


BOOT_ROWS = Rows(
    name="boots",
    row_type=BootRow,
    keys=lambda node: [key for stem in boots.stems(node) for key in _keys(node, stem)],
    keys_within=_keys,
    ages=lambda row: row.outcome == "waiting",
    row=_boot_row,
    on={
        Mark: _marked,
        Port: lambda node, port: (
            _with_servers(node, port.iface_id[:STEM], port.vm_id) if port.is_vm else []
        ),
        Guest: _on_guest,
        NeutronPort: lambda node, port: [Within(port.id[:STEM])],
        Health: on_health("ovsdb", "logs", "api", "libvirt", "ovn-nb", "ovn-sb"),
        Settings: everything,
        Recorded: everything,
        **ON_BACKEND,
        Absent: lambda node, absent: [Within(absent.port[:STEM])],
        Binding: _on_binding,
        Incident: lambda node, it: _near(it.time - it.worst, it.last),
        Phase: lambda node, it: _near(it.time, it.time + it.seconds),
        Wait: lambda node, it: _near(it.time, it.last),
        Condition: _on_condition,
        Errors: _on_errors,
        WireCall: _on_call,
        LoggedCall: _on_call,
        Blocked: lambda node, it: [Within(it.stem)],
        Pressure: lambda node, it: _near(node.now - LONGEST, node.now),
        DaemonLoad: lambda node, it: [Where(_is_unexplained)] if it.throttled_since_start else [],
    },
)
