"""The ML2/OVS backend."""

from neutop.node.backends.backend import Backend
from neutop.node.backends.ml2_ovs.pacing import PACING


class Ml2Ovs(Backend):
    pacing = PACING
