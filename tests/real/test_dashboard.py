"""A real Prometheus answers each of the dashboard's queries.

Its nodes are engines that are given facts, so that every panel has data, also those that need DPDK,
a NIC or a cgroup's limit. tests/cloud/test_dashboard.py does the same with real nodes.
"""

import json
from contextlib import ExitStack
from itertools import combinations, count

from prometheus_client import CollectorRegistry, start_http_server

from neutop.node.metrics.totals import Totals
from neutop.node.model import datapath as measures
from neutop.node.model.agents import WireCall
from neutop.node.model.datapath import Gauge
from neutop.node.model.host import DaemonLoad, Pressure
from neutop.node.model.status import Finding, Health
from neutop.node.model.timeline import Mark
from tests.prometheus import checked, prometheus
from tests.system import neutop, wait_for
from tests.unit.test_metrics import NOW, Exporter, call

STEADY = (
    *(Health(name, "live", 0) for name in ("datapath", "host")),
    Gauge(measures.MEGAFLOWS, "dp", 500, 2000),
    Gauge(measures.CONNTRACK, "dp", 100, 1000),
    Gauge(measures.REVALIDATION, "dp", 0.2),
    Gauge(measures.PMD, "core 3", 40, 100),
    Pressure("cpu", 0.9, 0.7, 0.1),
    DaemonLoad("ovs-vswitchd", 1, 0, cpu=1.5, waiting=0.2, throttled=0.1),
)
COUNTERS = measures.UPCALLS, measures.LOST, measures.NIC_DROPS, measures.SOFTNET_DROPS


def second(number):
    """What happens in one second: a call, a boot, and packets."""
    times = {"added": 0, "ofport": 0.1, "picked": 0.2, "details": 0.3, "up": 0.4}
    yield from (Mark(f"{number:011}", event, NOW + number + at, "") for event, at in times.items())
    yield from (Gauge(measure, "dp", 1, total=number) for measure in COUNTERS)
    yield call(number)


def test_each_query_has_an_answer_and_follows_the_chosen_node(tmp_path):
    nodes, targets = {name: Exporter(Totals(delay=0)) for name in ("ill", "well")}, {}
    nodes["ill"].feed(
        Finding("dead-vlan", "warning", "port a", "is on the dead VLAN", NOW),
        WireCall("open", "m", NOW - 20),
        Mark("a" * 11, "added", NOW - 50, ""),
        Mark("a" * 11, "trunk-failed", NOW - 49, ""),
    )
    with ExitStack() as stack:
        for name, node in nodes.items():
            node.feed(*STEADY)
            (registry := CollectorRegistry()).register(node.snapshot)
            http, _ = start_http_server(0, "127.0.0.1", registry)
            stack.callback(http.server_close)
            stack.callback(http.shutdown)
            targets[name] = f"127.0.0.1:{http.server_port}"
        server, seconds, empty = stack.enter_context(prometheus(tmp_path, targets)), count(), []

        def has_all():
            now = next(seconds)
            for node in nodes.values():
                node.feed(*second(now))
                node.text(NOW + now + 1)
            empty[:] = [key for key, series in server.dashboard().items() if not series]
            return not empty and len(server.query("rate(neutop_bridges[5m])")) == 2

        try:
            wait_for(has_all, 60, every=0.5)
        finally:
            print("with no answer:", empty)
        both, well = server.dashboard(), server.dashboard("well")
    checked(nodes["ill"].text())
    assert both["Findings", "findings"] == {"dead-vlan ill warning": 1}
    assert [it["Warnings", "findings"]["findings"] for it in (both, well)] == [1, 0]
    assert both["Megaflows, of their limit", "{{instance}}"] == {"ill": 0.25, "well": 0.25}
    assert well["PMD threads", "{{instance}} core {{core}}"] == {"well core 3": 0.4}
    assert well["Pressure", "{{instance}} {{resource}}"] == {"well cpu": 0.7}
    assert 0.1 < both["RPC latency, p90", "{{method}}"]["m"] <= 0.3
    assert set(well["Boots by cause, in 15 minutes", "{{cause}}"]) == {"fine"}
    assert [name for series in well.values() for name in series if "ill" in name.split()] == []


def test_no_two_panels_overlap():
    panels = json.loads(neutop("metrics", "--dashboard").stdout)["panels"]
    cells = [
        {(x, y) for x in range(p["x"], p["x"] + p["w"]) for y in range(p["y"], p["y"] + p["h"])}
        for p in (panel["gridPos"] for panel in panels)
    ]
    assert all(a.isdisjoint(b) for a, b in combinations(cells, 2))
    assert max(x for each in cells for x, _ in each) == 23
