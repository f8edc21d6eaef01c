"""Every current fact, by kind and key, with indexes that are kept current."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from datetime import tzinfo
from typing import Any, TypeVar

from neutop.node.common.clock import WallClock
from neutop.node.model import DROPPED_NOUNS, KEPT, STORED_NAMES, Change, Delete, Fact, rank
from neutop.node.model.facts import Index, Touched
from neutop.node.model.status import Clock, ClockStep, Dropped, Health

F = TypeVar("F", bound=Fact)
T = TypeVar("T")
Input = type | Index[Any]
Loader = Callable[[type], dict[Hashable, Any]]


class _ByKind(dict[type, dict[Hashable, Any]]):
    def __init__(self, load: Loader) -> None:
        self._load = load

    def __missing__(self, kind: type) -> dict[Hashable, Any]:
        facts = self[kind] = self._load(kind)
        return facts


class Node:
    def __init__(self, zone: tzinfo | None = None) -> None:
        self.clock = WallClock(lambda: self.now, zone)
        self.limits_history = True
        self.restart(lambda kind: {})

    def restart(self, load: Loader) -> None:
        """Drops every fact. A kind's facts come from ``load`` when it is first asked for."""
        self._facts = _ByKind(load)
        self._indexes: defaultdict[type, dict[Index[Any], dict[Hashable, Any]]]
        self._indexes = defaultdict(dict)
        self._derived: dict[Hashable, tuple[tuple[Input, ...], Any]] = {}

    @property
    def now(self) -> float:
        clock = self.get(Clock, None)
        return clock.now if clock else 0.0

    @property
    def kinds(self) -> Collection[type]:
        """Those that have been added or asked for. A replay has more, not yet loaded."""
        return self._facts.keys()

    def live(self, source: str) -> bool:
        health = self.get(Health, source)
        return health is not None and health.state == "live"

    def get(self, kind: type[F], key: Hashable) -> F | None:
        return self._facts[kind].get(key)

    def all(self, kind: type[F]) -> Mapping[Any, F]:
        return self._facts[kind]

    def find(self, index: Index[F], value: Hashable) -> Collection[F]:
        buckets = self._indexes[index.kind].get(index)
        if buckets is None:
            buckets = self._indexes[index.kind][index] = {}
            for key, fact in self._facts[index.kind].items():
                for each in index.values(fact):
                    _add_to_bucket(buckets, each, key, fact)
        bucket = buckets.get(value)
        return () if bucket is None else bucket.values() if type(bucket) is dict else (bucket,)

    def derived(self, compute: Callable[["Node"], T], *inputs: Input) -> T:
        """``compute(node)``, kept until a fact of these kinds, or in these indexes, changes."""
        if compute not in self._derived:
            self._derived[compute] = inputs, compute(self)
        value: T = self._derived[compute][1]
        return value

    def apply(self, changes: Iterable[Change]) -> Touched:
        """Returns what was changed."""
        touched: defaultdict[type, list[Any]] = defaultdict(list)
        for change in changes:
            if isinstance(change, Delete):
                self._set(change.kind, change.key, None, touched)
            else:
                self._set(type(change), change.key, change, touched)
        for kind in list(touched):
            facts = self._facts[kind]
            keep = KEPT.get(kind, len(facts))
            # By time, since old logs are read after new ones; in batches, to share the sort's cost.
            if len(facts) > keep * 1.1 and self.limits_history:
                self._drop(kind, sorted(facts.values(), key=self._eviction_key)[:-keep], touched)
        self._derived = {
            compute: kept
            for compute, kept in self._derived.items()
            if not any(_is_touched(each, touched) for each in kept[0])
        }
        return touched

    def _drop(self, kind: type, facts: list[Any], touched: defaultdict[type, list[Any]]) -> None:
        for fact in facts:
            self._set(kind, fact.key, None, touched)
        name, until = STORED_NAMES[kind], max(fact.time for fact in facts)
        if kind in DROPPED_NOUNS:
            before = self.get(Dropped, name)
            self._set(
                Dropped, name, Dropped(name, max(until, before.until if before else 0)), touched
            )

    def _eviction_key(self, fact: Any) -> tuple[bool, float]:
        """After the clock was set back, a fact with a later time is really older."""
        return not (self._facts[ClockStep] and fact.time > self.now + 1), rank(fact)

    def _set(
        self, kind: type, key: Hashable, new: Fact | None, touched: defaultdict[type, list[Any]]
    ) -> None:
        facts = self._facts[kind]
        old = facts.get(key)
        if old is not None:
            if old == new:
                return
            touched[kind].append(old)
            for index, buckets in self._indexes[kind].items():
                for value in set(index.values(old)):
                    if type(bucket := buckets[value]) is dict and len(bucket) > 1:
                        del bucket[key]
                    else:
                        del buckets[value]
        if new is None:
            facts.pop(key, None)
            return
        facts[key] = new
        touched[kind].append(new)
        for index, buckets in self._indexes[kind].items():
            for value in index.values(new):
                _add_to_bucket(buckets, value, key, new)


def _is_touched(what: Input, touched: Touched) -> bool:
    if isinstance(what, Index):
        return any(True for fact in touched.get(what.kind, ()) for _ in what.values(fact))
    return what in touched


def _add_to_bucket(
    buckets: dict[Hashable, Any], value: Hashable, key: Hashable, fact: Fact
) -> None:
    """Most buckets have one fact, and are that fact: a dictionary each would double the memory."""
    bucket = buckets.setdefault(value, fact)
    if type(bucket) is dict:
        bucket[key] = fact
    elif bucket is not fact:
        buckets[value] = {bucket.key: bucket, key: fact}
