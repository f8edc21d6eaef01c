"""Chooses the backend of a trace. It is apart from ``choice`` so that only a trace imports it."""

from neutop.node.backends.ml2_ovn.tracing import OvnTopology
from neutop.node.backends.ml2_ovs.tracing import OvsTopology
from neutop.node.backends.topology import Topology
from neutop.node.clients.tracing.readers import Readers


def topology_of(readers: Readers) -> Topology:
    return OvnTopology(readers) if "ovn-remote" in readers.switch.ids else OvsTopology(readers)
