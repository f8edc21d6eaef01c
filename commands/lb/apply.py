"""Plans ``lb apply``."""

from contextlib import closing

from neutop.commands.jobs.plan import Plan
from neutop.commands.lb import files, northbound
from neutop.commands.lb.difference import Difference
from neutop.commands.lb.operation import Manner, make_plan
from neutop.commands.lb.request import BALANCER
from neutop.node.clients.discovery import Discovery
from neutop.node.clients.ovsdb.leader import LeaderClient
from neutop.node.clients.ovsdb.operations import NORTHBOUND
from neutop.node.clients.ovsdb.servers import locate
from neutop.node.common.errors import Unavailable


def plan(discovery: Discovery, path: str, manner: Manner, *, prune: bool = False) -> Plan:
    request = files.read(path)
    datapaths = any(kinds & {"switch", "router"} for kinds in request.listed.values())
    try:
        with closing(LeaderClient(NORTHBOUND, locate(discovery, "nb"), manner.timeout)) as client:
            snapshot = northbound.read(client, request.balancers, datapaths=datapaths)
            pruned = [
                held
                for name, kinds in request.listed.items()
                if prune and BALANCER in kinds
                for holder in snapshot.find(name)
                if holder in snapshot.holders
                for held in snapshot.holders[holder].members
            ]
            if pruned:  # Only their own rows say whose they are.
                snapshot = northbound.read(
                    client, request.balancers, datapaths=datapaths, ids=set(pruned)
                )
    except Unavailable:
        request.faults.check()
        raise
    found = Difference(request, snapshot, prune=prune, neutron=manner.neutron)
    changed = {edit.name for edit in found.edits if edit.kind == BALANCER}
    return make_plan(
        f"Apply the load balancers in {request.faults.name}",
        client,
        snapshot,
        dict(enumerate(found.edits)),
        manner,
        found.notes(),
        right=len(request.balancers.keys() - changed),
    )
