# Alert rules for `neutop metrics`. A finding has already waited out what is normal for a moment.
groups:
  - name: neutop
    rules:
      - alert: NeutopCriticalFinding
        expr: neutop_findings{severity="critical", code!="source-stale"} > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.code }} on {{ $labels.instance }}"
          description: Run `neutop show findings` there for the evidence and the cure.

      - alert: NeutopWarningFinding
        expr: neutop_findings{severity="warning"} > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.code }} on {{ $labels.instance }}"
          description: Run `neutop show findings` there for the evidence and the cure.

      - alert: NeutopSourceLost
        # A source that this node never had is no fault. One that it had before a restart is.
        expr: |
          neutop_source_up == 0 and (
            max_over_time(neutop_source_up[1d]) == 1
            or ignoring (state) neutop_source_state{state="stale"} == 1
          )
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "neutop has lost {{ $labels.source }} on {{ $labels.instance }}"
          description: The findings that need it are silent. Run `neutop doctor` there.

      - alert: NeutopNotUpdating
        expr: time() - max_over_time(neutop_last_update_timestamp_seconds[1d]) > 600
        labels: {severity: warning}
        annotations:
          summary: "neutop's metrics on {{ $labels.instance }} are over ten minutes old"
          description: Every other neutop alert is blind there. Start `neutop metrics` again.

      - alert: NeutopRpcTimeouts
        expr: increase(neutop_rpc_timeouts_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "RPC calls from {{ $labels.instance }} time out"
          description: Run `neutop show rpc` there, and look at the server's RPC workers.

      - alert: NeutopRpcSlow
        expr: |
          histogram_quantile(0.9,
            sum without (method) (rate(neutop_rpc_duration_seconds_bucket[10m]))) > 10
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A tenth of the RPC calls from {{ $labels.instance }} take over 10 s"
          description: Run `neutop show rpc-methods` there, and look at the server's RPC workers.

      - alert: NeutopBootsSlow
        expr: histogram_quantile(0.9, rate(neutop_boot_duration_seconds_bucket[30m])) > 45
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A tenth of the ports on {{ $labels.instance }} take over 45 s to come up"
          description: Run `neutop show boots` there, and then `neutop why PORT`.

      - alert: NeutopOvnRecomputing
        # These two are where each daemon's work ends up, so a recompute of them is a full one.
        expr: rate(neutop_ovn_recomputes_total{node=~"northd|logical_flow_output|lflow_output"}[10m]) > 0.2
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.daemon }} on {{ $labels.instance }} keeps recomputing {{ $labels.node }}"
          description: Run `neutop show ovn` there to see which changes cause it.

      - alert: NeutopFindingOnManyNodes
        expr: count by (job, code) (neutop_findings{severity!="info"} > 0) >= 3
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.code }} on {{ $value }} nodes"
          description: Look at what they share, such as the broker, the server or OVN's databases.

      - alert: NeutopBootsFailed
        expr: sum without (outcome, fault) (neutop_recent_boots{outcome=~"timeout|failed"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Boots fail on {{ $labels.instance }}: {{ $labels.cause }}"
          description: Run `neutop show boots` there, and then `neutop why PORT`.

      - alert: NeutopBootsDelayed
        # Over all nodes, since the scheduler spreads the boots that one fault delays.
        expr: sum by (job, cause) (neutop_recent_boots{fault="yes", outcome!~"timeout|failed"}) >= 3
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} boots in 15 minutes were delayed: {{ $labels.cause }}"
          description: The dashboard names the nodes. Run `neutop show boots` on one of them.

      - alert: NeutopRpcUnanswered
        expr: neutop_rpc_pending_oldest_seconds > 30
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "An RPC call from {{ $labels.instance }} has had no reply for over 30 s"
          description: Run `neutop show rpc` there, and look at the server's RPC workers.

      - alert: NeutopUpcallsLost
        expr: rate(neutop_datapath_lost_upcalls_total[5m]) > 10
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The datapath on {{ $labels.instance }} drops the first packets of new flows"
          description: Run `neutop show datapath` there to see which VM causes the most upcalls.

      - alert: NeutopMegaflowsNearLimit
        expr: neutop_datapath_megaflows / neutop_datapath_megaflows_limit > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The datapath on {{ $labels.instance }} has over 90% of its megaflow limit"
          description: Run `neutop show datapath` there to see which VM has the most.

      - alert: NeutopRevalidationSlow
        expr: neutop_datapath_revalidation_seconds > 1.3
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Revalidation on {{ $labels.instance }} is so slow that it lowers the flow limit"
          description: Run `neutop show datapath` there, and look at ovs-vswitchd's CPU.

      - alert: NeutopConntrackNearLimit
        expr: neutop_datapath_conntrack_entries / neutop_datapath_conntrack_limit > 0.9
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The conntrack table on {{ $labels.instance }} is over 90% full"
          description: Run `neutop show connections` there to see which VM has the most.

      - alert: NeutopHostPressure
        # The levels from which `why` names pressure as a cause.
        expr: |
          neutop_host_pressure_ratio{resource="cpu"} >= 0.8
          or neutop_host_pressure_ratio{resource="io"} >= 0.6
          or neutop_host_pressure_ratio{resource="memory"} >= 0.3
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is short of {{ $labels.resource }}"
          description: Its agents and boots will be slow. Run `neutop show findings` there.
