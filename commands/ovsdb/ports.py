"""Adding and removing bridge ports, any number in one transaction."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from uuid import uuid4

from neutop.node.clients.ovsdb import operations as op


@dataclass(frozen=True, slots=True)
class Interface:
    """It gets a port of the same name."""

    name: str
    type: str = ""
    options: Mapping[str, str] = field(default_factory=dict)
    external_ids: Mapping[str, str] = field(default_factory=dict)


def adding(
    bridge: str, interfaces: Iterable[Interface], mark: Mapping[str, str]
) -> list[op.Operation]:
    """``mark`` goes into the ``external_ids`` of every row, so that it can be found again."""
    operations, ports = [op.present("Bridge", op.named(bridge))], []
    for each in interfaces:
        interface, port = str(uuid4()), str(uuid4())
        ports.append(port)
        columns = {
            "options": op.pairs(each.options),
            "external_ids": op.pairs({**each.external_ids, **mark}),
        }
        members = op.references([interface])
        operations += [
            op.insert("Interface", interface, name=each.name, type=each.type, **columns),
            op.insert(
                "Port", port, name=each.name, interfaces=members, external_ids=op.pairs(mark)
            ),
        ]
    return [
        *operations,
        op.mutate("Bridge", [op.named(bridge)], ("ports", "insert", op.references(ports))),
    ]


def removing(ports: Iterable[str]) -> list[op.Operation]:
    """By their ids, from whichever bridge has them. The server collects the rows."""
    return [op.mutate("Bridge", [], ("ports", "delete", op.references(ports)))]
