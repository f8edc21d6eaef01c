# OVSDB: its clients, its servers and Raft.
version: 1
failures:
  - code: ovsdb-cannot-connect
    severity: critical
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker, '*-agent', 'nova-*']
    contains: [Could not retrieve schema from]
    pattern: 'retrieve schema'
    least: 2
    breaks: [wiring]
    cause: the daemon cannot connect to an OVSDB server
    remedy: Check that the server runs and listens at the address in the line. For the local one, see `ovs-vsctl get-manager` and ovsdb_connection.
    releases: seen in ovsdbapp 3.1
    source: ovsdbapp/backend/ovs_idl/idlutils.py
    bug: https://github.com/openinfradev/tacoplay/issues/4
    example: 'CRITICAL Unhandled error: Exception: Could not retrieve schema from tcp:127.0.0.1:6640'

  - code: ovsdb-member-unreachable
    severity: warning
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker, '*-agent', 'nova-*']
    contains: [Unable to open stream to]
    least: 5
    cause: the daemon cannot connect to one of its OVSDB addresses
    remedy: Start that server, or take its address out of the daemon's connection option.
    releases: seen in ovsdbapp 3.1
    source: ovsdbapp/backend/ovs_idl/idlutils.py
    example: 'ERROR Unable to open stream to ssl:198.51.100.9:6642 to retrieve schema: Connection refused'

  - code: ovsdb-transaction-timeout
    severity: critical
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker, '*-agent', 'nova-*']
    contains: [exceeded timeout]
    pattern: 'exceeded timeout \d+ seconds'
    breaks: [wiring]
    cause: an OVSDB transaction did not finish in time
    remedy: Check the load of the OVSDB server, that a cluster has a leader, and for the local database that ovs-vswitchd runs. Raise the timeout only after that.
    releases: seen in ovsdbapp 3.1
    source: ovsdbapp/exceptions.py
    example: 'ERROR Error executing command (DbSetCommand): ovsdbapp.exceptions.TimeoutException: Commands [DbSetCommand(table=Port, record=tap5a1c0de0-11)] exceeded timeout 10 seconds, cause: Result queue is empty'

  - code: ovn-database-unavailable
    severity: critical
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker, '*-agent']
    contains: [OVS database connection to]
    pattern: 'bound failed with error'
    breaks: [wiring, notify]
    cause: the daemon cannot connect to an OVN database
    remedy: Try [ovn] ovn_nb_connection and ovn_sb_connection with `ovsdb-client list-dbs`. For a large database, raise [ovn] ovsdb_connection_timeout.
    releases: seen in Neutron 24 and 29
    source: neutron/plugins/ml2/drivers/ovn/mech_driver/ovsdb/impl_idl_ovn.py
    bug: https://bugs.launchpad.net/bugs/1907686
    example: 'ERROR OVS database connection to OVN_Southbound failed with error: ''Timeout''. Verify that the OVS and OVN services are available and that the ''ovn_nb_connection'' and ''ovn_sb_connection'' configuration options are correct.'

  - code: ovsdb-client-cannot-reconnect
    severity: critical
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker, ovn-metadata-agent, ovn-agent]
    contains: [non-zero flags not allowed in calls to send()]
    least: 3
    breaks: [notify, metadata]
    cause: a bug in the ovs library keeps the daemon from reconnecting to OVN over TLS
    remedy: Upgrade the Python ovs library to 2.17.2 or later, and restart the daemon.
    releases: reported for the Python ovs library 2.17.0 and 2.17.1
    source: ovsdbapp/backend/ovs_idl/connection.py
    bug: https://bugs.launchpad.net/bugs/1980211
    example: ERROR non-zero flags not allowed in calls to send() on <class 'eventlet.green.ssl.GreenSSLSocket'>

  - code: ovsdb-client-stuck-on-socket
    severity: critical
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker, ovn-metadata-agent, ovn-agent]
    contains: [Transport endpoint is not connected]
    least: 10
    breaks: [notify, metadata]
    cause: the daemon keeps using a connection that has closed, and gets no updates from OVN
    remedy: Restart the daemon, and upgrade the Python ovs library.
    releases: reported for the Python ovs library before 2.17.7, 3.0.5 and 3.1.2
    source: ovsdbapp/backend/ovs_idl/connection.py
    bug: https://bugs.launchpad.net/bugs/2018405
    example: 'ERROR [Errno 107] Transport endpoint is not connected: OSError: [Errno 107] Transport endpoint is not connected'

  - code: ovsdb-stale-data
    severity: critical
    contains: [clustered database server has stale data]
    least: 5
    breaks: [wiring]
    cause: the daemon refuses database servers whose data is older than what it saw, as after a rebuilt cluster
    remedy: Run `ovn-appctl -t ovn-controller sb-cluster-state-reset`. ovn-northd has that command and nb-cluster-state-reset. Restart a Neutron daemon.
    releases: seen in Open vSwitch 3.1 and 3.5
    source: lib/ovsdb-cs.c
    bug: https://bugzilla.redhat.com/show_bug.cgi?id=1829109
    example: 'WARNING tcp:198.51.100.9:6642: clustered database server has stale data; trying another server'

  - code: ovsdb-server-cut-off
    severity: warning
    daemons: [ovn-controller, ovn-northd]
    contains: [server is disconnected from cluster, server has not yet joined cluster]
    level: info
    least: 10
    breaks: [wiring]
    cause: a database server that the daemon tries is not part of a working cluster
    remedy: Run `ovn-appctl -t SOCKET cluster/status DATABASE` on each member. Bring back a majority, and check the Raft ports between them.
    releases: seen in Open vSwitch 3.1 and 3.5
    source: lib/ovsdb-cs.c
    bug: https://github.com/openvswitch/ovs-issues/issues/242
    example: 'INFO tcp:198.51.100.9:6642: clustered database server is disconnected from cluster; trying another server'

  - code: raft-elections
    severity: warning
    daemons: ['ovsdb-server*']
    contains: ['timeout expired, starting election']
    level: info
    least: 4
    breaks: [wiring, notify]
    cause: the cluster keeps holding elections, and accepts no writes during each
    remedy: If the leader is busy, raise the timer in steps of at most double with `ovn-appctl -t SOCKET cluster/change-election-timer DATABASE MS`. Check that the members reach each other.
    releases: seen in Open vSwitch 3.1 and 3.5
    source: ovsdb/raft.c
    bug: https://github.com/canonical/hotsos/issues/596
    example: 'INFO term 3090: 1083 ms timeout expired, starting election'

  - code: raft-leader-moves-for-snapshots
    severity: warning
    daemons: ['ovsdb-server*']
    contains: [Transferring leadership to write a snapshot]
    level: info
    least: 5
    cause: the leader hands over often to compact its database, and its clients must reconnect each time
    remedy: Upgrade Open vSwitch, and find what writes to the database so much.
    releases: seen in Open vSwitch 3.1 and 3.5
    source: ovsdb/raft.c
    bug: https://bugs.launchpad.net/bugs/1990978
    example: INFO Transferring leadership to write a snapshot.

  - code: raft-wrong-member
    severity: warning
    daemons: ['ovsdb-server*']
    contains: [misrouted message]
    level: info
    least: 3
    cause: other members still send to a server id that this address no longer has
    remedy: Find the old id in cluster/status on the leader, and remove it with `ovn-appctl -t SOCKET cluster/kick DATABASE ID`.
    releases: seen in Open vSwitch 3.1 and 3.5
    source: ovsdb/raft-rpc.c
    bug: https://github.com/kubeovn/kube-ovn/issues/5669
    example: 'INFO ssl:198.51.100.9:47338: syntax error: Parsing raft vote_request RPC failed: misrouted message (addressed to e85f but we''re 5b4b)'

  - code: raft-write-failed
    severity: critical
    daemons: ['ovsdb-server*']
    contains: [entering failure mode due to I/O error]
    pattern: 'entering failure mode due to I/O error'
    lasting: true
    breaks: [wiring]
    cause: the server could not write its Raft log, and has stopped taking part in the cluster
    remedy: Free space or repair the disk that has the database, and restart the server.
    releases: seen in Open vSwitch 3.1 and 3.5
    source: ovsdb/raft.c
    example: 'WARNING OVN_Southbound: entering failure mode due to I/O error (I/O error: /var/lib/ovn/ovnsb_db.db: write failed (No space left on device))'

  - code: raft-backlog
    severity: warning
    daemons: ['ovsdb-server*']
    contains: [sending backlog exceeded maximum]
    least: 2
    cause: a cluster member reads too slowly, so this server drops the connection to it
    remedy: Check that member's CPU, disk and network. `ovn-appctl -t SOCKET cluster/set-backlog-threshold` raises the limit.
    releases: seen in Open vSwitch 3.1 and 3.5
    source: lib/jsonrpc.c
    example: 'WARNING sending backlog exceeded maximum number of messages (501 > 500), disconnecting, jsonrpc: ssl:198.51.100.9:6644.'

  - code: ovsdb-cannot-listen
    severity: critical
    daemons: ['ovsdb-server*']
    contains: [listen failed, ': bind: ']
    pattern: 'Address already in use|Cannot assign requested address|Permission denied'
    least: 3
    breaks: [wiring]
    cause: the database server cannot listen at one of its addresses
    remedy: Find the holder with `ss -ltnp`, or correct the address. Do not give the same port both in --remote and in the Connection table.
    releases: seen in Open vSwitch 3.1 and 3.5
    source: ovsdb/jsonrpc-server.c
    example: 'ERROR ptcp:6642:198.51.100.9: listen failed: Address already in use'

  - code: ovsdb-file-locked
    severity: critical
    daemons: ['ovsdb-server*']
    contains: [cannot lock file because it is already locked by pid]
    exits: true
    cause: another process has the database file, and this server exits
    remedy: Stop the process that the line names, or the second unit or container that starts the same server.
    releases: seen in Open vSwitch 3.1 and 3.5
    source: lib/lockfile.c
    example: 'WARNING /var/lib/openvswitch/.conf.db.~lock~: cannot lock file because it is already locked by pid 4242'

  - code: ovsdb-schema-too-old
    severity: warning
    daemons: [ovs-vswitchd, ovn-northd]
    contains: ['(database needs upgrade?)']
    cause: the database's schema is older than the daemon, so some features cannot work
    remedy: Convert the database to the installed schema with `ovsdb-client convert`, or restart its server through ovs-ctl or ovn-ctl.
    releases: seen in Open vSwitch 3.1 and 3.5
    source: lib/ovsdb-idl.c
    example: WARNING Open_vSwitch database lacks CT_Zone table (database needs upgrade?)
