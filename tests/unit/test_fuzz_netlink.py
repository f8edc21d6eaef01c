"""The netlink decoders agree with pyroute2's, and survive any bytes."""

import ipaddress
import socket
import sys

from hypothesis import given
from hypothesis import strategies as st
from pyroute2.netlink.rtnl.ifaddrmsg import ifaddrmsg
from pyroute2.netlink.rtnl.ifinfmsg import ifinfmsg
from pyroute2.netlink.rtnl.ndmsg import ndmsg

from neutop.node.clients.netlink import wire
from neutop.node.model.kernel import canonical_ip

INDEXES = st.integers(1, 2**31 - 1)
MACS = st.binary(min_size=6, max_size=6).map(lambda packed: packed.hex(":"))
IPS = st.ip_addresses().map(lambda ip: canonical_ip(str(ip)))


def packed(kind, attributes, **fields):
    message = kind()
    message.update(fields, attrs=[each for each in attributes if each[1] is not None])
    message.encode()
    return bytes(message.data)


def family(ip):
    return socket.AF_INET if ipaddress.ip_address(ip).version == 4 else socket.AF_INET6


@given(INDEXES, IPS, st.none() | MACS, st.sampled_from(list(wire.STATES)))
def test_a_neighbour(index, ip, mac, state):
    attributes = ("NDA_DST", ip), ("NDA_LLADDR", mac), ("NDA_PROBES", 3)
    message = packed(ndmsg, attributes, family=family(ip), ifindex=index, state=state)
    assert wire.entry(message) == (index, ip, mac, wire.STATES[state])


@given(INDEXES, IPS, st.integers(0, 32), st.sampled_from(["IFA_ADDRESS", "IFA_LOCAL"]))
def test_an_address(index, ip, length, kind):
    message = packed(ifaddrmsg, [(kind, ip)], family=family(ip), index=index, prefixlen=length)
    assert wire.address(message) == (index, f"{ip}/{length}")


@given(INDEXES, st.text("abc-_.é0", min_size=1, max_size=7), MACS, st.integers(0, 65535))
def test_a_link(index, name, mac, mtu):
    attributes = ("IFLA_MTU", mtu), ("IFLA_IFNAME", name), ("IFLA_ADDRESS", mac)
    message = packed(ifinfmsg, [*attributes, ("IFLA_OPERSTATE", "UP")], index=index, ifi_type=1)
    assert wire.device(message) == (index, name, mac, "UP", mtu, True, True)


@given(
    IPS, st.dictionaries(st.integers(0, 200), st.integers(0, 255), max_size=4), st.integers(16, 80)
)
def test_a_damaged_message_gives_a_real_address_or_none(ip, damage, cut):
    attributes = ("NDA_DST", ip), ("NDA_LLADDR", "02:00:00:00:00:01")
    for valid in (
        packed(ndmsg, attributes, family=family(ip)),
        packed(ifaddrmsg, [("IFA_LOCAL", ip)], family=family(ip)),
    ):
        damaged = bytearray(valid)
        for position, byte in damage.items():
            damaged[position % len(damaged)] = byte
        for message in bytes(damaged[:cut]), *(m for *_, m in wire.messages(bytes(damaged * 2))):
            assert wire.device(message).ifindex == int.from_bytes(message[20:24], sys.byteorder)
            if entry := wire.entry(message):
                assert canonical_ip(entry.ip) == entry.ip
            if address := wire.address(message):
                assert ipaddress.ip_address(address[1].partition("/")[0])
