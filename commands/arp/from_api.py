"""Plans a repopulation of DVR routers from Neutron's current ports."""

from collections.abc import Sequence

from neutop.commands.arp.dvr_edits import against_neutron
from neutop.commands.arp.operation import Target, make_plan
from neutop.commands.jobs.plan import Plan
from neutop.node.clients.netlink import namespaces
from neutop.node.clients.netlink.neighbours import NeighbourSocket
from neutop.node.clients.neutron import reads
from neutop.node.clients.neutron.client import Neutron
from neutop.node.common import debug_log, units
from neutop.node.common.errors import BadInput, Unavailable, nearest
from neutop.node.common.options import Options
from neutop.node.model.cloud import ROUTER_DEVICE_PREFIX
from neutop.node.model.kernel import router_id, router_namespace

_SHORTEST_PREFIX = 4


def choose(asked: Sequence[str], names: dict[str, str]) -> list[str]:
    """``names`` has the name of each local router, by id."""
    chosen, faults = [], []
    for word in asked:
        text = word.removeprefix("qrouter-")
        matches = [each for each, name in names.items() if word == name or text == each]
        if not matches and len(text) >= _SHORTEST_PREFIX:
            matches = [each for each in names if each.startswith(text.lower())]
        if len(matches) == 1:
            chosen += matches
        elif matches:
            faults.append(f"{word} could be any of {', '.join(matches)}; give the id")
        else:
            hint = nearest(word, filter(None, names.values()))
            faults.append(f"no router {word} is on this node{hint}; see `neutop show namespaces`")
    if faults:
        raise BadInput(*faults)
    return list(dict.fromkeys(chosen))


def plan(options: Options, asked: Sequence[str] = (), *, prune: bool = False) -> Plan:
    """``asked`` are routers by name, id, id prefix or namespace; none means all on this node."""
    local = list(filter(None, map(router_id, namespaces.mounted())))
    try:
        api = Neutron(options)
    except Unavailable as problem:
        remedy = f"{problem.remedy} With no API, give --from FILE."
        raise Unavailable(problem.reason, remedy, denied=problem.denied) from None
    if asked:
        local = choose(asked, dict.fromkeys(local, "") | reads.router_names(api, local))
    # The tables are read before the API, so that a new port's entry never looks extra.
    current, devices = {}, {}
    for each in local:
        with debug_log.ignored(FileNotFoundError), NeighbourSocket(router_namespace(each)) as table:
            current[each] = table.read()
            own = [d for d in table.devices.values() if d.name.startswith(ROUTER_DEVICE_PREFIX)]
            devices[each] = {device.name: device.mac for device in own if device.mac}
    routers, ports = reads.routers(api, devices)
    unlisted = sorted(devices.keys() - {router.id for router in routers})
    if any(router.distributed is None for router in routers) or (unlisted and not routers):
        raise Unavailable(
            "the API does not show this user these routers, or how their ports are bound",
            "Use an admin's credentials for this node's cloud, or give --from FILE.",
            denied=True,
        )
    notes = [f"router {each} skipped: the API does not list it" for each in unlisted]
    targets = []
    for router in sorted(routers, key=lambda router: (router.name, router.id)):
        label = f"router {router.name or units.short(router.id)}"
        if not router.distributed:
            notes.append(f"{label} skipped: it is not distributed, so it learns its neighbours")
            continue
        unknown = devices[router.id].keys() - {each.device for each in router.interfaces}
        edits, right, more = against_neutron(current[router.id], router, ports, prune)
        more += [f"{device} skipped: the API has no such interface" for device in sorted(unknown)]
        notes += [f"{label}: {note}" for note in more]
        namespace = router_namespace(router.id)
        targets.append(Target(namespace, label, dict(enumerate(edits)), right, read_at=0.0))
    what = targets[0].label if len(targets) == 1 else units.plural(len(targets), "router")
    return make_plan(f"Repopulate ARP on {what}", targets, notes, from_api=True)
