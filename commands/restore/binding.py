"""Deletes what OVN's routers have learned about one address, so that they ask for it again."""

from contextlib import closing
from functools import cached_property, partial
from typing import Any
from uuid import uuid4

from neutop.commands.jobs.plan import Plan
from neutop.commands.jobs.runner import Failed
from neutop.commands.restore import edits
from neutop.commands.restore.edits import Edit, Gone, Store
from neutop.node.clients.discovery import Discovery
from neutop.node.clients.ovsdb import operations as op
from neutop.node.clients.ovsdb.leader import LeaderClient
from neutop.node.clients.ovsdb.query import Clause
from neutop.node.clients.ovsdb.servers import locate
from neutop.node.common.errors import BadInput
from neutop.node.common.options import Options
from neutop.node.model.kernel import canonical_ip
from neutop.node.sources.ovn.routers import claims


def _where(place: Any) -> list[Clause]:
    return [("logical_port", "==", place["port"]), ("ip", "==", place["ip"])]


class Bindings(Store):
    """The value is the MAC, or None if there is no row."""

    operation = "restore-binding"

    @cached_property
    def south(self) -> LeaderClient:
        return LeaderClient(op.SOUTHBOUND, locate(Discovery(self.options), "sb"), edits.TIMEOUT)

    def close(self) -> None:
        if "south" in vars(self):
            self.south.close()

    def read(self, place: Any) -> str | None:
        if not self.south.rows("Datapath_Binding", "_uuid", op.identified(place["datapath"])):
            raise Gone("its router was deleted")
        rows = self.south.rows("MAC_Binding", "mac", *_where(place))
        return rows[0]["mac"] if rows else None

    def is_done(self, edit: Edit, value: Any) -> bool:
        """A router with traffic learns the address again at once."""
        return bool(value != edit.old if edit.new is None else value == edit.new)

    def write(self, edit: Edit) -> None:
        place, where = edit.place, _where(edit.place)
        if edit.new is None:
            delete = {
                "op": "delete",
                "table": "MAC_Binding",
                "where": [*where, ("mac", "==", edit.old)],
            }
            operations: list[op.Operation] = [dict(delete)]
        else:
            row = {"logical_port": place["port"], "ip": place["ip"], "mac": edit.new}
            insert = op.insert(
                "MAC_Binding", str(uuid4()), **row, datapath=("uuid", place["datapath"])
            )
            operations = [op.absent("MAC_Binding", *where), insert]
        try:
            self.south.commit(operations)
        except op.Unconfirmed as problem:
            if "permission error" in problem.reason:
                advice = "run this where the database runs, or give --ovn-sb with Neutron's keys"
                raise Failed(f"southbound does not let this chassis do that; {advice}") from None
            raise


def _owners(south: LeaderClient, ip: str) -> set[str]:
    """The MACs with which OVN's routers answer for it."""
    rows = south.rows("Port_Binding", "nat_addresses", ("nat_addresses", "!=", ("set", [])))
    return {mac for row in rows for address, mac in claims(row) if address == ip}


def plan(options: Options, word: str) -> Plan:
    try:
        ip = canonical_ip(word)
    except (OSError, ValueError):
        raise BadInput(f"{word} is not an IP address; see `neutop show arp`") from None
    with closing(Bindings(options)) as store:
        rows = store.south.rows("MAC_Binding", "logical_port mac datapath", ("ip", "==", ip))
        owners = _owners(store.south, ip) if rows else set()
    found = [
        Edit(
            f"MAC_Binding of {ip} on {row['logical_port']}",
            {"port": row["logical_port"], "ip": ip, "datapath": row["datapath"]},
            row["mac"],
            None,
        )
        for row in sorted(rows, key=lambda each: each["logical_port"])
        if row["mac"].lower() not in owners
    ]
    if not rows:
        summary = f"No router has a MAC_Binding for {ip}."
    elif owners:
        summary = f"{ip} is at {', '.join(sorted(owners))}. Rows that have that MAC are kept."
    else:
        summary = f"No router of OVN has {ip}, so its right MAC is not known. Every row is deleted."
    notes = ["Each router asks for the address again with its next packet, which may be lost."]
    title = f"Delete the stale MAC bindings of {ip}"
    return edits.make_plan(store, title, found, [summary], notes if found else ())


plan_resume, plan_undo = partial(edits.plan_resume, Bindings), partial(edits.plan_undo, Bindings)
