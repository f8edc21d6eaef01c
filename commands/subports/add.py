"""``subports add``."""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from neutop.commands.input.faults import Faults
from neutop.commands.jobs.journal import History
from neutop.commands.jobs.plan import Plan
from neutop.commands.subports import cloud, files, forecast, health, job, resume, undo
from neutop.commands.subports.choice import Choice, World, choose
from neutop.commands.subports.request import Addition, Row
from neutop.commands.subports.target import Target
from neutop.commands.subports.work import Entry
from neutop.node.common import units
from neutop.node.common.errors import BadInput, Unavailable
from neutop.node.common.options import Options
from neutop.node.views.trunks import spans


def plan(options: Options, wish: Addition) -> Plan:
    faults = Faults()
    rows = files.read(wish.file, faults) if wish.file else [Row(network=wish.network)] * wish.count
    try:
        target = Target.find(options, wish.trunk, wish.pace)
    except (BadInput, Unavailable) as error:
        if isinstance(error, BadInput):
            faults.add(str(error))
        faults.check()  # A file's own faults need no cloud.
        raise
    makes = any(not row.port for row in rows)
    room = cloud.room(target.api, target.trunk.project_id) if makes else {}
    world = _look(target, wish, rows, room or {})
    choice = choose(wish, rows, world, faults)
    if choice.entries:
        target.require_agent()
    mark = f"Made by neutop, {uuid.uuid4().hex}"
    work = replace(target.work(choice.entries), mark=mark, dhcp=wish.dhcp)
    work = replace(work, after_boot=wish.after_boot)
    notes = [*choice.notes, *_notes(target, wish, choice)]
    notes += ["the project's quota cannot be read, so it was not checked"] * (room is None)
    if wish.after_boot:
        target = replace(target, site=replace(target.site, running=True))
    names = {network.id: network.name or network.id for network in world.networks}
    making = {entry.name for entry in work.entries if not entry.port_id}
    return target.plan(
        "add",
        f"Add {units.plural(len(work.entries), 'subport')} to trunk {target.trunk.label}",
        work,
        summary=_summary(choice),
        changes=[_change(entry, names) for entry in work.entries],
        perform=partial(job.attach_all, target, work, job.Scope(work.entries, making)),
        notes=notes,
    )


def _look(target: Target, wish: Addition, rows: Sequence[Row], room: dict[str, int]) -> World:
    api, trunk = target.api, target.trunk
    named = cloud.ports_named(api, {row.port for row in rows})
    ports = list(named)
    if wish.file and any(not row.port for row in rows):
        ports += cloud.ports(api, trunk.vlans).values()
    if wish.inherit_mac:
        ports += cloud.ports_where(api, mac_address=target.parent.mac)
    networks = cloud.networks_named(api, {row.network for row in rows})
    networks += cloud.networks(api, {port.network_id for port in (target.parent, *named)})
    return World(
        trunk=trunk,
        parent=target.parent,
        ports=ports,
        networks=networks,
        # A port does not say which trunk has it.
        trunks=cloud.trunks(api) if any(port.id not in trunk.vlans for port in named) else (),
        cidrs=cloud.cidrs(api, trunk.project_id) if wish.cidr else (),
        room=room,
    )


def _summary(choice: Choice) -> Iterator[str]:
    entries = choice.entries
    ports, networks = sum(not e.port_id for e in entries), sum(bool(e.cidr) for e in entries)
    parts = [f"make {units.plural(networks, 'network')} with a subnet each"] * bool(networks)
    parts += [f"make {units.plural(ports, 'port')}"] * bool(ports)
    if entries:
        numbers = spans({entry.vlan for entry in entries})
        parts.append(f"attach {len(entries):,}" + f" as VLAN {numbers}" * (len(numbers) < 30))
    parts += [f"{len(choice.present):,} already on the trunk"] * bool(choice.present)
    text = ", ".join(parts)
    yield text[:1].upper() + text[1:]


def _change(entry: Entry, networks: dict[str, str]) -> str:
    if entry.port_id:
        what = f"port {entry.label}"
    elif entry.cidr:
        what = f"new port and network {entry.name}, {entry.cidr}"
    else:
        what = f"new port {entry.name} on {networks[entry.network_id]}"
    mac = f", MAC {entry.old_mac} -> {entry.mac}" if entry.old_mac else f", MAC {entry.mac}"
    return f"VLAN {entry.vlan}: {what}{mac if entry.mac else ''}"


def _notes(target: Target, wish: Addition, choice: Choice) -> Iterator[str]:
    trunk, site = target.trunk, target.site
    if site.running:
        broken = sum(
            health.problem(port, trunk.vlans[port.id], target.parent, site.wiring) is not None
            for port in choice.present
        )
        if broken:
            yield f"{broken:,} already there are not up; run `neutop subports recover {trunk.id}`"
    if not choice.entries or site.ovn:  # OVN has no call that binds a whole trunk.
        return
    count, cost = len(trunk.vlans) + len(choice.entries), forecast.measured(target.api.endpoint)
    if not site.running and not wish.after_boot:
        yield forecast.boot(count, cost, site)
        return
    if not site.running:
        yield f"nothing is made until the parent port {target.parent.label} is ACTIVE"
    if cost and count * cost.seconds > site.timeout:
        yield (
            f"a reboot, a migration or an agent restart binds all {count:,} in one call, and would"
            f" time out; {forecast.restart(count, cost, site)}"
        )


def plan_resume(history: History, options: Options) -> Plan:
    return resume.plan_attaching("add", *resume.reopen(history, options))


def plan_undo(history: History, options: Options) -> Plan:
    return undo.plan(history, options)
