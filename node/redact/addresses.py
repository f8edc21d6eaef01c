"""Replaces addresses so that two which shared a prefix still share one of the same length.

That is the idea of Crypto-PAn: each bit is flipped or not by a keyed hash of the bits before it.
"""

import os
import re
from functools import lru_cache
from hashlib import blake2s
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

_MAC = r"[0-9a-f]{2}(?::[0-9a-f]{2}){5}|[0-9a-f]{2}(?:-[0-9a-f]{2}){5}"
_IPV4 = r"\d{1,3}(?:\.\d{1,3}){3}"
_GROUPS = r"[0-9a-f]{1,4}(?::[0-9a-f]{1,4}){0,6}"
_IPV6 = rf"(?:[0-9a-f]{{1,4}}:){{7}}[0-9a-f]{{1,4}}|(?:{_GROUPS})?::(?:{_GROUPS})?"
_DASHED_IPV6 = re.sub(r"(?<!\(\?):", "-", _IPV6)
ADDRESS = (
    rf"(?:{_IPV6})(?![^\W_]|\.\d+\.\d)(?:/\d{{1,3}}(?!\d))?|(?:{_MAC})(?![^\W_])"
    rf"|{_IPV4}(?!\d)(?:/\d\d?(?!\d))?"
    # Neutron's tunnels, udev's USB devices and dnsmasq's hosts are named after an address.
    r"|(?:vxlan|gre|geneve)-[0-9a-f]{8}\b|enx[0-9a-f]{12}"
    rf"|host-(?:{_DASHED_IPV6})(?![^\W_])|(?:host|ip)(?:-\d{{1,3}}){{4}}"
)
"""A pattern, to be used without regard to case."""

_WELL_KNOWN = [
    *map(ip_network, ("0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/3")),
    *map(ip_network, ("::/112", "ff00::/8", "fe80::a9fe:a900/120")),
]
_SOLICITED = ip_network("ff02::1:ff00:0/104")
"""Multicast, but it ends as its unicast address does."""
_CLASSES = [
    *_WELL_KNOWN[:-1],
    *map(ip_network, ("10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "192.168.0.0/16")),
    *map(ip_network, ("2000::/3", "fc00::/7", "fe80::/64")),
    _SOLICITED,
]
"""No address moves into or out of one of these."""
_WELL_KNOWN_MACS = "ffffff", "000000", "00005e", "01005e", "0180c2", "333300"
_IS_MAC = re.compile(_MAC)


class Addresses:
    def __init__(self) -> None:
        self._key = os.urandom(32)
        self.replace = lru_cache(1 << 17)(self._replace)
        self._block = lru_cache(1 << 12)(self._new_block)
        self._scramble = lru_cache(1 << 12)(self._scrambled)

    def _replace(self, text: str) -> str:
        """For a match of ``ADDRESS``."""
        text = text.lower()
        if _IS_MAC.fullmatch(text):
            return self._mac(bytes.fromhex(text.replace(text[2], ""))).hex(text[2])
        if text.startswith("enx"):
            return "enx" + self._mac(bytes.fromhex(text[3:])).hex()
        word, dash, rest = text.partition("-")
        if "-" in rest:
            mark = ":" if "--" in rest or rest.count("-") > 3 else "."
            return f"{word}-{self.replace(rest.replace('-', mark)).replace(mark, '-')}"
        if dash:
            return f"{word}-{self._ip(IPv4Address(int(rest, 16))).packed.hex()}"
        written, slash, length = text.partition("/")
        try:
            old = ip_address(written)
        except ValueError:
            return text
        new = self._ip(old)
        host_bits = old.max_prefixlen - int(length or old.max_prefixlen)
        if host_bits > 0 and int(old) % (1 << host_bits) == 0:  # It names a subnet.
            new = type(new)(int(new) >> host_bits << host_bits)
        return f"{new}{slash}{length}"

    def _mac(self, packed: bytes) -> bytes:
        if packed[:3].hex() in _WELL_KNOWN_MACS:
            return packed
        return packed[:3] + self._scramble(packed[3:], 0)

    def _ip(self, address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
        """The last byte stays, so gateways and broadcast addresses can still be recognised."""
        return type(address)(self._block(address.packed[:-1]) + address.packed[-1:])

    def _new_block(self, packed: bytes) -> bytes:
        address = ip_address(packed + b"\0")
        if any(address in each for each in _WELL_KNOWN) and address not in _SOLICITED:
            return packed
        number, width = int(address), address.max_prefixlen
        kept = max(
            min(width - (number ^ int(each.network_address)).bit_length() + 1, each.prefixlen)
            for each in _CLASSES
            if each.version == address.version
        )
        return self._scramble(packed, kept)

    def _scrambled(self, packed: bytes, kept: int) -> bytes:
        """The first bit after those kept is always flipped, so nothing stays as it was."""
        if len(packed) * 8 <= kept:
            return packed
        before, byte = packed[:-1], packed[-1]
        # One hash has a bit for each of the 255 prefixes within a byte.
        flips = int.from_bytes(blake2s(before, key=self._key).digest(), "big")
        for bit in range(8):
            position = len(before) * 8 + bit
            flipped = flips >> ((256 | packed[-1]) >> 8 - bit) & 1
            if position == kept or (position > kept and flipped):
                byte ^= 128 >> bit
        return self._scramble(before, kept) + bytes([byte])
