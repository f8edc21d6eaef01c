"""The network that a port is on, and the tag that each network has on this node."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from neutop.node.model.network import LocalVlan
from neutop.node.model.switch import DEAD_VLAN


class PortNetwork(NamedTuple):
    id: str
    physnets: tuple[str, ...]
    """One of them must be mapped here."""
    tunnelled: bool


def wrong_tags(vlans: Iterable[LocalVlan]) -> dict[LocalVlan, int | None]:
    """Each port whose tag is not its network's, with the right tag. That is the one that the agent
    recorded on most ports of the segment, or None if there is no majority."""
    segments: dict[tuple[str, int | None], list[LocalVlan]] = {}
    for each in vlans:
        if each.tag != DEAD_VLAN:
            segments.setdefault((each.network, each.segment), []).append(each)
    found = {}
    for ports in segments.values():
        ((tag, votes),) = Counter(each.recorded for each in ports).most_common(1)
        right = tag if votes * 2 > len(ports) else None
        found.update({each: right for each in ports if right is None or each.tag != right})
    return found
