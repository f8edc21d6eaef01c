"""Facts about the node: frozen dataclasses, each with a key that is unique among its kind."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Protocol


class Fact(Protocol):
    """A kind that only ever grows, such as calls, sets ``KEEP`` to bound its history."""

    @property
    def key(self) -> Hashable: ...


@dataclass(frozen=True, slots=True)
class Delete:
    kind: type
    key: Hashable


Change = Fact | Delete
"""What a source emits. A fact stands for "put this"."""
