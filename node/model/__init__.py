"""Facts about the node: frozen dataclasses, each with a key that is unique among its kind."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Protocol, TypeVar

Kind = TypeVar("Kind", bound=type)
KEPT: dict[type, int] = {}


class Fact(Protocol):
    @property
    def key(self) -> Hashable: ...


@dataclass(frozen=True, slots=True)
class Delete:
    kind: type
    key: Hashable


Change = Fact | Delete
"""What a source emits. A fact stands for "put this"."""


def history(most: int) -> Callable[[Kind], Kind]:
    """For a kind that only ever grows, such as calls: the newest by ``time`` are kept."""

    def bound(kind: Kind) -> Kind:
        KEPT[kind] = most
        return kind

    return bound
