"""What prevents attaching a port. Neutron checks a port only when it is attached, so it may
refuse a current subport after that is removed."""

from collections.abc import Collection, Iterable

from neutop.commands.subports import cloud
from neutop.commands.subports.cloud import Network
from neutop.node.clients.neutron.client import Neutron
from neutop.node.model.cloud import SUBPORT_OWNER, NeutronPort, Trunk


def disabled(trunk: Trunk) -> str:
    remedy = f"openstack network trunk set --enable {trunk.id}"
    return f"trunk {trunk.label} is administratively down; run `{remedy}`"


def holders(trunks: Iterable[Trunk]) -> dict[str, Trunk]:
    """By the id of a parent or a subport. A port does not say which trunk has it."""
    return {id: trunk for trunk in trunks for id in (trunk.parent_id, *trunk.vlans)}


def other_use(port: NeutronPort, holder: Trunk | None = None, *, bound: bool = True) -> str | None:
    """``bound`` is whether a binding counts as a use."""
    if holder:
        role = "the parent" if holder.parent_id == port.id else "a subport"
        return f"port {port.label} is {role} of trunk {holder.label}; remove it from there first"
    # Neutron leaves the binding on a port that was once a subport.
    if port.device_id or (bound and port.host and port.owner != SUBPORT_OWNER):
        user = f"in use by {port.device_id}" if port.device_id else f"bound to {port.host}"
        return f"port {port.label} is {user}; detach it first"
    return None


def large_mtu(network: Network | None, parent: Network | None) -> str | None:
    if network and parent and 0 < parent.mtu < network.mtu:
        return (
            f"network {network.name or network.id} has an MTU of {network.mtu}, over the"
            f" parent's {parent.mtu}; lower it, or raise the parent's"
        )
    return None


def large_mtus(api: Neutron, parent: NeutronPort, ports: Collection[NeutronPort]) -> dict[str, str]:
    """By port id."""
    ids = {port.network_id for port in (parent, *ports)} if ports else ()
    networks = {network.id: network for network in cloud.networks(api, ids)}
    outer = networks.get(parent.network_id)
    return {p.id: why for p in ports if (why := large_mtu(networks.get(p.network_id), outer))}


def to_returning(
    api: Neutron, parent: NeutronPort, subports: Collection[NeutronPort]
) -> dict[str, str]:
    """Why Neutron would refuse each of these, after it was detached. By port id."""
    used = {port.id: why for port in subports if (why := other_use(port, bound=False))}
    return large_mtus(api, parent, subports) | used
