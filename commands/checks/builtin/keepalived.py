"""What HA routers need from keepalived, tested with a real one in a scratch namespace."""

import contextlib
import signal
import socket
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from neutop.commands.checks import workspace
from neutop.commands.checks.builtin import upstream_probe
from neutop.commands.checks.check import Fail, Skip, on_request
from neutop.commands.checks.host import CheckedHost
from neutop.commands.checks.scratch import FILES, NAMESPACES
from neutop.node.clients.netlink import iproute
from neutop.node.common.deadline import TimedOut

_LINK, _PEER, _GATEWAY = "neutop-ha", "neutop-peer", "fe80::1"
_MAKES = NAMESPACES, "keepalived processes", FILES
_ETH_P_ARP = 0x0806
_STEP_SECONDS = 5
"""keepalived does the other steps right after it adds its first address."""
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
    def __init__(self, host: CheckedHost, kernel: iproute.Requests) -> None:
        self._host, self._kernel = host, kernel
        self._workspace = host.scratch.directory()
        self._directory = Path(tempfile.mkdtemp(dir=self._workspace))
        self._config, self._log = self._directory / "conf", self._directory / "log"
        self.process: subprocess.Popen[bytes]

    def configure(self, address: str, route: str = "") -> None:
        self._config.write_text(_CONFIG.format(link=_LINK, address=address, route=route))

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Starts it, and waits until it is master."""
        # With its own pid files, it does not think that it is already running.
        files = "-f", self._config, "-p", self._directory / "pid", "-r", self._directory / "vrrp"
        arguments = "--dont-fork", "--vrrp", "--no-syslog", "--log-console", *map(str, files)
        marked = {workspace.VARIABLE: str(self._workspace)}
        with (
            self._log.open("w") as log,
            self._host.started("keepalived", *arguments, stdout=log, env=marked) as self.process,
        ):
            self._host.deadline.until(lambda: self.has("192.0.2.10"), "keepalived to be master")
            yield

    def has(self, address: str) -> bool:
        if self.process.poll() is not None:
            last = self._log.read_text(errors="replace").strip().rpartition("\n")[2][:200]
            raise Fail(f"keepalived exited with status {self.process.returncode}: {last}")
        return address in self._kernel.addresses()

    def has_default_route(self) -> bool:
        return _GATEWAY in self._kernel.default_ipv6_gateways()

    def expect(self, condition: Callable[[], bool], failure: str) -> None:
        deadline = self._host.deadline.within(_STEP_SECONDS)
        try:
            deadline.until(condition, "keepalived")
        except TimedOut:
            if deadline.seconds < _STEP_SECONDS:  # The check's own timeout came first.
                raise
            raise Fail(failure) from None


@contextlib.contextmanager
def _prepared(host: CheckedHost) -> Iterator[_Keepalived]:
    if host.container_of("l3-agent"):
        raise Skip("the L3 agent has its own keepalived; run this check in its container")
    with host.scratch.namespace(), iproute.request("set up a veth pair") as kernel:
        kernel.add_link(_LINK, "veth", peer=_PEER)
        kernel.set_up(_PEER)
        kernel.set_up(_LINK)
        kernel.add_address(_LINK, "192.0.2.1", 24)
        yield _Keepalived(host, kernel)


@upstream_probe(
    *_MAKES,
    why="An HA router's IPv6 addresses and default route are set by keepalived.",
    fix="Install keepalived 1.2.10 or later, and leave IPv6 enabled in the kernel.",
    when=lambda config: config.flag("DEFAULT", "l3_ha"),
)
def keepalived_ipv6_support(host: CheckedHost) -> str:
    """keepalived can set an IPv6 address and default route."""
    with _prepared(host) as keepalived:
        keepalived.configure("2001:db8::10/64", f"::/0 via {_GATEWAY} dev {_LINK}")
        with keepalived.running():
            keepalived.expect(lambda: keepalived.has("2001:db8::10"), "it set no IPv6 address")
            keepalived.expect(keepalived.has_default_route, "it set no IPv6 default route")
    return "it set an IPv6 address and default route"


@upstream_probe(
    *_MAKES,
    why="Otherwise a floating IP that moves to an HA router fails until ARP caches expire.",
    fix="Install keepalived 1.2.20 or later.",
    when=on_request,
)
def keepalived_garp_on_sighup_support(host: CheckedHost) -> str:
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
            host.deadline.until(lambda: keepalived.has(added), "keepalived to reload")
            keepalived.expect(announced, "it sent no gratuitous ARP for an address added on SIGHUP")
    return "it sent a gratuitous ARP for an address added on SIGHUP"
