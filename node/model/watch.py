"""How far the rules have got."""

from dataclasses import dataclass
from typing import ClassVar


@dataclass(frozen=True, slots=True)
class Undecided:
    """How many symptoms are too young to be findings. While any is, no finding is no proof."""

    count: int
    key: ClassVar[None] = None
