# Agents that exit at start, or that cannot wire ports.
version: 1
failures:
  - code: agent-no-patch-port
    severity: critical
    daemons: [openvswitch-agent]
    contains: [Failed to create OVS patch port]
    exits: true
    breaks: [wiring]
    cause: the agent cannot make the patch port between br-int and br-tun, and exits
    remedy: Check that ovs-vswitchd runs and that the openvswitch kernel module is loaded. `ovs-vsctl show` gives the error of patch-tun.
    releases: seen in Neutron 24 and 29
    source: neutron/plugins/ml2/drivers/openvswitch/agent/ovs_neutron_agent.py
    bug: https://github.com/iesgn/openstack-debian-ansible/issues/8
    example: ERROR Failed to create OVS patch port. Cannot have tunneling enabled on this agent, since this version of OVS does not support tunnels or patch ports. Agent terminated!

  - code: agent-no-physical-bridge
    severity: critical
    daemons: [openvswitch-agent]
    contains: [does not exist. Agent terminated!]
    exits: true
    breaks: [wiring]
    cause: a bridge in bridge_mappings does not exist, and the agent exits
    remedy: Make the bridge with `ovs-vsctl add-br` and add its uplink, or correct [ovs] bridge_mappings. Then start the agent.
    releases: seen in Neutron 24 and 29
    source: neutron/plugins/ml2/drivers/openvswitch/agent/ovs_neutron_agent.py
    example: ERROR Bridge br-ex for physical network physnet1 does not exist. Agent terminated!

  - code: agent-bad-local-ip
    severity: critical
    daemons: [openvswitch-agent]
    contains: ['Tunneling can''t be enabled with invalid local_ip']
    exits: true
    breaks: [wiring]
    cause: no interface of this host has the tunnel address, and the agent exits
    remedy: Bring up the interface that should have the address, or correct [ovs] local_ip. Then start the agent.
    releases: seen in Neutron 24 and 29
    source: neutron/plugins/ml2/drivers/openvswitch/agent/ovs_neutron_agent.py
    example: ERROR Tunneling can't be enabled with invalid local_ip '198.51.100.7'. IP couldn't be found on this host's interfaces.

  - code: agent-bad-mappings
    severity: critical
    daemons: [openvswitch-agent, sriov-nic-agent]
    contains: [Parsing bridge_mappings failed, Failed on Agent configuration parse]
    exits: true
    breaks: [wiring]
    cause: the agent cannot parse its mappings of physical networks, and exits
    remedy: Write bridge_mappings or physical_device_mappings as physnet:name pairs with commas between them. Name each bridge only once.
    releases: seen in Neutron 24 and 29
    source: neutron/plugins/ml2/drivers/openvswitch/agent/ovs_neutron_agent.py
    example: 'ERROR Parsing bridge_mappings failed: Value br-ex in mapping: ''physnet2:br-ex'' not unique. agent terminated!'

  - code: agent-bad-tunnel-type
    severity: critical
    daemons: [openvswitch-agent]
    contains: [Invalid tunnel type specified]
    exits: true
    breaks: [wiring]
    cause: tunnel_types has a value that the agent does not know, and it exits
    remedy: Set [agent] tunnel_types to vxlan, gre or geneve.
    releases: seen in Neutron 24 and 29
    source: neutron/plugins/ml2/drivers/openvswitch/agent/ovs_neutron_agent.py
    example: 'ERROR Invalid tunnel type specified: vlan'

  - code: agent-main-thread-died
    severity: critical
    daemons: [openvswitch-agent]
    contains: [Agent main thread died]
    exits: true
    breaks: [wiring]
    cause: the agent's main thread ended with an exception, and the agent exits
    remedy: Correct what the exception names, and start the agent.
    releases: seen in Neutron 24 and 29
    source: neutron/plugins/ml2/drivers/openvswitch/agent/openflow/native/ovs_oskenapp.py
    example: 'ERROR Agent main thread died of an exception: KeyError: ''physnet2'''

  - code: agent-no-interface-driver
    severity: critical
    daemons: [l3-agent, dhcp-agent]
    contains: [Error loading interface driver, An interface driver must be specified]
    exits: true
    breaks: [dhcp, routing]
    cause: the agent cannot load its interface driver, and exits
    remedy: Set [DEFAULT] interface_driver = openvswitch in the agent's own configuration file.
    releases: seen in Neutron 24 and 29
    source: neutron/agent/common/utils.py
    example: ERROR Error loading interface driver 'linuxbridge'

  - code: agent-no-dvr-mac
    severity: critical
    daemons: [openvswitch-agent]
    contains: [Failed to obtain a valid local DVR MAC address]
    exits: true
    breaks: [wiring, routing]
    cause: the server gave the agent no DVR MAC address for this host, and the agent exits
    remedy: Check that the RPC server answers and that its log has no error for get_dvr_mac_address_by_host. Then start the agent.
    releases: seen in Neutron 24 and 29
    source: neutron/plugins/ml2/drivers/openvswitch/agent/ovs_dvr_neutron_agent.py
    example: 'ERROR DVR: Failed to obtain a valid local DVR MAC address'

  - code: sriov-agent-cannot-start
    severity: critical
    daemons: [sriov-nic-agent]
    contains: [Agent Initialization Failed]
    exits: true
    breaks: [wiring]
    cause: the SR-IOV agent cannot set up its devices, and exits
    remedy: Check that each device in [sriov_nic] physical_device_mappings exists and has virtual functions in /sys/class/net/DEVICE/device/sriov_numvfs.
    releases: seen in Neutron 24 and 29
    source: neutron/plugins/ml2/drivers/mech_sriov/agent/sriov_nic_agent.py
    example: ERROR Agent Initialization Failed

  - code: agent-openflow-port-taken
    severity: critical
    daemons: [openvswitch-agent]
    contains: [Address already in use]
    pattern: 'OSError: \[Errno 98\]'
    breaks: [wiring]
    cause: another process has the port on which the agent listens for OpenFlow
    remedy: Find it with `ss -ltnp 'sport = :6633'`. Stop it if it is an old agent, or change [ovs] of_listen_port.
    releases: not tied to a release
    source: os_ken/controller/controller.py
    example: |-
      ERROR HubThread uncaught exception: Traceback (most recent call last):
      OSError: [Errno 98] Address already in use

  - code: agent-no-openflow
    severity: critical
    daemons: [openvswitch-agent]
    contains: [Switch connection timeout]
    pattern: 'Switch connection timeout'
    least: 2
    breaks: [wiring]
    cause: ovs-vswitchd does not connect to the agent's OpenFlow port, so no flow can be set
    remedy: Check that ovs-vswitchd runs, that `ovs-vsctl get-controller br-int` names the agent's address, and that no two bridges have the same datapath_id.
    releases: seen in Neutron 24 and 29
    source: neutron/plugins/ml2/drivers/openvswitch/agent/openflow/native/ofswitch.py
    example: ERROR Switch connection timeout

  - code: agent-openflow-timeout
    severity: critical
    daemons: [openvswitch-agent]
    contains: [ofctl request]
    pattern: ' timed out'
    breaks: [wiring]
    cause: ovs-vswitchd did not answer an OpenFlow request in time
    remedy: Find why ovs-vswitchd is busy, and count the flows with `ovs-ofctl dump-aggregate br-int`. With very many flows, raise [ovs] of_request_timeout.
    releases: seen in Neutron 24 and 29
    source: neutron/plugins/ml2/drivers/openvswitch/agent/openflow/native/ofswitch.py
    example: ERROR ofctl request version=0x4,msg_type=0x12,msg_len=0x38,xid=0x5c1e,OFPFlowStatsRequest(cookie=0,table_id=23) timed out

  - code: flow-table-full
    severity: critical
    daemons: [openvswitch-agent]
    contains: [OFPFMFC_TABLE_FULL]
    breaks: [traffic]
    cause: a flow table has reached its flow_limit, so the agent cannot add flows
    remedy: Find the limit with `ovs-vsctl list Flow_Table`, and raise or remove it.
    releases: not tied to a release
    source: ofproto/ofproto.c
    example: "ERROR Exit code: 1; Cmd: ['ovs-ofctl', 'add-flows', 'br-int', '-']; Stdin: table=71,actions=drop; Stdout: ; Stderr: Error OFPFMFC_TABLE_FULL for: OFPT_FLOW_MOD"

  - code: agent-flows-refused
    severity: warning
    daemons: [openvswitch-agent]
    contains: [OVS flows could not be applied on bridge]
    least: 2
    breaks: [wiring]
    cause: ovs-ofctl could not apply the agent's flows
    remedy: Read the ovs-ofctl error before this line. Check that ovs-vswitchd runs and that the bridge's protocols column has OpenFlow14.
    releases: seen in Neutron 24 and 29
    source: neutron/agent/common/ovs_lib.py
    example: ERROR OVS flows could not be applied on bridge br-int

  - code: agent-no-local-vlan
    severity: critical
    daemons: [openvswitch-agent]
    contains: [No local VLAN available for net-id]
    breaks: [wiring]
    cause: all 4094 local VLANs of br-int are in use, so no further network can be wired here
    remedy: Move routers and DHCP networks to other nodes. If this node has far fewer networks, restart the agent to free the VLANs.
    releases: seen in Neutron 24 and 29
    source: neutron/plugins/ml2/drivers/openvswitch/agent/ovs_neutron_agent.py
    example: ERROR No local VLAN available for net-id=0b0b0b0b-1111-4222-8333-444455556666, seg-id=1042

  - code: agent-physnet-unmapped
    severity: critical
    daemons: [openvswitch-agent]
    contains: [no bridge for physical_network]
    breaks: [wiring, traffic]
    cause: a port is on a physical network that has no bridge on this host
    remedy: Add the physical network to [ovs] bridge_mappings, and restart the agent.
    releases: seen in Neutron 24 and 29
    source: neutron/plugins/ml2/drivers/openvswitch/agent/ovs_neutron_agent.py
    example: ERROR Cannot provision VLAN network for net-id=0b0b0b0b-1111-4222-8333-444455556666 - no bridge for physical_network physnet2

  - code: agent-tunnels-off
    severity: critical
    daemons: [openvswitch-agent]
    contains: ['- tunneling disabled']
    breaks: [wiring, traffic]
    cause: a port is on a tunnel network, and this agent has tunnels turned off
    remedy: Set [agent] tunnel_types and [ovs] local_ip, and restart the agent.
    releases: seen in Neutron 24 and 29
    source: neutron/plugins/ml2/drivers/openvswitch/agent/ovs_neutron_agent.py
    example: ERROR Cannot provision vxlan network for net-id=0b0b0b0b-1111-4222-8333-444455556666 - tunneling disabled

  - code: agent-tunnel-port-failed
    severity: warning
    daemons: [openvswitch-agent]
    contains: [Failed to set-up]
    pattern: 'tunnel port to'
    breaks: [traffic]
    cause: the agent cannot make the tunnel port to another host
    remedy: Read the port's error in `ovs-vsctl show`. Look for another device on the same UDP port with `ip -d link show type vxlan`.
    releases: seen in Neutron 24 and 29
    source: neutron/plugins/ml2/drivers/openvswitch/agent/ovs_neutron_agent.py
    example: ERROR Failed to set-up vxlan tunnel port to 198.51.100.8

  - code: agent-tunnel-ip-version
    severity: warning
    daemons: [openvswitch-agent]
    contains: ['IP version mismatch, cannot create tunnel']
    breaks: [traffic]
    cause: this host and another have tunnel addresses of different IP versions
    remedy: Give [ovs] local_ip the same IP version on all hosts.
    releases: seen in Neutron 24 and 29
    source: neutron/plugins/ml2/drivers/openvswitch/agent/ovs_neutron_agent.py
    example: 'ERROR IP version mismatch, cannot create tunnel: local_ip=198.51.100.7 remote_ip=2001:db8::8'

  - code: agent-gave-up-on-port
    severity: warning
    daemons: [openvswitch-agent]
    contains: ['times and won''t be retried anymore']
    breaks: [wiring]
    cause: the agent failed on a port several times, and has stopped trying
    remedy: Read the server's log for that port. After the cure, restart the agent or bind the port again.
    releases: seen in Neutron 24 and 29
    source: neutron/plugins/ml2/drivers/openvswitch/agent/ovs_neutron_agent.py
    example: WARNING Device 5a1c0de0-1111-4222-8333-444455556666 failed for 5 times and won't be retried anymore

  - code: agent-port-status-refused
    severity: warning
    daemons: [openvswitch-agent]
    contains: [Configuration for devices]
    pattern: ' failed!'
    least: 5
    breaks: [notify]
    cause: the server keeps failing to record the status of ports that the agent wired
    remedy: Look for "Failed to update device" in the RPC server's log, and correct the error before it.
    releases: seen in Neutron 24 and 29
    source: neutron/plugins/ml2/drivers/openvswitch/agent/ovs_neutron_agent.py
    example: ERROR Configuration for devices {'5a1c0de0-1111-4222-8333-444455556666'} failed!

  - code: firewall-port-has-no-tag
    severity: warning
    daemons: [openvswitch-agent]
    contains: [Cannot get tag for port]
    pattern: 'from its other_config'
    least: 5
    breaks: [wiring]
    cause: the OVS firewall finds no local VLAN on a port, so it cannot set the port's rules
    remedy: Look at `ovs-vsctl list Port NAME`. Delete the port if its server is gone; otherwise restart the agent.
    releases: seen in Neutron 24 and 29
    source: neutron/agent/linux/openvswitch_firewall/exceptions.py
    example: 'ERROR Error while processing VIF ports: neutron.agent.linux.openvswitch_firewall.exceptions.OVSFWTagNotFound: Cannot get tag for port tap5a1c0de0-11 from its other_config: {}'

  - code: firewall-no-br-netfilter
    severity: warning
    daemons: [openvswitch-agent]
    contains: [Kernel module br_netfilter is not loaded]
    lasting: true
    cause: br_netfilter is not loaded, so iptables security groups may not filter anything
    remedy: Run `modprobe br_netfilter`, list it in /etc/modules-load.d, and restart the agent.
    releases: seen in Neutron 24 and 29
    source: neutron/agent/linux/iptables_firewall.py
    example: WARNING Kernel module br_netfilter is not loaded.

  - code: iptables-rules-refused
    severity: critical
    daemons: ['*-agent']
    contains: [IPTablesManager.apply failed to apply, Failure applying iptables rules]
    least: 2
    breaks: [wiring, routing]
    cause: iptables-restore refuses the agent's rules
    remedy: Read the rule that the log prints. Load the kernel module that it needs, and check that the agent and the host use the same iptables backend.
    releases: seen in Neutron 24 and 29
    source: neutron/agent/linux/iptables_manager.py
    example: 'ERROR IPTablesManager.apply failed to apply the following set of iptables rules:'

  - code: iptables-lock-held
    severity: warning
    daemons: ['*-agent']
    contains: [holding the xtables lock]
    pattern: 'xtables lock'
    least: 3
    breaks: [wiring, routing]
    cause: another program holds the iptables lock
    remedy: Find it with `lslocks | grep xtables`, and stop it from changing rules so often.
    releases: not tied to a release
    source: neutron/agent/linux/iptables_manager.py
    example: 'ERROR Exit code: 4; Cmd: [''iptables-restore'', ''-n'']; Stdin: ; Stdout: ; Stderr: Another app is currently holding the xtables lock. Stopped waiting after 10s.'

  - code: conntrack-cleanup-failed
    severity: warning
    daemons: [openvswitch-agent, l3-agent]
    contains: [Failed execute conntrack command]
    least: 10
    cause: the agent cannot delete connections, so traffic that a removed rule allowed goes on
    remedy: Install the conntrack program where the agent runs, and load the nf_conntrack_netlink module.
    releases: seen in Neutron 24 and 29
    source: neutron/agent/linux/ip_conntrack.py
    example: ERROR Failed execute conntrack command ('conntrack', '-D', '-f', 'ipv4', '-d', '192.0.2.11', '-w', 4097)

  - code: trunk-subport-not-added
    severity: warning
    daemons: [openvswitch-agent]
    contains: [Failed to add subport with port ID, Failed to create trunk]
    breaks: [wiring]
    cause: the agent could not wire a trunk or one of its subports
    remedy: Correct the error in the line. Then remove and add the subport, or restart the agent, since it does not try again.
    releases: seen in Neutron 24 and 29
    source: neutron/services/trunk/drivers/openvswitch/agent/ovsdb_handler.py
    example: 'ERROR Failed to add subport with port ID 5a1c0de0-1111-4222-8333-444455556666 to trunk with ID 7c7c7c7c-1111-4222-8333-444455556666: Timeout'
