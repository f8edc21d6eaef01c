"""A large node: ports in a real ovsdb-server, and namespaces full of neighbours."""

import itertools
import random
import threading
import time
from contextlib import contextmanager

from tests.switch import Switch, vm_port
from tests.system import sh

NEIGHBOURS_EACH = 250


class LargeNode:
    def __init__(self, ports):
        """With a namespace for each 50 ports, and so five neighbours for each port."""
        self.ports, self.namespaces = ports, [f"qrouter-busy-{n}" for n in range(ports // 50)]
        self.switch = Switch().start()
        self.switch.vsctl("init -- add-br br-int")
        self.switch.add_vm_ports("br-int", range(ports))
        self.uuids = {
            row["name"]: row["_uuid"]
            for row in self.switch.transact(
                {"op": "select", "table": "Port", "where": [], "columns": ["name", "_uuid"]}
            )[0]["rows"]
        }
        for number, name in enumerate(self.namespaces):
            make_namespace(name, number)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        sh("ip -batch -", stdin="".join(f"netns del {name}\n" for name in self.namespaces))
        self.switch.close()

    def __str__(self):
        count = len(self.namespaces)
        return f"{self.ports:,} ports, {count} namespaces, {count * NEIGHBOURS_EACH:,} neighbours"

    def retag(self, name, tag):
        where = [["_uuid", "==", self.uuids[name]]]
        self.switch.transact({"op": "update", "table": "Port", "where": where, "row": {"tag": tag}})

    @contextmanager
    def changing(self, a_second, spared=""):
        """Retags ports at random, each in a transaction of its own. Gives the rate reached."""
        stop, rng, made = threading.Event(), random.Random(1), []
        names = [name for n in range(self.ports) if (name := vm_port(n)[1]) != spared]

        def change():
            began = time.monotonic()
            for count in itertools.count():
                if stop.wait(began + count / a_second - time.monotonic()):
                    return made.append(count / (time.monotonic() - began))
                self.retag(rng.choice(names), rng.randrange(1, 1000))
            return None

        thread = threading.Thread(target=change)
        thread.start()
        try:
            yield made
        finally:
            stop.set()
            thread.join()


def make_namespace(name, number):
    sh("ip netns add", name)
    sh(f"ip netns exec {name} sysctl -qw net.ipv4.ip_forward=1")
    lines = ["link add qr-0 up type veth peer name peer0", "link set peer0 up"]
    lines += [f"address add 10.{number >> 8 & 255}.{number & 255}.1/24 dev qr-0"]
    lines += [
        f"neigh add 10.{number >> 8 & 255}.{number & 255}.{n + 2} dev qr-0"
        f" lladdr fa:16:3e:{number >> 8 & 255:x}:{number & 255:x}:{n:x}"
        for n in range(NEIGHBOURS_EACH)
    ]
    sh(f"ip -n {name} -batch -", stdin="\n".join(lines) + "\n")


@contextmanager
def in_neutron(cloud, ports):
    """The same ports and routers in the lab's Neutron. Its API would take 20 minutes for that."""
    network = cloud.api.create_network(name="busy")
    subnet = cloud.api.create_subnet(
        network_id=network.id, cidr="10.200.0.0/16", ip_version=4, is_dhcp_enabled=False
    )
    first, rows = 10_000_000, [(n, *vm_port(n)) for n in range(ports)]
    routers = {f"busy-{n}": first - 1 - n for n in range(ports // 50)}
    tables = {
        "standardattributes (id, resource_type, description)": (
            *((first + n, "ports", "") for n, *_ in rows),
            *((number, "routers", "") for number in routers.values()),
        ),
        "routers (id, name, standard_attr_id, project_id, admin_state_up, status)": (
            (i, i, number, network.project_id, 1, "ACTIVE") for i, number in routers.items()
        ),
        "router_extra_attributes (router_id, distributed)": ((i, 0) for i in routers),
        "ports (id, name, mac_address, standard_attr_id, network_id, project_id, admin_state_up,"
        " status, device_id, device_owner)": (
            (i, f"vm-{n}", mac, first + n, network.id, network.project_id, 1, "ACTIVE", i,
             "compute:nova")
            for n, i, _, mac in rows
        ),
        "ml2_port_bindings (port_id, host, vif_type)": ((i, "lab", "ovs") for _, i, *_ in rows),
        "ipallocations (port_id, ip_address, subnet_id, network_id)": (
            (i, f"10.200.{(n >> 8) + 1}.{n & 255}", subnet.id, network.id)
            for n, i, *_ in rows
        ),
    }  # fmt: skip
    for table, values in tables.items():
        sh("mariadb neutron", stdin=f"insert into {table} values {','.join(map(repr, values))}")
    try:
        yield
    finally:
        span = f"id between {first - len(routers)} and {first + ports - 1}"
        sh("mariadb neutron", stdin=f"delete from standardattributes where {span}")
        cloud.api.delete_network(network)
