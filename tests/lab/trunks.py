"""Trunks for the subports tests. Everything made here has one name prefix, and is deleted."""

import json
import subprocess
import threading
import uuid
from contextlib import contextmanager

from tests.lab.cloud import frozen
from tests.system import NEUTOP, sh


class TrunkLab:
    def __init__(self, cloud):
        self.cloud, self.api, self.name = cloud, cloud.api, f"sp{uuid.uuid4().hex[:6]}"
        self._plugged = []
        self.home = self.network("home", "10.70.0.0/24")
        self.net = self.network("net", "10.71.0.0/24")

    def network(self, name, cidr, **attributes):
        made = self.api.create_network(
            name=f"{self.name}-{name}", is_port_security_enabled=False, **attributes
        )
        self.api.create_subnet(network_id=made.id, cidr=cidr, ip_version=4, is_dhcp_enabled=False)
        return made

    def port(self, name, network=None, **attributes):
        return self.cloud.port(f"{self.name}-{name}", network or self.net, **attributes)

    def trunk(self, name="t", subports=(), boot=True, **plugging):
        parent = self.port(f"parent-{name}", self.home)
        trunk = self.cloud.trunk(f"{self.name}-{name}", parent, subports)
        if boot:
            self.boot(trunk, **plugging)
        return trunk

    def boot(self, trunk, **plugging):
        self.plug(self.api.get_port(trunk.port_id), **plugging)

    def plug(self, port, wait=True, **plugging):
        self._plugged.append(self.cloud.plug(port, wait=False, **plugging))
        if wait:
            self.cloud.wait_active(port)

    def vlans(self, trunk):
        listed = self.api.get_trunk(trunk.id).sub_ports
        return {each["segmentation_id"]: each["port_id"] for each in listed}

    def wired(self, trunk):
        """As ovs-vsctl has it: {VLAN: the patch port's row id}."""
        names = sh("ovs-vsctl list-ports", f"tbr-{trunk.id[:10]}").split()
        rows = json.loads(sh("ovs-vsctl -f json --columns=name,tag,_uuid list Port"))["data"]
        return {tag: row[1] for name, tag, row in rows if name in names and name.startswith("spt-")}

    def assert_up(self, trunk, vlans):
        listed = self.vlans(trunk)
        assert sorted(listed) == sorted(self.wired(trunk)) == sorted(vlans)
        assert {port.status for port in self.api.ports(id=list(listed.values()))} == {"ACTIVE"}

    def inventory(self):
        """The names of its ports, networks and subnets, with any repeats."""
        return sorted(
            (kind, each["name"])
            for kind in ("ports", "networks", "subnets")
            for each in self.api.get(f"/{kind}?fields=name").json()[kind]
            if each["name"].startswith(self.name)
        )

    def clear(self):
        for port in self._plugged:
            self.cloud.unplug(port)
        for kind in "trunks", "ports", "networks":
            for each in self.api.get(f"/{kind}?fields=name&fields=id").json()[kind]:
                if each["name"].startswith(self.name):
                    self.api.delete(f"/{kind}/{each['id']}", raise_exc=True)


@contextmanager
def trunk_lab(cloud):
    lab = TrunkLab(cloud)
    try:
        yield lab
    finally:
        lab.clear()


@contextmanager
def started(*arguments):
    """neutop in the background, with all of its output on ``stdout``."""
    # A shell starts a background job with SIGINT ignored, and neutop would inherit that.
    command = ["env", "--default-signal", NEUTOP, *map(str, arguments), "--yes"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def slowed(service, times):
    """Stops and continues it, so that it takes that many times as long."""
    stop = threading.Event()

    def throttle():
        while not stop.wait(0.05):
            with frozen(service):
                stop.wait(0.05 * (times - 1))

    thread = threading.Thread(target=throttle)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
