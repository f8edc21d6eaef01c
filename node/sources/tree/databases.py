"""The databases of Open vSwitch and OVN in a copied tree."""

import contextlib
from collections.abc import Callable, Iterator, Sequence

from neutop.node.clients.discovery import SNAP
from neutop.node.clients.ovsdb.stored import listing, remotes
from neutop.node.clients.ovsdb.stored.database import MALFORMED, Database
from neutop.node.common.clock import WallClock
from neutop.node.common.errors import Unavailable
from neutop.node.sources.tree.files import Tree

Found = tuple[Database, str]
Finder = Callable[[Tree, float | None, WallClock], Found]
"""The second argument is the report's date, which stands for that of a dump."""

_SWITCH_DIRECTORIES = (
    "/etc/openvswitch",
    "/var/lib/openvswitch",
    "/usr/local/etc/openvswitch",
    "/var/lib/docker/volumes/openvswitch_db/_data",
    f"{SNAP}/etc/openvswitch",
    "/var/snap/microovn/common/data/switch/db",
)
_OVN_DIRECTORIES = (
    "/var/lib/ovn",
    "/var/lib/ovn/etc",
    "/etc/ovn",
    "/var/lib/openvswitch/ovn",
    "/var/lib/docker/volumes/ovn_*_db/_data",
    "/var/snap/microovn/common/data/central/db",
    *_SWITCH_DIRECTORIES[:3],
)
_COMMANDS = "/sos_commands/openvswitch"
_DUMPS = f"{_COMMANDS}/ovsdb-client_-f_list_dump", f"{_COMMANDS}/ovsdb-client_-f_list_dump_*"
_INTERFACES = f"{_COMMANDS}/ovs-vsctl_*list_[iI]nterface"


def switch(tree: Tree, reported: float | None, clock: WallClock) -> Found:
    patterns = [*(f"{directory}/conf.db" for directory in _SWITCH_DIRECTORIES), *_DUMPS]
    database, label = _best(tree, patterns, reported, clock, "conf.db, nor a dump of it", "--ovsdb")
    if database.date:
        with contextlib.suppress(OSError, *MALFORMED):
            label += _add_link_states(tree, database)
    return database, label


def ovn(side: str, tree: Tree, reported: float | None, clock: WallClock) -> Found:
    return _best(tree, _ovn_patterns(side), reported, clock, f"ovn{side}_db.db", f"--ovn-{side}")


def has_ovn(side: str, tree: Tree) -> bool:
    try:
        return bool(tree.glob(*_ovn_patterns(side)))
    except OSError:  # Its source will say why it cannot be read.
        return True


def _ovn_patterns(side: str) -> list[str]:
    names = f"ovn{side}_db.db", f"ovn{side}.db"
    return [f"{directory}/{name}" for directory in _OVN_DIRECTORIES for name in names]


def _best(
    tree: Tree,
    patterns: Sequence[str],
    reported: float | None,
    clock: WallClock,
    what: str,
    flag: str,
) -> Found:
    """The first that is whole, or else the first that can be read at all. sos keeps only the end
    of a large file, and ``sos clean`` breaks the checksums of the records that it rewrites."""
    problems: list[Unavailable] = []
    damaged = None
    for database, label in _readable(tree, patterns, reported, clock, problems):
        if not database.damage:
            return database, label + "".join(f"; {problem.reason}" for problem in problems)
        damaged = damaged or (database, label)
        problems.append(Unavailable(f"not {label}"))
    if damaged:
        return damaged
    remedy = f"If you have the file, name it with {flag}."
    raise (
        problems[0] if problems else Unavailable(f"the copy has no {what}", remedy, tried=patterns)
    )


def _readable(
    tree: Tree,
    patterns: Sequence[str],
    reported: float | None,
    clock: WallClock,
    problems: list[Unavailable],
) -> Iterator[Found]:
    seen = set()
    for pattern in patterns:
        try:
            for path in tree.glob(pattern):
                if (entry := tree.file(path)) and tree.real_path(path) not in seen:
                    seen.add(tree.real_path(path))
                    with tree.open(path) as file:
                        database = remotes.load(file, entry.size, path)
                    yield (
                        database,
                        remotes.describe(database, path, reported or entry.changed, clock),
                    )
        except Unavailable as problem:
            problems.append(problem)
        except OSError as error:
            reason = f"{error.filename}: {error.strerror}"
            problems.append(Unavailable(reason, denied=isinstance(error, PermissionError)))


def _add_link_states(tree: Tree, database: Database) -> str:
    """Of the columns that a server keeps out of its file, this is the one that neutop shows."""
    for path in tree.glob(*_DUMPS, _INTERFACES):
        _, rows = listing.table(tree.text(path) or "", only=("link_state",))
        known = {uuid: row for uuid, row in rows.items() if uuid in database.tables["Interface"]}
        if known:
            database.commit({"Interface": known})
            return f"; link states from {path}"
    return "; it holds no link states"
