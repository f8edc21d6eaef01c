"""The agent asks the server to bind subports in one RPC call, which it never repeats."""

from collections.abc import Callable

from neutop.node.backends.pacing import Placement, SubportPacing, TimedStep
from neutop.node.common.errors import Unavailable
from neutop.node.engine.state import Node
from neutop.node.model import indexes
from neutop.node.model.agents import DEFAULT_RPC_TIMEOUT, Settings
from neutop.node.model.cloud import NeutronPort, Trunk
from neutop.node.model.switch import Bridge, bridge_of_trunk


class BindingCallPacing(SubportPacing):
    agent, agent_type = "neutron-openvswitch-agent", "Open vSwitch agent"
    timeout_name = "RPC timeout"
    wiring_sources, call_sources = ("ovsdb",), ("amqp", "logs")
    binds_all_at_start = status_reports_compete = True
    resends, rechecks = 3, 0
    stall_seconds_per_subport = 2
    stall_remedy = f"read the logs of {agent} and of the DHCP agent"

    def locate(self, node: Node, trunk: Trunk, parent: NeutronPort) -> Placement:
        agent = node.get(Settings, "openvswitch-agent")
        settings = agent or node.get(Settings, "")
        # After a migration, the old host can still have the bridge.
        elsewhere = bool(agent and parent.host and agent.host != parent.host)
        local = node.get(Bridge, bridge_of_trunk(trunk.id)) is not None and not elsewhere
        if settings and (local or not (parent.host or parent.active)):
            timeout, origin = settings.rpc_timeout, "from this node's config"
        else:
            timeout, origin = DEFAULT_RPC_TIMEOUT, "assumed; see --rpc-timeout"
        patches = {port.name[:4] for port in node.find(indexes.PORTS_BY_IFACE_ID, parent.id)}
        wired = not local or {"tpt-", "tpi-"} <= patches
        return Placement(local, local or parent.active, timeout, origin, wired)

    def timed_step(self, placement: Placement) -> TimedStep | None:
        return "binding call" if placement.running else None

    def no_answer_remedy(self, host: str) -> str:
        return f"check that {self.agent} runs on {host}, and that Neutron's RPC workers answer"

    def parent_down(self, parent: NeutronPort, before_restart: Callable[[], str]) -> Unavailable:
        return Unavailable(
            f"the parent port {parent.label} is not wired, and changing subports cannot fix that",
            f"If its server is running, only a restart of {self.agent} on {parent.host} helps;"
            f" {before_restart()}.",
        )


PACING = BindingCallPacing()
