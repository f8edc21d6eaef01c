"""One change to a load balancer or a group, and whether it can still be made."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from neutop.commands.lb.northbound import MARK, Snapshot
from neutop.commands.lb.request import BALANCER, Kind, Name
from neutop.node.model.balancers import NEUTRON

Aspect = Literal["row", "protocol", "vip", "group", "switch", "router"]
LINKS = "group", "switch", "router"


class Edit(NamedTuple):
    """``old`` and ``new`` are None where there is no such thing.

    | aspect                | key                        | old and new       |
    | row                   | a load balancer's protocol | its name          |
    | protocol              |                            | the protocol      |
    | vip                   | the VIP                    | the backends      |
    | group, switch, router | the holder's id            | the holder's name |
    """

    kind: Kind
    uuid: str
    name: str
    aspect: Aspect
    key: str
    old: str | None
    new: str | None

    @property
    def creates(self) -> bool:
        return self.aspect == "row" and self.old is None

    @property
    def deletes(self) -> bool:
        return self.aspect == "row" and self.new is None

    def reverse(self) -> "Edit":
        return self._replace(old=self.new, new=self.old)

    def current(self, snapshot: Snapshot) -> str | None:
        """What the database has now, in the terms of ``old`` and ``new``."""
        if self.uuid not in snapshot.names:
            return None
        if self.aspect == "row":
            return snapshot.names[self.uuid].text
        if self.aspect in LINKS:
            holder = snapshot.holders.get(self.key)
            return self.old or self.new if holder and self.uuid in holder.members else None
        balancer = snapshot.balancers[self.uuid]
        return balancer.vips.get(self.key) if self.aspect == "vip" else balancer.protocol

    def __str__(self) -> str:
        subject = self.name if self.kind == BALANCER else f"group {self.name}"
        if self.aspect == "row":
            protocol = f" ({self.key})" if self.key else ""
            return f"{subject}: {'create' if self.creates else 'delete'}{protocol}"
        if self.aspect == "protocol":
            return f"{subject}: change protocol from {self.old or 'tcp'} to {self.new or 'tcp'}"
        if self.aspect in LINKS:
            verbs = ("add to", "remove from") if self.aspect == "group" else _ATTACHING
            return f"{subject}: {verbs[self.new is None]} {self.aspect} {self.new or self.old}"
        old, new = self.old or "no backends", self.new or "no backends"
        if self.old is None:
            return f"{subject}: add {self.key} -> {new}"
        if self.new is None:
            return f"{subject}: remove {self.key} (was {old})"
        return f"{subject}: change {self.key} -> {new} (was {old})"


_ATTACHING = "attach to", "detach from"
Edits = Mapping[int, Edit]
"""By their position in the job's first plan, which is how the journal names them."""


def refusal(snapshot: Snapshot, uuid: str, *, neutron: bool) -> str | None:
    """Why neutop may not change the row. ``neutron`` permits Neutron's switches and routers."""
    owner, (kind, name) = snapshot.owner(uuid), snapshot.names[uuid]
    attachable = owner == NEUTRON and kind != BALANCER
    if owner is None or (attachable and neutron):
        return None
    remedy = "to attach to it anyway, give --attach-to-neutron" if attachable else ""
    return f"{kind} {name} belongs to {owner}; {remedy or 'change it there'}"


def remaining(edits: Edits, snapshot: Snapshot, *, neutron: bool) -> tuple[Edits, dict[str, str]]:
    """The edits still to write, and the name of each row that is skipped, with the reason."""
    due = {position: edit for position, edit in edits.items() if edit.current(snapshot) != edit.new}
    to_create = {
        e.uuid for e in due.values() if e.creates and not snapshot.find(Name(e.kind, e.name))
    }
    left: dict[str, str] = {}
    blocked = set()
    for position, edit in list(due.items()):
        if why := _obstacle(edit, snapshot, to_create, neutron):
            left.setdefault(f"{edit.kind} {edit.name}", why)
            blocked.add(edit.uuid)
            del due[position]
    # A row that is now in use is not deleted. If it is a load balancer, none of it is changed.
    for kind in BALANCER, "group":
        removed = {(edit.uuid, edit.key) for edit in due.values() if edit.new is None}
        to_delete = [edit for edit in due.values() if edit.deletes and edit.kind == kind]
        kept = [e for e in to_delete if e.uuid in blocked or _in_use(e, snapshot, removed)]
        left = {f"{kind} {edit.name}": "somebody has added to it" for edit in kept} | left
        ids = {edit.uuid for edit in kept}
        ids |= {
            e.uuid for e in edits.values() if e.deletes and e.uuid in blocked and e.kind == kind
        }
        due = {
            position: edit
            for position, edit in due.items()
            if edit.uuid not in ids or not (edit.deletes or kind == BALANCER)
        }
    return due, left


def _obstacle(edit: Edit, snapshot: Snapshot, to_create: set[str], neutron: bool) -> str | None:
    for uuid in (edit.uuid, edit.key) if edit.aspect in LINKS else (edit.uuid,):
        if uuid in snapshot.names:
            if why := refusal(snapshot, uuid, neutron=neutron):
                return why
        elif uuid != edit.uuid and uuid not in to_create:
            return f"{edit.aspect} {edit.new} is gone, or is another row now"
        elif uuid not in to_create:
            return "somebody has taken its name" if edit.creates else "it is gone"
    return None if edit.current(snapshot) == edit.old else "somebody has changed it"


def _in_use(edit: Edit, snapshot: Snapshot, removed: set[tuple[str, str]]) -> bool:
    """``removed`` has what the job removes: pairs of a row, and its VIP or its holder."""
    parts = {(edit.uuid, holder) for holder in snapshot.held_by.get(edit.uuid, ())}
    if edit.kind != BALANCER:
        members = {(member, edit.uuid) for member in snapshot.holders[edit.uuid].members}
        return bool((parts | members) - removed)
    found = snapshot.balancers[edit.uuid]
    parts |= {(edit.uuid, vip) for vip in found.vips}
    as_made = (found.protocol, found.external_ids) == (edit.key, MARK) and not any(found.extras)
    return bool(parts - removed) or not as_made
