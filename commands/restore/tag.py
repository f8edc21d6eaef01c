"""Gives a port the VLAN tag that the OVS agent recorded for its network."""

from contextlib import closing
from functools import cached_property, partial
from typing import Any

from neutop.commands.jobs.plan import Plan
from neutop.commands.jobs.runner import Failed, Run
from neutop.commands.restore import edits
from neutop.commands.restore.edits import Edit, Gone, Store
from neutop.node.clients.discovery import Discovery
from neutop.node.clients.ovsdb import operations as op
from neutop.node.clients.ovsdb.leader import LeaderClient, switch_servers
from neutop.node.clients.ovsdb.query import includes
from neutop.node.common.debug_log import ignored
from neutop.node.common.errors import BadInput, Unavailable, nearest
from neutop.node.common.options import Options
from neutop.node.diagnosis.trace import ends
from neutop.node.evidence.networks import wrong_tags
from neutop.node.model.switch import DEAD_VLAN
from neutop.node.queries.trace import opened
from neutop.node.sources.network import wiring


class Tags(Store):
    """A place is the id of a Port row, and the tag that the agent recorded in it."""

    operation = "restore-tag"
    _count = 0

    @cached_property
    def switch(self) -> LeaderClient:
        return LeaderClient(op.VSWITCH, switch_servers(Discovery(self.options)), edits.TIMEOUT)

    def close(self) -> None:
        if "switch" in vars(self):
            self.switch.close()

    def read(self, place: Any) -> int | None:
        uuid, recorded = place
        rows = self.switch.rows("Port", "tag other_config", op.identified(uuid))
        if not rows:
            raise Gone("the port was removed")
        if rows[0]["other_config"].get("tag") != str(recorded):
            raise Gone("the agent has wired the port again")
        tag: int | None = rows[0]["tag"]
        return tag

    def write(self, edit: Edit) -> None:
        own, record = (
            op.identified(edit.place[0]),
            includes("other_config", "tag", str(edit.place[1])),
        )
        old, new = (("set", [] if tag is None else [tag]) for tag in (edit.old, edit.new))
        guard = op.present("Port", own, record, ("tag", "==", old))
        self._count = self.switch.commit([guard, op.update("Port", own, tag=new)], count=True)

    def wait_until_used(self, edit: Edit, run: Run) -> None:
        if not self.switch.applied(self._count, run.sleep):
            raise Failed(
                "the tag is in OVSDB, but ovs-vswitchd has not applied it; check that it runs"
            )


def _port_called(options: Options, word: str) -> str:
    """Its id, from any name that ``trace`` takes. Otherwise the word itself."""
    ports = []
    with (
        ignored(ends.NotKnown, Unavailable),
        opened(Discovery(options), edits.TIMEOUT) as it,
    ):
        ports = ends.ports_named(it, word)
    if len(ports) > 1:
        raise BadInput(f"{word} has several ports: {', '.join(p.port_id for p in ports)}; give one")
    return ports[0].port_id if ports else word


def _named(store: Tags, word: str, known: list[str]) -> str:
    """An interface's name, or a port's id, which a trunk gives to several interfaces."""
    id = word if word in known else _port_called(store.options, word)
    rows = store.switch.rows("Interface", "name", includes("external_ids", "iface-id", id))
    if name := next((n for n in (word, *(row["name"] for row in rows)) if n in known), None):
        return name
    if rows or store.switch.rows("Port", "name", op.named(word)):
        raise BadInput(f"the OVS agent has recorded no tag for {word}, or it has no device")
    raise BadInput(
        f"no port {word} is on this switch{nearest(word, known)}; see `neutop show ports`"
    )


def plan(options: Options, word: str) -> Plan:
    with closing(Tags(options)) as store:
        _ = store.switch  # It refuses a file before anything is read from it.
        found = wiring.read(Discovery(options), wiring.Cuts())
        if not found.tunnel_bridge:
            raise BadInput("this switch belongs to OVN, whose ports have no tags")
        vlans = {each.port: each for each in found.vlans}
        vlan = vlans[_named(store, word, list(vlans))]
        rows = store.switch.rows("Port", "_uuid", op.named(vlan.port))
    if vlan.tag == DEAD_VLAN or not rows:
        raise BadInput(
            f"{vlan.port} is on the dead VLAN, where the agent puts a port that is disabled or not"
            " bound here, or it was removed; see `neutop why`"
        )
    right = wrong_tags(found.vlans).get(vlan, vlan.tag)
    if right is None:
        raise BadInput(
            f"the ports of network {vlan.network} do not agree on its VLAN;"
            " restart neutron-openvswitch-agent"
        )
    edit = Edit(f"tag of {vlan.port}", [rows[0]["_uuid"], vlan.recorded], vlan.tag, right)
    summary = f"The OVS agent gave VLAN {right} to network {vlan.network} on this host."
    return edits.make_plan(
        store, f"Restore the tag of {vlan.port}", [edit] if vlan.tag != right else [], [summary]
    )


plan_resume, plan_undo = partial(edits.plan_resume, Tags), partial(edits.plan_undo, Tags)
