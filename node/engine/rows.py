"""How a table is declared: its rows, and which facts affect which rows."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, Generic, TypeVar

from neutop.node.common import units
from neutop.node.common.clock import WallClock
from neutop.node.engine.state import Node
from neutop.node.model.facts import F
from neutop.node.model.status import Health

R = TypeVar("R", bound=tuple[Any, ...])

EVERYTHING = object()
"""From a handler: recompute the whole table."""


@dataclass(frozen=True, slots=True)
class Within:
    """From a handler: recompute each row whose key begins with ``group``."""

    group: Hashable


@dataclass(frozen=True, slots=True)
class Where:
    """From a handler: recompute each row for which ``test(row, value)`` is true."""

    test: Callable[[Any, Any], bool]
    value: Hashable = None


Handler = Callable[[Node, Any], Iterable[Hashable]]
"""Names the rows that a fact affects. An update calls it with the old fact and with the new."""


@dataclass(frozen=True, slots=True, eq=False)
class Column:
    """Annotates a field of a row. A field with no title is only in details, JSON and CSV."""

    title: str
    help: str
    text: Callable[[Any], str] = str
    number: bool = False
    drop: int = 0
    """When the terminal is narrow, the columns with the highest number are dropped first."""
    moment: bool = False
    """The value is a point in time, and is shown in the node's zone."""

    def show(self, value: Any, clock: WallClock) -> str:
        if value is None:
            return ""
        if isinstance(value, bool) and self.text is str:
            return "yes" if value else "no"
        return clock.show(value) if self.moment else self.text(value)


def count(title: str, help: str, drop: int = 0) -> Column:
    return Column(title, help, units.count, number=True, drop=drop)


def duration(title: str, help: str, drop: int = 0) -> Column:
    return Column(title, help, units.duration, number=True, drop=drop)


def nothing(node: Node, _: Any) -> tuple[()]:
    return ()


def everything(node: Node, _: Any) -> Iterable[Hashable]:
    return (EVERYTHING,)


def own_key(node: Node, fact: Any) -> Iterable[Hashable]:
    return (fact.key,)


def one_per_fact(
    kind: type[F], make: Callable[[Node, F], R], also_on: Mapping[type, Handler] | None = None
) -> dict[str, Any]:
    """The ``keys``, ``row`` and ``on`` of a table that has one row for each fact of a kind."""
    return {
        "keys": lambda node: node.all(kind),
        "row": lambda node, key: make(node, fact) if (fact := node.get(kind, key)) else None,
        "on": {kind: own_key, **(also_on or {})},
    }


def same_fields(row_type: Any) -> Callable[[Node, Any], Any]:
    """Makes a row from the attributes of a fact that have the names of the row's fields."""
    values = attrgetter(*row_type._fields)
    return lambda node, fact: row_type(*values(fact))


def on_health(*sources: str) -> Handler:
    def handler(node: Node, health: Health) -> Iterable[Hashable]:
        return (EVERYTHING,) if health.source in sources else ()

    return handler


@dataclass(frozen=True, eq=False, kw_only=True)
class Rows(Generic[R]):
    """A view extends this with how to show the rows. Declarations with one name share a table."""

    name: str
    row_type: type[R]
    """A NamedTuple. For a view, each field is ``Annotated`` with a Column."""
    keys: Callable[[Node], Iterable[Any]]
    row: Callable[[Node, Any], R | None]
    on: Mapping[type, Handler]
    keys_within: Callable[[Node, Any], Iterable[Any]] = field(default=nothing)
    ages: Callable[[R], bool] | None = None
    """Whether a row can change only because time passes, for a table with few such rows."""
