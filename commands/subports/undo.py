"""Takes back ``subports add``: detaches, deletes what the job made, and restores the rest."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from neutop.commands.journal import History
from neutop.commands.plan import Plan
from neutop.commands.runner import Failed, Run
from neutop.commands.subports import again, cloud, job, stock
from neutop.commands.subports.api import Api
from neutop.commands.subports.cloud import SUBPORT_OWNER, Network, Port
from neutop.commands.subports.stock import Stock
from neutop.commands.subports.target import Target
from neutop.commands.subports.work import Entry, Work
from neutop.node.errors import BadInput
from neutop.node.options import Options
from neutop.node.sources.api.client import Json, Refused


@dataclass(frozen=True)
class _Traces:
    """What is left of the job in the cloud."""

    attached: dict[str, int]
    ports: list[Port]
    networks: list[Network]
    borrowed: list[Entry]
    kept: list[str]

    def lines(self) -> Iterator[str]:
        yield from (f"detach VLAN {vlan} {id}" for id, vlan in self.attached.items())
        yield from (f"delete port {port.label}" for port in self.ports)
        yield from (f"delete network {each.name} and its subnet" for each in self.networks)
        yield from (f"restore port {entry.label} as it was" for entry in self.borrowed)


def _traces(api: Api, work: Work, history: History) -> _Traces:
    trunks, made = cloud.trunks(api), Stock(api, work)
    vlans = next((trunk.vlans for trunk in trunks if trunk.id == work.trunk_id), {})
    made.look(vlans)
    ours = again.touched(history, "attach") | {port.id for port in made.ports}
    planned = {made.port_id(entry): entry.vlan for entry in work.entries}
    attached = {id: vlan for id, vlan in planned.items() if id in ours and vlans.get(id) == vlan}
    used = {id for trunk in trunks for id in (trunk.parent_id, *trunk.vlans)} - attached.keys()
    kept = [port for port in made.ports if port.id in used or port.device_id]
    changed = ours | again.touched(history, "update port")
    given = cloud.ports(api, {entry.port_id for entry in work.entries} & changed - used)
    return _Traces(
        attached,
        [port for port in made.ports if port not in kept],
        [each for each in made.networks if each.id not in {port.network_id for port in kept}],
        [
            entry
            for entry in work.entries
            if (port := given.get(entry.port_id))
            and (_restoring(entry, port) or (port.id in attached and not entry.old_owner))
        ],
        [f"port {port.label} is left alone: somebody has put it to other use" for port in kept],
    )


def _restoring(entry: Entry, port: Port) -> list[Json]:
    """Neutron leaves a removed subport bound, and a bound port cannot change its MAC."""
    updates: list[Json] = []
    if port.owner == SUBPORT_OWNER != entry.old_owner and not port.device_id:
        unbind = {"binding:host_id": entry.old_host} if port.host else {}
        updates.append({"device_owner": entry.old_owner, **unbind})
    if entry.old_mac and port.mac == entry.mac and not port.device_id:
        updates.append({"mac_address": entry.old_mac})
    return updates


def plan(history: History, options: Options) -> Plan:
    work, api = Work.load(history.work), Api(options)
    found = cloud.trunks(api, id=work.trunk_id)
    if not found and api.endpoint != work.endpoint:
        raise BadInput(f"that job ran on {work.endpoint}; choose that cloud with --os-cloud")
    target = Target.of(options, api, found[0], work.pace) if found else None
    traces = _traces(api, work, history)
    if target and traces.attached:
        target.require_enabled()
    lines = list(traces.lines())
    counts = (
        f"Detach {len(traces.attached):,}; delete {len(traces.ports):,} ports and"
        f" {len(traces.networks):,} networks that the job made"
    )
    return Plan(
        operation="subports-add",
        title="",
        summary=(counts,),
        changes=lambda: lines,
        total=len(lines),
        perform=partial(_perform, api, target, work, history),
        notes=tuple(traces.kept),
        holds=(f"trunk {work.trunk_id}",),
    )


def _perform(api: Api, target: Target | None, work: Work, history: History, run: Run) -> str:
    api.serve(run)
    Stock(api, work).await_doubtful(history.steps, run, ())
    traces = _traces(api, work, history)
    run.total = len(list(traces.lines()))
    if target and traces.attached:
        with target.line(run) as line:
            job.detach_all(line, traces.attached, work.pace)
    for kind, things in ("port", traces.ports), ("network", traces.networks):
        run.status(f"deleting {kind}s")
        for thing in things:
            try:
                stock.delete(api, kind, thing.id)
            except Refused as error:
                if error.status != 409:
                    raise
                run.log(f"{kind} {thing.name} stays: {error.reason}")
            run.done += 1
    ports = cloud.ports(api, [entry.port_id for entry in traces.borrowed])
    for entry in traces.borrowed:
        run.status("restoring ports")
        for values in _restoring(entry, ports[entry.port_id]) if entry.port_id in ports else ():
            stock.update(api, "port", entry.port_id, values)
        run.done += 1
    run.status("reading back")
    if left := list(_traces(api, work, history).lines()):
        raise Failed(f"{len(left):,} left to do, such as: {left[0]}; the log says why")
    kept = f", but for {len(traces.kept):,} now in other use" if traces.kept else ""
    return f"nothing that the job made or attached is left{kept}"
