"""How far the rules have got."""

from dataclasses import dataclass
from typing import ClassVar

from neutop.node.model import stored_as


@stored_as("watch.Undecided")
@dataclass(frozen=True, slots=True)
class Undecided:
    """How many symptoms are too young to be findings. While any is, no finding is no proof."""

    count: int
    key: ClassVar[None] = None
