"""How facts are looked up, for code below the engine that holds them."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from typing import Any, Generic, Protocol, TypeVar

from neutop.node.model import Fact

F = TypeVar("F", bound=Fact)
Touched = Mapping[type, list[Any]]
"""By kind, each fact that was added or removed. An update gives the old fact and the new one."""


class Index(Generic[F]):
    """Finds facts by something other than their key. The engine builds it on first use."""

    def __init__(self, kind: type[F], values: Callable[[F], Iterable[Hashable]]) -> None:
        self.kind, self.values = kind, values


class Facts(Protocol):
    """What a source can read of the facts that all sources have given."""

    @property
    def now(self) -> float: ...

    def live(self, source: str) -> bool: ...

    def get(self, kind: type[F], key: Hashable) -> F | None: ...

    def all(self, kind: type[F]) -> Mapping[Any, F]: ...

    def find(self, index: Index[F], value: Hashable) -> Collection[F]: ...
