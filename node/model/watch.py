"""The progress of the rules."""

from neutop.node.model import fact


@fact("watch.Undecided")
class Undecided:
    """How many symptoms are too recent to be findings. If any is, the node may have a fault."""

    count: int
    key = None
