"""The ML2/OVN backend."""

from neutop.node.backends.backend import Backend
from neutop.node.backends.ml2_ovn.pacing import PACING


class Ml2Ovn(Backend):
    pacing = PACING
