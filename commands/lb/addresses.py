"""VIPs and backends, spelled the one way that ovn-nbctl stores them."""

import re
import socket
from collections.abc import Iterable
from typing import NamedTuple

_WITH_PORT = re.compile(r"(?:\[(.*)\]|([^:]*)):([^:]*)|\[(.*)\]")
_FORMS = "write it like 192.0.2.10, 192.0.2.10:80 or [2001:db8::10]:80"


class Endpoint(NamedTuple):
    ip: str
    port: int | None

    @property
    def family(self) -> str:
        return "IPv6" if ":" in self.ip else "IPv4"

    def __str__(self) -> str:
        if self.port is None:
            return self.ip
        return f"[{self.ip}]:{self.port}" if ":" in self.ip else f"{self.ip}:{self.port}"


def endpoint(text: str, role: str) -> Endpoint:
    """Raises ValueError."""
    found = _WITH_PORT.fullmatch(text)
    host, port = (found[1] or found[2] or found[4] or "", found[3]) if found else (text, None)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        packed = socket.inet_pton(family, host)
    except (OSError, ValueError):
        raise ValueError(f"the {role} {text[:60]!r} is not an address; {_FORMS}") from None
    if not any(packed) or (packed[0] == 0xFF if ":" in host else packed[0] >> 4 == 0xE):
        raise ValueError(f"the {role} {text} is not the address of one host")
    if port is not None and not (re.fullmatch("[0-9]{1,5}", port) and 0 < int(port) < 65536):
        raise ValueError(f"the {role} {text[:60]!r} has a bad port; use 1 to 65535")
    return Endpoint(socket.inet_ntop(family, packed), None if port is None else int(port))


def backend(text: str, vip: Endpoint | None) -> str:
    """Raises ValueError if OVN would ignore it behind that VIP."""
    found = endpoint(text, "backend")
    if vip and found.family != vip.family:
        families = f"the VIP {vip} is {vip.family} and its backend {found} is {found.family}"
        raise ValueError(f"{families}; OVN cannot mix address families")
    if vip and (found.port is None) != (vip.port is None):
        has, lacks = (vip, found) if vip.port else (found, vip)
        raise ValueError(f"{has} has a port and {lacks} has none; give both one, or neither")
    return str(found)


def respelled(stored: str) -> str:
    """What another tool stored may be in capitals, or no address at all."""
    try:
        return str(endpoint(stored.strip(), ""))
    except ValueError:
        return stored


def same_backends(stored: str, wanted: str) -> bool:
    def ordered(words: Iterable[str]) -> list[str]:
        return sorted(respelled(word) for word in words if word.strip())

    return stored == wanted or ordered(stored.split(",")) == ordered(wanted.split(","))
