# For `promtool test rules`. The node "ill" has every fault, and "well" only what is harmless.
rule_files: [../../node/metrics/alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'neutop_findings{instance="ill",code="arp-missing",severity="critical"}', values: 1x60}
      - {series: 'neutop_findings{instance="ill",code="dead-vlan",severity="warning"}', values: 1x60}
      - {series: 'neutop_findings{instance="well",code="source-missing",severity="info"}', values: 1x60}
      - {series: 'neutop_source_up{instance="ill",source="ovsdb"}', values: 1x10 0x50}
      - {series: 'neutop_source_up{instance="well",source="api"}', values: 0x60}
      - {series: 'neutop_last_update_timestamp_seconds{instance="ill"}', values: 0+60x10}
      - {series: 'neutop_last_update_timestamp_seconds{instance="well"}', values: 0+60x60}
      - {series: 'neutop_rpc_timeouts_total{instance="ill"}', values: 0x50 1x10}
      - {series: 'neutop_rpc_timeouts_total{instance="well"}', values: 3x60}
      - {series: 'neutop_rpc_duration_seconds_bucket{instance="ill",method="m",le="10.0"}', values: 0+1x60}
      - {series: 'neutop_rpc_duration_seconds_bucket{instance="ill",method="m",le="30.0"}', values: 0+2x60}
      - {series: 'neutop_rpc_duration_seconds_bucket{instance="ill",method="m",le="+Inf"}', values: 0+2x60}
      - {series: 'neutop_rpc_duration_seconds_bucket{instance="well",method="m",le="10.0"}', values: 0+2x60}
      - {series: 'neutop_rpc_duration_seconds_bucket{instance="well",method="m",le="+Inf"}', values: 0+2x60}
      - {series: 'neutop_boot_duration_seconds_bucket{instance="ill",le="45.0"}', values: 0x60}
      - {series: 'neutop_boot_duration_seconds_bucket{instance="ill",le="120.0"}', values: 0+1x60}
      - {series: 'neutop_boot_duration_seconds_bucket{instance="ill",le="+Inf"}', values: 0+1x60}
      - {series: 'neutop_boot_duration_seconds_bucket{instance="well",le="45.0"}', values: 0+1x60}
      - {series: 'neutop_boot_duration_seconds_bucket{instance="well",le="+Inf"}', values: 0+1x60}
      - {series: 'neutop_ovn_recomputes_total{instance="ill",daemon="ovn-northd",node="northd"}', values: 0+30x60}
      - {series: 'neutop_ovn_recomputes_total{instance="well",daemon="ovn-northd",node="northd"}', values: 0+1x60}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples:
          - {labels: '{alertname="NeutopCriticalFinding",instance="ill"}', value: 1}
          - {labels: '{alertname="NeutopWarningFinding",instance="ill"}', value: 1}
          - {labels: '{alertname="NeutopSourceLost",instance="ill"}', value: 1}
          - {labels: '{alertname="NeutopNotUpdating",instance="ill"}', value: 1}
          - {labels: '{alertname="NeutopRpcTimeouts",instance="ill"}', value: 1}
          - {labels: '{alertname="NeutopRpcSlow",instance="ill"}', value: 1}
          - {labels: '{alertname="NeutopBootsSlow",instance="ill"}', value: 1}
          - {labels: '{alertname="NeutopOvnRecomputing",instance="ill"}', value: 1}
  - interval: 1m
    input_series:
      - {series: 'neutop_recent_boots{instance="ill",cause="agent-down",outcome="timeout",fault="yes"}', values: 1x60}
      - {series: 'neutop_recent_boots{instance="ill",cause="rpc-slow",outcome="up",fault="yes"}', values: 2x60}
      - {series: 'neutop_recent_boots{instance="other",cause="rpc-slow",outcome="waiting",fault="yes"}', values: 1x60}
      - {series: 'neutop_recent_boots{instance="well",cause="fine",outcome="up",fault="no"}', values: 50x60}
      - {series: 'neutop_recent_boots{instance="well",cause="unseen",outcome="up",fault="unknown"}', values: 5x60}
      - {series: 'neutop_recent_boots{instance="well",cause="nova-slow",outcome="up",fault="yes"}', values: 2x60}
      - {series: 'neutop_rpc_pending_oldest_seconds{instance="ill"}', values: 45x60}
      - {series: 'neutop_rpc_pending_oldest_seconds{instance="well"}', values: 0x59 45}
      - {series: 'neutop_datapath_lost_upcalls_total{instance="ill"}', values: 0+6000x60}
      - {series: 'neutop_datapath_lost_upcalls_total{instance="well"}', values: 9000+60x60}
      - {series: 'neutop_datapath_megaflows{instance="ill"}', values: 1900x60}
      - {series: 'neutop_datapath_megaflows{instance="well"}', values: 1900x60}
      - {series: 'neutop_datapath_megaflows_limit{instance="ill"}', values: 2000x60}
      - {series: 'neutop_datapath_megaflows_limit{instance="well"}', values: 200000x60}
      - {series: 'neutop_datapath_revalidation_seconds{instance="ill"}', values: 1.5x60}
      - {series: 'neutop_datapath_revalidation_seconds{instance="well"}', values: 0.1x60}
      - {series: 'neutop_datapath_conntrack_entries{instance="ill"}', values: 950x60}
      - {series: 'neutop_datapath_conntrack_entries{instance="well"}', values: 500x60}
      - {series: 'neutop_datapath_conntrack_limit{instance="ill"}', values: 1000x60}
      - {series: 'neutop_datapath_conntrack_limit{instance="well"}', values: 1000x60}
      - {series: 'neutop_host_pressure_ratio{instance="ill",resource="memory"}', values: 0.5x60}
      - {series: 'neutop_host_pressure_ratio{instance="well",resource="cpu"}', values: 0.5x60}
      - {series: 'neutop_findings{instance="a",code="broker-down",severity="warning"}', values: _x52 1x8}
      - {series: 'neutop_findings{instance="a",code="source-missing",severity="info"}', values: 1x60}
      - {series: 'neutop_findings{instance="b",code="broker-down",severity="warning"}', values: _x52 1x8}
      - {series: 'neutop_findings{instance="b",code="source-missing",severity="info"}', values: 1x60}
      - {series: 'neutop_findings{instance="c",code="broker-down",severity="warning"}', values: _x52 1x8}
      - {series: 'neutop_findings{instance="c",code="source-missing",severity="info"}', values: 1x60}
    promql_expr_test:
      - expr: count by (alertname, instance, cause, code) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples:
          - {labels: '{alertname="NeutopBootsFailed",instance="ill",cause="agent-down"}', value: 1}
          - {labels: '{alertname="NeutopBootsDelayed",cause="rpc-slow"}', value: 1}
          - {labels: '{alertname="NeutopFindingOnManyNodes",code="broker-down"}', value: 1}
          - {labels: '{alertname="NeutopRpcUnanswered",instance="ill"}', value: 1}
          - {labels: '{alertname="NeutopUpcallsLost",instance="ill"}', value: 1}
          - {labels: '{alertname="NeutopMegaflowsNearLimit",instance="ill"}', value: 1}
          - {labels: '{alertname="NeutopRevalidationSlow",instance="ill"}', value: 1}
          - {labels: '{alertname="NeutopConntrackNearLimit",instance="ill"}', value: 1}
          - {labels: '{alertname="NeutopHostPressure",instance="ill"}', value: 1}
