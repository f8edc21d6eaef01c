# Errors that healthy nodes log. They raise no finding.
version: 1
failures:
  - code: rate-limit-notice
    severity: ignore
    daemons: [ovs-vswitchd, 'ovsdb-server*', ovn-controller, ovn-northd]
    contains: [log messages in last]
    pattern: '^Dropped \d+ log messages'
    cause: it only counts lines that were left out, and those lines are judged by themselves
    source: lib/vlog.c
    example: ERROR Dropped 3 log messages in last 12 seconds (most recently, 9 seconds ago) due to excessive rate

  - code: device-not-up-yet
    severity: ignore
    daemons: [ovs-vswitchd]
    contains: [error receiving data from]
    pattern: 'from (?:tap|qvo|qr-|qg-|sg-|fg-|ha-|vhu)\S*: (?:Network is down|No such device|File descriptor in bad state)'
    cause: the userspace datapath polls a port's device before it is up or after it is gone
    source: lib/dpif-netdev.c
    example: 'ERROR error receiving data from tap5a1c0de0-11: Network is down'

  - code: device-already-gone
    severity: ignore
    daemons: [ovs-vswitchd]
    contains: [No such device]
    pattern: '\b(?:tap|qvo|qr-|qg-|sg-|fg-|ha-|vhu)[0-9a-f]{8}-[0-9a-f]'
    cause: a port's device is deleted or moved to a namespace before the port leaves the bridge
    source: lib/netdev-linux.c
    example: 'ERROR ioctl(SIOCGIFINDEX) on tap5a1c0de0-11 device failed: No such device'

  - code: localnet-not-mapped-here
    severity: ignore
    daemons: [ovn-controller]
    contains: [bridge not found for localnet port]
    cause: a host need not have every provider network, and a mapping to a missing bridge has its own line
    source: controller/patch.c
    bug: https://bugs.launchpad.net/bugs/1865127
    example: ERROR bridge not found for localnet port 'provnet-0b0b0b0b-1111-4222-8333-444455556666' with network name 'physnet2'

  - code: port-group-member-not-there
    severity: ignore
    daemons: [ovn-northd]
    contains: [in port group]
    pattern: '^lport \S+ in port group \S+ not found'
    cause: ovn-northd sees a port in its group before it has made the port, or after it is deleted
    source: northd/northd.c
    example: ERROR lport 5a1c0de0-1111-4222-8333-444455556666 in port group neutron_pg_drop not found.

  - code: monitor-stopped
    severity: ignore
    daemons: ['*-agent']
    contains: ['Error received from [', 'dies due to the error: ']
    pattern: '\]: None$|error: None$|terminating with signal 15'
    cause: the agent stops its own monitor process when it ends or restarts
    source: neutron/agent/common/async_process.py
    example: 'ERROR Error received from [ovsdb-client monitor tcp:127.0.0.1:6640 Interface name,ofport,external_ids --format=json]: None'

  - code: firewall-port-already-gone
    severity: ignore
    daemons: [openvswitch-agent]
    contains: [Initializing unfiltered port]
    cause: the port was deleted while the agent was setting it up
    source: neutron/agent/linux/openvswitch_firewall/firewall.py
    example: 'ERROR Initializing unfiltered port 5a1c0de0-1111-4222-8333-444455556666 that does not exist in ovsdb: Port 5a1c0de0-1111-4222-8333-444455556666 is not managed by this agent..'

  - code: port-has-no-ofport-yet
    severity: ignore
    daemons: [openvswitch-agent]
    contains: [has no ofport configured or is invalid]
    cause: a port is on the bridge before its device exists, and the agent tries again
    source: neutron/plugins/ml2/drivers/openvswitch/agent/ovs_neutron_agent.py
    example: 'ERROR VIF port: 5a1c0de0-1111-4222-8333-444455556666 has no ofport configured or is invalid, and might not be able to transmit. (ofport=-1)'

  - code: expected-port-gone
    severity: ignore
    daemons: [openvswitch-agent]
    contains: [Expected port]
    pattern: 'Expected port \S+ not found'
    cause: the port was deleted while the agent was binding it
    source: neutron/plugins/ml2/drivers/openvswitch/agent/ovs_neutron_agent.py
    example: ERROR Expected port tap5a1c0de0-11 not found

  - code: trunk-bridge-already-gone
    severity: ignore
    daemons: [openvswitch-agent, nova-compute]
    contains: [Cannot find Bridge with name=tbr-]
    cause: os-vif deletes a trunk's bridge while the agent still works on it
    source: neutron/services/trunk/drivers/openvswitch/agent/ovsdb_handler.py
    example: 'ERROR Error executing command (ListPortsCommand): ovsdbapp.backend.ovs_idl.idlutils.RowNotFound: Cannot find Bridge with name=tbr-7c7c7c7c-1'

  - code: ovs-port-row-already-gone
    severity: ignore
    daemons: [openvswitch-agent]
    contains: [Cannot find Port with name=, Cannot find Interface with name=]
    pattern: 'name=(?:tap|qvo|qr-|qg-|sg-|fg-|ha-|vhu|[st]p[it]-)'
    cause: the port left the bridge between two steps of the agent
    source: ovsdbapp/backend/ovs_idl/idlutils.py
    example: 'ERROR Error executing command (DbGetCommand): ovsdbapp.backend.ovs_idl.idlutils.RowNotFound: Cannot find Port with name=tap5a1c0de0-11'

  - code: namespace-deleted-meanwhile
    severity: ignore
    daemons: ['*-agent']
    contains: [was deleted during IPTables operations]
    cause: the router or network was deleted while the agent was changing its rules
    source: neutron/agent/linux/iptables_manager.py
    example: ERROR Namespace qrouter-7c7c7c7c-1111-4222-8333-444455556666 was deleted during IPTables operations.

  - code: process-already-gone
    severity: ignore
    daemons: ['*-agent']
    contains: [No such process]
    pattern: 'kill'
    cause: the process that the agent wanted to stop had already ended
    source: neutron/agent/linux/utils.py
    example: 'ERROR Exit code: 1; Cmd: [''kill'', ''-15'', ''4242'']; Stdin: ; Stdout: ; Stderr: kill: (4242): No such process'

  - code: no-connections-to-delete
    severity: ignore
    daemons: ['*-agent']
    contains: ['0 flow entries have been deleted']
    cause: conntrack exits with 1 when there was nothing to delete
    source: neutron/agent/linux/ip_lib.py
    example: 'ERROR Exit code: 1; Cmd: [''conntrack'', ''-D'', ''-d'', ''203.0.113.5'']; Stdin: ; Stdout: ; Stderr: conntrack v1.4.6 (conntrack-tools): 0 flow entries have been deleted.'

  - code: arping-address-moved
    severity: ignore
    daemons: [l3-agent]
    contains: ['bind: Cannot assign requested address']
    pattern: 'arping'
    cause: the address left the router before the agent announced it
    source: neutron/agent/linux/ip_lib.py
    example: 'ERROR Exit code: 2; Cmd: [''arping'', ''-U'', ''-I'', ''qg-5a1c0de0-11'', ''-c'', 1, ''203.0.113.5'']; Stdin: ; Stdout: ; Stderr: bind: Cannot assign requested address'

  - code: dhcp-network-already-gone
    severity: ignore
    daemons: [dhcp-agent]
    contains: [NetworkNotFound, SubnetNotFound]
    pattern: 'could not be found'
    cause: the network or subnet was deleted while the agent was setting it up
    source: neutron/agent/dhcp/agent.py
    example: 'ERROR Network 0b0b0b0b-1111-4222-8333-444455556666 info call failed.: neutron_lib.exceptions.NetworkNotFound: Network 0b0b0b0b-1111-4222-8333-444455556666 could not be found.'

  - code: dvr-port-already-unbound
    severity: ignore
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker]
    contains: [Binding info for DVR port]
    cause: the router's port was removed from the host while its agent asked about it
    source: neutron/plugins/ml2/plugin.py
    example: ERROR Binding info for DVR port 5a1c0de0-1111-4222-8333-444455556666 not found

  - code: dvr-subnet-already-gone
    severity: ignore
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker]
    contains: [Could not retrieve gateway port for subnet]
    cause: the subnet left its router while an agent asked about it
    source: neutron/db/dvr_mac_db.py
    example: ERROR Could not retrieve gateway port for subnet 0b0b0b0b-1111-4222-8333-444455556666

  - code: port-deleted-meanwhile
    severity: ignore
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker, nova-compute]
    contains: [PortNotFound]
    pattern: '[Pp]ort (?:id )?[0-9a-f-]{36} could not be found'
    cause: a request or an event arrived for a port that was just deleted
    source: neutron_lib/exceptions/__init__.py
    example: 'ERROR Exception during message handling: neutron_lib.exceptions.PortNotFound: Port 5a1c0de0-1111-4222-8333-444455556666 could not be found.'

  - code: ovn-port-deleted-meanwhile
    severity: ignore
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker]
    contains: [Cannot find Logical_Switch_Port with name=]
    pattern: 'LspGet|DbGet|LspDel|DelLSwitchPort'
    cause: the port was deleted from OVN while the server was reading or deleting it
    source: ovsdbapp/backend/ovs_idl/command.py
    example: 'ERROR Error executing command (LspGetUpCommand): ovsdbapp.backend.ovs_idl.idlutils.RowNotFound: Cannot find Logical_Switch_Port with name=5a1c0de0-1111-4222-8333-444455556666'

  - code: ovn-update-superseded
    severity: ignore
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker]
    contains: [OVN revision number for]
    pattern: 'is equal or higher than the given resource'
    cause: a newer update of the same resource reached OVN first
    source: neutron/common/ovn/exceptions.py
    example: 'ERROR txn 1 n=1 command(idx=0): CheckRevisionNumberCommand(name=5a1c0de0-1111-4222-8333-444455556666) aborted: OVN revision number for 5a1c0de0-1111-4222-8333-444455556666 (type: ports) is equal or higher than the given resource. Skipping update'

  - code: database-connection-renewed
    severity: ignore
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker, '*-agent', 'nova-*']
    contains: [Database connection was found disconnected; reconnecting]
    pattern: 'found disconnected; reconnecting'
    cause: an idle connection had been closed, and a new one is made before it is used
    source: oslo_db/sqlalchemy/engines.py
    example: 'ERROR Database connection was found disconnected; reconnecting: oslo_db.exception.DBConnectionError: (pymysql.err.OperationalError) (2013, ''Lost connection to MySQL server during query'')'

  - code: duplicate-message-dropped
    severity: ignore
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker, '*-agent', 'nova-*']
    contains: [ignoring duplicate message, DuplicateMessageError]
    cause: the broker delivered a message twice after a reconnection, and the copy is dropped
    source: oslo_messaging/_drivers/amqpdriver.py
    example: ERROR ignoring duplicate message 00000000000000000000000000000001

  - code: optional-cache-backend
    severity: ignore
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker, '*-agent', 'nova-*']
    contains: ['Could not load ''oslo_cache.']
    cause: every cache backend is imported at start, including those that are not in use
    source: stevedore/extension.py
    example: 'ERROR Could not load ''oslo_cache.memcache_pool'': No module named ''memcache'': ModuleNotFoundError: No module named ''memcache'''

  - code: metadata-client-left
    severity: ignore
    daemons: [metadata-agent, ovn-metadata-agent, ovn-agent]
    contains: [BrokenPipeError, ConnectionResetError]
    pattern: '^Error while receiving data'
    cause: the guest closed its connection before the answer was sent
    source: neutron/common/metadata.py
    example: 'ERROR Error while receiving data.: BrokenPipeError: [Errno 32] Broken pipe'

  - code: server-deleted-meanwhile
    severity: ignore
    daemons: [nova-compute]
    contains: [InstanceNotFound, InstanceInfoCacheNotFound]
    pattern: 'refreshing the network cache|Failed storing info cache'
    cause: the server was deleted while Nova was refreshing its network information
    source: nova/compute/manager.py
    example: 'ERROR [instance: 7e57ab1e-aaaa-4bbb-8ccc-ddddeeeeffff] An error occurred while refreshing the network cache.: nova.exception.InstanceNotFound: Instance 7e57ab1e-aaaa-4bbb-8ccc-ddddeeeeffff could not be found.'

  - code: compute-first-start
    severity: ignore
    daemons: [nova-compute]
    contains: [No compute node record for host]
    cause: a new host has no record until its first start has made one
    source: nova/compute/manager.py
    example: 'ERROR No compute node record for host cmp-1: nova.exception_Remote.ComputeHostNotFound_Remote: Compute host cmp-1 could not be found.'

  - code: placement-update-raced
    severity: ignore
    daemons: [nova-compute]
    contains: [placement.concurrent_update]
    cause: two writers changed the same resource provider, and Nova tries again
    source: nova/scheduler/client/report.py
    example: 'ERROR [req-0b0b0b0b-1111-4222-8333-444455556666] Failed to update traits to [COMPUTE_NODE] for resource provider with UUID 7c7c7c7c-1111-4222-8333-444455556666.  Got 409: {"errors": [{"status": 409, "code": "placement.concurrent_update"}]}'

  - code: recirculation-id-left
    severity: ignore
    daemons: [ovs-vswitchd]
    contains: [left allocated when ofproto]
    cause: a bridge, such as a trunk's, was deleted while the datapath still had flows for it
    source: ofproto/ofproto-dpif-rid.c
    example: ERROR recirc_id 42 left allocated when ofproto (tbr-7c7c7c7c-1) is destructed

  - code: flow-not-offloaded
    severity: ignore
    daemons: [ovs-vswitchd]
    contains: [failed to offload flow]
    pattern: 'Operation not supported'
    cause: the network card cannot run this kind of flow, so the kernel does
    source: lib/dpif-netlink.c
    example: 'ERROR failed to offload flow: Operation not supported: eth1'

  - code: router-deleted-meanwhile
    severity: ignore
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker]
    contains: [RouterNotFound]
    pattern: 'Router [0-9a-f-]{36} could not be found'
    cause: an agent reported on a router that was just deleted
    source: neutron_lib/exceptions/l3.py
    example: 'ERROR Exception during message handling: neutron_lib.exceptions.l3.RouterNotFound: Router 7c7c7c7c-1111-4222-8333-444455556666 could not be found'

  - code: trunk-bridge-already-deleted
    severity: ignore
    daemons: [openvswitch-agent]
    contains: [Cannot find Bridge with name=tbr-]
    cause: the VM was deleted while the agent worked on its trunk; a lost bridge is trunk-orphan
    source: neutron/services/trunk/drivers/openvswitch/agent/ovsdb_handler.py
    example: 'ERROR Error executing command (ListPortsCommand): ovsdbapp.backend.ovs_idl.idlutils.RowNotFound: Cannot find Bridge with name=tbr-7bf8d8f6-7'
