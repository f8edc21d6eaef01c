"""How a copied tree differs from a live node."""

from neutop.node.model import fact


@fact("copy.Copied")
class Copied:
    """The facts are those of one moment, so waiting shows nothing new."""

    key = None
