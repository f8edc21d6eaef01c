"""Edits as transactions, each of which commits only if its rows are unchanged since the plan."""

from collections.abc import Collection, Iterator
from itertools import groupby

from neutop.commands.lb.edits import LINKS, Edit, Edits
from neutop.commands.lb.northbound import MARK, TABLES, Snapshot
from neutop.commands.lb.request import BALANCER, Kind
from neutop.node.clients.ovsdb import operations as op
from neutop.node.clients.ovsdb.operations import Operation, identified, named, references

BATCH = 1000
"""Rows. The server answers nobody else while it runs a transaction."""
SCANS = 50
_COLUMNS = {BALANCER: "load_balancer", "group": "load_balancer_group"}


def batches(edits: Edits) -> list[Edits]:
    """A load balancer is never split between two, so none is ever seen half made."""
    rows = [list(same) for _, same in groupby(edits.items(), lambda item: item[1].uuid)]
    return [
        dict(item for row in rows[start : start + BATCH] for item in row)
        for start in range(0, len(rows), BATCH)
    ]


def operations(edits: Collection[Edit], snapshot: Snapshot) -> list[Operation]:
    rows: dict[str, list[Edit]] = {}
    for edit in edits:
        rows.setdefault(edit.uuid, []).append(edit)
    return [
        op.present("NB_Global", identified(snapshot.identity)),
        *_names_free([edit for edit in edits if edit.creates], snapshot),
        *(each for same in rows.values() for each in _writing(same, snapshot)),
        *_linking([edit for edit in edits if edit.aspect in LINKS]),
        *(each for edit in edits if edit.deletes for each in _deleting(edit)),
    ]


def _names_free(creations: list[Edit], snapshot: Snapshot) -> Iterator[Operation]:
    """A load balancer's name has no index, so the server scans the table for each guard. Many
    creations share one guard instead. Any new name fails it, and it is then sent again."""
    if len(creations) <= SCANS:
        yield from (op.absent(TABLES[edit.kind], named(edit.name)) for edit in creations)
        return
    for kind in {edit.kind for edit in creations}:
        names = {name.text for name in snapshot.names.values() if name.kind == kind}
        yield op.exactly(TABLES[kind], "name", names)


def _writing(edits: list[Edit], snapshot: Snapshot) -> Iterator[Operation]:
    kind, uuid, name = edits[0][:3]
    table, found = TABLES[kind], snapshot.balancers.get(uuid)
    vips: dict[str, str | None] = dict(found.vips) if found else {}
    row: dict[str, object] = {}
    for edit in edits:
        if edit.aspect == "vip":
            vips[edit.key] = edit.new
        elif edit.aspect == "protocol":
            row["protocol"] = edit.new or ("set", [])
        elif edit.creates and kind == BALANCER:
            row |= {"protocol": edit.key, "external_ids": op.pairs(MARK)}
    if any(edit.aspect == "vip" for edit in edits):
        row["vips"] = op.pairs({vip: each for vip, each in vips.items() if each is not None})
    if any(edit.creates for edit in edits):
        yield op.insert(table, uuid, name=name, **row)
        return
    same = ("_version", "==", ("uuid", found.version)) if found else named(name)
    yield op.present(table, identified(uuid), same)
    if row:
        yield op.update(table, identified(uuid), **row)


def _linking(edits: list[Edit]) -> Iterator[Operation]:
    """By mutation, so that whatever else a switch or a group holds may change meanwhile."""
    sets: dict[tuple[Kind, str, str, bool], list[str]] = {}
    for edit in edits:
        assert edit.aspect in ("group", "switch", "router")
        place = edit.aspect, edit.key, _COLUMNS[edit.kind], edit.new is not None
        sets.setdefault(place, []).append(edit.uuid)
    for (kind, holder, column, attach), members in sets.items():
        table, ids = TABLES[kind], references(members)
        yield op.present(
            table, identified(holder), (column, "excludes" if attach else "includes", ids)
        )
        yield op.mutate(
            table, [identified(holder)], (column, "insert" if attach else "delete", ids)
        )


def _deleting(edit: Edit) -> Iterator[Operation]:
    if edit.kind == "group":
        yield op.present(
            TABLES["group"], identified(edit.uuid), ("load_balancer", "==", references([]))
        )
    yield op.delete(TABLES[edit.kind], identified(edit.uuid))
