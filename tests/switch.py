"""A real ovsdb-server, and if wanted a real ovs-vswitchd, in a directory of their own."""

import json
import os
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

from neutop.node.clients.ovsdb.framing import Framer
from tests.system import sh, wait_for

SCHEMA = "/usr/share/openvswitch/vswitch.ovsschema"
DATAPATH = os.environ.get("TEST_DATAPATH", "netdev")
"""./dev kernel makes it system."""


def accepts(path):
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(path)) == 0


def vm_port(number):
    """Its id, its device's name and its MAC."""
    port_id = str(uuid.uuid5(uuid.NAMESPACE_OID, f"port {number}"))
    return port_id, f"tap{port_id[:11]}", "fa:16:3e:" + number.to_bytes(3, "big").hex(":")


class Switch:
    def __init__(self, directory=None, schema=SCHEMA):
        self.directory = Path(directory or tempfile.mkdtemp(dir="/run"))
        self.socket = self.directory / "db.sock"
        self.remote = f"unix:{self.socket}"
        self.database = self.directory / "conf.db"
        self.server = self.vswitchd = None
        self._environment = os.environ | {"OVS_RUNDIR": str(self.directory)}
        sh("ovsdb-tool create", self.database, schema)

    def _spawn(self, *command):
        return subprocess.Popen([*command, "--pidfile", "-vconsole:off"], env=self._environment)

    def start(self, *options):
        self.server = self._spawn(
            "ovsdb-server", self.database, f"--remote=p{self.remote}", *options
        )
        wait_for(lambda: accepts(self.socket))
        return self

    def start_vswitchd(self, *options):
        self.vsctl("init")
        self.vswitchd = self._spawn("ovs-vswitchd", self.remote, *options)
        return self

    def stop_server(self):
        self.server.kill()
        self.server.wait()

    def close(self):
        if self.vswitchd and self.vswitchd.poll() is None:
            # Only a clean exit takes the userspace datapath's tap devices away.
            control = self.directory / f"ovs-vswitchd.{self.vswitchd.pid}.ctl"
            subprocess.run(["ovs-appctl", "-T", "10", "-t", control, "exit", "--cleanup"])
            self.vswitchd.wait(20)
        self.stop_server()
        for leftover in self.directory.glob("*"):
            leftover.unlink()

    def vsctl(self, command, *arguments):
        wait = "" if self.vswitchd else "--no-wait"
        return sh(f"ovs-vsctl --db={self.remote} --timeout=60 {wait} {command}", *arguments)

    def appctl(self, *command):
        return sh(
            "ovs-appctl -t", self.directory / f"ovs-vswitchd.{self.vswitchd.pid}.ctl", *command
        )

    def add_bridge(self, name):
        self.vsctl(f"add-br {name} -- set Bridge {name} datapath_type={DATAPATH}")

    def transact(self, *operations):
        """Raw, for more rows than a command line can hold."""
        request = {"id": 0, "method": "transact", "params": ["Open_vSwitch", *operations]}
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(self.socket))
            connection.sendall(json.dumps(request).encode())
            framer, replies = Framer(), []
            while not replies:
                replies = framer.feed(connection.recv(1 << 20))
        errors = [each for each in replies[0]["result"] if each and "error" in each]
        assert not errors, errors
        return replies[0]["result"]

    def add_vm_ports(self, bridge, numbers):
        """As os-vif, the agent and ovs-vswitchd leave them."""
        operations = []
        for n in numbers:
            port_id, name, mac = vm_port(n)
            ids = {"iface-id": port_id, "iface-status": "active", "attached-mac": mac}
            ids["vm-uuid"] = str(uuid.uuid5(uuid.NAMESPACE_OID, f"vm {n}"))
            interface = {"name": name, "ofport": n + 1, "link_state": "up"}
            interface["external_ids"] = ["map", list(ids.items())]
            port = {"name": name, "tag": n % 4000 + 1, "interfaces": ["named-uuid", f"i{n}"]}
            operations += [
                {"op": "insert", "table": "Interface", "uuid-name": f"i{n}", "row": interface},
                {"op": "insert", "table": "Port", "uuid-name": f"p{n}", "row": port},
            ]
        added = ["ports", "insert", ["set", [["named-uuid", f"p{n}"] for n in numbers]]]
        where = [["name", "==", bridge]]
        self.transact(
            *operations, {"op": "mutate", "table": "Bridge", "where": where, "mutations": [added]}
        )
