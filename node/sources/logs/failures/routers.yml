# The L3 agent, and the processes that agents keep running.
version: 1
failures:
  - code: child-process-dies
    severity: warning
    daemons: ['*-agent']
    contains: [The process should not have died]
    least: 3
    cause: a dnsmasq, haproxy, keepalived or radvd that the agent runs keeps ending
    remedy: Look for its own error in the journal, and for OOM kills in `dmesg`. In containers, check that it can start its sidecar.
    releases: seen in Neutron 24 and 29
    source: neutron/agent/linux/external_process.py
    example: ERROR keepalived for router with uuid 7c7c7c7c-1111-4222-8333-444455556666 not found. The process should not have died

  - code: agent-exits-for-child
    severity: critical
    daemons: ['*-agent']
    contains: [Exiting agent because of a malfunction with the]
    exits: true
    breaks: [dhcp, routing, metadata]
    cause: a process that the agent runs ended, and the agent is set to exit then
    remedy: Find why the process ended, and start the agent. [agent] check_child_processes_action = respawn restarts the process instead.
    releases: seen in Neutron 24 and 29
    source: neutron/agent/linux/external_process.py
    example: ERROR Exiting agent because of a malfunction with the dnsmasq process identified by uuid 0b0b0b0b-1111-4222-8333-444455556666

  - code: router-namespace-missing
    severity: warning
    daemons: [l3-agent]
    contains: [Cannot open network namespace]
    pattern: 'Cannot open network namespace'
    least: 10
    breaks: [routing]
    cause: the agent keeps running commands in a namespace that does not exist
    remedy: If the router is deleted, restart the agent so that it forgets it. Otherwise check that /run/netns is shared with the agent's container.
    releases: seen in Neutron 29
    source: neutron/agent/linux/utils.py
    bug: https://bugs.launchpad.net/bugs/1979089
    example: 'ERROR Exit code: 255; Stdin: ; Stdout: ; Stderr: Cannot open network namespace "qrouter-7c7c7c7c-1111-4222-8333-444455556666": No such file or directory'

  - code: router-gateway-not-set-up
    severity: critical
    daemons: [l3-agent]
    contains: [was not set up; router will not work properly]
    breaks: [routing]
    cause: the gateway device of an HA router was not there in time, so the router has no external traffic
    remedy: Upgrade Neutron. Until then, restart the agent, or move the router to another one.
    releases: releases older than Neutron 24
    source: neutron/agent/l3/ha_router.py
    bug: https://bugs.launchpad.net/bugs/1965297
    example: ERROR Gateway interface for router 7c7c7c7c-1111-4222-8333-444455556666 was not set up; router will not work properly

  - code: router-cannot-be-set-up
    severity: warning
    daemons: [l3-agent]
    contains:
      - Error while initializing router
      - Error while processing router
      - Failed to process compatible router
    least: 3
    breaks: [routing]
    cause: the agent keeps failing to set up a router
    remedy: Correct what the exception names. Then disable and enable the router, so that the agent tries again.
    releases: seen in Neutron 24 and 29
    source: neutron/agent/l3/agent.py
    example: 'ERROR Error while initializing router 7c7c7c7c-1111-4222-8333-444455556666: neutron.common.utils.WaitTimeout: Timed out after 60 seconds'

  - code: router-cannot-be-deleted
    severity: warning
    daemons: [l3-agent]
    contains: [Error while deleting router]
    least: 3
    cause: the agent keeps failing to remove a router, which leaves its namespace and addresses here
    remedy: Correct what the exception names, and restart the agent, which removes namespaces that it no longer needs.
    releases: seen in Neutron 24 and 29
    source: neutron/agent/l3/agent.py
    example: 'ERROR Error while deleting router 7c7c7c7c-1111-4222-8333-444455556666: OSError: [Errno 16] Device or resource busy'

  - code: router-floating-ips-failed
    severity: warning
    daemons: [l3-agent]
    contains: [Failed to process floating IPs, Unable to configure IP address for]
    least: 2
    breaks: [routing]
    cause: the agent cannot set up floating IPs on a router
    remedy: Correct what the exception names. List the affected addresses with `openstack floating ip list --status ERROR`.
    releases: seen in Neutron 24 and 29
    source: neutron/agent/l3/router_info.py
    example: 'ERROR Failed to process floating IPs.: neutron_lib.exceptions.l3.FloatingIpSetupException: L3 agent failure to setup floating IPs'

  - code: router-fip-namespace-broken
    severity: warning
    daemons: [l3-agent]
    contains:
      - 'DVR: Gateway setup in FIP namespace failed'
      - 'DVR: Gateway update in FIP namespace failed'
      - 'DVR: FIP namespace config failure'
    least: 2
    breaks: [routing]
    cause: the agent cannot set up the fip- namespace, so floating IPs on this host do not work
    remedy: Check that this host's floatingip_agent_gateway port is bound and that the external network is in bridge_mappings. Then restart the agent.
    releases: seen in Neutron 24 and 29
    source: neutron/agent/l3/dvr_fip_ns.py
    example: 'ERROR DVR: Gateway setup in FIP namespace failed'

  - code: router-snat-port-missing
    severity: warning
    daemons: [l3-agent]
    contains: ['DVR: SNAT port not found in the list']
    least: 5
    breaks: [routing]
    cause: a distributed router has no SNAT port on one of its subnets, so that subnet has no SNAT
    remedy: Check that the subnet has a free address. Then remove it from the router and add it again.
    releases: seen in Neutron 24 and 29
    source: neutron/agent/l3/dvr_router_base.py
    example: 'ERROR DVR: SNAT port not found in the list [] for the given router internal port {''id'': ''5a1c0de0-1111-4222-8333-444455556666''}'

  - code: router-sync-too-slow
    severity: warning
    daemons: [l3-agent]
    contains: [Server failed to return info for routers in required time]
    breaks: [routing]
    cause: the server is too slow to send the agent its routers
    remedy: Check the load of the RPC server and its database. Raise rpc_workers, and restart agents a few at a time.
    releases: seen in Neutron 24 and 29
    source: neutron/agent/l3/agent.py
    bug: https://bugs.launchpad.net/bugs/1516260
    example: 'ERROR Server failed to return info for routers in required time, decreasing chunk size to: 128'

  - code: router-no-agent
    severity: warning
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker]
    contains: [No L3 agents can host the router, No active L3 agents, Failed to schedule HA router]
    least: 3
    breaks: [routing]
    cause: no L3 agent can take a router
    remedy: See `openstack network agent list --agent-type l3`. A distributed router's gateway needs an agent with agent_mode = dvr_snat.
    releases: seen in Neutron 24 and 29
    source: neutron/scheduler/l3_agent_scheduler.py
    example: WARNING No L3 agents can host the router 7c7c7c7c-1111-4222-8333-444455556666
