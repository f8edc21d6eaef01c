"""``subports add``."""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from neutop.commands.input.faults import Faults
from neutop.commands.jobs.journal import History
from neutop.commands.jobs.plan import Plan
from neutop.commands.subports import cloud, files, forecast, resume, undo
from neutop.commands.subports.attach import Scope, attach_all
from neutop.commands.subports.choice import Choice, CloudState, choose
from neutop.commands.subports.request import Addition, Row
from neutop.commands.subports.target import Target
from neutop.commands.subports.work import Entry
from neutop.node.clients.neutron import reads
from neutop.node.clients.neutron.client import ignoring
from neutop.node.common import units
from neutop.node.common.errors import BadInput, Unavailable
from neutop.node.common.options import Options
from neutop.node.diagnosis.trunks import spans


def plan(options: Options, request: Addition) -> Plan:
    faults = Faults()
    counted = [Row(network=request.network)] * request.count
    rows = files.read(request.file, faults) if request.file else counted
    try:
        target = Target.find(options, request.trunk, request.pace)
    except (BadInput, Unavailable) as error:
        if isinstance(error, BadInput):
            faults.add(str(error))
        faults.check()  # Faults in the file are reported even without a cloud.
        raise
    quota = None
    with ignoring(403, 404):
        creates_ports = any(not row.port for row in rows)
        quota = target.api.quota_left(target.trunk.project_id) if creates_ports else {}
    state = _read_cloud(target, request, rows, quota or {})
    choice = choose(request, rows, state, faults)
    if choice.entries:
        target.require_agent()
    mark = f"Made by neutop, {uuid.uuid4().hex}"
    work = target.work(choice.entries)
    work = replace(work, mark=mark, dhcp=request.dhcp, after_boot=request.after_boot)
    notes = [*faults.notes, *choice.notes, *_notes(target, request, choice)]
    if quota is None:
        notes.append("the project's quota cannot be read, so it was not checked")
    if request.after_boot:
        target = replace(target, placement=replace(target.placement, running=True))
    names = {network.id: network.name or network.id for network in state.networks}
    making = {entry.name for entry in work.entries if not entry.port_id}
    return target.plan(
        "add",
        f"Add {units.plural(len(work.entries), 'subport')} to trunk {target.trunk.label}",
        work,
        summary=[_summary(choice)],
        changes=[_change(entry, names) for entry in work.entries],
        perform=partial(attach_all, target, work, Scope(work.entries, making)),
        notes=notes,
    )


def _read_cloud(
    target: Target, request: Addition, rows: Sequence[Row], quota: dict[str, int]
) -> CloudState:
    api, trunk = target.api, target.trunk
    named = cloud.ports_named(api, {row.port for row in rows})
    ports = list(named)
    if request.file and any(not row.port for row in rows):
        ports += cloud.ports(api, trunk.vlans).values()
    if request.inherit_mac:
        ports += reads.ports(api, "mac_address", [target.parent.mac])
    networks = cloud.networks_named(api, {row.network for row in rows})
    networks += cloud.networks(api, {port.network_id for port in (target.parent, *named)})
    subnets = api.list("subnets", ["cidr"], project_id=trunk.project_id) if request.cidr else ()
    return CloudState(
        trunk=trunk,
        parent=target.parent,
        ports=ports,
        networks=networks,
        # A port does not say which trunk has it.
        trunks=cloud.trunks(api) if any(port.id not in trunk.vlans for port in named) else (),
        cidrs=[subnet["cidr"] for subnet in subnets],
        quota_left=quota,
    )


def _summary(choice: Choice) -> str:
    entries, parts = choice.entries, []
    if networks := sum(bool(entry.cidr) for entry in entries):
        parts.append(f"make {units.plural(networks, 'network')} with a subnet each")
    if ports := sum(not entry.port_id for entry in entries):
        parts.append(f"make {units.plural(ports, 'port')}")
    if entries:
        vlans, attach = spans({entry.vlan for entry in entries}), f"attach {len(entries):,}"
        parts.append(f"{attach} as VLAN {vlans}" if len(vlans) < 30 else attach)
    if choice.present:
        parts.append(f"{len(choice.present):,} already on the trunk")
    text = ", ".join(parts)
    return text[:1].upper() + text[1:]


def _change(entry: Entry, networks: dict[str, str]) -> str:
    if entry.port_id:
        what = f"port {entry.label}"
    elif entry.cidr:
        what = f"new port and network {entry.name}, {entry.cidr}"
    else:
        what = f"new port {entry.name} on {networks[entry.network_id]}"
    mac = f", MAC {entry.old_mac} -> {entry.mac}" if entry.old_mac else f", MAC {entry.mac}"
    return f"VLAN {entry.vlan}: {what}{mac if entry.mac else ''}"


def _notes(target: Target, request: Addition, choice: Choice) -> Iterator[str]:
    trunk, placement = target.trunk, target.placement
    if broken := sum(target.problem(port) is not None for port in choice.present):
        yield f"{broken:,} existing subports are not up; run `neutop subports recover {trunk.id}`"
    if not (choice.entries and target.pacing.binds_all_at_start):
        return
    count, cost = len(trunk.vlans) + len(choice.entries), forecast.measured(target.api.endpoint)
    if not placement.running and not request.after_boot:
        yield forecast.boot(count, cost, placement)
        return
    if not placement.running:
        yield f"nothing is made until the parent port {target.parent.label} is ACTIVE"
    if cost and count * cost.seconds > placement.timeout:
        yield (
            f"a reboot, a migration or an agent restart binds all {count:,} in one call, and would"
            f" time out; {forecast.restart(count, cost, placement)}"
        )


def plan_resume(history: History, options: Options) -> Plan:
    return resume.plan_attaching("add", *resume.reopen(history, options))


plan_undo = undo.plan
