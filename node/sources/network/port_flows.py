"""The flows on br-int that name one port. The switch selects them, so none other is sent."""

from neutop.node.clients.discovery import Discovery
from neutop.node.clients.openflow.connection import open_bridge
from neutop.node.clients.openflow.flows import Flow, flows
from neutop.node.common import debug_log
from neutop.node.model.network import INTEGRATION_BRIDGE, DhcpClients, PortFlow
from neutop.node.model.switch import Port

_OF_PORT = "in_port=", "eth_src=", "reg5=", "reg14=", "reg15=", "metadata="


def read(discovery: Discovery, port: Port) -> list[PortFlow]:
    """Raises Unavailable."""
    number = port.ofport or 0
    with open_bridge(discovery, INTEGRATION_BRIDGE) as connection:
        found = list(flows(connection, match={"in_port": number}))
        matches = [match for flow in found for match in _registers(flow.sets(), number)]
        with debug_log.ignored(ValueError):
            if port.mac and len(mac := bytes.fromhex(port.mac.replace(":", ""))) == 6:
                matches.append({"eth_dst": int.from_bytes(mac, "big")})
        found += flows(connection, output=number)
        for match in {tuple(each.items()): each for each in matches}.values():
            found += flows(connection, match=match)
    rows = (
        PortFlow(
            port.name, f.table, f.priority, _match(f), f.actions_text(),
            f.packets, f.octets, f"{f.cookie:#x}",
        )
        for f in found
    )  # fmt: skip
    return list({row.key: row for row in rows}.values())


def dhcp_clients(discovery: Discovery) -> DhcpClients:
    """Raises Unavailable."""
    with open_bridge(discovery, INTEGRATION_BRIDGE) as connection:
        found = list(flows(connection, match={"eth_type": 0x800, "ip_proto": 17, "udp_dst": 67}))
    answered = (f for f in found if any(each.text == "controller" for each in f.actions()))
    macs = {mac for flow in answered if (mac := flow.match().get("eth_src"))}
    return DhcpClients(frozenset(mac.to_bytes(6, "big").hex(":") for mac in macs))


def _match(flow: Flow) -> str:
    """What tells a port's flows apart comes first, for a narrow screen."""
    return " ".join(sorted(flow.match_text().split(), key=lambda word: word.startswith(_OF_PORT)))


def _registers(sets: dict[str, int], number: int) -> list[dict[str, int]]:
    """How later tables name the port. The OVS firewall keeps its number in reg5. OVN keeps its
    switch in the metadata, and its key in reg14 on the way in and in reg15 on the way out."""
    if "reg14" in sets and "metadata" in sets:
        return [{"metadata": sets["metadata"], name: sets["reg14"]} for name in ("reg14", "reg15")]
    return [{"reg5": number}] if sets.get("reg5") == number else []
