"""OVN's real databases and daemons, of either release, where neutop looks for them."""

import os
import platform
import shutil
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.switch import DATAPATH, Switch, accepts
from tests.system import sh, wait_for

OLD, NEW = RELEASES = "23.03", "25.03"
"""One on each side of incremental load balancers. ./dev installs both."""
RUN = Path("/run/ovn")


@contextmanager
def frozen(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def plug(switch, port_id):
    """As os-vif does, but with an interface that goes away with its switch."""
    tap, ids = (
        f"tap{port_id[:11]}",
        (f"external_ids:{k}={port_id}" for k in ("iface-id", "vm-uuid")),
    )
    switch.vsctl(f"add-port br-int {tap} -- set Interface {tap} type=internal", *ids)
    return tap


class _FarSwitch(Switch):
    def __init__(self, namespace):
        super().__init__()
        self.prefix = "nsenter", f"--net=/run/netns/{namespace}"

    def _spawn(self, *command):
        return super()._spawn(*self.prefix, *command)


class Ovn:
    def __init__(self, release=OLD):
        self.release, self.processes = release, {}
        self.root = Path("/" if release == OLD else os.environ["NEW_OVN"])
        self.nb, self.sb = (f"unix:{RUN}/ovn{side}_db.sock" for side in ("nb", "sb"))
        RUN.mkdir(exist_ok=True)

    def program(self, name):
        """The newer release runs on its own C library, through that library's loader."""
        path = next(filter(Path.exists, (self.root / d / name for d in ("usr/bin", "usr/sbin"))))
        if self.release == OLD:
            return [path]
        libraries = self.root / f"usr/lib/{platform.machine()}-linux-gnu"
        return [next(libraries.glob("ld-linux*")), "--library-path", libraries, path]

    def run(self, name, *arguments):
        return sh(*self.program(name), *arguments)

    def spawn(self, label, name, *arguments, prefix=()):
        logging = "-vconsole:off", f"--log-file={RUN}/{label}.log"
        command = [*prefix, *self.program(name), *logging, *arguments]
        self.processes[label] = subprocess.Popen(command)
        return self.processes[label]

    def schema(self, side):
        return self.root / f"usr/share/ovn/ovn-{side}.ovsschema"

    def start_database(self, side, *options):
        database, socket = RUN / f"ovn{side}_db.db", RUN / f"ovn{side}_db.sock"
        if not database.exists():
            self.run("ovsdb-tool", "create", database, self.schema(side))
        listen = f"--remote=punix:{socket}", f"--unixctl={RUN}/ovn{side}_db.ctl"
        self.spawn(side, "ovsdb-server", database, *listen, *options)
        wait_for(lambda: accepts(socket))
        self.run(f"ovn-{side}ctl", "init")

    def start_daemon(self, name, *options):
        process = self.spawn(name, name, f"--pidfile={RUN}/{name}.pid", *options)
        wait_for(lambda: accepts(RUN / f"{name}.{process.pid}.ctl"))

    def start(self):
        """The central part: both databases and northd."""
        for side in "nb", "sb":
            self.start_database(side)
        self.start_daemon("ovn-northd")
        self.nbctl("--wait=sb sync")
        return self

    def start_controller(self, switch, chassis="node-1"):
        """``switch`` has a running ovs-vswitchd."""
        self._enrol(switch, chassis, "198.51.100.1")
        self.start_daemon("ovn-controller", switch.remote)
        self.sbctl(f"wait-until Chassis {chassis}")
        return self

    @contextmanager
    def second_chassis(self, namespace, chassis="node-2"):
        """Another host's switch and controller, whose sockets are out of neutop's sight."""
        switch = _FarSwitch(namespace).start().start_vswitchd()
        try:
            self._enrol(switch, chassis, "198.51.100.2")
            places = (f"{name}_RUNDIR={switch.directory}" for name in ("OVS", "OVN"))
            self.spawn(
                chassis, "ovn-controller", switch.remote, prefix=[*switch.prefix, "env", *places]
            )
            self.sbctl(f"wait-until Chassis {chassis}")
            switch.vsctl("wait-until Bridge br-int")
            yield switch
        finally:
            self.stop(chassis)
            switch.close()

    def _enrol(self, switch, chassis, address):
        settings = {
            "system-id": chassis,
            "hostname": chassis,
            "ovn-remote": self.sb,
            "ovn-bridge-datapath-type": DATAPATH,
            "ovn-encap-type": "geneve",
            "ovn-encap-ip": address,
        }
        switch.vsctl("set open .", *(f"external_ids:{k}={v}" for k, v in settings.items()))

    def nbctl(self, command, *arguments):
        return self.run("ovn-nbctl", "--timeout=120", *command.split(), *arguments)

    def sbctl(self, command, *arguments):
        return self.run("ovn-sbctl", "--timeout=120", *command.split(), *arguments)

    def appctl(self, daemon, *command):
        return self.run("ovn-appctl", "-t", daemon, *command)

    def frozen(self, label):
        return frozen(self.processes[label])

    def stop(self, label):
        process = self.processes.pop(label)
        process.kill()
        process.wait()

    def close(self):
        for label in list(self.processes):
            self.stop(label)
        shutil.rmtree(RUN)
