"""Unnecessary work in OVN."""

import re
from collections.abc import Iterator

from neutop.node.common import units
from neutop.node.diagnosis.findings.rule import Symptom, rule
from neutop.node.engine.state import Node
from neutop.node.engine.tables import Engine
from neutop.node.evidence.causes import INCIDENTS_BY_KIND, is_ongoing
from neutop.node.model.balancers import Balancer, BalancerChange, Datapath, Holders
from neutop.node.model.ovn import NORTHD
from neutop.node.model.ovn_health import COSTLY, STORM_RATE, Daemon, EngineNode, Stopwatch
from neutop.node.model.remedy import Remedy

_INCREMENTAL_SINCE = {"northd": (23, 9), "lflow": (24, 3)}
"""The releases from which northd's nodes take a load balancer's change incrementally."""
_MANY = 10


def _is_storming(node: Node, it: EngineNode, *, balancers: bool) -> bool:
    """It recomputes often, or spends half of the time on it."""
    watch, rate = node.get(Stopwatch, (it.daemon, COSTLY[it.key])), it.recompute_rate or 0
    share = rate * watch.recent if watch else 0
    # Before 23.09 each healthy boot causes a few recomputes. On a small cloud they delay nothing.
    is_harmless = watch is not None and share < 0.1 and rate < _MANY and not balancers
    return it.recomputing and (share >= 0.5 or (rate >= STORM_RATE and not is_harmless))


def _remedy(daemon: Daemon, name: str, balancers: bool) -> Remedy:
    release = tuple(map(int, re.findall(r"\d{1,4}", daemon.version or "")[:2]))
    if daemon.name == NORTHD and () < release < _INCREMENTAL_SINCE[name]:
        what = "them" if balancers else "load balancers and most ports"
        return Remedy(
            f"Batch the changes{' with `neutop lb apply`' if balancers else ''}, or upgrade from"
            f" {daemon.version}. A newer OVN handles {what} incrementally (northd from 23.09,"
            " lflow from 24.03)."
        )
    return Remedy(
        f"Run `ovn-appctl -t {daemon.name} vlog/set inc_proc_eng:dbg`, and its log names the input"
        f" that causes this. No release newer than {daemon.version} is known to fix it."
    )


@rule("ovn-recompute-storm", "warning", grace=3)
def ovn_recompute_storm(engine: Engine) -> Iterator[Symptom]:
    """A node of the daemon's engine keeps recomputing everything, twice a second or for half of the
    time, and each new port waits for that. The named node is the first one that could not handle a
    change incrementally; the nodes after it then recompute too. Up to 23.06, every change to a load
    balancer or a port causes this in northd. Fewer than ten recomputes a second are not reported
    if they take under a tenth of the time and no load balancer changes."""
    node = engine.node
    change = node.get(BalancerChange, None)
    balancers = change is not None and node.now - change.time < 10
    for daemon in node.all(Daemon).values():
        costly = [it for k in COSTLY if k[0] == daemon.name if (it := node.get(EngineNode, k))]
        storming = [it for it in costly if _is_storming(node, it, balancers=balancers)]
        if not storming or node.now - (daemon.since or node.now) > 120:
            continue
        first = storming[0]
        summary = f"node {first.name} recomputes {first.recompute_rate or 0:.2g} times a second"
        logged = [
            each.text
            for each in node.find(INCIDENTS_BY_KIND, "recompute")
            if each.origin == daemon.name and is_ongoing(node, each)
        ]
        yield Symptom(
            daemon.name,
            f"{summary}, as load balancers change" if balancers else summary,
            _remedy(daemon, first.name, balancers),
            (
                *(
                    f"{it.name}: {it.recompute_rate:g} full and {it.compute_rate:g} incremental"
                    " runs a second"
                    for it in storming
                ),
                *logged,
            ),
            "ovn",
            f"daemon={daemon.name} leaf=no",
        )


def _by_attachment(node: Node) -> list[tuple[frozenset[Datapath], list[str]]]:
    by_datapaths: dict[frozenset[Datapath], list[str]] = {}
    for holders in node.all(Holders).values():
        if len(holders.datapaths) > 1:
            by_datapaths.setdefault(holders.datapaths, []).append(holders.id)
    return [(datapaths, ids) for datapaths, ids in by_datapaths.items() if len(ids) >= _MANY]


@rule("ovn-lb-ungrouped", "warning", needs="ovn-nb")
def ovn_lb_ungrouped(engine: Engine) -> Iterator[Symptom]:
    """Ten or more load balancers are each attached to the same switches and routers. northd
    processes every such pair, and each new balancer rewrites every switch's row. With a group, each
    is listed once. Balancers of Octavia and Neutron are ignored, because neither can use a
    group."""
    node = engine.node
    for datapaths, ids in node.derived(_by_attachment, Holders):
        found = (node.get(Balancer, each) for each in ids)
        names = [it.name for it in found if it and it.owner not in ("Octavia", "Neutron")]
        if len(names) >= _MANY:
            count, places = len(names), sorted(each.name for each in datapaths)
            yield Symptom(
                f"load balancer {min(names)} and {count - 1:,} like it",
                f"attached one by one in {len(places):,} places: {count * len(places):,}"
                f" references, where a group needs {units.count(count + len(places))}",
                Remedy("Put them in one Load_Balancer_Group, and attach that instead."),
                (f"attached to {' '.join(places[:20])}",),
                "ovn-balancers",
                f"direct={len(places)}",
            )
