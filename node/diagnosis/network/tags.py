"""A port whose VLAN tag is not its network's."""

from collections.abc import Iterator

from neutop.node.backends.choice import backend_of
from neutop.node.common import units
from neutop.node.diagnosis.network.fault import Fault
from neutop.node.diagnosis.network.ports import cut_with
from neutop.node.engine.state import Node
from neutop.node.evidence.networks import wrong_tags
from neutop.node.model.network import LocalVlan
from neutop.node.model.remedy import Remedy
from neutop.node.model.switch import Port


def _wrong_tags(node: Node) -> dict[LocalVlan, int | None]:
    return wrong_tags(node.all(LocalVlan).values())


def wrong(node: Node) -> Iterator[Fault]:
    for vlan, right in node.derived(_wrong_tags, LocalVlan).items():
        port = node.get(Port, vlan.port)
        # After a migration to OVN the agent's record stays, and no port has a tag.
        if port is None or port.tag != vlan.tag or not backend_of(node).l2_agent:
            continue
        has, network = f"tag {vlan.tag}" if vlan.tag else "no tag", units.short(vlan.network)
        summary = f"has {has}, but its network {network} is on VLAN {right} here"
        remedy = Remedy("", "restore-tag", port.name)
        if right is None:
            summary = f"has {has}, and other ports of its network {network} have another"
            remedy = Remedy("Restart neutron-openvswitch-agent, which tags every port again.")
        evidence = f"ovsdb: {port.name} has {has}, and other_config:tag={vlan.recorded}"
        yield Fault(
            "tag-wrong", f"port {port.name}", summary, remedy, (evidence,),
            "ports", f"name={port.name}", cut_with(node, [port.name]),
            # An agent that restarts may move a network to another VLAN, port by port.
            grace=None if vlan.recorded == right else 10,
        )  # fmt: skip
