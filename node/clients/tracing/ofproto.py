"""The request and the answer of ``ofproto/trace``. See ovs-vswitchd(8)."""

import re
from dataclasses import dataclass, field
from ipaddress import IPv6Address

from neutop.node.model.packet import Packet

_BRIDGE = re.compile(r'( *)bridge\("(.*)"\)')
_STEP = re.compile(r"( *)(\d{1,3})\. (.*)")
_RULE = re.compile(r"(?:(.*), )?priority (\d{1,5})(?:, cookie (0x[0-9a-f]{1,16}))?")
_TABLE_MISSES = "reg0=0x1, priority 0", "reg0=0x2, priority 0"
_RECIRCULATION = re.compile(r"recirc\((0x[0-9a-f]{1,8})\) - ")
_ABOUT_CT = "-> A clone of the packet is forked", "-> Sets the packet to an untracked state"
"""ovs-vswitchd explains each ct action with these same sentences."""


@dataclass
class Step:
    """One lookup in one table."""

    bridge: str
    """Empty for that of the step which recirculated."""
    table: int
    match: str = ""
    priority: int | None = None
    """None if no flow matched."""
    cookie: int = 0
    actions: list[str] = field(default_factory=list)
    """With the switch's remarks, which begin with ``->`` or ``>>``."""

    def has(self, text: str) -> bool:
        return any(text in action for action in self.actions)

    def number(self, name: str) -> int | None:
        """The exact value that the flow matches in a register or in ``metadata``."""
        found = re.search(rf"(?:^|,){name}=(0x[0-9a-f]+|0)(?:,|$)", self.match)
        return int(found[1], 16) if found else None

    @property
    def where(self) -> str:
        place = f"{self.bridge} table {self.table}"
        if self.priority is None:
            return place
        return f"{place}, priority {self.priority}, cookie {self.cookie:#x}"

    def __str__(self) -> str:
        if self.priority is None:
            return f"{self.where}: no flow matches"
        actions = "; ".join(each for each in self.actions if not each.startswith(_ABOUT_CT))
        return f"{self.where}: {self.match or 'any'} => {actions}"


@dataclass
class Pass:
    """From the packet's arrival, or from a recirculation, to the next datapath actions."""

    recirculation: int = 0
    flow: dict[str, str] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    actions: str | None = None
    """None if the answer ends before them."""
    error: str = ""


def parse(text: str) -> list[Pass]:
    """Lines that it does not know are kept as actions or ignored. It raises nothing."""
    passes = [Pass()]
    bridges: list[tuple[int, str]] = []
    open_steps: list[tuple[int, Step]] = []
    for line in text.split("\n"):
        current, content = passes[-1], line.strip()
        indent = len(line) - len(line.lstrip(" "))
        if found := _RECIRCULATION.match(line):
            passes.append(Pass(int(found[1], 16)))
            bridges, open_steps = [], []
        elif line.startswith("Flow: "):
            current.flow = dict(each.partition("=")[::2] for each in line[6:].split(","))
        elif line.startswith("Datapath actions: "):
            current.actions, open_steps = line[18:].strip(), []
        elif line.startswith("Translation failed"):
            current.error = content
        elif line.startswith(("Final flow: ", "Megaflow: ")):
            open_steps = []
        elif line == "    thaw" and not current.steps:
            bridges = [
                (0, "")
            ]  # The heading names the first bridge, and not the one it resumes on.
        elif found := _BRIDGE.fullmatch(line):
            bridges = [*(each for each in bridges if each[0] < indent), (indent, found[2])]
        elif (found := _STEP.fullmatch(line)) and bridges:
            # The number is right-aligned in two columns.
            depth = indent - (len(found[2]) == 1)
            bridges = [each for each in bridges if each[0] <= depth] or bridges[:1]
            step = _step(bridges[-1][1], int(found[2]), found[3])
            current.steps.append(step)
            open_steps = [*(each for each in open_steps if each[0] < depth), (depth, step)]
        elif content.strip("-=") and open_steps:
            outer = [step for depth, step in open_steps if depth + 4 <= indent]
            (outer[-1] if outer else open_steps[-1][1]).actions.append(content)
    return passes


def _step(bridge: str, table: int, text: str) -> Step:
    # The switch can also show a table miss as one of its own hidden flows.
    if text not in _TABLE_MISSES and (found := _RULE.fullmatch(text)):
        return Step(bridge, table, found[1] or "", int(found[2]), int(found[3] or "0", 16))
    return Step(bridge, table)


def fields_of(packet: Packet) -> str:
    """The packet in the syntax of ovs-fields(7)."""
    frame = f"dl_src={packet.source_mac},dl_dst={packet.destination_mac}"
    if packet.vlans:
        frame += f",vlan_tci={0x1000 | packet.vlans[0]:#x}"
    if packet.protocol == "neighbour":
        return f"{frame},{_discovery(packet) if packet.is_ipv6 else _arp(packet)}"
    six, protocol = packet.is_ipv6, packet.protocol
    name, prefix = (f"{protocol}6", "ipv6") if six else (protocol, "nw")
    ends = f"{prefix}_src={packet.source},{prefix}_dst={packet.destination},nw_ttl={packet.ttl}"
    if protocol != "icmp":
        rest = f"{protocol}_src={packet.source_port},{protocol}_dst={packet.destination_port}"
    elif six:
        rest = f"icmpv6_type={129 if packet.is_reply else 128},icmpv6_code=0"
    else:
        rest = f"icmp_type={0 if packet.is_reply else 8},icmp_code=0"
    if protocol == "tcp":
        rest += f",tcp_flags={0x12 if packet.is_reply else 0x2:#x}"
    return f"{frame},{name},{ends},{rest}"


def _arp(packet: Packet) -> str:
    ends = f"arp_spa={packet.source},arp_tpa={packet.destination},arp_sha={packet.source_mac}"
    if packet.is_reply:
        return f"arp,arp_op=2,{ends},arp_tha={packet.destination_mac}"
    return f"arp,arp_op=1,{ends}"


def _discovery(packet: Packet) -> str:
    start = f"icmp6,nw_ttl=255,icmpv6_code=0,ipv6_src={packet.source}"
    if packet.is_reply:
        target = f"nd_target={packet.source},nd_tll={packet.source_mac}"
        return f"{start},ipv6_dst={packet.destination},icmpv6_type=136,{target}"
    group = IPv6Address("ff02::1:ff00:0") + (int(IPv6Address(packet.destination)) & 0xFFFFFF)
    target = f"nd_target={packet.destination},nd_sll={packet.source_mac}"
    return f"{start},ipv6_dst={group},icmpv6_type=135,{target}"
