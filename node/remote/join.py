"""Turns another node's facts into evidence for the VM's node: on its clock, and with a name."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from neutop.node.clients.names import program_of
from neutop.node.evidence.peers import name_on
from neutop.node.model.errors import PERIOD, Errors
from neutop.node.model.host import Condition, DaemonLoad
from neutop.node.model.stacks import Wait
from neutop.node.model.timeline import BY_SERVER, Mark

_OF_SERVERS = "provisioned", "active", "told", "notify-failed", "refused", "dhcp"


def is_of_a_server(mark: Mark) -> bool:
    """It is about the port wherever that is. Other marks are about the node that logged them."""
    is_shared = mark.event in _OF_SERVERS or mark.detail == BY_SERVER
    return is_shared and not mark.evidence.startswith("nova-compute")


def moved_mark(mark: Mark, host: str, shift: float) -> Mark:
    origin, colon, text = mark.evidence.partition(": ")
    evidence = f"{name_on(origin, host)}{colon}{text}"
    return mark._replace(time=mark.time + shift, evidence=evidence)


def moved(facts: Iterable[Any], host: str, shift: float) -> Iterator[Any]:
    """``shift`` is added to each time."""
    for it in facts:
        if isinstance(it, Mark) and is_of_a_server(it):
            yield moved_mark(it, host, shift)
        elif isinstance(it, DaemonLoad):
            yield replace(it, name=name_on(it.name, host), started=it.started + shift)
        elif isinstance(it, Condition):
            subject = name_on(it.subject, host)
            yield replace(it, subject=subject, time=it.time + shift, last=it.last + shift)
        elif isinstance(it, Wait):
            daemon = name_on(it.daemon, host)
            yield replace(it, daemon=daemon, time=it.time + shift, last=it.last + shift)
        elif isinstance(it, Errors):
            yield replace(
                it,
                origin=name_on(program_of(it.origin), host),
                period=it.period + round(shift / PERIOD),
                first=it.first + shift,
                time=it.time + shift,
            )
