"""A small cloud with real traffic: two networks behind a router, with a floating IP.

    web, peer, far (on the second node) ── front ── edge ── back ── db
                                                     └──── public

Each guest has a security group of its own, which allows ICMP and TCP 80.
"""

import json
import os
from functools import cached_property

from tests.packets import guests, probes
from tests.system import wait_for

OVN = os.environ.get("LAB_DRIVER") == "ovn"
OUTSIDE = "203.0.113.1"
"""The cloud lab's client, which is also the gateway of the external network."""
OUTSIDE_PATH = "/proc/self/ns/net"


class Site:
    def __init__(self, cloud, nodes, name, number):
        """``number`` chooses its addresses."""
        self.cloud, self.api, self.nodes, self.name = cloud, cloud.api, nodes, name
        self.node, self.number = nodes[0], number
        self.guests, self.groups, self.networks, self.routers = [], {}, [], []
        self.trunks, self.floating_ips = [], []

    def _enable_other_dhcp_agents(self, is_up):
        """An agent that loses a network while it sets it up can keep serving it."""
        for node in () if OVN else self.nodes[1:]:
            for agent in self.api.agents(host=node.name, binary="neutron-dhcp-agent"):
                self.api.update_agent(agent, admin_state_up=is_up)

    def build(self):
        self._enable_other_dhcp_agents(False)
        self.front, self.back = self.network("front"), self.network("back")
        self.edge = self.router("edge", self.front, self.back, gateway=len(self.nodes) > 1)
        self.web, self.peer = self.guest("web", self.front), self.guest("peer", self.front)
        self.db = self.guest("db", self.back)
        if len(self.nodes) > 1:
            self.far = self.guest("far", self.front, self.nodes[1])
            self.floating = self.floating_ip(self.web)
        self.wait()
        until(lambda: probes.ping(self.web.path, self.db.ip))
        return self

    def network(self, name):
        count = len(self.networks)
        cidrs = f"10.{self.number}.{count}.0/24", f"fd00:{self.number}:{count + 1}::/64"
        self.networks.append(self.cloud.network(f"{self.name}-{name}", *cidrs))
        if not OVN:
            until(lambda: self._move_here("dhcp", "network", self.networks[-1].id))
        return self.networks[-1]

    def _move_here(self, kind, resource, id):
        """True once only the first node's agent has it. The scheduler may undo a move."""
        agents = self.api.get(f"/{resource}s/{id}/{kind}-agents").json()["agents"]
        for agent in (each for each in agents if each["host"] != self.node.name):
            self.api.delete(f"/agents/{agent['id']}/{kind}-{resource}s/{id}")
        if self.node.name not in (each["host"] for each in agents):
            own = next(self.api.agents(host=self.node.name, binary=f"neutron-{kind}-agent"))
            self.api.post(f"/agents/{own.id}/{kind}-{resource}s", json={f"{resource}_id": id})
        return [each["host"] for each in agents] == [self.node.name]

    def _behind_own_router(self, name, **attributes):
        """A guest whose network and router are on the first node only."""
        network = self.network(name)
        router = self.router(name, network, **attributes)
        if not OVN:
            until(lambda: self._move_here("l3", "router", router.id))
        guest = self.guest(name, network)
        guest.router = router
        self.wait()
        return guest

    @cached_property
    def other(self):
        """Behind a second router, which is not distributed, and with a floating IP."""
        kind = {} if OVN else {"is_distributed": False}
        guest = self._behind_own_router("other", gateway=True, **kind)
        guest.floating = self.floating_ip(guest)
        return guest

    @cached_property
    def beside_other(self):
        """Behind the same router, on its gateway's node, and with no floating IP."""
        network, node = self.api.get_network(self.other.port.network_id), self.node
        if OVN:
            name = f"name=neutron-{self.other.router.id}"
            (row,) = until(lambda: self.node.show("routers", "--filter", name))
            node = node if row["state"].startswith("here") else self.nodes[1]
        guest = self.guest("beside", network, node)
        self.wait()
        return guest

    @cached_property
    def behind_ha(self):
        return self._behind_own_router("ha", is_distributed=False, is_ha=True)

    @cached_property
    def alone(self):
        """On a network with no router, and no port on another node."""
        guest = self.guest("alone", self.network("alone"))
        self.wait()
        return guest

    @cached_property
    def trunked(self):
        """The guest on a trunk's parent port, and the subport, which has VLAN 100."""
        made = self.trunk("trunk", self.front, self.back)
        self.cloud.wait_active(made[0].port, made[1], timeout=300)
        until(lambda: self.api.get_trunk(self.trunks[-1].id).status == "ACTIVE")
        return made

    def router(self, name, *networks, **attributes):
        self.routers.append(self.cloud.router(f"{self.name}-{name}", *networks, **attributes))
        return self.routers[-1]

    def port(self, name, network, **attributes):
        group = self.api.create_security_group(name=f"{self.name}-{name}-group")
        port = self.cloud.port(
            f"{self.name}-{name}", network, security_group_ids=[group.id], **attributes
        )
        self.groups[port.id] = group
        wanted = [
            {"ethertype": "IPv4", "protocol": "icmp"},
            {"ethertype": "IPv6", "protocol": "ipv6-icmp"},
            {"ethertype": "IPv4", "protocol": "tcp", "port_range_min": 80, "port_range_max": 80},
        ]
        self.add_rules(port, [{"direction": "ingress", **rule} for rule in wanted])
        return port

    def add_rules(self, port, rules):
        rules = [{"security_group_id": self.groups[port.id].id, **rule} for rule in rules]
        return list(self.api.create_security_group_rules(rules)) if rules else []

    def guest(self, name, network, node=None, **attributes):
        return self.plug(self.port(name, network, **attributes), node)

    def plug(self, port, node=None):
        self.guests.append(guests.plug(self.cloud, node or self.node, port))
        return self.guests[-1]

    def trunk(self, name, network, subport_network, vlan=100):
        """The guest on the parent port, and the subport."""
        parent, child = self.port(name, network), self.port(f"{name}-sub", subport_network)
        self.trunks.append(self.cloud.trunk(f"{self.name}-{name}", parent, [child], vlan))
        return self.plug(parent), child

    def floating_ip(self, guest):
        public = self.api.find_network("public")
        made = self.api.create_ip(
            floating_network_id=public.id, port_id=guest.id, fixed_ip_address=guest.ip
        )
        self.floating_ips.append(made)
        return made.floating_ip_address

    def wait(self):
        self.cloud.wait_active(*(guest.port for guest in self.guests), timeout=300)

    def remove(self):
        for each in self.floating_ips:
            self.api.delete_ip(each)
        for guest in reversed(self.guests):
            guests.unplug(guest)
        for trunk in self.trunks:
            self.api.update_port(trunk.port_id, binding_host_id="", device_owner="", device_id="")
            self.api.delete_trunk(trunk)
        for port_id in {*self.groups, *(guest.id for guest in self.guests)}:
            self.api.delete_port(port_id)
        for group in self.groups.values():
            self.api.delete_security_group(group)
        for router in self.routers:
            for port in self.api.ports(device_id=router.id):
                if "interface" in port.device_owner and not port.name.startswith("HA port"):
                    self.api.remove_interface_from_router(router, port=port.id)
            self.api.delete_router(router)
        for network in self.networks:
            self.api.delete_network(network)
        self._enable_other_dhcp_agents(True)


def until(condition, timeout=90):
    return wait_for(condition, timeout, every=0.3)


def trace(node, *arguments, api=False):
    """The JSON of ``neutop trace``, after a check that the exit status agrees with it."""
    run = node.neutop_with_api if api else node.neutop
    done = run("trace", *arguments, "--json", expect=(0, 1))
    answer = json.loads(done.stdout)
    assert done.returncode == (answer["result"] not in ("delivered", "leaves")), answer
    return answer
