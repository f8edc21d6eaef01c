"""The edits that turn what the database holds into what a file asks for."""

import unicodedata
from collections.abc import Iterator
from typing import cast
from uuid import uuid4

from neutop.commands.lb import addresses
from neutop.commands.lb.edits import Aspect, Edit, refusal
from neutop.commands.lb.northbound import MARK, Snapshot
from neutop.commands.lb.request import BALANCER, Name, Request, WantedBalancer
from neutop.node.common.errors import nearest

_HINTS = 20
"""The most hints to compute, because each one compares all names."""


class Difference:
    def __init__(self, request: Request, snapshot: Snapshot, *, prune: bool, neutron: bool) -> None:
        """Raises BadInput with every fault of the file."""
        self._request, self._snapshot, self._neutron = request, snapshot, neutron
        self._hints = _HINTS
        self._ids = {name: uuid for name in request.lines if (uuid := self._resolve(name))}
        self._new = {name: uuid for name, uuid in self._ids.items() if uuid not in snapshot.names}
        self._extra = 0
        self._refuse_similar_names()
        groups = [
            Edit("group", uuid, name.text, "row", "", None, name.text)
            for name, uuid in self._new.items()
            if name.kind == "group"
        ]
        rest = [*self._contents(prune), *self._links(prune)]
        request.faults.check()
        # Each row's edits are next to each other, and a group is filled before it is attached.
        order = {uuid: rank for rank, uuid in enumerate(dict.fromkeys(e.uuid for e in rest))}
        self.edits = groups + sorted(rest, key=lambda e: (e.kind != BALANCER, order[e.uuid]))

    def _resolve(self, name: Name) -> str | None:
        """Its id, which for a row that does not exist yet is chosen here."""
        found, line = self._snapshot.find(name), self._request.lines[name]
        wanted = self._request.balancers.get(name.text) if name.kind == BALANCER else None
        if not found and (name.kind == "group" or (wanted and wanted.vips is not None)):
            return str(uuid4())
        refusals = (refusal(self._snapshot, each, neutron=self._neutron) for each in found)
        if not found:
            remedy = "; give it a VIP to create it" if wanted else ""
            fault = f"there is no {name.kind} {name.text}{self._hint(name)}{remedy}"
        elif refused := next(filter(None, refusals), None):
            fault = refused
        elif len(found) > 1:
            remedy = "rename or delete all but one" if wanted else "give its id"
            fault = f"{len(found)} rows are named {name.text} ({', '.join(found[:3])}); {remedy}"
        else:
            return found[0]
        self._request.faults.fault(line, fault)
        return None

    def _refuse_similar_names(self) -> None:
        """A typing error in a name would make a second row, and leave the first as it was."""
        known = {_folded(name): name for name in self._snapshot.names.values() if self._new}
        for name in self._new:
            if (other := known.setdefault(_folded(name), name)) != name:
                fault = f"{name.kind} {name.text!r} is new, and almost {other.text!r}; use that"
                self._request.faults.fault(self._request.lines[name], f"{fault}, or another name")

    def _hint(self, name: Name) -> str:
        self._hints -= 1
        known = (each.text for each in self._snapshot.names.values() if each.kind == name.kind)
        return nearest(name.text, known) if self._hints >= 0 else ""

    def _contents(self, prune: bool) -> Iterator[Edit]:
        for name, wanted in self._request.balancers.items():
            if uuid := self._ids.get(Name(BALANCER, name)):
                for change in self._changes(uuid, name, wanted, prune):
                    yield Edit(BALANCER, uuid, name, *change)

    def _changes(
        self, uuid: str, name: str, wanted: WantedBalancer, prune: bool
    ) -> Iterator[tuple[Aspect, str, str | None, str | None]]:
        found, protocol = self._snapshot.balancers.get(uuid), wanted.protocol and wanted.protocol[1]
        if found is None:
            yield "row", protocol or "tcp", None, name
        elif protocol and protocol != (found.protocol or "tcp"):
            yield "protocol", "", found.protocol, protocol
        if wanted.vips is None:
            return
        stored = found.vips if found else {}
        keys = {addresses.respelled(key): key for key in stored if key not in wanted.vips}
        for vip, (_, backends) in wanted.vips.items():
            key = vip if vip in stored else keys.pop(vip, vip)
            if key not in stored or not addresses.same_backends(stored[key], backends):
                yield "vip", key, stored.get(key), backends
        self._extra += 0 if prune else len(keys)
        for key in keys.values() if prune else ():
            yield "vip", key, stored[key], None

    def _links(self, prune: bool) -> Iterator[Edit]:
        ids, snapshot = self._ids, self._snapshot
        names = {uuid: name for name, uuid in self._new.items()} | snapshot.names

        def link(member: str, holder: str, attach: bool) -> Edit:
            (kind, name), (aspect, held_by) = names[member], names[holder]
            edit = Edit(kind, member, name, cast(Aspect, aspect), holder, None, held_by or holder)
            return edit if attach else edit.reverse()

        wanted = {(ids[m], ids[h]): None for m, h in self._request.links if m in ids and h in ids}
        for member, holder in wanted:
            if holder not in snapshot.holders or member not in snapshot.holders[holder].members:
                yield link(member, holder, True)
        for (member, holder), line in self._present().items():
            if (member, holder) in wanted:
                continue
            if not prune:
                self._extra += 1
            elif refused := refusal(snapshot, holder, neutron=self._neutron) or refusal(
                snapshot, member, neutron=False
            ):
                self._request.faults.fault(line, f"cannot detach {names[member].text}: {refused}")
            else:
                yield link(member, holder, False)

    def _present(self) -> dict[tuple[str, str], int]:
        """The links that there are now, of the kinds that the file lists."""
        found, snapshot = {}, self._snapshot
        for name, kinds in self._request.listed.items():
            uuid, line = self._ids.get(name, ""), self._request.lines[name]
            for holder in snapshot.held_by.get(uuid, ()):
                if snapshot.holders[holder].kind in kinds:
                    found[uuid, holder] = line
            if BALANCER in kinds and uuid in snapshot.holders:
                found |= {(each, uuid): line for each in sorted(snapshot.holders[uuid].members)}
        return found

    def notes(self) -> Iterator[str]:
        if self._extra:
            what = "VIP or attachment that the file does not list is"
            many = "VIPs or attachments that the file does not list are"
            yield f"{self._extra:,} {many if self._extra > 1 else what} kept; --prune removes them"
        balancers = self._snapshot.balancers
        changed = {e.uuid: e.name for e in self.edits if e.aspect in ("vip", "protocol")}
        unmarked = [
            name
            for uuid, name in changed.items()
            if uuid in balancers and not MARK.items() <= balancers[uuid].external_ids.items()
        ]
        if unmarked:
            yield f"{first_and_count(unmarked)}: made by another tool, but with no owner's mark"
        attached = {member for member, _ in self._request.links}
        for kind, what in (BALANCER, "group, switch or router"), ("group", "switch or router"):
            if idle := [n.text for n in self._new if n.kind == kind and n not in attached]:
                yield f"no {what} has {kind} {first_and_count(idle)}, so no traffic will reach it"


def _folded(name: Name) -> Name:
    return Name(name.kind, unicodedata.normalize("NFKC", name.text).casefold().rstrip("."))


def first_and_count(names: list[str]) -> str:
    return names[0] + (f" and {len(names) - 1:,} more" if names[1:] else "")
