"""A real Prometheus scrapes both nodes, and answers the dashboard's queries during a fault."""

import subprocess
from contextlib import ExitStack, contextmanager

from tests.cloud import faults
from tests.cloud.nodes import DRIVER, L2_AGENT, NODES, PROFILE
from tests.prometheus import prometheus
from tests.system import NEUTOP, wait_for

TARGETS = {"node1": "192.0.2.11:9698", "node2": "192.0.2.12:9698"}
CAUSE = {"ovs": "agent-down", "ovn": "ovn-daemon-down"}[DRIVER]
# The lab has no DPDK, no NIC and no CPU limit.
MAY_BE_EMPTY = {
    ("PMD threads", "{{instance}} core {{core}}"),
    ("Lost packets", "{{instance}} {{device}}"),
    ("Daemons that wait for CPU", "{{instance}} {{daemon}} throttled"),
}
if PROFILE == "production" or DRIVER == "ovn":  # No call can be read on the wire.
    MAY_BE_EMPTY |= {
        ("RPC latency, p90", "{{method}}"),
        ("Oldest call with no reply", "{{instance}}"),
        ("RPC timeouts and errors, in 15 minutes", "errors"),
    }


@contextmanager
def exporter(node):
    pid_file = f"/run/tmp/metrics-{node.name}.pid"
    command = NEUTOP, "metrics", "--read-only", "--interval", "1", "--listen", TARGETS[node.name]
    with subprocess.Popen([*node.prefix, "sh", "-c", 'echo $$ >$0; exec "$@"', pid_file, *command]):
        try:
            yield
        finally:
            node.sh("sh -c", f"kill $(cat {pid_file})")


def test_the_dashboard_names_the_node_and_the_cause_of_a_slow_boot(cloud, boot, tmp_path):
    network, filled = cloud.network("dashboard"), {}

    def shows(condition):
        def check():
            answers = server.dashboard()
            filled.update({key: series or filled.get(key) for key, series in answers.items()})
            return condition(answers)

        try:
            wait_for(check, 120, every=2)
        finally:
            print(*filled.items(), sep="\n", end="\n\n")

    def has(answers, title, *words):
        names = (
            name for key, series in answers.items() if key[0].startswith(title) for name in series
        )
        return any(set(words) <= set(name.split()) for name in names)

    with ExitStack() as stack:
        for node in NODES.values():
            stack.enter_context(exporter(node))
        server = stack.enter_context(prometheus(tmp_path, TARGETS))
        shows(lambda it: it["Nodes", "nodes"] == {"nodes": 2})
        boot("dashboard-fine", network, node="node1")
        port = cloud.port("dashboard-slow", network)
        slow = boot("dashboard-slow", ports=[port], node="node2", wait=False)
        wait_for(lambda: cloud.api.get_port(port.id).binding_vif_type == "ovs", 90)
        with faults.frozen(NODES["node2"], L2_AGENT):
            shows(lambda it: has(it, "Slow and failed", "node2", "waiting", CAUSE))
            shows(lambda it: has(it, "Findings", "node2", "critical"))
            alert = 'ALERTS{alertname="NeutopCriticalFinding", instance="node2"}'
            wait_for(lambda: server.query(alert))
        cloud.wait_status(slow)
        shows(lambda _: {key for key, series in filled.items() if not series} <= MAY_BE_EMPTY)
        for title in "Upcalls", "Megaflows", "Connections", "Revalidation":
            assert all(has(filled, title, name) for name in NODES), title
        (group,) = server.ask("rules")["groups"]
        assert {rule["health"] for rule in group["rules"]} == {"ok"}
