"""The load of the datapath, the host and its daemons."""

from collections.abc import Iterator

from prometheus_client.core import Metric

from neutop.node.engine.state import Node
from neutop.node.metrics.family import labelled
from neutop.node.model import datapath as measures
from neutop.node.model.host import HALTED, DaemonLoad, Pressure

# Each is a name, the measure and its field, the label of the subject, and the help.
# The zones are left out, because each belongs to a VM.
_DATAPATH = (
    ("lookups_total", measures.PACKETS, "total", "datapath", "Lookups, also after recirculation."),
    ("upcalls_total", measures.UPCALLS, "total", "datapath", "Packets that matched no megaflow."),
    ("lost_upcalls_total", measures.LOST, "total", "datapath", "Upcalls that were dropped."),
    ("megaflows", measures.MEGAFLOWS, "value", "datapath", "Cached flows."),
    ("megaflows_limit", measures.MEGAFLOWS, "limit", "datapath", "The current limit of flows."),
    ("revalidation_seconds", measures.REVALIDATION, "value", "datapath", "The last flow check."),
    ("conntrack_entries", measures.CONNTRACK, "value", "datapath", "Tracked connections."),
    ("conntrack_limit", measures.CONNTRACK, "limit", "datapath", "The most that it can track."),
    ("drops_total", measures.DROPS, "total", "reason", "ovs-vswitchd's counters of drops."),
    ("nic_drops_total", measures.NIC_DROPS, "total", "device", "Packets that a NIC dropped."),
    ("softnet_drops_total", measures.SOFTNET_DROPS, "total", "", "Drops at a CPU's full backlog."),
)
_DAEMONS = (
    ("cpu", "cpu", "The cores that all of its processes use."),
    ("cpu_waiting", "waiting", "The share of time in which its most delayed thread had no CPU."),
    ("cpu_throttled", "throttled", "The share of its cgroup's periods that reached the CPU limit."),
)


def datapath(node: Node) -> Iterator[Metric]:
    gauges = list(node.all(measures.Gauge).values()) if node.live("datapath") else []
    for name, measure, field, label, help in _DATAPATH:
        values = {(it.subject,): getattr(it, field) for it in gauges if it.measure == measure}
        yield labelled(f"neutop_datapath_{name}", help, label, values)
    busy = {
        (it.subject.removeprefix("core "),): it.value / 100
        for it in gauges
        if it.measure == measures.PMD and it.value is not None
    }
    help = "The share of a PMD thread's cycles that processed packets."
    yield labelled("neutop_datapath_pmd_busy_ratio", help, "core", busy)


def host(node: Node) -> Iterator[Metric]:
    if not node.live("host"):
        return
    pressures = {(it.resource,): it.minute for it in node.all(Pressure).values()}
    help = "The share of the last minute in which some task waited for the resource."
    yield labelled("neutop_host_pressure_ratio", help, "resource", pressures)
    daemons = node.all(DaemonLoad).values()
    for name, field, help in _DAEMONS:
        values = {(it.name,): getattr(it, field) for it in daemons}
        yield labelled(f"neutop_daemon_{name}_ratio", help, "daemon", values)
    halted = {(it.name,): it.state in HALTED for it in daemons}
    yield labelled(
        "neutop_daemon_halted", "1 if it is stopped, frozen or blocked.", "daemon", halted
    )
