"""Requests that are rare, through pyroute2. They act on the calling thread's namespace."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from neutop.node.common import debug_log

log = logging.getLogger(__name__)
_MAIN_TABLE, _RTEXT_FILTER_VF, _NUD_PERMANENT = 254, 1, 0x80


@contextmanager
def request(purpose: str) -> Iterator["Requests"]:
    """Raises OSError, which says "cannot PURPOSE", if the kernel refuses."""
    from pyroute2 import IPRoute, NetlinkError  # Late: it takes 18 MB, and the console needs none.

    try:
        with debug_log.timed(log, "%s", purpose), IPRoute() as route:
            yield Requests(route)
    except NetlinkError as error:
        raise OSError(error.code, f"cannot {purpose}: {os.strerror(error.code)}") from None


class Requests:
    def __init__(self, route: Any) -> None:
        self._route = route

    def add_link(self, name: str, kind: str, **attributes: object) -> None:
        self._route.link("add", ifname=name, kind=kind, **attributes)

    def set_up(self, device: str) -> None:
        self._route.link("set", index=socket.if_nametoindex(device), state="up")

    def add_address(self, device: str, ip: str, prefix: int) -> None:
        self._route.addr("add", index=socket.if_nametoindex(device), address=ip, prefixlen=prefix)

    def add_neighbour(self, device: str, ip: str, mac: str) -> None:
        index = socket.if_nametoindex(device)
        self._route.neigh("add", ifindex=index, dst=ip, lladdr=mac, state=_NUD_PERMANENT)

    def addresses(self) -> set[str]:
        return {address.get_attr("IFA_ADDRESS") for address in self._route.get_addr()}

    def default_ipv6_gateways(self) -> set[str]:
        routes = self._route.get_routes(family=socket.AF_INET6)
        return {route.get_attr("RTA_GATEWAY") for route in routes if route["dst_len"] == 0}

    def devices_with_gateway(self) -> set[int]:
        """The index of each device that has a route through a gateway."""
        return {
            hop.get("oif") or hop.get_attr("RTA_OIF")
            for route in self._route.get_routes(family=socket.AF_UNSPEC, table=_MAIN_TABLE)
            for hop in route.get_attr("RTA_MULTIPATH") or [route]
            if hop.get_attr("RTA_GATEWAY") or hop.get_attr("RTA_VIA")
        }

    def vf_rates(self, device: str) -> dict[int, tuple[int, int]]:
        """The minimum and maximum transmit rate of each SR-IOV virtual function."""
        index = socket.if_nametoindex(device)
        (link,) = self._route.link("get", index=index, ext_mask=_RTEXT_FILTER_VF)
        listed = link.get_attr("IFLA_VFINFO_LIST")
        infos = listed.get_attrs("IFLA_VF_INFO") if listed else ()
        rates = filter(None, (info.get_attr("IFLA_VF_RATE") for info in infos))
        return {each["vf"]: (each["min_tx_rate"], each["max_tx_rate"]) for each in rates}

    def set_vf_rates(self, device: str, number: int, minimum: int, maximum: int) -> None:
        function = {"vf": number, "rate": {"min_tx_rate": minimum, "max_tx_rate": maximum}}
        self._route.link("set", index=socket.if_nametoindex(device), vf=function)
