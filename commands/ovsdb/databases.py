"""The databases that neutop writes to, and how a write to one can fail."""

from typing import NamedTuple

from neutop.node.common.errors import Unavailable


class Schema(NamedTuple):
    name: str
    root: str
    """The table of its one global row."""
    asked: str
    """The sequence number that a client increments."""
    applied: str
    """Where the daemon copies that number once it has acted on the change."""


VSWITCH = Schema("Open_vSwitch", "Open_vSwitch", "next_cfg", "cur_cfg")
NORTHBOUND = Schema("OVN_Northbound", "NB_Global", "nb_cfg", "sb_cfg")


class Unconfirmed(Unavailable):
    """The server did not say that it committed. Only reading back tells whether it did."""


class Rejected(Unconfirmed):
    """The server said that a guard did not hold, so it wrote nothing."""
