"""The options in a flow that asks ovn-controller to answer DHCP. See RFC 2132 and RFC 3442."""

import socket

from neutop.node.backends.endpoints import HostRoute

_ROUTER, _CLASSLESS_ROUTES = 3, 121


def _value(options: bytes, code: int) -> bytes:
    while len(options) >= 2 and options[0] != code:
        options = options[2 + options[1] :]
    return options[2 : 2 + options[1]] if len(options) >= 2 else b""


def router(options: bytes) -> str:
    return socket.inet_ntoa(value[:4]) if len(value := _value(options, _ROUTER)) >= 4 else ""


def routes(options: bytes) -> list[HostRoute]:
    """Each is the length of a prefix, its significant bytes, and the next hop."""
    found, value = [], _value(options, _CLASSLESS_ROUTES)
    while value and value[0] <= 32 and len(value) >= (end := 1 + (value[0] + 7) // 8) + 4:
        cidr = f"{socket.inet_ntoa(value[1:end].ljust(4, bytes(1)))}/{value[0]}"
        found.append(HostRoute(cidr, socket.inet_ntoa(value[end : end + 4])))
        value = value[end + 4 :]
    return found
