# The Neutron server: its start, its drivers and its view of the agents.
version: 1
failures:
  - code: server-plugin-not-loaded
    severity: critical
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker]
    contains: [entrypoint could not be loaded for the following reason, 'Plugin ''']
    pattern: 'entrypoint could not be loaded|Plugin ''[^'']{1,200}'' not found'
    exits: true
    breaks: [notify]
    cause: a plugin or driver in the configuration cannot be loaded, and the server exits
    remedy: Install its package, or take it out of core_plugin, service_plugins or [ml2] mechanism_drivers.
    releases: seen in Neutron 24 and 29
    source: neutron/manager.py
    example: ERROR Plugin 'firewall_v2' not found.

  - code: server-bad-network-types
    severity: critical
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker]
    contains: [Service terminated!]
    exits: true
    breaks: [notify]
    cause: the network types or ranges in the ML2 configuration are not valid, and the server exits
    remedy: Correct the option that the line names. Each project or external network type must be in [ml2] type_drivers.
    releases: seen in Neutron 24 and 29
    source: neutron/plugins/ml2/managers.py
    example: ERROR Failed to parse network_vlan_ranges. Service terminated!

  - code: server-no-free-segment
    severity: warning
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker]
    contains: [network is available for allocation]
    cause: no VLAN or tunnel id is free, so new networks cannot be made
    remedy: Widen vni_ranges or network_vlan_ranges, and check `openstack network segment range list`.
    releases: seen in neutron-lib 5.2
    source: neutron_lib/exceptions/__init__.py
    bug: https://bugs.launchpad.net/bugs/2150285
    example: 'ERROR POST failed.: neutron_lib.exceptions.NoNetworkAvailable: Unable to create the network. No project network is available for allocation.'

  - code: server-driver-failed
    severity: warning
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker]
    contains: ['Mechanism driver ''']
    least: 5
    cause: a mechanism driver keeps failing, so its backend may differ from Neutron's database
    remedy: Correct what the exception names. With OVN, compare the two with neutron-ovn-db-sync-util in log mode.
    releases: seen in Neutron 24 and 29
    source: neutron/plugins/ml2/managers.py
    example: 'ERROR Mechanism driver ''ovn'' failed in update_port_postcommit: KeyError: ''network_id'''

  - code: agent-clock-differs
    severity: warning
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker]
    contains: [This differs from the current server timestamp]
    cause: an agent's report is far from the server's time, from a wrong clock or a long wait in the queue
    remedy: Check `chronyc tracking` on both hosts. If the clocks agree, look for a backlog in the broker's q-reports-plugin queue.
    releases: seen in Neutron 24 and 29
    source: neutron/db/agents_db.py
    example: 'ERROR Message received from the host: cmp-1 during the registration of Open vSwitch agent has a timestamp: 2026-03-04T09:58:00. This differs from the current server timestamp: 2026-03-04T10:00:00 by 120.0 seconds, which is more than the threshold agent down time: 75.'

  - code: dns-record-left-behind
    severity: warning
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker]
    contains: [is duplicated in the external DNS service]
    cause: the external DNS service still has a record with the name of a new port
    remedy: Delete the old record with `openstack recordset delete`, and upgrade Neutron.
    releases: seen in neutron-lib 5.2
    source: neutron_lib/exceptions/dns.py
    bug: https://bugs.launchpad.net/bugs/1993628
    example: 'ERROR Error publishing port data in external DNS service.: neutron_lib.exceptions.dns.DuplicateRecordSet: Name web.example.test. is duplicated in the external DNS service'
