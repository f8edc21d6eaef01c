"""The other chassis to which this one must have a tunnel."""

from neutop.node.clients.ovsdb import query
from neutop.node.model.ovn import Peer, Peers
from neutop.node.sources.ovn.routers import select
from neutop.node.sources.ovsdb.monitor import Monitor


def read(monitor: Monitor, own: str, now: float) -> Peers:
    """ovn-controller makes none to another transport zone, or to another OVN deployment."""
    local = ["other_config", "excludes", ["map", [["is-remote", "true"]]]]
    rows = select(monitor, "Chassis", "name hostname transport_zones", local)
    zones = {row["name"]: set(query.members(row["transport_zones"])) for row in rows}
    addresses: dict[str, set[str]] = {}
    for encap in select(monitor, "Encap", "chassis_name ip") if own in zones else ():
        addresses.setdefault(encap["chassis_name"], set()).add(encap["ip"])
    peers = [
        Peer(row["hostname"] or name, tuple(sorted(addresses[name])))
        for row in rows
        if (name := row["name"]) != own and name in addresses
        if zones[name] & zones[own] or not zones[name] | zones[own]
    ]
    return Peers(tuple(sorted(peers, key=lambda each: each.host)), now)
