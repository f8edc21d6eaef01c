"""What is missing on purpose looks like a fault. With credentials, the API tells them apart."""

import shlex

from neutop.node.backends.endpoints import ROUTER, Endpoint, Stop
from neutop.node.diagnosis.trace.path import Arrival, Path
from neutop.node.model.cloud import ROUTER_INTERFACE_OWNERS, SWITCH_VIF_TYPES
from neutop.node.model.packet import Packet
from neutop.node.model.remedy import Remedy


def check_neighbour(path: Path, network: str, ip: str, target: Endpoint | None) -> None:
    """Raises Stop if the port with this address is on no node's switch."""
    topology = path.topology
    if target and (target.interface or target.kind == ROUTER):
        return
    for row in topology.api_holders(network, ip):
        if row.get("device_owner") in ROUTER_INTERFACE_OWNERS:
            id = row.get("device_id", "")
            if topology.cloud.get("routers", id).get("admin_state_up") is False:
                place = f"router {topology.name_of('routers', id)}"
                remedy = Remedy(f"openstack router set --enable {shlex.quote(id)}")
                raise Stop(place, "router-missing", "it is administratively down", remedy)
        elif (
            target
            and target.port_id == row["id"]
            and row.get("binding:host_id") == topology.host
            and row.get("binding:vif_type") in SWITCH_VIF_TYPES
            and row.get("device_owner", "").startswith("compute:")
        ):
            text = "it is bound to this node, and has no interface on the switch"
            raise Stop(target.name, "link-down", text, Remedy("Start its VM, or reboot it hard."))


def check_untranslated(path: Path, sender: Endpoint, packet: Packet) -> None:
    """For a packet that leaves the node with the address that its sender gave it."""
    topology = path.topology
    id = "" if packet.is_ipv6 else topology.gateway_without_snat(sender, packet.source_mac)
    if not id:
        return
    place, router = f"router {topology.name_of('routers', id)}", topology.cloud.get("routers", id)
    wanted = (router.get("external_gateway_info") or {}).get("enable_snat")
    if wanted:
        text = f"it should translate {packet.source}, and has no SNAT rule for it"
        raise Stop(place, "router-broken", text, topology.restore_snat)
    if wanted is None:
        path.warnings.append(
            f"{place} does not translate {packet.source}; unless its SNAT is off on purpose,"
            " no reply comes back"
        )


def check_routable(path: Path, wanted: Endpoint, arrival: Arrival) -> None:
    """For a packet to a port of this node that a router has sent out by its external gateway."""
    if not path.topology.is_physical(wanted.network):
        text = (
            f"the sender's router has no interface on its subnet and no route to it, so the packet"
            f" leaves {arrival.leaves}"
        )
        advice = "openstack router add subnet ROUTER SUBNET, or use a floating IP."
        raise Stop(wanted.name, "no-route", text, Remedy(advice))


def check_way_back(path: Path, sender: Endpoint, receiver: Endpoint, back: Arrival) -> None:
    """For a reply to a port of this node that leaves the node."""
    topology, ip = path.topology, back.packet.destination
    if not sender.has(ip) or topology.is_physical(sender.network):
        return
    gateway = topology.gateway_here(receiver.network)
    if gateway and gateway.mac == back.packet.source_mac:
        text = f"it has no route back to {ip}, so the reply leaves {back.leaves}"
        advice = "openstack router set --route destination=CIDR,gateway=IP ROUTER"
        raise Stop(gateway.name, "no-route", text, Remedy(advice))
