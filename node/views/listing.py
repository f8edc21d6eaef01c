"""A table's rows, filtered and in order, kept that way as the table changes."""

import math
import re
import time
from bisect import bisect_left, insort
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, Generic

from neutop.node.engine.rows import R, nothing
from neutop.node.engine.tables import MANY_ROWS, Engine, Table
from neutop.node.views.view import View

_DIGITS = re.compile(r"(\d{1,9})")


def natural(value: object) -> tuple[int, Any]:
    """A sort key that puts tap9 before tap10, 10.0.0.9 before 10.0.0.10, and blanks last."""
    if value is None:
        return 2, 0
    if isinstance(value, int | float):
        return 0, value
    parts = _DIGITS.split(str(value).lower())
    parts[1::2] = [digits.zfill(9) for digits in parts[1::2]]
    return 1, "".join(parts)


@dataclass(frozen=True, slots=True)
class _Descending:
    key: Any

    def __lt__(self, other: "_Descending") -> bool:
        return bool(other.key < self.key)


def matcher(view: View[R], text: str) -> Callable[[R], bool]:
    """Every word must match: ``word`` is anywhere in the row, ``key=value`` is that column's
    whole value, ``a|b`` is either, and ``!`` negates a word. Letter case does not matter."""
    names = list(view.columns)
    terms: list[tuple[bool, int | None, list[str]]] = []
    for word in text.lower().split():
        negated = word.startswith("!") and len(word) > 1
        word = word[1:] if negated else word
        name, equals, value = word.partition("=")
        position = names.index(name) if equals and name in names else None
        choices = value.split("|") if position is not None else [w for w in word.split("|") if w]
        terms.append((negated, position, choices or [word]))

    def spellings(value: object) -> tuple[str, ...]:
        if isinstance(value, bool):
            return ("true", "yes") if value else ("false", "no")
        return ("", "null") if value is None else (str(value).lower(),)

    def matches(row: R) -> bool:
        whole = ""
        for negated, position, choices in terms:
            if position is None:
                whole = whole or "\n".join([str(v) for v in row if v is not None]).lower()
                found = any(choice in whole for choice in choices)
            else:
                found = any(spelling in choices for spelling in spellings(row[position]))
            if found == negated:
                return False
        return True

    return matches


class Listing(Generic[R]):
    def __init__(
        self,
        engine: Engine,
        view: View[R],
        *,
        filter: str = "",
        scope: tuple[str, object] | None = None,
        sort: str | None = None,
        reverse: bool = False,
        step: float = math.inf,
    ) -> None:
        """``scope`` is a column and the value that it must have. With ``step``, each ``sync`` of a
        very large table takes about that many seconds, and several are needed."""
        self._step, self._backlog = step, deque[Hashable]()
        self.view, self._engine, self.clock = view, engine, engine.node.clock
        self._matches = matcher(view, filter) if filter.strip() else None
        self._scope = scope
        position = list(view.columns).index(sort) if sort else 0
        self._order: Callable[[R], Any] = lambda row: natural(row[position])
        if view.order and not sort:
            self._order = view.order
        if reverse:
            forward, by_column = self._order, bool(sort)  # Blanks stay last.
            self._order = lambda r: (by_column and r[position] is None, _Descending(forward(r)))
        self._rows: dict[Hashable, R] = {}
        self._sorted: list[tuple[Any, Any, R]] = []
        self._table: Table[R] | None = None
        self._serial = 0
        self.sync()

    def __len__(self) -> int:
        return len(self._sorted)

    def __iter__(self) -> Iterator[R]:
        return map(itemgetter(2), self._sorted)

    def key_at(self, position: int) -> Hashable:
        key: Hashable = self._sorted[position][1]
        return key

    def row(self, key: Hashable) -> R | None:
        return self._rows.get(key)

    def position(self, key: Hashable) -> int | None:
        if key not in self._rows:
            return None
        return bisect_left(self._sorted, (self._order(self._rows[key]), key))

    @property
    def is_whole(self) -> bool:
        return self._table is not None and self._table.is_whole and not self._backlog

    def sync(self) -> set[Hashable]:
        """Updates from the table, and returns the keys that were added, removed or changed."""
        engine, view, scope = self._engine, self.view, self._scope
        until = time.monotonic() + self._step
        grouped = view.keys_within is not nothing and scope and scope[0] == next(iter(view.columns))
        table = engine.group(view, scope[1]) if grouped and scope else engine.table(view, until)
        keys = table.changed_since(self._serial) if table is self._table else None
        self._table, self._serial = table, table.serial
        if keys is None and (until == math.inf or len(table.rows) < MANY_ROWS):
            return self._load(table)
        if keys is None:
            self._backlog = deque([*self._rows, *table.rows])
        elif self._backlog or not table.is_whole:
            self._backlog.extend(keys)
        else:
            return self._update(table, keys)
        changed, backlog = set(), self._backlog
        while backlog and time.monotonic() < until:
            changed |= self._update(
                table, [backlog.popleft() for _ in range(min(len(backlog), 99))]
            )
        return changed

    def _load(self, table: Table[R]) -> set[Hashable]:
        before, self._rows = self._rows, dict(table.rows)
        self._backlog.clear()
        if self._scope or self._matches:
            self._rows = {key: row for key, row in table.rows.items() if self._includes(row)}
        rows = self._rows.values()
        self._sorted = sorted(zip(map(self._order, rows), self._rows, rows, strict=True))
        if not before:
            return set(self._rows)
        return {key for key in before | self._rows if before.get(key) != self._rows.get(key)}

    def _update(self, table: Table[R], keys: Iterable[Hashable]) -> set[Hashable]:
        changed = set()
        for key in keys:
            if table.rows.get(key) is self._rows.get(key):
                continue
            if (old := self._rows.pop(key, None)) is not None:
                del self._sorted[bisect_left(self._sorted, (self._order(old), key))]
                changed.add(key)
            if (new := table.rows.get(key)) is not None and self._includes(new):
                self._rows[key] = new
                insort(self._sorted, (self._order(new), key, new))
                changed.add(key)
        return changed

    def _includes(self, row: R) -> bool:
        if self._scope and getattr(row, self._scope[0]) != self._scope[1]:
            return False
        return self._matches is None or self._matches(row)
