"""How a copied tree differs from a live node."""

from dataclasses import dataclass

from neutop.node.model import stored_as


@stored_as("copy.Copied")
@dataclass(frozen=True, slots=True)
class Copied:
    """The facts are those of one moment, so waiting shows nothing new."""

    key = None
