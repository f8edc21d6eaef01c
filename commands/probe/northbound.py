"""A scratch switch made directly in OVN. Neutron ignores rows without its keys."""

from collections.abc import Sequence
from uuid import uuid4

from neutop.commands.probe.control_plane import MARK, SUBNET, Pause, ProbePort
from neutop.node.clients.ovsdb import operations as op
from neutop.node.clients.ovsdb.leader import LeaderClient
from neutop.node.clients.ovsdb.operations import NORTHBOUND
from neutop.node.clients.ovsdb.query import includes
from neutop.node.clients.ovsdb.servers import Servers

_SWITCH, _PORT = "Logical_Switch", "Logical_Switch_Port"
_PREFIX = f"{MARK}-"


class Northbound:
    def __init__(self, servers: Servers, chassis: str, bridge: str, timeout: float) -> None:
        self._client = LeaderClient(NORTHBOUND, servers, timeout)
        self._bridge, self._name = bridge, _PREFIX + chassis
        self.scratch = f"logical switch {self._name} on {self._client.remote}"
        self._id, self._addresses = str(uuid4()), SUBNET.hosts()
        self._mark, self._ours = op.pairs({MARK: chassis}), includes("external_ids", MARK, chassis)

    def identity(self) -> str:
        ids = [row["_uuid"] for row in self._client.rows(NORTHBOUND.root, "_uuid")]
        return f"the northbound database {''.join(ids)}"

    def has_limited_view(self) -> bool:
        return False

    def prepare(self) -> None:
        switch = op.insert(_SWITCH, self._id, name=self._name, external_ids=self._mark)
        self._client.commit([switch])

    def add(self, count: int) -> list[ProbePort]:
        rows, ports = [str(uuid4()) for _ in range(count)], []
        operations = [op.present(_SWITCH, op.identified(self._id))]
        for row, ip in zip(rows, self._addresses, strict=False):
            port = ProbePort(_PREFIX + row, f"02:00:{ip.packed.hex(':')}", str(ip), self._bridge)
            addresses = dict.fromkeys(("addresses", "port_security"), f"{port.mac} {ip}")
            ports.append(port)
            insert = op.insert(_PORT, row, name=port.id, external_ids=self._mark, **addresses)
            operations.append(insert)
        listed = "ports", "insert", op.references(rows)
        self._client.commit([*operations, op.mutate(_SWITCH, [op.identified(self._id)], listed)])
        return ports

    def wait_until_up(self, ports: Sequence[ProbePort], pause: Pause) -> bool:
        rows = (op.identified(port.id.removeprefix(_PREFIX)) for port in ports)
        return all(self._client.appears(_PORT, it, ("up", "==", True), pause=pause) for it in rows)

    def leftovers(self) -> list[str]:
        rows = self._client.rows(_SWITCH, "_uuid name", self._ours)
        return [f"logical switch {row['name']}" for row in rows]

    def remove(self) -> None:
        self._client.commit([op.delete(_SWITCH, self._ours)])  # The server collects its ports.

    def close(self) -> None:
        self._client.close()
