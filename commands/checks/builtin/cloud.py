"""This node as the Neutron API sees it."""

import socket
import threading
import time
from collections import Counter
from email.utils import parsedate_to_datetime

from neutop.commands.checks.check import Fail, Skip, check
from neutop.commands.checks.host import CheckedHost
from neutop.node.clients.neutron import client, reads
from neutop.node.clients.ovsdb.query import includes, members
from neutop.node.common import debug_log
from neutop.node.common.errors import Unavailable
from neutop.node.model.agents import DEFAULT_RPC_TIMEOUT

_MAX_SKEW = 5
_SECONDS_A_SUBPORT = 0.35
"""The slowest time for one subport in docs/subports.md."""
_SAMPLED_PORTS = 60
_CONNECTING = threading.Lock()


def _api(host: CheckedHost) -> client.Neutron:
    try:
        # openstacksdk's modules import each other in a cycle, which two threads can deadlock on.
        with host.deadline.holding(_CONNECTING, "the API"):
            seconds = max(host.deadline.within(20).seconds, 0.1)
            return client.Neutron(host.discovery.options, seconds)
    except Unavailable as problem:
        if problem.reason == "no OpenStack credentials" or host.discovery.options.no_api:
            raise Skip(f"needs the API: {problem.reason}") from None
        raise


def _bound_hosts(host: CheckedHost, api: client.Neutron) -> Counter[str]:
    """The names that a sample of this node's VM ports are bound to."""
    plugged = includes("external_ids", "iface-status", "active")
    rows = host.ovsdb.rows("Interface", "external_ids", plugged)
    ids = [row["external_ids"].get("iface-id") for row in rows if "vm-uuid" in row["external_ids"]]
    ports = api.list_by("ports", ["binding:host_id"], "id", filter(None, ids[:_SAMPLED_PORTS]))
    return Counter(filter(None, (port.get("binding:host_id") for port in ports)))


@check(
    why="Neutron binds a port only to a host whose agent is alive under exactly that name.",
    fix="Read that agent's log; check the broker, and the clocks against agent_down_time.",
)
def agents_alive(host: CheckedHost) -> str:
    """This host's agents are alive in the API, under the name that its ports are bound to."""
    api = _api(host)
    name = host.ovn_settings.get("hostname") or host.config.get("DEFAULT", "host")
    name, bound = name or socket.gethostname(), _bound_hosts(host, api)
    rename = "Give Neutron's and Nova's [DEFAULT] host the same value, and restart the agents."
    # One request for every candidate name: on OVN, listing agents wakes every chassis.
    names = {name, name.partition(".")[0], socket.gethostname(), *bound}
    fields = "binary", "host", "alive", "admin_state_up"
    listed = list(api.list("agents", fields, host=sorted(names)))
    if not (agents := [each for each in listed if each["host"] == name]):
        if others := sorted({each["host"] for each in listed}):
            raise Fail(f"no agent is listed for {name}, but some are for {others[0]}", rename)
        raise Fail(f"no agent is listed for {name}", "Start the agents; only an admin sees them.")
    # A VM that is migrating here is still bound to its source, so a few other names are normal.
    if bound and not bound[name]:
        raise Fail(f"agents are {name}, but ports are bound to {bound.most_common()[0][0]}", rename)
    faults = [f"{each['binary']} is dead" for each in agents if not each["alive"]]
    faults += [f"{each['binary']} is disabled" for each in agents if not each["admin_state_up"]]
    known = {each["binary"] for each in agents}
    running = {each.name for each in host.discovery.services() if each.is_agent}
    faults += [f"{each} runs here but is not listed" for each in sorted(running - known)]
    if faults:
        raise Fail(f"on {name}, {'; '.join(faults)}")
    ports = f"{bound[name]} of {bound.total()} sampled VM ports are bound to that name"
    return f"{len(agents)} alive on {name}; {ports if bound else 'no VM port here to compare'}"


@check(
    why="The server ignores agent reports with a very wrong time, and logs cannot be compared.",
    fix="Run chrony or another NTP client here and on the controllers.",
)
def clock_skew(host: CheckedHost) -> str:
    """This node's clock is within 5 s of the API's."""
    api = _api(host)
    api.date()  # The first request may have to fetch a token, so only the second is timed.
    before, date, after = time.time(), api.date(), time.time()
    try:
        theirs = parsedate_to_datetime(date or "").timestamp()
    except ValueError:
        raise Unavailable(f"{api.endpoint} sent no usable Date header") from None
    # The header is cut to the second, and was written at some moment during the request.
    least, most = before - theirs - 1, after - theirs
    if least > _MAX_SKEW or most < -_MAX_SKEW:
        skew = (least + most) / 2
        direction = "ahead of" if skew > 0 else "behind"
        raise Fail(f"this node is {abs(skew):,.0f} s {direction} the API")
    if (bound := max(-least, most)) > _MAX_SKEW + 2:
        raise Unavailable(f"the API took {after - before:.0f} s, too long to compare clocks")
    return f"within {bound:.1f} s of the API"


@check(
    why="A booting trunk's subports are bound in one call. If it times out, none is wired.",
    fix="Raise rpc_response_timeout for the OVS agent, or spread the subports over more trunks.",
)
def trunk_rpc_timeout(host: CheckedHost) -> str:
    """Binding this node's largest trunk should take under 80% of rpc_response_timeout."""
    bridges = [r for r in host.ovsdb.rows("Bridge", "name ports") if r["name"].startswith("tbr-")]
    if not bridges:
        raise Skip("no trunk is wired by the OVS agent here")
    patches = host.ovsdb.rows("Interface", "name external_ids", ["type", "==", "patch"])
    parents = [r["external_ids"].get("iface-id") for r in patches if r["name"].startswith("tpt-")]
    subports = host.ovsdb.rows("Port", "_uuid name")
    wired = {row["_uuid"] for row in subports if row["name"].startswith("spt-")}
    sizes = [(len(wired.intersection(members(row["ports"]))), row["name"]) for row in bridges]
    asked = False
    with debug_log.ignored(Skip):
        trunks = reads.trunks(_api(host), "port_id", filter(None, parents))
        sizes += [(len(each.subports), f"trunk {each.name or each.id}") for each in trunks]
        asked = True
    size, name = max(sizes)
    limit = host.config.number("DEFAULT", "rpc_response_timeout", DEFAULT_RPC_TIMEOUT)
    needs = size * _SECONDS_A_SUBPORT
    observed = f"{name} has {size} subports, about {needs:.3g} s to bind, of {limit:g} s allowed"
    if needs > 0.8 * limit:
        raise Fail(observed)
    if not asked and not min(sizes)[0]:  # A timeout leaves a trunk with no subport wired.
        raise Skip(f"{min(sizes)[1]} has no subport wired, and only the API knows how many it has")
    return observed if asked else f"{observed} (counting those wired; the API was not asked)"
