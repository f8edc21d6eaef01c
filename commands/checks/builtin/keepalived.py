"""What HA routers need of keepalived, tried on a real one in a scratch namespace."""

import contextlib
import signal
import socket
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from neutop.commands.checks import workspace
from neutop.commands.checks.check import Fail, check, on_request
from neutop.commands.checks.host import Host
from neutop.node.common.deadline import TimedOut

_LINK, _PEER = "neutop-ha", "neutop-peer"
_ETH_P_ARP = 0x0806
_FOLLOWS_WITHIN = 5
"""Seconds. keepalived does the rest in the same breath as adding its first address."""
# Priority 255 owns the address, so it does not first wait three adverts for another master.
_CONFIG = """vrrp_instance neutop {{
    state MASTER
    interface {link}
    virtual_router_id 1
    priority 255
    advert_int 1
    garp_master_delay 0
    virtual_ipaddress {{
        192.0.2.10/24 dev {link}
    }}
    virtual_ipaddress_excluded {{
        {address} dev {link}
    }}
    virtual_routes {{
        {route}
    }}
}}
"""


class _Keepalived:
    def __init__(self, host: Host, netlink: Any) -> None:
        self._host, self._netlink = host, netlink
        self._workspace = host.scratch.directory()
        self._directory = Path(tempfile.mkdtemp(dir=self._workspace))
        self._config, self._log = self._directory / "conf", self._directory / "log"
        self.process: subprocess.Popen[bytes]

    def configure(self, address: str, route: str = "") -> None:
        self._config.write_text(_CONFIG.format(link=_LINK, address=address, route=route))

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Until it is master."""
        # With its own pid files, it does not take the host's keepalived for itself.
        files = "-f", self._config, "-p", self._directory / "pid", "-r", self._directory / "vrrp"
        arguments = "--dont-fork", "--vrrp", "--no-syslog", "--log-console", *map(str, files)
        marked = {workspace.VARIABLE: str(self._workspace)}
        with (
            self._log.open("w") as log,
            self._host.started("keepalived", *arguments, stdout=log, env=marked) as self.process,
        ):
            self._host.deadline.until(lambda: self.holds("192.0.2.10"), "keepalived to be master")
            yield

    def holds(self, address: str) -> bool:
        if self.process.poll() is not None:
            last = self._log.read_text(errors="replace").strip().rpartition("\n")[2][:200]
            raise Fail(f"keepalived exited with status {self.process.returncode}: {last}")
        return any(each.get_attr("IFA_ADDRESS") == address for each in self._netlink.get_addr())

    def routes_by(self, gateway: str) -> bool:
        routes = self._netlink.get_routes(family=socket.AF_INET6)
        return any(r["dst_len"] == 0 and r.get_attr("RTA_GATEWAY") == gateway for r in routes)

    def must(self, condition: Callable[[], bool], otherwise: str) -> None:
        patience = self._host.deadline.within(_FOLLOWS_WITHIN)
        try:
            patience.until(condition, "keepalived")
        except TimedOut:
            if patience.seconds < _FOLLOWS_WITHIN:  # It was not given a fair chance.
                raise
            raise Fail(otherwise) from None


@contextlib.contextmanager
def _prepared(host: Host) -> Iterator[_Keepalived]:
    from pyroute2 import IPRoute

    with host.scratch.namespace(), IPRoute() as netlink:
        netlink.link("add", ifname=_LINK, kind="veth", peer=_PEER)
        for name in _PEER, _LINK:
            netlink.link("set", index=socket.if_nametoindex(name), state="up")
        netlink.addr("add", index=socket.if_nametoindex(_LINK), address="192.0.2.1", prefixlen=24)
        yield _Keepalived(host, netlink)


@check(
    why="An HA router's IPv6 addresses and default route are set by keepalived.",
    fix="Install keepalived 1.2.10 or later, and leave IPv6 enabled in the kernel.",
    when=lambda config: config.flag("DEFAULT", "l3_ha"),
    probes=True,
    upstream=True,
)
def keepalived_ipv6_support(host: Host) -> str:
    """keepalived can set an IPv6 address and default route."""
    with _prepared(host) as keepalived:
        keepalived.configure("2001:db8::10/64", f"::/0 via fe80::1 dev {_LINK}")
        with keepalived.running():
            keepalived.must(lambda: keepalived.holds("2001:db8::10"), "it set no IPv6 address")
            keepalived.must(lambda: keepalived.routes_by("fe80::1"), "it set no IPv6 default route")
    return "it set an IPv6 address and default route"


@check(
    why="Otherwise a floating IP that moves to an HA router is dark until ARP caches expire.",
    fix="Install keepalived 1.2.20 or later.",
    when=on_request,
    probes=True,
    upstream=True,
)
def keepalived_garp_on_sighup_support(host: Host) -> str:
    """keepalived announces an address that a reload adds."""
    added = "192.0.2.12"
    with (
        _prepared(host) as keepalived,
        socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, 0) as tap,
    ):
        tap.bind((_PEER, _ETH_P_ARP))
        tap.setblocking(False)

        def announced() -> bool:
            with contextlib.suppress(BlockingIOError):
                while tap.recv(128)[14:18] != socket.inet_aton(added):  # ARP's sender address.
                    pass
                return True
            return False

        keepalived.configure("192.0.2.11/24")
        with keepalived.running():
            keepalived.configure(f"{added}/24")
            keepalived.process.send_signal(signal.SIGHUP)
            host.deadline.until(lambda: keepalived.holds(added), "keepalived to reload")
            keepalived.must(announced, "it added an address on SIGHUP, but sent no gratuitous ARP")
    return "it sent a gratuitous ARP for an address added on SIGHUP"
