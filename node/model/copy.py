"""What sets a copied tree apart from a live node."""

from dataclasses import dataclass
from typing import ClassVar

from neutop.node.model import stored_as


@stored_as("copy.Copied")
@dataclass(frozen=True, slots=True)
class Copied:
    """The facts are those of one moment, so waiting tells nothing more."""

    key: ClassVar[None] = None
