"""The nodes of the cloud lab, as a test in the client sees them."""

import os
import re
import signal
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests import system

SCRIPT = Path(__file__).with_name("cloud.sh")
DRIVER = os.environ.get("LAB_DRIVER", "ovs")
PROFILE = os.environ.get("LAB_PROFILE", "production")
# The service that must do its work before a port becomes ACTIVE.
L2_AGENT = {"ovs": "neutron-openvswitch-agent", "ovn": "ovn-controller"}[DRIVER]


@dataclass(frozen=True)
class CloudNode:
    name: str

    @property
    def prefix(self):
        """Put this before a command to run it on the node."""
        return [SCRIPT, "exec", self.name]

    def sh(self, command, *arguments):
        return system.sh(*self.prefix, *command.split(), *arguments)

    def neutop(self, *arguments, **options):
        return system.neutop(*arguments, prefix=self.prefix, **options)

    def neutop_with_api(self, *arguments, **options):
        """With the client's credentials, as an operator who has sourced an openrc."""
        shared = Path("/run/tmp/clouds.yaml")
        shared.write_text(Path(os.environ["OS_CLIENT_CONFIG_FILE"]).read_text())
        variables = f"OS_CLIENT_CONFIG_FILE={shared}", f"OS_CLOUD={os.environ['OS_CLOUD']}"
        return system.neutop(*arguments, prefix=[*self.prefix, "env", *variables], **options)

    def show(self, view, *arguments, **options):
        return system.show(view, *arguments, prefix=self.prefix, **options)

    def config_dir(self, service):
        """The container's /etc/PROJECT. The node itself cannot see this path."""
        return Path(os.environ["LAB_DIR"], "etc", self.name, service)

    def log(self, service):
        """The text of the service's log. The node itself cannot see this file."""
        return Path(os.environ["LAB_DIR"], "log", self.name, service, f"{service}.log").read_text()

    def pid(self, service):
        """The service's main process, as the client numbers it."""
        init = Path(f"/run/{self.name}.pid").read_text().strip()
        number = Path(f"/proc/{init}/root/run/{service}.pid").read_text().strip()
        (supervisor,) = (pid for pid in _children(init) if _numbers(pid)[1] == number)
        (unshare,) = _children(supervisor)
        (tini,) = _children(unshare)
        return int(_children(tini)[0])

    def start(self, service):
        """Returns when the process has been started. It may not be ready yet."""
        system.sh(SCRIPT, "start", self.name, service)

    def stop(self, service):
        system.sh(SCRIPT, "stop", self.name, service)

    @contextmanager
    def stopped(self, service):
        self.stop(service)
        try:
            yield
        finally:
            self.start(service)

    @contextmanager
    def frozen(self, service):
        pid = self.pid(service)
        os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(pid, signal.SIGCONT)


def _children(pid):
    return system.sh("pgrep --parent", pid).split()


def _numbers(pid):
    """The number of a process in the client, on its node, and in its container if it has one."""
    return re.search(r"NSpid:(.*)", Path(f"/proc/{pid}/status").read_text())[1].split()


NODES = {name: CloudNode(name) for name in ("node1", "node2")}
