"""The connections between the agents, ovsdb-server and ovs-vswitchd."""

import time
from pathlib import Path

from neutop.commands.checks.builtin import wiring
from neutop.commands.checks.check import Fail, Skip, check
from neutop.commands.checks.database import SWITCH, Database
from neutop.commands.checks.host import CheckedHost
from neutop.commands.checks.scratch import wait_for_switch
from neutop.node.clients.ovsdb.query import members
from neutop.node.common import debug_log
from neutop.node.common.deadline import TimedOut
from neutop.node.common.errors import Unavailable

_DEFAULT_PROBE = 5000
"""Milliseconds. A busy peer already misses OVS's default, so anything shorter is a fault."""
_ANSWER_SECONDS = 10


def _probe_interval(what: str, setting: int | str | None) -> str:
    try:
        interval = _DEFAULT_PROBE if setting is None else int(setting)
    except ValueError:
        raise Fail(f"{what} has probe interval {setting!r}, which is not a number") from None
    if 0 < interval < _DEFAULT_PROBE:
        raise Fail(f"{what} is probed every {interval} ms, under OVS's default of {_DEFAULT_PROBE}")
    return f"{what} is probed every {interval / 1000:g} s" if interval else f"{what} is not probed"


@check(
    why="A client that misses a probe must reconnect, and then loads all of the database.",
    fix="Set the Manager's inactivity_probe, or ovn-remote-probe-interval, to 30000 or more.",
)
def ovsdb_manager(host: CheckedHost) -> str:
    """OVSDB listens where the agents connect, with probe intervals of 5 s or more."""
    observed = []
    for row in host.ovsdb.rows("Manager", "target inactivity_probe is_connected"):
        target = row["target"]
        if not target.startswith("p") and not row["is_connected"]:
            raise Fail(f"manager {target} is not connected", "Start that manager, or remove it.")
        if "unix:" not in target:
            observed.append(_probe_interval(target, row["inactivity_probe"]))
    if settings := host.ovn_settings:
        observed.append(_probe_interval("ovn-remote", settings.get("ovn-remote-probe-interval")))
    if remote := host.config.get("ovs", "ovsdb_connection"):
        try:
            Database(remote, host.deadline, host.ovsdb.keys).call("list_dbs")
        except Unavailable as problem:
            if problem.denied or isinstance(problem, TimedOut):
                raise
            fix = "Add a manager that listens there, or fix [ovs] ovsdb_connection."
            raise Fail(problem.reason, fix) from None
        observed.insert(0, f"{remote} answers")
    if not observed:
        raise Skip("no manager is set, and the config names no ovsdb_connection")
    return "; ".join(observed)


@check(
    why="Without its controller a bridge gets no new flows, and each reconnection is a resync.",
    fix="Start the OVS agent, and keep [ovs] of_inactivity_probe at 10 or more.",
)
def openflow_controller(host: CheckedHost) -> str:
    """The agent's bridges are connected to it, with probe intervals of 5 s or more."""
    config = host.config
    if settings := host.ovn_settings:
        # In seconds, and ovn-controller raises any value but 0 to at least 5.
        interval = settings.get("ovn-openflow-probe-interval", "0")
        found = "is not probed" if interval == "0" else f"has a probe interval of {interval} s"
        raise Skip(f"OVN uses no Controller row; ovn-controller {found}")
    wanted = [config.get("ovs", "integration_bridge") or "br-int"]
    if config.items("agent", "tunnel_types"):
        wanted.append(config.get("ovs", "tunnel_bridge") or "br-tun")
    bridges = {r["name"]: r["controller"] for r in host.ovsdb.rows("Bridge", "name controller")}
    if wanted[0] not in bridges:
        raise Skip(f"there is no {wanted[0]}, so the OVS agent has never run here")
    with debug_log.ignored(Fail):  # bridge_mappings reports that, and any missing bridge.
        wanted += [name for _, name in wiring.mapped_bridges(host) if name in bridges]
    rows = host.ovsdb.rows("Controller", "_uuid target is_connected inactivity_probe")
    for name in wanted:
        own = [row for row in rows if row["_uuid"] in members(bridges.get(name))]
        if not own:
            raise Fail(f"{name} has no controller" if name in bridges else f"there is no {name}")
        probes = [_probe_interval(f"{name}'s {r['target']}", r["inactivity_probe"]) for r in own]
        if not any(row["is_connected"] for row in own):
            raise Fail(f"{name} is not connected to {own[0]['target']}")
    return f"{', '.join(wanted)} connected; {probes[0]}"


@check(
    why="While it does not answer, no port is plugged and no new flow is set up.",
    fix="Start ovs-vswitchd, or find what blocks it in ovs-vswitchd.log.",
)
def ovs_vswitchd_answers(host: CheckedHost) -> str:
    """ovs-vswitchd answers on its control socket, and applies OVSDB's changes."""
    database, began = host.ovsdb, time.monotonic()
    directory = Path(database.run_directory)
    # A crash leaves an old socket, so each is tried.
    sockets = sorted(directory.glob("ovs-vswitchd*.ctl"))
    if not sockets and not database.remote.startswith("unix:") and not directory.is_dir():
        raise Unavailable(f"{directory} does not exist", "Set OVS_RUNDIR to where its sockets are.")
    deadline = host.deadline.within(_ANSWER_SECONDS)
    for path in sockets:
        try:
            version = Database(f"unix:{path}", deadline).call("version").splitlines()[0]
            break
        except TimedOut:
            raise Fail(f"no answer on {path} in {deadline.seconds:.2g} s") from None
        except Unavailable as problem:
            if problem.denied:
                raise
    else:
        raise Fail(f"it is not running: no control socket in {directory} accepts a connection")
    took = time.monotonic() - began
    wanted = database.rows(SWITCH, "next_cfg")[0]["next_cfg"]
    database.deadline = host.deadline.within(_ANSWER_SECONDS)
    try:
        wait_for_switch(database, wanted)
    except TimedOut:
        raise Fail(f"it answers, but has not applied OVSDB's change {wanted}") from None
    return f"{version} answered in {took * 1000:.0f} ms"
