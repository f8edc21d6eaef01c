"""Chooses the backend. This is the only place that asks which one a node or a port has."""

from collections.abc import Hashable, Iterator

from neutop.node.backends.backend import Backend
from neutop.node.backends.ml2_ovn import bindings, northbound
from neutop.node.backends.ml2_ovn.backend import Ml2Ovn
from neutop.node.backends.ml2_ovs.backend import Ml2Ovs
from neutop.node.backends.trunks import TrunkWiring
from neutop.node.engine.rows import EVERYTHING, Handler, everything
from neutop.node.engine.state import Node
from neutop.node.evidence.timeline import Timeline
from neutop.node.model.ovn import Role
from neutop.node.model.status import Health
from neutop.node.model.switch import Port, Switch
from neutop.node.model.timeline import OvnLogged

ML2_OVS, ML2_OVN = Ml2Ovs(), Ml2Ovn()
BACKENDS: tuple[Backend, ...] = ML2_OVS, ML2_OVN
"""Trunks and proxies are looked for with each, as a migration from one leaves parts of both."""
WIRINGS = *(backend.trunks for backend in BACKENDS), northbound.LogicalTrunks()


def backend_of(node: Node) -> Backend:
    switch = node.get(Switch, None)
    is_ovn = switch.ovn if switch else node.get(OvnLogged, None) is not None
    return ML2_OVN if is_ovn or bindings.is_chassis(node) else ML2_OVS


def _on_switch(node: Node, switch: Switch) -> Iterator[Hashable]:
    if (switch.ovn or node.get(OvnLogged, None)) and not bindings.is_chassis(node):
        yield EVERYTHING


ON_BACKEND: dict[type, Handler] = {Role: everything, Switch: _on_switch, OvnLogged: everything}
"""The handlers of a table whose rows depend on ``backend_of``."""


def backend_of_boot(node: Node, timeline: Timeline, port: Port | None) -> Backend:
    """Logs that the user names come with no switch, so the boot's own evidence decides first."""
    by_ovn = not timeline.first.keys().isdisjoint(("claimed", "not-claimed", "installed"))
    return ML2_OVN if by_ovn or (port and port.installed) else backend_of(node)


def backend_of_driver(driver: str) -> Backend:
    """By the name of the mechanism driver that bound a port."""
    return ML2_OVN if driver == "ovn" else ML2_OVS


def wiring_of(trunk_key: str) -> TrunkWiring:
    if trunk_key.startswith(northbound.PREFIX):
        return WIRINGS[-1]
    return (ML2_OVS if trunk_key.startswith("tbr-") else ML2_OVN).trunks


def optional_sources(node: Node) -> list[str]:
    """The missing sources that this node does not need."""
    healths = node.all(Health).values()
    return [each.source for each in healths if any(b.is_optional(node, each) for b in BACKENDS)]
