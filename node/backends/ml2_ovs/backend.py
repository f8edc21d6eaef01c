"""The ML2/OVS backend."""

from collections.abc import Iterator

from neutop.node.backends.backend import Backend, NeededRouters
from neutop.node.backends.ml2_ovs import routers, tables
from neutop.node.backends.ml2_ovs.pacing import PACING
from neutop.node.backends.ml2_ovs.trunks import TrunkBridges
from neutop.node.common import units
from neutop.node.engine.state import Node
from neutop.node.engine.tables import Engine
from neutop.node.evidence import causes, phases, rpc, stacks
from neutop.node.evidence.behind import NOVA_API, RPC_SERVER, SWITCH, Path
from neutop.node.evidence.boot import Boot
from neutop.node.evidence.causes import Cause
from neutop.node.evidence.networks import PortNetwork
from neutop.node.evidence.timeline import PARALLEL, Stage, Timeline
from neutop.node.model import indexes
from neutop.node.model.agents import L2_AGENT, Agents, Settings
from neutop.node.model.cloud import ROUTER_INTERFACE_OWNERS
from neutop.node.model.kernel import router_namespace
from neutop.node.model.network import INTEGRATION_BRIDGE, TUNNEL_TYPES, LocalVlan, Underlay
from neutop.node.model.remedy import Remedy
from neutop.node.model.status import Clock, Health
from neutop.node.model.switch import DEAD_VLAN, Bridge, Port

_ORDER = "nova", "added", "ofport", "picked", "details", "up", "told"


class Ml2Ovs(Backend):
    trunks = TrunkBridges()
    pacing = PACING
    wiring_source = "amqp"
    trunk_sources = ("ovsdb",)
    l2_agent = L2_AGENT
    wiring_log = "The L2 agent's log"
    wiring_view = "The L2 agent's RPC calls", "rpc", f"caller={L2_AGENT}"
    router_events = "arp", "metadata"
    wiring_path = Path("wiring", (f"neutron-{L2_AGENT}", *SWITCH), RPC_SERVER)
    notify_path = Path("notify", ("neutron-dhcp-agent",), (*RPC_SERVER, *NOVA_API))
    rebind = Remedy("Restart the L2 agent, or fix its bridge_mappings. Then bind the port again.")
    status_not_set = Remedy(
        "Check the DHCP agent, which can block the port, and the server's calls to Nova."
    )

    wiring_daemon = f"neutron-{L2_AGENT}"
    reinstall_flows = Remedy(f"Restart {wiring_daemon}, which installs all flows again.")

    def network_of(self, node: Node, port: Port) -> PortNetwork | None:
        if (vlan := node.get(LocalVlan, port.name)) is None:
            return None
        physnets = (vlan.physnet,) if vlan.physnet else ()
        return PortNetwork(vlan.network, physnets, vlan.kind in TUNNEL_TYPES)

    def table_purpose(self, node: Node, bridge: str, table: int) -> str | None:
        underlay = node.get(Underlay, None)
        if underlay and bridge == underlay.tunnel_bridge:
            return tables.TUNNEL.get(table)
        return tables.INTEGRATION.get(table) if bridge == INTEGRATION_BRIDGE else None

    def label(self, node: Node) -> str:
        if node.get(Bridge, "br-int") is None:
            return ""
        settings = node.get(Settings, "")
        return "ML2/OVS+DVR" if settings and settings.dvr else "ML2/OVS"

    def rpc_coverage(self, node: Node) -> str:
        wire = node.get(Health, "amqp")
        timeouts = "timeouts from the logs" if node.live("logs") else "no logs, so no timeouts"
        has_stacks = stacks.show_every_call(node)
        if wire and wire.state == "live":
            earlier = (
                "earlier ones from stacks"
                if has_stacks
                else f"none before {node.clock.show(wire.since)}"
            )
            return f"Calls from the wire, {earlier}; {timeouts}."
        if has_stacks and not rpc.sees_calls(node):
            return f"Pending calls from stacks, with their least age; {timeouts}."
        if rpc.sees_pending(node):
            return "Calls and timeouts from the logs; only agents that log at DEBUG are seen."
        return f"Pending calls are unknown (see: neutop doctor); {timeouts}."

    def stages(self, node: Node, timeline: Timeline, port: Port | None) -> list[Stage]:
        stages = timeline.in_sequence(_ORDER)
        if timeline.trunk_bridge or (port and port.is_trunk_parent):
            # The agent wires a trunk on a separate thread, as soon as it sees the interface.
            wired = timeline.from_arrival("wired", timeline.wired)
            before_up = [stage.name for stage in stages].index("up")
            stages.insert(before_up, wired._replace(exact=wired.ended is not None))
        # Only the server's log shows "provisioned", so it is left out unless it was seen.
        parallel = [name for name in PARALLEL if name != "provisioned" or name in timeline.first]
        return stages + [timeline.from_arrival(name, timeline.first.get(name)) for name in parallel]

    def was_wired(self, port: Port) -> bool:
        return port.tag not in (None, DEAD_VLAN) or port.trunk_id is not None

    def waits_on(self, node: Node, boot: Boot) -> Cause:
        if cause := node.derived(_agent_blocked_by, Clock, Health):
            return cause
        if not node.live("logs"):
            return Cause("in-progress", "the agent has not wired it")
        steps = {"wired": "wired its subports", "up": "reported it up"}
        open_stages = (s.name for s in boot.stages if s.ended is None)
        stage = next((name for name in open_stages if name in ("details", *steps)), "")
        if stage == "details" and (skipped := _skipped(node, boot)):
            return skipped
        step = steps.get(stage, "fetched its details")
        return Cause("in-progress", f"the agent has not {step}")

    def daemon_fault(self, node: Node) -> Cause | None:
        return causes.agent_fault(node, L2_AGENT)

    def missing_evidence(self, node: Node) -> str:
        if not node.live("logs"):
            return "The agents' logs; give them with --log."
        if any(each.green for each in stacks.readings(node)):
            return f"What the agent waits on, which eventlet hides. Run: neutop threads {L2_AGENT}"
        return (
            "Which RPC calls were open then. Enable neutop-recorder.service, or set"
            " oslo_messaging to DEBUG in the agent. Add the server's log with --log."
        )

    def namespaces_of(self, node: Node, boot: Boot) -> list[str]:
        """The API says which router a port is behind, and so do the tags of routers' ports."""
        network = boot.neutron_port.network_id if boot.neutron_port else None
        ports = node.find(indexes.NEUTRON_PORTS_BY_NETWORK, network)
        owners = [p.device_id for p in ports if p.owner in ROUTER_INTERFACE_OWNERS]
        return [*map(router_namespace, owners), *routers.namespaces_near(node, boot.port_id)]

    def network_faults(self, node: Node, boot: Boot) -> Iterator[Cause]:
        if boot.neutron_port is None:
            return
        yield from routers.faults_for(node, boot.neutron_port)
        if boot.is_down_in_api(node):
            yield causes.agent_fault(node, L2_AGENT) or Cause(
                "port-disagrees",
                f"the API says {boot.neutron_port.status}",
                Remedy("Check the DHCP agent, which can block the port."),
            )

    def can_observe(self, node: Node, port: Port) -> bool:
        return bool(node.find(routers.PERMANENT_BY_MAC, port.mac))

    def observe(self, node: Node, boot: Boot) -> Iterator[tuple[str, str]]:
        entries = node.find(routers.PERMANENT_BY_MAC, boot.port.mac) if boot.port else ()
        if entry := next(iter(entries), None):
            yield "arp", f"netlink: {entry.namespace} had an entry for {entry.ip} by then"
            if routers.has_proxy(node, entry.namespace):
                yield "metadata", f"netlink: {entry.namespace} had a listener by then"

    def missing_proxies(self, node: Node) -> Iterator[tuple[str, str, Remedy]]:
        for namespace in routers.without_proxy(node):
            yield namespace, "no metadata proxy listens", routers.RESTART_L3_AGENT

    def metadata_not_ready(self, engine: Engine, needed: NeededRouters) -> list[str]:
        return routers.not_ready(engine, needed)


def _skipped(node: Node, boot: Boot) -> Cause | None:
    arrived = boot.timeline.first.get("ofport")
    for each in node.find(causes.INCIDENTS_BY_KIND, "no-binding"):
        if arrived and each.last > arrived.time:
            text = "the agent skipped it: it has no active binding on the agent's host"
            advice = (
                "That is normal while its VM migrates to this host. Otherwise give Nova and the L2"
                " agent the same `host`, and bind the port again."
            )
            return Cause("binding-failed", text, Remedy(advice), True, (each.citation,))
    return None


def _agent_blocked_by(node: Node) -> Cause | None:
    """What keeps the L2 agent from finishing any port now."""
    if fault := causes.agent_fault(node, L2_AGENT):
        return fault
    for outage in causes.incidents(node, "broker") if node.live("logs") else ():
        if causes.is_ongoing(node, outage):
            state = "has a memory or disk alarm" if outage.lasting else "is unreachable"
            text = f"the broker {state} since {node.clock.show(outage.time)}"
            remedy = causes.CLEAR_ALARM if outage.lasting else causes.RESTORE_BROKER
            return Cause("broker-lost", text, remedy, evidence=(outage.citation,))
    calls = [call for call in rpc.pending_calls(node) if call.caller in (L2_AGENT, None)]
    slow = [call for call in calls if (call.seconds or 0) > 2]
    loop = phases.in_progress(node) if node.live("logs") else None
    # No port waits for report_state. It only shows that the server is slow, which explains a
    # call that began before neutop did.
    if loop is None or not loop.calls_the_server:
        slow = [call for call in slow if call.method != "report_state"]
    if slow:
        call = min(slow, key=lambda each: each.method == "report_state")
        text = f"the server has not answered {causes.describe_call(node, call)}"
        evidence = (f"rpc: message {call.message_id}",)
        return Cause("rpc-slow", text, causes.CHECK_RPC_WORKERS, evidence=evidence)
    agents = node.get(Agents, None)
    if stopped := agents and agents.stopped & {"server", "rpc-server"}:  # On an all-in-one node.
        text = f"neutron-{min(stopped)} is stopped by a signal"
        return Cause("rpc-slow", text, Remedy("Send it SIGCONT."))
    if loop and loop.seconds > 5:
        text = f"the agent has been in one iteration of its loop for {units.duration(loop.seconds)}"
        if loop.doing:
            text += f", where it {loop.doing}"
        if loop.phase == "up":
            return Cause("rpc-slow", text, causes.CHECK_RPC_WORKERS)
        return Cause("agent-loop-slow", text, causes.READ_LOOP_LOG)
    return None
