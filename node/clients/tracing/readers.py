"""All that one trace reads. Each part connects when it is first used."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from glob import escape, glob

from neutop.node.clients import libvirt
from neutop.node.clients.discovery import Discovery
from neutop.node.clients.processes.states import state_of
from neutop.node.clients.tracing import dnsmasq
from neutop.node.clients.tracing.cloud import CloudReader
from neutop.node.clients.tracing.kernel import KernelReader
from neutop.node.clients.tracing.southbound import SouthboundReader
from neutop.node.clients.tracing.switch import SwitchReader
from neutop.node.clients.unixctl import open_control
from neutop.node.common import symlinks
from neutop.node.common.deadline import Deadline
from neutop.node.common.debug_log import ignored
from neutop.node.common.errors import Unavailable
from neutop.node.model.timeline import Guest


class Readers:
    def __init__(
        self, discovery: Discovery, deadline: Deadline, stack: ExitStack, cloud: CloudReader
    ) -> None:
        self.discovery = discovery
        self.switch = SwitchReader(discovery, deadline, stack)
        self.kernel = KernelReader(deadline)
        self.southbound = SouthboundReader(discovery, deadline, stack)
        self.cloud = cloud
        self._dhcp: dict[str, dnsmasq.DhcpFiles | None] = {}
        self._server_names: set[str] = set()

    def dhcp_files(self, network_id: str) -> dnsmasq.DhcpFiles | None:
        if network_id not in self._dhcp:
            here = f"qdhcp-{network_id}" in self.kernel.names
            self._dhcp[network_id] = dnsmasq.read(self.discovery, network_id) if here else None
        return self._dhcp[network_id]

    def names(self) -> set[str]:
        """Every name of a Neutron object, a server or a host that has been read."""
        return (self.cloud.names() | self.southbound.names() | self._server_names) - {""}

    def daemon_state(self, name: str) -> str:
        """The kernel's letter, or nothing if it does not run."""
        daemon = self.discovery.daemon(name)
        return state_of(daemon.process.pid) if daemon else ""

    def ask(self, daemon: str, command: str) -> str:
        """The answer on an OVN daemon's control socket. Empty if it is not here, or is busy."""
        with ignored(Unavailable), closing(open_control(self.discovery, daemon)) as control:
            return str(control.call(command, deadline=Deadline(0.3))).strip()
        return ""

    @cached_property
    def _domains(self) -> list[str]:
        daemon = self.discovery.daemon("virtqemud") or self.discovery.daemon("libvirtd")
        directory = daemon.process.path(libvirt.RUNNING) if daemon else libvirt.RUNNING
        found = []
        for path in glob(f"{escape(directory)}/*.xml"):
            with ignored(OSError), open(path, errors="replace", opener=symlinks.opener) as file:
                found.append(file.read(libvirt.LARGEST))
        return found

    def servers(self, word: str) -> list[Guest]:
        """The running servers whose XML has this text."""
        texts = (text for text in self._domains if word in text)
        found = [each for text in texts if (each := libvirt.guest_in(text, 0, states_known=True))]
        self._server_names.update(guest.name for guest in found)
        return found


@contextmanager
def reading(discovery: Discovery, timeout: float, cloud: CloudReader) -> Iterator[Readers]:
    """Raises Unavailable if the switch cannot be reached."""
    with ExitStack() as stack:
        yield Readers(discovery, Deadline(timeout), stack, cloud)
