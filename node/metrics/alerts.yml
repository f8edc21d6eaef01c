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
