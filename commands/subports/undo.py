"""Undoes ``subports add``: detaches, deletes what the job made, and restores the rest."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from neutop.commands.jobs.journal import History
from neutop.commands.jobs.plan import Plan
from neutop.commands.jobs.runner import Failed, Run
from neutop.commands.subports import cloud, obstacles, resume
from neutop.commands.subports.api import JobApi
from neutop.commands.subports.cloud import Network
from neutop.commands.subports.resources import JobResources
from neutop.commands.subports.target import Target
from neutop.commands.subports.work import Entry, Work
from neutop.node.clients.neutron.client import Json, Refused
from neutop.node.common import units
from neutop.node.common.errors import BadInput
from neutop.node.common.options import Options
from neutop.node.model.cloud import SUBPORT_OWNER, NeutronPort


@dataclass(frozen=True)
class _Leftovers:
    """What is left of the job in the cloud."""

    attached: dict[str, int]
    ports: list[NeutronPort]
    networks: list[Network]
    to_restore: dict[Entry, str]
    """Ports that existed before the job, each with what must be restored."""
    kept: list[str]
    hidden_bindings: list[NeutronPort]
    """Ports that the job attached, and whose binding this account can neither see nor clear."""

    def within(self, planned: "_Leftovers") -> "_Leftovers":
        """Without what has appeared since the plan was made."""
        ids = {each.id for each in planned.ports} | {each.id for each in planned.networks}
        unplanned = self.attached.keys() - planned.attached.keys()
        return replace(
            self,
            attached={id: vlan for id, vlan in self.attached.items() if id not in unplanned},
            ports=[each for each in self.ports if each.id in ids],
            networks=[each for each in self.networks if each.id in ids],
            to_restore={
                entry: what
                for entry, what in self.to_restore.items()
                if entry in planned.to_restore and entry.port_id not in unplanned
            },
        )

    def lines(self) -> Iterator[str]:
        yield from (f"detach VLAN {vlan} {id}" for id, vlan in self.attached.items())
        yield from (f"delete port {port.label}" for port in self.ports)
        yield from (f"delete network {each.name} and its subnet" for each in self.networks)
        yield from (f"restore port {e.label}: its {what}" for e, what in self.to_restore.items())


def _find_leftovers(api: JobApi, work: Work, history: History) -> _Leftovers:
    trunks, made = cloud.trunks(api), JobResources(api, work)
    vlans = next((trunk.vlans for trunk in trunks if trunk.id == work.trunk_id), {})
    made.reread(vlans)
    ours = resume.touched(history, "attach") | {port.id for port in made.ports}
    planned = {made.port_id(entry): entry.vlan for entry in work.entries}
    attached = {id: vlan for id, vlan in planned.items() if id in ours and vlans.get(id) == vlan}
    used = obstacles.holders(trunks).keys() - attached.keys()
    kept = [
        port
        for port in made.ports
        if port.id in used or obstacles.other_use(port, bound=port.id not in attached)
    ]
    changed = ours | resume.touched(history, "update port")
    given = cloud.ports(api, {entry.port_id for entry in work.entries} & changed - used)
    return _Leftovers(
        attached,
        [port for port in made.ports if port not in kept],
        [each for each in made.networks if each.id not in {port.network_id for port in kept}],
        {
            entry: what
            for entry in work.entries
            if (port := given.get(entry.port_id))
            and (what := _to_restore(entry, port, attached=port.id in attached))
        },
        [f"port {port.label} is kept: it now has another use" for port in kept],
        [port for port in given.values() if port.id in ours and not port.shows_binding],
    )


def _to_restore(entry: Entry, port: NeutronPort, *, attached: bool) -> str:
    """A subport that is not bound yet can become bound before it is detached."""
    keys = {key for values in _restoring(entry, port) for key in values}
    parts = []
    if "device_owner" in keys or (attached and not entry.old_owner):
        parts = ["owner", "binding"] if port.shows_binding else ["owner"]
    return ", ".join([*parts, "MAC"] if "mac_address" in keys else parts)


def _restoring(entry: Entry, port: NeutronPort) -> list[Json]:
    """Neutron leaves a removed subport bound, and a bound port cannot change its MAC."""
    updates: list[Json] = []
    if port.owner == SUBPORT_OWNER != entry.old_owner and not port.device_id:
        unbind = {"binding:host_id": entry.old_host} if port.host else {}
        updates.append({"device_owner": entry.old_owner, **unbind})
    if entry.old_mac and port.mac == entry.mac and not port.device_id:
        updates.append({"mac_address": entry.old_mac})
    # If the MAC is refused, the owner must still show an admin's undo that the binding is ours.
    return updates if port.shows_binding else updates[::-1]


def plan(history: History, options: Options) -> Plan:
    work, api = Work.load(history.work), JobApi(options)
    found = cloud.trunks(api, id=work.trunk_id)
    if not found and api.endpoint != work.endpoint:
        raise BadInput(f"that job ran on {work.endpoint}; choose that cloud with --os-cloud")
    if not found and work.project_id and not api.sees_project(work.project_id):
        raise BadInput(f"that job ran in project {work.project_id}; use its account, or an admin's")
    resume.wait_for_writes_in_doubt(api, work, history)
    target = Target.of(options, api, found[0], work.pace) if found else None
    leftovers = _find_leftovers(api, work, history)
    if target and leftovers.attached:
        target.require_enabled()
    lines = list(leftovers.lines())
    counts = (
        f"Detach {len(leftovers.attached):,}; delete {units.plural(len(leftovers.ports), 'port')}"
        f" and {units.plural(len(leftovers.networks), 'network')} that the job made"
    )
    return Plan(
        operation="subports-add",
        summary=(counts,),
        changes=lambda: lines,
        total=len(lines),
        perform=partial(_perform, api, target, work, history, leftovers),
        notes=(*leftovers.kept, *map(_hidden_binding_note, leftovers.hidden_bindings)),
        holds=(work.lock_name,),
    )


def _hidden_binding_note(port: NeutronPort) -> str:
    return (
        f"port {port.label} may stay bound to the trunk's host, which this account cannot see or"
        f" change; an admin can run `openstack port unset --host {port.id}`"
    )


def _perform(
    api: JobApi, target: Target | None, work: Work, history: History, planned: _Leftovers, run: Run
) -> str:
    api.start_job(run)
    leftovers = _find_leftovers(api, work, history).within(planned)
    run.total = len(list(leftovers.lines()))
    if target and leftovers.attached:
        with target.sender(run) as sender:
            sender.detach_all(leftovers.attached, work.pace.batch_size)
    for kind, things in ("port", leftovers.ports), ("network", leftovers.networks):
        run.status(f"deleting {kind}s")
        for thing in things:
            try:
                api.delete(kind, thing.id)
            except Refused as error:
                if error.status != 409:
                    raise
                run.log(f"{kind} {thing.name} stays: {error.reason}")
            run.done += 1
    ports = cloud.ports(api, [entry.port_id for entry in leftovers.to_restore])
    for entry in leftovers.to_restore:
        run.status("restoring ports")
        try:
            for values in _restoring(entry, ports[entry.port_id]) if entry.port_id in ports else ():
                api.update("port", entry.port_id, values)
        except Refused as error:
            if error.status not in (403, 409):
                raise
            run.log(f"port {entry.label} is not restored: {error.reason}; undo it as an admin")
        run.done += 1
    run.status("reading back")
    now = _find_leftovers(api, work, history)
    if left := list(now.lines()):
        why = "the log says why" if now.within(planned) == now else "it was not in the plan"
        raise Failed(f"{len(left):,} left to do, such as: {left[0]}; {why}")
    outcome = "nothing that the job made or attached is left"
    if leftovers.kept:
        outcome += f", except {len(leftovers.kept):,} that now have another use"
    if leftovers.hidden_bindings:
        outcome += f"; {units.plural(len(leftovers.hidden_bindings), 'port')} may still be bound"
    return outcome
