"""How a view is declared. The screen, ``show``, the filter and the help all read this."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, Literal, TypeVar

from neutop.node.common.clock import WallClock
from neutop.node.engine.state import Node
from neutop.node.model.status import Health

R = TypeVar("R", bound=tuple[Any, ...])
Tone = Literal["bad", "warn"] | None

EVERYTHING = object()
"""From a handler: recompute the whole table."""


@dataclass(frozen=True, slots=True)
class Within:
    """From a handler: recompute each row whose key begins with ``group``."""

    group: Hashable


Handler = Callable[[Node, Any], Iterable[Hashable]]
"""Names the rows that a fact affects. An update calls it with the old fact and with the new."""


@dataclass(frozen=True, slots=True, eq=False)
class Column:
    """Annotates a field of a row. A field with no title is only in details, JSON and CSV."""

    title: str
    help: str
    text: Callable[[Any], str] = str
    number: bool = False
    spare: int = 0
    """When the terminal is narrow, the columns with the highest number go first."""
    moment: bool = False
    """The value is a point in time, and is shown in the node's zone."""

    def show(self, value: Any, clock: WallClock) -> str:
        if value is None:
            return ""
        if isinstance(value, bool) and self.text is str:
            return "yes" if value else "no"
        return clock.show(value) if self.moment else self.text(value)


@dataclass(frozen=True, slots=True)
class Relation:
    """Somewhere to go from a row: one row of a view, or those that pass a filter."""

    label: str
    view: str
    key: Hashable = None
    filter: str = ""


def nothing(node: Node, _: Any) -> tuple[()]:
    return ()


def everything(node: Node, _: Any) -> Iterable[Hashable]:
    return (EVERYTHING,)


def own_key(node: Node, fact: Any) -> Iterable[Hashable]:
    return (fact.key,)


def on_health(*sources: str) -> Handler:
    def handler(node: Node, health: Health) -> Iterable[Hashable]:
        return (EVERYTHING,) if health.source in sources else ()

    return handler


@dataclass(frozen=True, eq=False, kw_only=True)
class View(Generic[R]):
    name: str
    help: str
    row_type: type[R]
    """A NamedTuple whose fields are each ``Annotated`` with a Column."""
    keys: Callable[[Node], Iterable[Any]]
    row: Callable[[Node, Any], R | None]
    on: Mapping[type, Handler]
    needs: tuple[str, ...] = ()
    """The sources that give the rows. With none of them live, the rows are stale."""
    uses: tuple[str, ...] = ()
    """The sources that only add to the rows."""
    order: Callable[[R], Any] | None = None
    """The default sort key. Without one, rows go by their first column."""
    empty: str = "Nothing here."
    keys_within: Callable[[Node, Any], Iterable[Any]] = field(default=nothing)
    ages: Callable[[R], bool] | None = None
    """Whether a row can change just because time passes, for a view with few that do."""
    tone: Callable[[R], Tone] = field(default=lambda row: None)
    detail: Callable[[Node, R], Iterable[tuple[str, str]]] = field(default=nothing)
    related: Callable[[Node, R], Iterable[Relation]] = field(default=nothing)

    @cached_property
    def columns(self) -> dict[str, Column]:
        return {name: hint.__metadata__[0] for name, hint in self.row_type.__annotations__.items()}

    def outage(self, node: Node) -> Health | None:
        """Why the rows cannot be trusted as live, if they cannot."""
        if any(node.live(source) for source in self.needs):
            return None
        return node.get(Health, self.needs[0]) if self.needs else None
