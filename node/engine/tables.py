"""Keeps each table current by recomputing only the rows that a change can affect."""

import math
import time
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Mapping
from datetime import tzinfo
from itertools import islice
from typing import Any, Generic, TypeVar

from neutop.node.engine.rows import EVERYTHING, R, Rows, Where, Within
from neutop.node.engine.state import Loader, Node
from neutop.node.model import Change
from neutop.node.model.facts import Touched
from neutop.node.model.status import Clock

T = TypeVar("T")
MANY_ROWS = 5000
_RECENT_CHANGES = 4096


class Table(Generic[R]):
    """Changes mark rows as dirty at once; the rows are computed when somebody reads them."""

    def __init__(self, declared: Rows[R], group: Hashable = EVERYTHING) -> None:
        """With ``group``, it has only the rows whose key begins with that."""
        self.declared, self.group = declared, group
        self.rows: dict[Any, R] = {}
        self.incremental_runs = self.full_runs = 0
        self.serial = 0
        self._recent: deque[Hashable] = deque(maxlen=_RECENT_CHANGES)
        self._dirty: set[Any] = {EVERYTHING}
        self._ageing: set[Any] = set()
        self._backlog: deque[Any] = deque()
        self._derived: dict[Hashable, tuple[int, Any]] = {}

    def changed_since(self, serial: int) -> set[Hashable] | None:
        """The keys that changed after ``self.serial`` had that value, or None if too many did."""
        count = self.serial - serial
        return set(islice(reversed(self._recent), count)) if count <= len(self._recent) else None

    def mark(self, node: Node, touched: Mapping[type, list[Any]]) -> None:
        if self.declared.ages and (clocks := touched.get(Clock)):
            self._dirty |= self._ageing if clocks[0].now <= clocks[-1].now else {EVERYTHING}
        for kind, facts in touched.items():
            handler = self.declared.on.get(kind)
            if handler is None:
                continue
            for fact in facts:
                if EVERYTHING in self._dirty:
                    return
                self._dirty.update(handler(node, fact))
        if len(self._dirty) > len(self.rows) + _RECENT_CHANGES:  # Nobody is reading this table.
            self.mark_all()

    def mark_all(self) -> None:
        self._dirty = {EVERYTHING}

    @property
    def is_whole(self) -> bool:
        return not self._backlog

    def derived(self, compute: Callable[[Iterable[R]], T]) -> T:
        """``compute(rows)``, kept until a row changes."""
        if self._derived.get(compute, (None,))[0] != self.serial:
            self._derived[compute] = self.serial, compute(self.rows.values())
        value: T = self._derived[compute][1]
        return value

    def refresh(self, node: Node, until: float = math.inf) -> None:
        """By the monotonic clock, a table with very many dirty rows stops at ``until``."""
        if self._dirty:
            self._plan(node)
        if not (backlog := self._backlog):
            return
        if len(backlog) < MANY_ROWS or until == math.inf:
            self._compute(node, backlog)
            backlog.clear()
        while backlog and time.monotonic() < until:
            self._compute(node, [backlog.popleft() for _ in range(min(len(backlog), 200))])

    def _plan(self, node: Node) -> None:
        dirty, self._dirty = self._dirty, set()
        if EVERYTHING not in dirty and (tests := {it for it in dirty if type(it) is Where}):
            dirty -= tests
            dirty.update(
                k for k, row in self.rows.items() for it in tests if it.test(row, it.value)
            )
        if self.group is not EVERYTHING:
            dirty = self._own(dirty)
        if EVERYTHING in dirty:
            self.full_runs += 1
            keys = self.declared.keys(node)
            self._backlog = deque(dict.fromkeys([*self.rows, *keys]) if self.rows else keys)
        else:
            self.incremental_runs += 1
            self._backlog.extend(self._expand(node, dirty))

    def _compute(self, node: Node, keys: Iterable[Any]) -> None:
        rows, row_of, changed = self.rows, self.declared.row, []
        for key in keys:
            row = row_of(node, key)
            if row == rows.get(key):
                continue
            if row is None:
                del rows[key]
            else:
                rows[key] = row
            changed.append(key)
        if ages := self.declared.ages:
            self._ageing.difference_update(changed)
            self._ageing.update(key for key in changed if key in rows and ages(rows[key]))
        self._recent.extend(changed)
        self.serial += len(changed)

    def _own(self, dirty: set[Any]) -> set[Any]:
        whole = Within(self.group)
        if EVERYTHING in dirty or whole in dirty:
            return {whole}
        return {key for key in dirty if not isinstance(key, Within) and key[0] == self.group}

    def _expand(self, node: Node, dirty: set[Any]) -> set[Any]:
        groups = {key.group for key in dirty if isinstance(key, Within)}
        if not groups:
            return dirty
        keys = {key for key in dirty if not isinstance(key, Within)}
        keys.update(key for key in self.rows if key[0] in groups)
        for group in groups:
            keys.update(self.declared.keys_within(node, group))
        return keys


class Engine:
    def __init__(self, zone: tzinfo | None = None) -> None:
        self.node = Node(zone)
        self.tables: dict[str, Table[Any]] = {}
        self.listeners: list[Callable[[Touched], None]] = []
        """Each is called for every batch that changed something."""

    def apply(self, changes: Iterable[Change]) -> Mapping[type, list[Any]]:
        touched = self.node.apply(changes)
        for table in self.tables.values():
            table.mark(self.node, touched)
        for listener in self.listeners if touched else ():
            listener(touched)
        return touched

    def restart(self, load: Loader) -> None:
        self.node.restart(load)
        for table in self.tables.values():
            table.mark_all()

    def table(self, declared: Rows[R], until: float = math.inf) -> Table[R]:
        """The current rows. A table that nobody has asked for costs nothing."""
        table = self.tables.get(declared.name)
        if table is None:
            table = self.tables[declared.name] = Table(declared)
        table.refresh(self.node, until)
        return table

    def group(self, declared: Rows[R], group: Hashable) -> Table[R]:
        """The rows of one group, without the cost of the others. The last one asked for is kept."""
        table = self.tables.get(name := f"{declared.name} group")
        if table is None or table.group != group:
            table = self.tables[name] = Table(declared, group)
        table.refresh(self.node)
        return table
