# The sections and panels of `neutop metrics --dashboard`. Each query is under its legend.
# $here selects the chosen nodes. `or 0 * ...` gives a zero only while some node reports.
Now:
  - title: Nodes
    type: stat
    help: Those whose metrics are under ten minutes old.
    queries:
      nodes: count(time() - neutop_last_update_timestamp_seconds{$here} < 600)
  - title: Silent nodes
    type: stat
    color: red
    help: They reported in the last day, and do not now. The other panels say nothing about them.
    queries:
      nodes: |
        count(max_over_time(neutop_last_update_timestamp_seconds{$here}[1d]))
        - (count(time() - neutop_last_update_timestamp_seconds{$here} < 600) or vector(0))
  - title: Critical findings
    type: stat
    color: red
    help: On the nodes that report.
    queries:
      findings: sum(neutop_findings{$here, severity="critical"}) or 0 * sum(neutop_source_up{$here})
  - title: Warnings
    type: stat
    color: orange
    help: On the nodes that report.
    queries:
      findings: sum(neutop_findings{$here, severity="warning"}) or 0 * sum(neutop_source_up{$here})
  - title: Ports waiting
    type: stat
    help: Ports that are not up yet.
    queries:
      ports: sum(neutop_boots_waiting{$here})
  - title: Longest wait
    type: stat
    unit: s
    help: Of the ports that are not up yet.
    queries:
      seconds: max(neutop_boots_waiting_oldest_seconds{$here})
  - title: Findings
    type: table
    help: Run `neutop show findings` on the node for the evidence and the remedy.
    empty: None reported
    queries:
      findings: sum by (severity, code, instance) (neutop_findings{$here, severity!="info"})
  - title: Slow and failed boots, last 15 minutes
    type: table
    help: Run `neutop show boots` on the node, and then `neutop why PORT`.
    empty: None reported
    queries:
      boots: sum by (cause, outcome, instance) (neutop_recent_boots{$here, fault="yes"})

Findings:
  - title: Nodes with each finding
    help: The same finding on many nodes points at what they share, such as the broker.
    empty: None reported
    queries:
      "{{code}}": count by (code) (neutop_findings{$here, severity!="info"})
  - title: Nodes without each source
    help: The findings that need a source are silent without it. Run `neutop doctor` there.
    queries:
      "{{source}}": sum by (source) (1 - neutop_source_up{$here})
  - title: Nodes with a part of each source
    help: Their figures are too low.
    queries:
      "{{source}}": sum by (source) (neutop_source_incomplete{$here})

Boots:
  - title: Boots by cause, in 15 minutes
    stacked: true
    help: Each point has the boots that waited then, or that ended in the 15 minutes before.
    queries:
      "{{cause}}": sum by (cause) (neutop_recent_boots{$here})
  - title: Time until a port is up
    unit: s
    help: From the port's arrival, over 15 minutes.
    empty: No boot was timed
    queries:
      median: histogram_quantile(0.5, sum by (le) (rate(neutop_boot_duration_seconds_bucket{$here}[15m])))
      p90: histogram_quantile(0.9, sum by (le) (rate(neutop_boot_duration_seconds_bucket{$here}[15m])))
  - title: Mean time of each stage
    unit: s
    help: Over 15 minutes.
    empty: No boot was timed
    queries:
      "{{stage}}": |
        sum by (stage) (rate(neutop_boot_stage_duration_seconds_sum{$here}[15m]))
        / (sum by (stage) (rate(neutop_boot_stage_duration_seconds_count{$here}[15m])) > 0)

RPC:
  - title: RPC latency, p90
    unit: s
    help: The ten slowest methods. It needs a broker without TLS, or agents that log at DEBUG.
    empty: Unknown; needs plain AMQP or DEBUG logs
    queries:
      "{{method}}": |
        topk(10, histogram_quantile(0.9, sum by (le, method) (
          rate(neutop_rpc_duration_seconds_bucket{$here}[$__rate_interval]))) >= 0)
  - title: Oldest call with no reply
    unit: s
    help: The ten worst nodes. With TLS and INFO logs, it is known only while stacks are read.
    queries:
      "{{instance}}": topk(10, neutop_rpc_pending_oldest_seconds{$here})
  - title: RPC timeouts and errors, in 15 minutes
    help: Timeouts are in the logs at any level. Errors need a broker without TLS.
    queries:
      timeouts: sum(increase(neutop_rpc_timeouts_total{$here}[15m]))
      errors: sum(increase(neutop_rpc_errors_total{$here}[15m]))

Datapath (the ten highest):
  - title: Upcalls
    unit: pps
    help: Packets that matched no megaflow. `neutop show datapath` names the VM that causes most.
    queries:
      "{{instance}}": topk(10, sum by (instance) (rate(neutop_datapath_upcalls_total{$here}[$__rate_interval])))
  - title: Lost packets
    unit: pps
    help: Lost upcalls, and drops at a NIC or at a CPU's backlog.
    queries:
      "{{instance}} upcalls": topk(10, sum by (instance) (rate(neutop_datapath_lost_upcalls_total{$here}[$__rate_interval])))
      "{{instance}} backlog": topk(10, rate(neutop_datapath_softnet_drops_total{$here}[$__rate_interval]))
      "{{instance}} {{device}}": topk(10, rate(neutop_datapath_nic_drops_total{$here}[$__rate_interval]))
  - title: Megaflows, of their limit
    unit: percentunit
    help: Open vSwitch lowers the limit when revalidation is slow.
    queries:
      "{{instance}}": topk(10, max by (instance) (neutop_datapath_megaflows{$here} / neutop_datapath_megaflows_limit))
  - title: Connections, of their limit
    unit: percentunit
    help: At the limit of conntrack, new connections are dropped.
    queries:
      "{{instance}}": topk(10, max by (instance) (neutop_datapath_conntrack_entries{$here} / neutop_datapath_conntrack_limit))
  - title: Revalidation
    unit: s
    help: The time to check all megaflows. Over 1.3 s lowers their limit.
    queries:
      "{{instance}}": topk(10, max by (instance) (neutop_datapath_revalidation_seconds{$here}))
  - title: PMD threads
    unit: percentunit
    help: The share of cycles that processed packets.
    empty: No PMD thread reported
    queries:
      "{{instance}} core {{core}}": topk(10, neutop_datapath_pmd_busy_ratio{$here})

Hosts (the ten highest):
  - title: Pressure
    unit: percentunit
    help: The share of a minute in which some task waited for the resource.
    empty: Unknown; needs the kernel option psi=1
    queries:
      "{{instance}} {{resource}}": topk(10, neutop_host_pressure_ratio{$here})
  - title: CPU of daemons
    unit: percentunit
    help: 100% is one core.
    queries:
      "{{instance}} {{daemon}}": topk(10, neutop_daemon_cpu_ratio{$here})
  - title: Daemons that wait for CPU
    unit: percentunit
    help: Ready to run with no CPU, or throttled by a cgroup's limit.
    queries:
      "{{instance}} {{daemon}}": topk(10, neutop_daemon_cpu_waiting_ratio{$here})
      "{{instance}} {{daemon}} throttled": topk(10, neutop_daemon_cpu_throttled_ratio{$here})
