# The DHCP agent and dnsmasq, and the server's pools of addresses and segments.
version: 1
failures:
  - code: dhcp-address-in-use
    severity: critical
    daemons: [dhcp-agent]
    contains: [failed to create listening socket, failed to bind DHCP server socket]
    pattern: 'Address already in use'
    breaks: [dhcp]
    cause: dnsmasq cannot start for a network, since another process has its address
    remedy: 'Find the process with `ip netns exec qdhcp-NETWORK ss -lunp`. It is most often an old dnsmasq: stop it, and the agent tries again.'
    releases: not tied to a release
    source: neutron/agent/linux/dhcp.py
    bug: https://github.com/rcbops/chef-cookbooks/issues/761
    example: 'ERROR Unable to enable dhcp for 0b0b0b0b-1111-4222-8333-444455556666.: neutron_lib.exceptions.ProcessExecutionError: Exit code: 2; Stderr: dnsmasq: failed to create listening socket for 192.0.2.2: Address already in use'

  - code: dhcp-inotify-limit
    severity: critical
    daemons: [dhcp-agent]
    contains: ['dnsmasq: failed to create inotify']
    pattern: 'inotify'
    breaks: [dhcp]
    cause: dnsmasq cannot start, since the host has no inotify instance left
    remedy: Raise fs.inotify.max_user_instances above the number of networks, with sysctl and in /etc/sysctl.d.
    releases: not tied to a release
    source: neutron/agent/linux/dhcp.py
    bug: https://bugs.launchpad.net/bugs/1593041
    example: 'ERROR Unable to enable dhcp for 0b0b0b0b-1111-4222-8333-444455556666.: neutron_lib.exceptions.ProcessExecutionError: Exit code: 5; Stderr: dnsmasq: failed to create inotify: Too many open files'

  - code: dhcp-bad-option
    severity: critical
    daemons: [dhcp-agent]
    contains: ['dnsmasq: bad', 'dnsmasq: cannot read']
    pattern: 'dnsmasq: '
    breaks: [dhcp]
    cause: dnsmasq refuses its options or cannot read a file, and does not start
    remedy: Check the file in dnsmasq_config_file with `dnsmasq --test -C FILE`, and look for an AppArmor or SELinux denial.
    releases: not tied to a release
    source: neutron/agent/linux/dhcp.py
    example: 'ERROR Unable to enable dhcp for 0b0b0b0b-1111-4222-8333-444455556666.: neutron_lib.exceptions.ProcessExecutionError: Exit code: 1; Stderr: dnsmasq: bad option at line 1 of /etc/neutron/dnsmasq.conf'

  - code: dhcp-cannot-start
    severity: critical
    daemons: [dhcp-agent]
    contains:
      - Unable to enable dhcp for
      - Unable to restart dhcp for
      - Failed to start DHCP process for network
    least: 3
    breaks: [dhcp]
    cause: the agent keeps failing to start DHCP for a network
    remedy: Correct what the exception names. The agent tries again by itself.
    releases: seen in Neutron 24 and 29
    source: neutron/agent/dhcp/agent.py
    example: 'ERROR Unable to enable dhcp for 0b0b0b0b-1111-4222-8333-444455556666.: neutron.common.utils.WaitTimeout: Timed out after 60 seconds'

  - code: dhcp-cannot-update
    severity: warning
    daemons: [dhcp-agent]
    contains: [Unable to reload_allocations dhcp for]
    least: 10
    breaks: [dhcp]
    cause: the agent keeps failing to update dnsmasq, so new ports may get no address
    remedy: Correct what the exception names. For a route error, check that the subnet's gateway is inside the subnet.
    releases: seen in Neutron 24 and 29
    source: neutron/agent/dhcp/agent.py
    example: 'ERROR Unable to reload_allocations dhcp for 0b0b0b0b-1111-4222-8333-444455556666.: pyroute2.netlink.exceptions.NetlinkError: (101, ''Network is unreachable'')'

  - code: dhcp-cannot-plug
    severity: warning
    daemons: [dhcp-agent]
    contains: [Unable to plug DHCP port for network]
    least: 2
    breaks: [dhcp]
    cause: the agent cannot attach a network's DHCP port to the bridge
    remedy: Check that ovs-vswitchd and ovsdb-server run, and that the agent's [ovs] integration_bridge exists.
    releases: seen in Neutron 24 and 29
    source: neutron/agent/linux/dhcp.py
    example: ERROR Unable to plug DHCP port for network 0b0b0b0b-1111-4222-8333-444455556666. Releasing port.

  - code: dhcp-cannot-sync
    severity: warning
    daemons: [dhcp-agent]
    contains: [Unable to sync network state.]
    least: 3
    breaks: [dhcp]
    cause: the agent keeps failing to load its networks from the server
    remedy: Read the exception, and the RPC server's log for get_active_networks_info.
    releases: seen in Neutron 24 and 29
    source: neutron/agent/dhcp/agent.py
    example: 'ERROR Unable to sync network state.: oslo_messaging.rpc.client.RemoteError: Remote error: KeyError ''segment_id'''

  - code: dhcp-ready-not-reported
    severity: warning
    daemons: [dhcp-agent]
    contains:
      - Timeout notifying server of ports ready
      - Failure notifying DHCP server of ready DHCP ports
    least: 2
    breaks: [dhcp, notify]
    cause: the agent cannot tell the server that ports have DHCP, so they do not become ACTIVE
    remedy: Check the load of the RPC server and its database, and raise rpc_workers if the workers are all busy.
    releases: seen in Neutron 24 and 29
    source: neutron/agent/dhcp/agent.py
    example: ERROR Timeout notifying server of ports ready. Retrying...

  - code: dhcp-no-agent
    severity: warning
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker]
    contains: [': no agent available. Payload']
    least: 3
    breaks: [dhcp]
    cause: no live DHCP agent has a network, so its new ports get no address
    remedy: See `openstack network agent list --agent-type dhcp`. Start an agent, or add the network to one that is alive.
    releases: seen in Neutron 24 and 29
    source: neutron/api/rpc/agentnotifiers/dhcp_rpc_agent_api.py
    example: 'ERROR Will not send event port_create_end for network 0b0b0b0b-1111-4222-8333-444455556666: no agent available. Payload: {''port'': {''id'': ''5a1c0de0-1111-4222-8333-444455556666''}}'

  - code: subnet-full
    severity: warning
    daemons: [dhcp-agent, nova-compute]
    contains: [No more IP addresses available]
    pattern: 'available (?:on network|for subnet)'
    cause: a network has no free address for a new port
    remedy: See `openstack ip availability show NETWORK`. Delete unused ports, widen the allocation pool, or add a subnet.
    releases: seen in neutron-lib 5.2
    source: neutron_lib/exceptions/__init__.py
    example: 'ERROR Exception during message handling: neutronclient.common.exceptions.IpAddressGenerationFailureClient: No more IP addresses available on network 0b0b0b0b-1111-4222-8333-444455556666.'
