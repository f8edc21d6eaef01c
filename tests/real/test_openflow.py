"""The OpenFlow client, on a real ovs-vswitchd."""

import signal
import struct

import pytest

from neutop.node.clients.discovery import Discovery
from neutop.node.clients.openflow.connection import PORT_STATISTICS, open_bridge
from neutop.node.common.errors import Unavailable
from neutop.node.common.options import Options


def bridge(name="br-int", timeout=30.0):
    return open_bridge(Discovery(Options()), name, timeout)


def test_a_multipart_request_gives_an_entry_for_each_port(ovs):
    ovs.vsctl("add-port br-int p7 -- set interface p7 type=internal ofport_request=7")
    with bridge() as connection:
        (part,) = connection.multipart(PORT_STATISTICS, struct.pack("!I4x", 0xFFFFFFFF))
    assert {number for (number,) in struct.iter_unpack("!I108x", part)} == {7, 0xFFFFFFFE}


def test_each_failure_says_what_is_wrong(ovs):
    with pytest.raises(Unavailable, match="no OpenFlow socket of br-none"):
        bridge("br-none")
    ovs.vsctl("set bridge br-int protocols=OpenFlow10,OpenFlow15")
    with pytest.raises(Unavailable, match=r"does not allow OpenFlow 1\.3"):
        bridge()
    ovs.vswitchd.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(Unavailable, match="ovs-vswitchd does not answer"):
            bridge(timeout=0.2)
    finally:
        ovs.vswitchd.send_signal(signal.SIGCONT)
