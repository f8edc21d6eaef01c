"""The ML2/OVN backend."""

import math
from collections.abc import Iterator

from neutop.node.backends.backend import Backend, NeededRouters
from neutop.node.backends.ml2_ovn import bindings, faults
from neutop.node.backends.ml2_ovn.pacing import PACING
from neutop.node.backends.ml2_ovn.trunks import ChildPorts
from neutop.node.engine.state import Node
from neutop.node.engine.tables import Engine
from neutop.node.evidence.behind import API_SERVER, NOVA_API, SWITCH, Path
from neutop.node.evidence.boot import Boot
from neutop.node.evidence.causes import Cause
from neutop.node.evidence.networks import PortNetwork
from neutop.node.evidence.sources import not_live
from neutop.node.evidence.timeline import Stage, Timeline
from neutop.node.model.kernel import Listeners, Namespace
from neutop.node.model.network import INTEGRATION_BRIDGE
from neutop.node.model.ovn import CONTROLLER, NORTHD, LogicalSwitch, Role
from neutop.node.model.remedy import Remedy
from neutop.node.model.status import Health
from neutop.node.model.switch import Port

_DATABASE_STAGES = {"logical": "nb", "bound": "sb"}
_DATABASES = "ovsdb-server-sb", "ovsdb-server-nb"
_AFTER_OFPORT = "claimed", "installed", "ovn-up", "active", "told"
_TABLES = {
    0: "physical to logical",
    8: "first logical stage: port security",
    64: "loopback check",
    65: "logical to physical",
    66: "MAC bindings",
    67: "MAC lookup",
}


class Ml2Ovn(Backend):
    trunks = ChildPorts()
    pacing = PACING
    wiring_source = "ovn-sb"
    trunk_sources = "ovsdb", "ovn-sb"
    l2_agent = None
    wires_disabled_ports = True
    wiring_log = "ovn-controller's log"
    wiring_view = "OVN's engines", "ovn", ""
    router_events = "active", "metadata"
    wiring_path = Path("wiring", (CONTROLLER, *SWITCH), (NORTHD, *_DATABASES))
    notify_path = Path("notify", (NORTHD,), (*_DATABASES, *API_SERVER, *NOVA_API))
    rebind = Remedy("Restart ovn-controller, or fix ovn-bridge-mappings. Then bind the port again.")
    status_not_set = faults.CHECK_SERVER

    wiring_daemon = CONTROLLER
    reinstall_flows = Remedy(
        "Make ovn-controller install all flows again, with: ovs-appctl bridge/reconnect br-int"
    )

    def network_of(self, node: Node, port: Port) -> PortNetwork | None:
        binding = bindings.binding_of(node, port.iface_id or "")
        switch = node.get(LogicalSwitch, binding.datapath) if binding else None
        if switch is None:
            return PortNetwork("", (), False) if port.installed else None
        return PortNetwork(switch.network, switch.physnets, not switch.physnets)

    def table_purpose(self, node: Node, bridge: str, table: int) -> str | None:
        return _TABLES.get(table) if bridge == INTEGRATION_BRIDGE else None

    def label(self, node: Node) -> str:
        return "OVN"

    def rpc_coverage(self, node: Node) -> str:
        others = "these are calls of other services" if node.live("amqp") else "see the OVN tab"
        return f"On OVN no port waits for an RPC call; {others}."

    def is_optional(self, node: Node, health: Health) -> bool:
        """OVN makes no RPC calls, and a chassis rarely has access to northbound."""
        role = node.get(Role, None)
        if role is None or health.state != "absent":
            return False
        return health.source == "amqp" or (health.source == "ovn-nb" and not role.central)

    def stages(self, node: Node, timeline: Timeline, port: Port | None) -> list[Stage]:
        """The logical port and its binding usually exist before Nova begins to wait."""
        seen, arrived = timeline.first, timeline.arrival.time if timeline.arrival else math.inf
        late = [
            name
            for name, side in _DATABASE_STAGES.items()
            if (name in seen and seen[name].time > arrived)
            or (port and bindings.is_absent(node, side, port.iface_id))
        ]
        early = [name for name in _DATABASE_STAGES if name not in late]
        order = [*early, "nova", "added", "ofport", *late, *_AFTER_OFPORT]
        return [
            *timeline.in_sequence(order),
            timeline.from_arrival("metadata", seen.get("metadata")),
        ]

    def was_wired(self, port: Port) -> bool:
        return True  # ovn-controller removes ovn-installed with the device, so there is no sign.

    def waits_on(self, node: Node, boot: Boot) -> Cause:
        binding = bindings.binding_of(node, boot.port_id)
        if stale := faults.stale_chassis(node):
            return stale
        if bindings.is_absent(node, "nb", boot.port_id):
            advice = "Check the interface's iface-id. If Neutron has that port, run its OVN sync."
            return Cause("ovn-no-port", "northbound has no such logical port", Remedy(advice))
        if bindings.is_absent(node, "sb", boot.port_id):
            if node.live("ovn-nb"):
                text, remedy = "northd has not bound it in southbound", Remedy("Check ovn-northd.")
                lag = Cause("ovn-northd-lag", text, remedy, normal_at_first=True)
                return faults.daemon_fault(node, NORTHD) or lag
            advice = "Check that northbound has the logical port, and that ovn-northd runs."
            return Cause("ovn-no-port", "southbound has no binding for it", Remedy(advice))
        if elsewhere := faults.meant_for_another(binding):
            return elsewhere
        if cause := faults.claim_conflict(node, boot.port_id) or self.daemon_fault(node):
            return cause
        if binding.here if binding else "claimed" in boot.timeline.first:
            text = "ovn-controller has claimed it, and not installed its flows"
            return Cause("ovn-not-installed", text, faults.CHECK_VSWITCHD, normal_at_first=True)
        step = "claimed" if binding else "installed"
        return Cause("in-progress", f"ovn-controller has not {step} it")

    def daemon_fault(self, node: Node) -> Cause | None:
        return faults.daemon_fault(node, CONTROLLER)

    def missing_evidence(self, node: Node) -> str:
        return (
            "What ovn-controller and northd were doing then. Enable neutop-recorder.service,"
            " or give their logs with --log."
        )

    def namespaces_of(self, node: Node, boot: Boot) -> list[str]:
        binding = bindings.binding_of(node, boot.port_id)
        switch = node.get(LogicalSwitch, binding.datapath) if binding else None
        return [switch.metadata] if switch and switch.metadata else []

    def binding_faults(self, node: Node, boot: Boot) -> Iterator[Cause]:
        binding = bindings.binding_of(node, boot.port_id)
        yield from filter(
            None,
            (
                faults.stale_chassis(node),
                faults.claim_conflict(node, boot.port_id),
                faults.shared_iface_id(node, boot.port_id),
                faults.no_binding(node, boot.port),
                faults.other_mac(node, boot.port),
            ),
        )
        if binding and not binding.chassis_id and (elsewhere := faults.meant_for_another(binding)):
            yield elsewhere
        if binding and not binding.here and binding.chassis_id:
            other = bindings.chassis_name(node, binding.chassis_id)
            yield Cause("ovn-port-fight", f"{other} has claimed it now", faults.REMOVE_INTERFACE)
        if boot.neutron_port and boot.is_down_in_api(node):
            text = f"the API says {boot.neutron_port.status}"
            yield Cause("ovn-up-api-down", text, faults.CHECK_SERVER)
        if binding and (problem := faults.proxy_problem(node, binding.datapath)):
            yield Cause("metadata-missing", problem, faults.RESTART_METADATA_AGENT)

    def unconfirmed(self, node: Node, boot: Boot) -> str:
        if boot.neutron_port and node.live("api"):
            is_active = boot.neutron_port.active
            return (
                "That is OVN's part. It is ACTIVE now; since when is unknown." if is_active else ""
            )
        return "That is OVN's part. When Neutron and Nova learned of it cannot be seen here."

    def not_ready(self, node: Node, boot: Boot) -> str | None:
        binding = bindings.binding_of(node, boot.port_id)
        if binding and not (binding.here and binding.up):
            return "is installed, but southbound does not have it up here"
        if fault := faults.other_mac(node, boot.port):
            return f"is installed, but {fault.text}"
        return None

    def can_observe(self, node: Node, port: Port) -> bool:
        return True

    def observe(self, node: Node, boot: Boot) -> Iterator[tuple[str, str]]:
        is_active = boot.neutron_port and boot.neutron_port.status == "ACTIVE" and node.live("api")
        if is_active and "installed" in boot.timeline.first:
            yield "active", "api: it was ACTIVE by then"
        binding = bindings.binding_of(node, boot.port_id)
        switch = node.get(LogicalSwitch, binding.datapath) if binding else None
        if switch and switch.metadata and faults.has_proxy(node, switch.metadata):
            yield "metadata", f"netlink: {switch.metadata} had a listener by then"

    def missing_proxies(self, node: Node) -> Iterator[tuple[str, str, Remedy]]:
        for name in node.derived(_without_proxy, Listeners):
            yield name, "no metadata proxy listens", faults.RESTART_METADATA_AGENT
        for switch in node.all(LogicalSwitch).values() if node.live("ovn-sb") else ():
            if switch.metadata and node.get(Namespace, switch.metadata) is None:
                problem = "does not exist, although its network has a port here"
                yield switch.metadata, problem, faults.RESTART_METADATA_AGENT

    def metadata_not_ready(self, engine: Engine, needed: NeededRouters) -> list[str]:
        """The agent makes a proxy only after a port is claimed, so only running VMs count."""
        node = engine.node
        problems = (faults.proxy_problem(node, datapath) for datapath in node.all(LogicalSwitch))
        return not_live(node, "netlink", "ovn-sb") or sorted(filter(None, problems))


def _without_proxy(node: Node) -> list[str]:
    names = [name for name in node.all(Listeners) if name.startswith("ovnmeta-")]
    return [name for name in names if not faults.has_proxy(node, name)]
