"""The server writes subports to northbound inside the API request. There is no binding call."""

from collections.abc import Callable

from neutop.node.backends.ml2_ovn import bindings
from neutop.node.backends.pacing import Placement, SubportPacing, TimedStep
from neutop.node.common.errors import Unavailable
from neutop.node.engine.state import Node
from neutop.node.model.cloud import NeutronPort, Trunk


class RequestPacing(SubportPacing):
    agent = "ovn-controller"
    agent_type = None  # Listing OVN's agents wakes every chassis in the cloud.
    timeout_name = "Time for a request"
    wiring_sources, call_sources = ("ovsdb", "ovn-sb"), ()
    binds_all_at_start = status_reports_compete = False
    resends = 0  # OVN loses no subport, so sending one again would only add to its work.
    rechecks = 4  # A new subport is ACTIVE, then DOWN, and ACTIVE again after northbound's events.
    stall_seconds_per_subport = 0
    stall_remedy = "run `neutop show findings` on the trunk's host, and where northd runs"

    def locate(self, node: Node, trunk: Trunk, parent: NeutronPort) -> Placement:
        binding = bindings.binding_of(node, parent.id)
        local = binding is not None and binding.here
        origin = "assumed for the API's proxy; see --rpc-timeout"
        return Placement(local, local or parent.active, 60, origin)

    def timed_step(self, placement: Placement) -> TimedStep:
        return "request"

    def no_answer_remedy(self, host: str) -> str:
        return self.stall_remedy

    def parent_down(self, parent: NeutronPort, before_restart: Callable[[], str]) -> Unavailable:
        reason = f"the parent port {parent.label} is not up"
        return Unavailable(reason, "Run `neutop why` on its host.")


PACING = RequestPacing()
