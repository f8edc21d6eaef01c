"""The former name of NeighbourSocket."""

from neutop.node.clients.netlink.neighbours import NeighbourSocket

NeighbourTable = NeighbourSocket
