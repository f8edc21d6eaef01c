"""The start of the kernel datapath's flow table. See linux/openvswitch.h.

``dpctl/dump-flows`` would format all of them in ovs-vswitchd's main loop, and hold it for seconds.
"""

import errno
import socket
import struct
import sys
from itertools import islice

from neutop.node.clients.netlink import wire
from neutop.node.clients.netlink.partial import dumped
from neutop.node.model.kernel import HOST

_NETLINK_GENERIC, _CONTROLLER, _GET_FAMILY, _FAMILY_ID, _FAMILY_NAME = 16, 16, 3, 1, 2
_GET_FLOW, _FLOW_KEY, _KEY_IN_PORT = 3, 1, 3
_GENERIC_HEADER = struct.Struct("=BBxx")


def input_ports(datapath: str, most: int) -> list[int]:
    """The input port of each of the first megaflows, which are in the order of a random hash."""
    request = _GENERIC_HEADER.pack(_GET_FLOW, 1) + struct.pack(
        "=i", socket.if_nametoindex(datapath)
    )
    with wire.open_socket(HOST, protocol=_NETLINK_GENERIC) as sock:
        messages = islice(dumped(sock, _family(sock), request), most)
        keys = (wire.attributes(wire.attributes(m, 24).get(_FLOW_KEY, b""), 0) for m in messages)
        return [int.from_bytes(k[_KEY_IN_PORT], sys.byteorder) for k in keys if _KEY_IN_PORT in k]


def _family(sock: socket.socket) -> int:
    """From the list of all, because asking for a missing one by its name would load a module."""
    for message in list(dumped(sock, _CONTROLLER, _GENERIC_HEADER.pack(_GET_FAMILY, 1))):
        found = wire.attributes(message, 20)
        if found.get(_FAMILY_NAME) == b"ovs_flow\0":
            return int.from_bytes(found[_FAMILY_ID], sys.byteorder)
    raise OSError(errno.ENOENT, "the kernel has no openvswitch module")
