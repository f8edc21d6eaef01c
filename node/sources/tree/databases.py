"""The databases of Open vSwitch and OVN in a copied tree."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from neutop.node.clients.layouts import MICROOVN, SNAP
from neutop.node.clients.ovsdb.stored import listing, remotes
from neutop.node.clients.ovsdb.stored.database import MALFORMED, Database
from neutop.node.common.clock import WallClock
from neutop.node.common.debug_log import ignored
from neutop.node.common.errors import Unavailable
from neutop.node.sources.tree.files import Tree

Found = tuple[Database, str]

_SWITCH_DIRECTORIES = (
    "/etc/openvswitch",
    "/var/lib/openvswitch",
    "/usr/local/etc/openvswitch",
    "/var/lib/docker/volumes/openvswitch_db/_data",
    f"{SNAP}/etc/openvswitch",
    f"{MICROOVN}/data/switch/db",
)
_OVN_DIRECTORIES = (
    "/var/lib/ovn",
    "/var/lib/ovn/etc",
    "/etc/ovn",
    "/var/lib/openvswitch/ovn",
    "/var/lib/docker/volumes/ovn_*_db/_data",
    f"{MICROOVN}/data/central/db",
    *_SWITCH_DIRECTORIES[:3],
)
_COMMAND = "/sos_commands/openvswitch/*"
"""A snap's commands have its name before them, such as ``microovn.ovs-vsctl``."""
_DUMPS = f"{_COMMAND}ovsdb-client_-f_list_dump", f"{_COMMAND}ovsdb-client_-f_list_dump_*"
_INTERFACES = f"{_COMMAND}ovs-vsctl_*list_[iI]nterface"


@dataclass
class Databases:
    tree: Tree
    clock: WallClock
    reported: float | None
    """The report's date, which is used as the date of a dump."""

    def switch(self) -> Found:
        patterns = [*(f"{directory}/conf.db" for directory in _SWITCH_DIRECTORIES), *_DUMPS]
        database, label = self._best(patterns, "conf.db, nor a dump of it", "--ovsdb")
        if database.date:
            with ignored(OSError, *MALFORMED):
                label += self._add_link_states(database)
        return database, label

    def ovn(self, side: str) -> Callable[[], Found] | None:
        """Its loader, or None if the copy has no such file."""
        names = f"ovn{side}_db.db", f"ovn{side}.db"
        patterns = [f"{directory}/{name}" for directory in _OVN_DIRECTORIES for name in names]
        with ignored(OSError):  # The loader reports it.
            if not self.tree.glob(*patterns):
                return None
        return lambda: self._best(patterns, names[0], f"--ovn-{side}")

    def _best(self, patterns: Sequence[str], what: str, flag: str) -> Found:
        """The first undamaged one, or else the first readable one. sos keeps only the end of a
        large file, and ``sos clean`` breaks the checksums of the records that it rewrites."""
        problems: list[Unavailable] = []
        damaged = None
        for database, label in self._readable(patterns, problems):
            if not database.damage:
                return database, label + "".join(f"; {problem.reason}" for problem in problems)
            damaged = damaged or (database, label)
            problems.append(Unavailable(f"not {label}"))
        if damaged:
            return damaged
        remedy = f"If you have the file, name it with {flag}."
        absent = Unavailable(f"the copy has no {what}", remedy, tried=patterns)
        raise problems[0] if problems else absent

    def _readable(self, patterns: Sequence[str], problems: list[Unavailable]) -> Iterator[Found]:
        tree, seen = self.tree, set()
        for pattern in patterns:
            try:
                for path in tree.glob(pattern):
                    if (entry := tree.file(path)) and tree.real_path(path) not in seen:
                        seen.add(tree.real_path(path))
                        with tree.open(path) as file:
                            database = remotes.load(file, entry.size, path)
                        written = self.reported or entry.changed
                        yield database, remotes.describe(database, path, written, self.clock)
            except Unavailable as problem:
                problems.append(problem)
            except OSError as error:
                reason = f"{error.filename}: {error.strerror}"
                problems.append(Unavailable(reason, denied=isinstance(error, PermissionError)))

    def _add_link_states(self, database: Database) -> str:
        """A database file does not store this column, and neutop shows it."""
        for path in self.tree.glob(*_DUMPS, _INTERFACES):
            _, rows = listing.table(self.tree.text(path) or "", only=("link_state",))
            known = {key: row for key, row in rows.items() if key in database.tables["Interface"]}
            if known:
                database.commit({"Interface": known})
                return f"; link states from {path}"
        return "; it contains no link states"
