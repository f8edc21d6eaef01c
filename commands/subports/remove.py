"""``subports remove``. It detaches ports, and deletes none."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from neutop.commands.input.faults import Faults
from neutop.commands.jobs.journal import History
from neutop.commands.jobs.plan import Plan
from neutop.commands.jobs.runner import Run
from neutop.commands.subports import cloud, files, obstacles, resume
from neutop.commands.subports.choice import NameLookup
from neutop.commands.subports.cloud import Network
from neutop.commands.subports.request import VLANS, Pace, Row, parse_pace, parse_vlans
from neutop.commands.subports.target import Target
from neutop.commands.subports.work import Entry, Work
from neutop.node.common import units
from neutop.node.common.options import Options
from neutop.node.model.cloud import NeutronPort, Trunk


@dataclass(frozen=True, kw_only=True)
class Removal:
    trunk: str
    ports: Sequence[str] = ()
    file: str = ""
    vlans: Sequence[int] = ()
    pace: Pace


def removal(
    trunk: str,
    *,
    ports: Sequence[str] = (),
    file: str = "",
    vlan_ranges: str = "",
    everything: bool = False,
    batch_size: str = "",
    rpc_timeout: str = "",
) -> Removal:
    faults = Faults()
    vlans: Sequence[int] = VLANS if everything else ()
    if sum(map(bool, (ports, file, vlan_ranges, everything))) != 1:
        faults.add("say which to remove, with one of: ports, VLANs, a file, or all")
    if vlan_ranges:
        with faults.catching("--vlans"):
            vlans = parse_vlans(vlan_ranges)
    pace = parse_pace(batch_size, rpc_timeout, faults)
    faults.check()
    return Removal(trunk=trunk, ports=ports, file=file, vlans=vlans, pace=pace)


def select(
    rows: Sequence[Row],
    trunk: Trunk,
    ports: Sequence[NeutronPort],
    networks: Sequence[Network],
    faults: Faults,
) -> set[str]:
    """The ids of the subports that the rows name. Ports that are not on the trunk are ignored."""
    own = [port for port in ports if port.id in trunk.vlans]
    names = {port.name for port in own}
    by_name = NameLookup("port", [*own, *(port for port in ports if port.name not in names)])
    by_network, chosen = NameLookup("network", networks), set()
    for row in rows:
        with faults.catching(row.where):
            if row.port:
                port = by_name.find(row.port)
                if (vlan := trunk.vlans.get(port.id)) and row.vlan not in (None, vlan):
                    raise ValueError(f"port {port.label} is VLAN {vlan}, not {row.vlan}; fix it")
                chosen.add(port.id)
                continue
            if not (row.vlan or row.name):
                raise ValueError("a network alone does not say which subport; add its VLAN")
            network = by_network.find(row.network)
            chosen.update(
                port.id
                for port in own
                if port.network_id == network.id and row.name in ("", port.name)
                if row.vlan in (None, trunk.vlans[port.id])
            )
    return chosen & trunk.vlans.keys()


def plan(options: Options, request: Removal) -> Plan:
    faults = Faults()
    named = [Row(port=each) for each in request.ports]
    rows = files.read(request.file, faults) if request.file else named
    target = Target.find(options, request.trunk, request.pace)
    api, trunk, vlans = target.api, target.trunk, set(request.vlans)
    if not trunk.admin_up:
        faults.add(obstacles.disabled(trunk))
    chosen = {id for id, vlan in trunk.vlans.items() if vlan in vlans}
    ports = cloud.ports(api, trunk.vlans if any(not row.port for row in rows) else chosen)
    ports.update((port.id, port) for port in cloud.ports_named(api, {row.port for row in rows}))
    networks = cloud.networks_named(api, {row.network for row in rows})
    chosen |= select(rows, trunk, list(ports.values()), networks, faults)
    faults.check()
    entries = [Entry.of(ports[id], trunk.vlans[id]) for id in chosen & ports.keys()]
    entries += [Entry(trunk.vlans[id], port_id=id) for id in chosen - ports.keys()]
    work = target.work(sorted(entries, key=lambda entry: entry.vlan))
    if (absent := len(rows) - len(chosen)) > 0:
        faults.notes.append(f"{absent:,} of the given ports are not on the trunk")
    return _plan(target, work, faults.notes)


def _plan(target: Target, work: Work, notes: Sequence[str] = ()) -> Plan:
    vlans = target.trunk.vlans
    due = [entry for entry in work.entries if vlans.get(entry.port_id) == entry.vlan]
    if due:
        target.require_agent()
    return target.plan(
        "remove",
        f"Remove {units.plural(len(due), 'subport')} from trunk {target.trunk.label}",
        work,
        summary=[f"Detach {len(due):,} and leave {len(vlans) - len(due):,}; no port is deleted"],
        changes=[f"detach VLAN {entry.vlan} {entry.label}" for entry in due],
        perform=partial(_perform, target, {entry.port_id: entry.vlan for entry in due}),
        notes=notes,
    )


def _perform(target: Target, batch: dict[str, int], run: Run) -> str:
    with target.sender(run) as sender:
        sender.detach_all(batch, target.pace.batch_size)
    return f"{units.plural(len(batch), 'subport')} detached; their ports remain"


def plan_resume(history: History, options: Options) -> Plan:
    return _plan(*resume.reopen(history, options))


def plan_undo(history: History, options: Options) -> Plan:
    target, work = resume.reopen(history, options)
    detached = resume.touched(history, "detach")
    entries = tuple(entry for entry in work.entries if entry.port_id in detached)
    return resume.plan_attaching("remove", target, replace(work, entries=entries))
