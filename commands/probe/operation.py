"""Plans a probe, runs it between two clean-ups, and plans to resume or undo one."""

import os
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, replace
from functools import partial

from neutop.commands.jobs.journal import History
from neutop.commands.jobs.plan import Plan
from neutop.commands.jobs.runner import Failed, Run
from neutop.commands.probe import results
from neutop.commands.probe.control_plane import ControlPlane
from neutop.commands.probe.measure import MAX_FAILURES, Stopwatch
from neutop.commands.probe.neutron import Cloud
from neutop.commands.probe.northbound import Northbound
from neutop.commands.probe.results import Result
from neutop.commands.probe.switch import LocalSwitch
from neutop.node.clients.discovery import Discovery
from neutop.node.clients.netlink.namespaces import UnnamedNamespace
from neutop.node.clients.ovsdb.leader import journal_servers, switch_servers
from neutop.node.clients.ovsdb.operations import Unconfirmed
from neutop.node.clients.ovsdb.servers import Servers, locate
from neutop.node.common import units
from neutop.node.common.debug_log import ignored
from neutop.node.common.errors import BadInput, Unavailable
from neutop.node.common.options import Options
from neutop.node.sources.config.source import host_name

MAX_PORTS, MAX_AT_ONCE = 500, 100
"""Each port holds a descriptor, and one more while it pings."""


@dataclass(frozen=True, slots=True)
class Request:
    iterations: int
    ports: int
    timeout: float
    through: str | None = None
    """``northbound`` or ``api``."""
    save: str | None = None


@dataclass(frozen=True, slots=True)
class _Site:
    """Where a probe's things are made. It holds no connection, since a plan may wait long."""

    options: Options
    switch: Servers
    northbound: Servers | None
    host: str
    bridge: str
    timeout: float

    @contextmanager
    def opened(self) -> Iterator[tuple[LocalSwitch, ControlPlane]]:
        here = self.host, self.bridge, self.timeout
        with closing(LocalSwitch(self.switch, self.timeout)) as host:
            plane: ControlPlane
            if self.northbound:
                plane = Northbound(self.northbound, *here)
            else:
                plane = Cloud(self.options, *here)
            with closing(plane):
                yield host, plane


def _find_site(discovery: Discovery, request: Request) -> _Site:
    switch, config = switch_servers(discovery), discovery.config_or_empty()
    with closing(LocalSwitch(switch, request.timeout)) as local:
        settings = local.settings()
    northbound, host = None, host_name(config)
    bridge = config.get("ovs", "integration_bridge") or "br-int"
    if "ovn-remote" in settings:
        host, bridge = settings.get("hostname", host), settings.get("ovn-bridge", "br-int")
        servers = locate(discovery, "nb")
        # A compute node often knows only southbound.
        if request.through == "northbound" or (servers.remotes and not request.through):
            northbound, host = servers, settings.get("system-id", host)
    elif request.through == "northbound":
        raise BadInput("this node is not an OVN chassis: its switch has no ovn-remote")
    return _Site(discovery.options, switch, northbound, host, bridge, request.timeout)


def plan(discovery: Discovery, request: Request) -> tuple[Plan, Result]:
    """Running the plan fills the result."""
    if request.iterations * request.ports > MAX_PORTS or request.ports > MAX_AT_ONCE:
        limit = f"a probe makes at most {MAX_PORTS} ports, {MAX_AT_ONCE} at a time"
        raise BadInput(f"{limit}; lower --iterations or --ports")
    if request.save:
        request = replace(request, save=os.path.abspath(request.save))
    return _plan(_find_site(discovery, request), request)


def _plan(site: _Site, request: Request) -> tuple[Plan, Result]:
    if request.save:
        results.place(request.save)  # Fails now, and not after the measurements.
    with site.opened() as (host, plane):
        leftovers, identity = [*host.leftovers(), *plane.leftovers()], plane.identity()
    result = Result(site.host, "northbound" if site.northbound else "api", request.ports)
    each = units.plural(request.ports, "port")
    lines = [
        *(f"remove {leftover}, which an earlier probe left" for leftover in leftovers),
        f"make {plane.scratch}, with one port to ping",
        f"{units.plural(request.iterations, 'time')}: add {each}, plug into {site.bridge}, ping",
        "remove all of it",
    ]
    if request.save:
        lines.append(f"write {request.save}")
    made = Plan(
        operation="probe",
        title=f"Probe how fast {site.host} brings ports up",
        changes=lambda: lines,
        total=request.iterations,
        perform=partial(_perform, site, request, result),
        holds=("this node's probe",),
        lasting=False,
        work={
            "request": asdict(request),
            "northbound": site.northbound and asdict(site.northbound),
            "switch": asdict(site.switch),
            "host": site.host,
            "bridge": site.bridge,
            "fabric": identity,
        },
    )
    return made, result


def _perform(site: _Site, request: Request, result: Result, run: Run) -> str:
    with site.opened() as (host, plane):
        UnnamedNamespace().close()  # Without permission, this fails before anything is made.
        host.claim()
        with run.step(action="remove"):
            _remove(host, plane)
        result.started = round(time.time(), 3)
        try:
            Stopwatch(host, plane, result, request.timeout, run).measure(request.iterations)
        finally:
            try:
                _remove(host, plane)  # Not in a step: a cancelled job cannot start one.
            finally:
                if request.save and result.measurements:
                    results.place(request.save).write(result.as_json() + "\n")
    whole = result.table()[-1]
    if whole.failed:
        stopped = whole.runs < request.iterations
        early = f", and {MAX_FAILURES} in a row ended the run" if stopped else ""
        raise Failed(f"{whole.failed} of {whole.runs} iterations failed{early}; nothing is left")
    return f"the median iteration took {units.duration(whole.median)}, and nothing is left"


def _remove(host: LocalSwitch, plane: ControlPlane) -> None:
    problems = []
    for part in host, plane:
        try:
            with ignored(Unconfirmed):
                part.remove()
            if part.leftovers():  # The connection may have been lost since its last use.
                part.remove()
            problems += [f"{leftover} is still there" for leftover in part.leftovers()[:1]]
        except Unavailable as problem:
            problems.append(problem.reason)
    if problems:
        raise Failed(f"scratch things may be left: {'; '.join(problems)}")


def _from_journal(history: History, options: Options) -> tuple[_Site, Request]:
    work, request = history.work, Request(**history.work["request"])
    switch = switch_servers(Discovery(options)) if options.ovsdb else Servers(**work["switch"])
    northbound = work["northbound"] and journal_servers(work["northbound"], options)
    site = _Site(options, switch, northbound, work["host"], work["bridge"], request.timeout)
    with site.opened() as (_, plane):
        if (now := plane.identity()) != work.get("fabric", now):
            option = "--ovn-nb" if northbound else "--os-cloud"
            raise BadInput(f"that probe used {work['fabric']}, and this is {now}; see {option}")
        if not plane.leftovers() and plane.has_limited_view():
            raise BadInput("this account cannot see what that probe left; use an admin's")
    return site, request


def plan_resume(history: History, options: Options) -> Plan:
    """Measures again from the start, because the node may have changed meanwhile."""
    return _plan(*_from_journal(history, options))[0]


def plan_undo(history: History, options: Options) -> Plan:
    site = _from_journal(history, options)[0]
    with site.opened() as (host, plane):
        leftovers, identity = [*host.leftovers(), *plane.leftovers()], plane.identity()
    # An older journal does not say where the probe ran.
    where = "" if "fabric" in history.work else f" on this node or in {identity}"

    def perform(run: Run) -> str:
        if leftovers:
            with site.opened() as (host, plane), run.step(action="remove"):
                host.claim()
                _remove(host, plane)
                run.done = run.total
        return f"nothing of the probe is left{where}"

    return Plan(
        operation="probe",
        changes=lambda: (f"remove {leftover}" for leftover in leftovers),
        total=len(leftovers),
        perform=perform,
        holds=("this node's probe",),
        lasting=False,
    )
