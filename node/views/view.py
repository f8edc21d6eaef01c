"""How a view is declared. The screen, ``show``, the filter and the help all read this."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from neutop.node.engine.rows import Column, R, Rows, nothing
from neutop.node.engine.state import Node
from neutop.node.evidence import gaps
from neutop.node.model.ovn import LogicalPort
from neutop.node.model.status import Health

Tone = Literal["bad", "warn"] | None


@dataclass(frozen=True, slots=True)
class Relation:
    """A link from a row: to one row of a view, or to those that match a filter."""

    label: str
    view: str
    key: Hashable = None
    filter: str = ""


@dataclass(frozen=True, eq=False, kw_only=True)
class View(Rows[R]):
    help: str
    needs: tuple[str, ...] = ()
    """The sources that give the rows. With none of them live, the rows are stale."""
    uses: tuple[str, ...] = ()
    """The sources that only add to the rows."""
    wants: tuple[str, ...] = ()
    """The costly readings that sources make only while such a view is shown."""
    wants_for: Callable[[str], list[str]] = field(default=lambda filter: [])
    """More of them, which depend on the filter."""
    history: tuple[type, ...] = ()
    """The kinds of fact that give its rows, and of which only the newest are kept."""
    own_gaps: Callable[[Node], list[str]] = field(default=lambda node: [])
    """Other reasons for which its rows are incomplete."""
    in_northbound: bool = False
    """Without those that it needs, its rows come from a northbound database that the user gives."""
    order: Callable[[R], Any] | None = None
    """The default sort key. Without one, rows are sorted by their first column."""
    empty: str = "Nothing here."
    tone: Callable[[R], Tone] = field(default=lambda row: None)
    detail: Callable[[Node, R], Iterable[tuple[str, str]]] = field(default=nothing)
    said_in_detail: tuple[str, ...] = ()
    """The columns that a row's details leave out, because ``detail`` says them in fewer lines."""
    related: Callable[[Node, R], Iterable[Relation]] = field(default=nothing)

    @cached_property
    def columns(self) -> dict[str, Column]:
        return {name: hint.__metadata__[0] for name, hint in self.row_type.__annotations__.items()}

    def outage(self, node: Node) -> Health | None:
        """Why the rows cannot be trusted as live, if they cannot."""
        if any(node.live(source) for source in self.needs):
            return None
        if self.in_northbound and node.live("ovn-nb") and node.all(LogicalPort):
            return None
        return node.get(Health, self.needs[0]) if self.needs else None

    def incomplete(self, node: Node) -> list[str]:
        """Why rows, or parts of them, may be missing."""
        return gaps.reasons(node, self.needs + self.uses, self.history) + self.own_gaps(node)
