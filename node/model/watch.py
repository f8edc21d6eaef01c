"""The progress of the rules."""

from dataclasses import dataclass

from neutop.node.model import stored_as


@stored_as("watch.Undecided")
@dataclass(frozen=True, slots=True)
class Undecided:
    """How many symptoms are too recent to be findings. If any is, the node may have a fault."""

    count: int
    key = None
