"""Facts about the node: immutable records, each with a key that is unique among its kind."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Protocol, TypeVar

from typing_extensions import dataclass_transform

Kind = TypeVar("Kind", bound=type)
KEPT: dict[type, int] = {}
DROPPED_NOUNS: dict[type, str] = {}
STORED_NAMES: dict[type, str] = {}
UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"


class Fact(Protocol):
    @property
    def key(self) -> Hashable: ...


@dataclass(frozen=True, slots=True)
class Delete:
    kind: type
    key: Hashable


Change = Fact | Delete
"""What a source emits. A fact means "add or replace this"."""


def stored_as(name: str) -> Callable[[Kind], Kind]:
    """Gives a fact, or a part of one, its name in recordings. A released name never changes, and
    neither do the names of its fields. The class itself can be renamed or moved."""

    def register(kind: Kind) -> Kind:
        STORED_NAMES[kind] = name
        return kind

    return register


@dataclass_transform(frozen_default=True)
def fact(name: str) -> Callable[[Kind], Kind]:
    """A frozen dataclass that is ``stored_as`` that name."""
    freeze: Callable[[Any], Any] = dataclass(frozen=True, slots=True)

    def declare(kind: Any) -> Any:
        # Later releases of Python 3.13 fail on a slotted dataclass that has a property whose getter
        # is not a Python function, as that of ``keyed_by`` is not.
        if not isinstance(key := vars(kind).get("key"), property):
            return stored_as(name)(freeze(kind))
        del kind.key
        frozen = freeze(kind)
        frozen.key = key
        return stored_as(name)(frozen)

    return declare


def keyed_by(*fields: str) -> Any:
    """A fact's ``key``: the value of one field, or a tuple of several."""
    return property(attrgetter(*fields))


def history(most: int, noun: str = "") -> Callable[[Kind], Kind]:
    """For a kind that only grows, such as calls: the highest by ``rank`` are kept. With ``noun``,
    the user is told when others are dropped."""

    def bound(kind: Kind) -> Kind:
        KEPT[kind] = most
        if noun:
            DROPPED_NOUNS[kind] = noun
        return kind

    return bound


def rank(fact: Any) -> float:
    """A fact's ``time``, plus the ``extra_retention`` of one that must be kept longer."""
    return float(fact.time + getattr(fact, "extra_retention", 0))
