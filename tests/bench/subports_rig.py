"""A fresh trunk for each case of the subports benchmark, and the quickest way to remove it."""

import os
import signal
from pathlib import Path

from tests.lab import cloud as lab
from tests.system import sh, wait_for

NAME = "bench-subports"
_OURS = f"select id from ports where name like '{NAME}-%'"
_RESET = f"""
    delete from subports where port_id in ({_OURS});
    delete from ml2_port_binding_levels where port_id in ({_OURS});
    update ml2_port_bindings set host = '', vif_type = 'unbound', vif_details = ''
        where port_id in ({_OURS});
    update ports set status = 'DOWN', device_owner = '', device_id = '' where name like '{NAME}-%';
    delete from trunks where name like '{NAME}-%';
"""


class Rig:
    """Ports are unbound in the database and used again: the API would take longer to delete and
    make them than the case takes. Their network has no DHCP and no port security."""

    def __init__(self):
        self.cloud = lab.Cloud()
        self.api = self.cloud.api
        self.network = self.api.find_network(NAME)
        if self.network:  # An earlier run may have been stopped halfway.
            self.end(restart=bool(self._bridges()))
        else:
            self.network = self.api.create_network(name=NAME, is_port_security_enabled=False)
            self.api.create_subnet(
                network_id=self.network.id, cidr="10.64.0.0/18", ip_version=4, is_dhcp_enabled=False
            )
        self.pool = self._ids(f"name like '{NAME}-pool-%'")

    def _ids(self, condition):
        return sh("mariadb -N neutron -e", f"select id from ports where {condition}").split()

    def begin(self, ports):
        while (missing := ports - len(self.pool)) > 0:
            made = self.cloud.ports(f"{NAME}-pool", self.network, min(missing, 64))
            self.pool += [port.id for port in made]
        self.parent = self.cloud.port(f"{NAME}-parent", self.network)
        self.trunk = self.cloud.trunk(f"{NAME}-{self.parent.id[:8]}", self.parent, [])

    def boot(self, wait=True):
        self.cloud.plug(self.parent, wait=wait)

    def attach(self, start, stop):
        listed = [
            {"port_id": self.pool[n], "segmentation_type": "vlan", "segmentation_id": n + 1}
            for n in range(start, stop)
        ]
        path = f"/trunks/{self.trunk.id}/add_subports"
        self.api.put(path, json={"sub_ports": listed}, raise_exc=True)

    def listing(self, count):
        path = Path("/run/subports-bench.csv")
        path.write_text("\n".join(["port", *self.pool[:count]]))
        return path

    def all_active(self, count):
        """From the database, so that asking does not slow the server."""
        mine = f"select port_id from subports where trunk_id = '{self.trunk.id}'"
        return len(self._ids(f"status = 'ACTIVE' and id in ({mine})")) == count

    def _bridges(self):
        query = f"select id from trunks where name like '{NAME}-%'"
        ours = {f"tbr-{id[:10]}" for id in sh("mariadb -N neutron -e", query).split()}
        return ours & set(sh("ovs-vsctl list-br").split())

    def end(self, *, restart, server=False):
        """An agent takes longer to report many ports gone than to start again. After a timeout,
        the server may still be binding ports that the next case needs unbound."""
        if restart:
            os.killpg(int(Path("/run/ovs-agent.pid").read_text()), signal.SIGKILL)
        if server:
            os.killpg(int(Path("/run/rpc.pid").read_text()), signal.SIGKILL)
            lab.restart("rpc")
        for bridge in self._bridges():
            names = sh("ovs-vsctl list-ports", bridge).split()
            peers = [f"{name[:2]}i{name[3:]}" for name in names if name[:4] in ("spt-", "tpt-")]
            removals = " ".join(f"-- --if-exists del-port {peer}" for peer in peers)
            sh(f"ovs-vsctl del-br {bridge} {removals}")
            for tap in (name for name in names if name.startswith("tap")):
                sh("ip link del", tap)
        if not restart:
            wait_for(lambda: not self._ids(f"status != 'DOWN' and name like '{NAME}-%'"), 120, 0.3)
        sh("mariadb neutron -e", _RESET)
        if restart:
            log = lab.lab_file("log/ovs-agent.log")
            offset = log.stat().st_size
            lab.restart("ovs-agent")
            wait_for(lambda: b"iteration:0 completed" in log.read_bytes()[offset:], 180, 0.3)
