"""Chooses the backend. This is the only place that asks which one a node or a port has."""

from neutop.node.backends.backend import Backend
from neutop.node.backends.ml2_ovn import bindings
from neutop.node.backends.ml2_ovn.backend import Ml2Ovn
from neutop.node.backends.ml2_ovs.backend import Ml2Ovs
from neutop.node.engine.state import Node

ML2_OVS, ML2_OVN = Ml2Ovs(), Ml2Ovn()


def backend_of(node: Node) -> Backend:
    return ML2_OVN if bindings.is_chassis(node) else ML2_OVS


def backend_of_driver(driver: str) -> Backend:
    """By the name of the mechanism driver that bound a port."""
    return ML2_OVN if driver == "ovn" else ML2_OVS
