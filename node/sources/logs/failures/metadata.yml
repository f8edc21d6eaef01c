# The metadata agents and their proxies.
version: 1
failures:
  - code: metadata-cannot-reach-nova
    severity: critical
    daemons: [metadata-agent, ovn-metadata-agent, ovn-agent]
    contains: [Max retries exceeded with url, The remote metadata server is temporarily unavailable]
    breaks: [metadata]
    cause: the agent cannot connect to Nova's metadata API, so metadata requests fail
    remedy: Check nova_metadata_host, nova_metadata_port and nova_metadata_protocol, and that the metadata API listens there (port 8775 by default).
    releases: seen in Neutron 29
    source: neutron/agent/metadata/proxy_base.py
    bug: https://github.com/openstack-k8s-operators/install_yamls/pull/179
    example: 'ERROR Unexpected error.: requests.exceptions.ConnectionError: HTTPConnectionPool(host=''nova-metadata.example.test'', port=8775): Max retries exceeded with url: /2009-04-04/meta-data/instance-id'

  - code: metadata-secret-differs
    severity: critical
    daemons: [metadata-agent, ovn-metadata-agent, ovn-agent]
    contains: [The remote metadata server responded with Forbidden]
    breaks: [metadata]
    cause: the metadata API of Nova refuses the agent's requests, most often for a different shared secret
    remedy: Give metadata_proxy_shared_secret the same value in the agent's file and in [neutron] of nova.conf, and restart both.
    releases: seen in Neutron 24 and 29
    source: neutron/agent/metadata/proxy_base.py
    example: WARNING The remote metadata server responded with Forbidden. This response usually occurs when shared secrets do not match.

  - code: metadata-nova-error
    severity: warning
    daemons: [metadata-agent, ovn-metadata-agent, ovn-agent]
    contains: [Remote metadata server experienced an internal server error]
    least: 2
    breaks: [metadata]
    cause: the metadata API of Nova fails on the agent's requests
    remedy: Read that API's log. Check that it reaches its database and Neutron.
    releases: seen in Neutron 24 and 29
    source: neutron/agent/metadata/proxy_base.py
    example: WARNING Remote metadata server experienced an internal server error.

  - code: metadata-proxy-cannot-start
    severity: critical
    daemons: [metadata-agent, ovn-metadata-agent, ovn-agent, l3-agent, dhcp-agent]
    contains: [while starting process in namespace]
    least: 2
    breaks: [metadata]
    cause: haproxy does not start in a namespace, so its network has no metadata service
    remedy: Read haproxy's error in the line. Check that haproxy is installed, and that no old one holds the port in that namespace.
    releases: seen in Neutron 24 and 29
    source: neutron/agent/metadata/driver_base.py
    example: 'ERROR Encountered process execution error Exit code: 1; Stderr: [ALERT] Starting proxy listener: cannot bind socket while starting process in namespace ovnmeta-0b0b0b0b-1111-4222-8333-444455556666'

  - code: metadata-port-unknown
    severity: warning
    daemons: [metadata-agent, ovn-metadata-agent, ovn-agent]
    contains: [No port found in network]
    least: 10
    breaks: [metadata]
    cause: the agent finds no port for the address that asks for metadata
    remedy: Check that the address belongs to a port. If it does, restart the agent, whose copy of the southbound database is old.
    releases: seen in Neutron 24 and 29
    source: neutron/agent/metadata/agent.py
    example: WARNING No port found in network 0b0b0b0b-1111-4222-8333-444455556666 with IP address 192.0.2.11

  - code: metadata-address-ambiguous
    severity: warning
    daemons: [metadata-agent, ovn-metadata-agent, ovn-agent]
    contains: [More than one port found in network]
    breaks: [metadata]
    cause: two ports in OVN have the address that asks for metadata
    remedy: Run neutron-ovn-db-sync-util in log mode, and then in repair mode to remove the port that Neutron does not have.
    releases: seen in Neutron 24 and 29
    source: neutron/agent/ovn/metadata/server_socket.py
    example: ERROR More than one port found in network 0b0b0b0b-1111-4222-8333-444455556666 with IP address 192.0.2.11. Please run the neutron-ovn-db-sync-util script as there seems to be inconsistent data between Neutron and OVN databases.

  - code: metadata-not-connected
    severity: critical
    daemons: [metadata-agent, ovn-metadata-agent, ovn-agent]
    contains: ['object has no attribute ''sb_idl''']
    least: 2
    breaks: [metadata]
    cause: a worker of the agent never connected to the southbound database, so its requests fail
    remedy: Check [ovn] ovn_sb_connection, and restart the agent. Newer releases connect again by themselves.
    releases: reported for Neutron with OVN
    source: neutron/agent/ovn/metadata/server.py
    bug: https://bugs.launchpad.net/bugs/1928031
    example: 'ERROR Unexpected error.: AttributeError: ''MetadataProxyHandler'' object has no attribute ''sb_idl'''

  - code: metadata-transaction-failed
    severity: warning
    daemons: [metadata-agent, ovn-metadata-agent, ovn-agent]
    contains: ['OVSDB Error: no error details']
    breaks: [metadata]
    cause: a transaction of the agent failed with no reason, and the agent may stop serving new networks
    remedy: Restart the agent, and upgrade Open vSwitch to 2.17 or later.
    releases: reported for Open vSwitch before 2.17
    source: ovsdbapp/backend/ovs_idl/transaction.py
    bug: https://bugs.launchpad.net/bugs/1996594
    example: 'ERROR OVSDB Error: no error details available'

  - code: metadata-port-not-made
    severity: warning
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker]
    contains: [Metadata port could not be found or created]
    breaks: [metadata]
    cause: a network has no metadata port, so its servers get no metadata
    remedy: Check that the network has a free address, and run neutron-ovn-db-sync-util in repair mode.
    releases: seen in Neutron 24 and 29
    source: neutron/plugins/ml2/drivers/ovn/mech_driver/ovsdb/ovn_client.py
    example: ERROR Metadata port could not be found or created for network 0b0b0b0b-1111-4222-8333-444455556666
