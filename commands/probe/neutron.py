"""A scratch network made through Neutron's API, with ports bound to this node as Nova's are."""

from collections.abc import Sequence

from neutop.commands.probe.control_plane import MARK, SUBNET, Pause, ProbePort
from neutop.node.clients.neutron.client import Json, Neutron, ignoring
from neutop.node.common.deadline import Deadline
from neutop.node.common.errors import Unavailable
from neutop.node.common.options import Options

_OWNER = "neutop:probe"
_GROUPS = "security-groups"
_POLL = 0.1
_LEAST_TIMEOUT = 30


class Cloud:
    def __init__(self, options: Options, host: str, bridge: str, timeout: float) -> None:
        self._api = Neutron(options, max(timeout, _LEAST_TIMEOUT))
        self._host, self._bridge, self._timeout = host, bridge, timeout
        self._mark = {"name": f"{MARK}-{host}", "description": "Scratch, made by neutop probe"}
        self.scratch = f"network and security group {self._mark['name']} at {self._api.endpoint}"
        self._port: Json = {"name": MARK, "device_owner": _OWNER, "binding:host_id": host}

    def identity(self) -> str:
        return f"the API at {self._api.endpoint}"

    def has_limited_view(self) -> bool:
        with ignoring(403):
            with ignoring(404):
                self._api.request("GET", "/quotas")  # Only an admin may list every project's.
            return False
        return True

    def _create(self, resource: str, **attributes: object) -> str:
        key = resource.removesuffix("s").replace("-", "_")
        return str(self._api.request("POST", f"/{resource}", json={key: attributes})[key]["id"])

    def prepare(self) -> None:
        network = self._port["network_id"] = self._create("networks", **self._mark)
        isolated = {"enable_dhcp": False, "gateway_ip": None}
        self._create("subnets", network_id=network, cidr=str(SUBNET), ip_version=4, **isolated)
        # In the project's default group, each new port would disturb the firewalls of its VMs.
        with ignoring(404):  # The cloud may have no security groups.
            group = self._create(_GROUPS, **self._mark)
            self._port["security_groups"] = [group]
            pings = {"direction": "ingress", "protocol": "icmp", "remote_ip_prefix": str(SUBNET)}
            self._create("security-group-rules", security_group_id=group, **pings)

    def add(self, count: int) -> list[ProbePort]:
        made = self._api.create("ports", [self._port] * count)
        if any(port.get("binding:vif_type") in (None, "binding_failed") for port in made):
            remedy = "Check that its agent is alive, and that the config's host is its name."
            raise Unavailable(f"Neutron cannot bind a port to {self._host}", remedy)
        return [
            ProbePort(
                port["id"],
                port["mac_address"],
                port["fixed_ips"][0]["ip_address"],
                (port.get("binding:vif_details") or {}).get("bridge_name") or self._bridge,
            )
            for port in made
        ]

    def wait_until_up(self, ports: Sequence[ProbePort], pause: Pause) -> bool:
        waiting, deadline = {port.id for port in ports}, Deadline(self._timeout)
        while deadline.left:
            listed = self._api.list_by("ports", ("id", "status"), "id", waiting)
            waiting -= {port["id"] for port in listed if port["status"] == "ACTIVE"}
            if not waiting:
                return True
            pause(_POLL)
        return False

    def _marked(self) -> list[tuple[str, str]]:
        """Each one's resource and id, in the order in which they can be deleted."""
        networks = [each["id"] for each in self._api.list("networks", ["id"], **self._mark)]
        ports = self._api.list_by("ports", ["id"], "network_id", networks, device_owner=_OWNER)
        found = [*(("ports", port["id"]) for port in ports), *(("networks", n) for n in networks)]
        with ignoring(404):
            groups = self._api.request("GET", f"/{_GROUPS}", params={"fields": "id", **self._mark})
            found += [(_GROUPS, group["id"]) for group in groups["security_groups"]]
        return found

    def leftovers(self) -> list[str]:
        return [f"Neutron's {resource[:-1]} {id}" for resource, id in self._marked()]

    def remove(self) -> None:
        for resource, id in self._marked():
            with ignoring(404):  # It has been deleted already.
                self._api.request("DELETE", f"/{resource}/{id}")

    def close(self) -> None:
        """The API holds nothing between requests."""
