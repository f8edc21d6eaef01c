"""Adding and removing bridge ports, any number in one transaction."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from uuid import uuid4

from neutop.node.clients.ovsdb.operations import (
    Operation,
    insert,
    mutate,
    named,
    pairs,
    present,
    references,
)


@dataclass(frozen=True, slots=True)
class Interface:
    """It gets a port of the same name."""

    name: str
    type: str = ""
    options: Mapping[str, str] = field(default_factory=dict)
    external_ids: Mapping[str, str] = field(default_factory=dict)


def adding(
    bridge: str, interfaces: Iterable[Interface], mark: Mapping[str, str]
) -> list[Operation]:
    """``mark`` goes into the ``external_ids`` of every row, by which their maker finds them."""
    operations, ports = [present("Bridge", named(bridge))], []
    for each in interfaces:
        interface, port = str(uuid4()), str(uuid4())
        ports.append(port)
        columns = {
            "options": pairs(each.options),
            "external_ids": pairs({**each.external_ids, **mark}),
        }
        members = references([interface])
        operations += [
            insert("Interface", interface, name=each.name, type=each.type, **columns),
            insert("Port", port, name=each.name, interfaces=members, external_ids=pairs(mark)),
        ]
    return [*operations, mutate("Bridge", [named(bridge)], ("ports", "insert", references(ports)))]


def removing(ports: Iterable[str]) -> list[Operation]:
    """By their ids, from whichever bridge has them. The server collects the rows."""
    return [mutate("Bridge", [], ("ports", "delete", references(ports)))]
