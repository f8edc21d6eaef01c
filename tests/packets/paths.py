"""A real probe together with the ``neutop trace`` that asks the same question."""

from collections.abc import Callable
from dataclasses import dataclass

from tests.packets import probes
from tests.packets.site import OUTSIDE, OUTSIDE_PATH, trace
from tests.system import sh


@dataclass
class Path:
    node: object
    arguments: tuple
    works: Callable[[], object]

    def trace(self, **options):
        return trace(self.node, *self.arguments, **options)


def _fresh(guest, probe):
    """A guest that remembers a MAC would hide a fault that stops only ARP."""

    def run():
        with probes.inside(guest.path):
            sh("ip neigh flush dev eth0")
        return probe()

    return run


def ping(guest, ip, size=None, source=None):
    options = [*(["--size", size] if size else []), *(["--source-ip", source] if source else [])]
    probe = _fresh(guest, lambda: probes.ping(guest.path, ip, size, source))
    return Path(guest.node, (guest.id, ip, *options), probe)


def connect(guest, server, ip, port, protocol="tcp"):
    send = getattr(probes, protocol)
    probe = _fresh(guest, lambda: send(guest.path, server.path, ip, port))
    return Path(guest.node, (guest.id, ip, f"--{protocol}", port), probe)


def dhcp(guest, port=None, vlan=None):
    port = port or guest.port
    return Path(
        guest.node, (port.id, "--dhcp"), lambda: probes.dhcp(guest.path, port.mac_address, vlan)
    )


def from_outside(guest, floating):
    def probe():
        sh("ip neigh flush dev external")
        return probes.tcp(OUTSIDE_PATH, guest.path, floating, 80)

    return Path(guest.node, (OUTSIDE, floating, "--tcp", 80), probe)


def metadata(guest, namespace):
    """Nothing is sent to the metadata address. The proxy's listener is the judge."""
    listeners = f"ip netns exec {namespace} ss -Hltn"
    return Path(guest.node, (guest.id, "metadata"), lambda: guest.node.sh(listeners).strip())
