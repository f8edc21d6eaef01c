# Neutron telling Nova about ports, and nova-compute's own side of a boot.
version: 1
failures:
  - code: notify-nova-unauthorized
    severity: critical
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker]
    contains: ['(HTTP 401)']
    pattern: 'Failed to notify nova'
    breaks: [notify]
    cause: the server's [nova] credentials are refused, so Nova is not told that ports are up
    remedy: Correct username, password, project_name and the domains in [nova] of neutron.conf, and restart the server.
    releases: seen in Neutron 24 and 29
    source: neutron/notifiers/nova.py
    example: 'ERROR Failed to notify nova on events: [{''server_uuid'': ''7e57ab1e-aaaa-4bbb-8ccc-ddddeeeeffff'', ''name'': ''network-vif-plugged'', ''status'': ''completed'', ''tag'': ''5a1c0de0-1111-4222-8333-444455556666''}]: keystoneauth1.exceptions.http.Unauthorized: The request you have made requires authentication. (HTTP 401)'

  - code: notify-nova-forbidden
    severity: critical
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker]
    contains: ['(HTTP 403)']
    pattern: 'Failed to notify nova'
    breaks: [notify]
    cause: the server's [nova] user may not send events, so Nova is not told that ports are up
    remedy: 'Give that user the role that Nova''s policy os_compute_api:os-server-external-events:create asks for: service, or admin in older releases.'
    releases: seen in Neutron 24 and 29
    source: neutron/notifiers/nova.py
    example: 'ERROR Failed to notify nova on events: [{''server_uuid'': ''7e57ab1e-aaaa-4bbb-8ccc-ddddeeeeffff'', ''name'': ''network-vif-plugged'', ''status'': ''completed'', ''tag'': ''5a1c0de0-1111-4222-8333-444455556666''}]: novaclient.exceptions.Forbidden: Policy doesn''t allow os_compute_api:os-server-external-events:create to be performed. (HTTP 403)'

  - code: notify-nova-no-endpoint
    severity: critical
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker]
    contains: [Nova endpoint not found, EndpointNotFound]
    pattern: 'Nova endpoint not found|Failed to notify nova'
    breaks: [notify]
    cause: the catalog has no compute endpoint for the server's region, so Nova is not told that ports are up
    remedy: Make region_name and endpoint_type in [nova] of neutron.conf agree with `openstack endpoint list --service compute`.
    releases: seen in Neutron 29
    source: neutron/notifiers/nova.py
    example: 'ERROR Nova endpoint not found, invalidating the session: keystoneauth1.exceptions.catalog.EndpointNotFound: internal endpoint for compute service in RegionTwo region not found'

  - code: notify-nova-unreachable
    severity: critical
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker]
    contains: [Unable to establish connection to, ConnectTimeout]
    pattern: 'Failed to notify nova|/os-server-external-events'
    breaks: [notify]
    cause: the server cannot connect to Nova or Keystone, so Nova is not told that ports are up
    remedy: Try the URL in the line with curl from the server's host. Start that API, or correct [nova] auth_url or the compute endpoint.
    releases: seen in Neutron 24 and 29
    source: neutron/notifiers/nova.py
    example: 'ERROR Failed to notify nova on events: [{''server_uuid'': ''7e57ab1e-aaaa-4bbb-8ccc-ddddeeeeffff'', ''name'': ''network-vif-plugged'', ''status'': ''completed'', ''tag'': ''5a1c0de0-1111-4222-8333-444455556666''}]: keystoneauth1.exceptions.discovery.DiscoveryFailure: Could not find versioned identity endpoints when attempting to authenticate. Please check that your auth_url is correct. Unable to establish connection to https://keystone.example.test:5000: [Errno 111] Connection refused'

  - code: notify-nova-tls
    severity: critical
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker]
    contains: [SSL exception connecting to]
    pattern: 'Failed to notify nova'
    breaks: [notify]
    cause: the server's TLS connection to Nova or Keystone fails, so Nova is not told that ports are up
    remedy: Set [nova] cafile in neutron.conf to the CA of that endpoint, or renew the endpoint's certificate.
    releases: seen in Neutron 24 and 29
    source: neutron/notifiers/nova.py
    example: 'ERROR Failed to notify nova on events: [{''server_uuid'': ''7e57ab1e-aaaa-4bbb-8ccc-ddddeeeeffff'', ''name'': ''network-vif-plugged'', ''status'': ''completed'', ''tag'': ''5a1c0de0-1111-4222-8333-444455556666''}]: keystoneauth1.exceptions.connection.SSLError: SSL exception connecting to https://nova.example.test:8774/v2.1/os-server-external-events: [SSL: CERTIFICATE_VERIFY_FAILED] certificate verify failed: certificate has expired'

  - code: notify-nova-not-configured
    severity: critical
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker]
    contains: [An auth plugin is required to]
    pattern: 'Failed to notify nova'
    breaks: [notify]
    cause: the server has no credentials in [nova], so Nova is not told that ports are up
    remedy: Set auth_type, auth_url and the credentials in [nova] of neutron.conf, and restart the server.
    releases: seen in Neutron 24 and 29
    source: neutron/notifiers/nova.py
    example: 'ERROR Failed to notify nova on events: [{''server_uuid'': ''7e57ab1e-aaaa-4bbb-8ccc-ddddeeeeffff'', ''name'': ''network-vif-plugged'', ''status'': ''completed'', ''tag'': ''5a1c0de0-1111-4222-8333-444455556666''}]: keystoneauth1.exceptions.auth_plugins.MissingAuthPlugin: An auth plugin is required to determine endpoint URL'

  - code: notify-nova-api-error
    severity: critical
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker]
    contains: ['(HTTP 500)', '(HTTP 502)', '(HTTP 503)', '(HTTP 504)']
    pattern: 'Failed to notify nova'
    breaks: [notify]
    cause: the API of Nova or Keystone fails, so Nova is not told that ports are up
    remedy: Read the logs of nova-api, Keystone and their load balancer at the time of this line.
    releases: seen in Neutron 24 and 29
    source: neutron/notifiers/nova.py
    example: 'ERROR Failed to notify nova on events: [{''server_uuid'': ''7e57ab1e-aaaa-4bbb-8ccc-ddddeeeeffff'', ''name'': ''network-vif-plugged'', ''status'': ''completed'', ''tag'': ''5a1c0de0-1111-4222-8333-444455556666''}]: novaclient.exceptions.ClientException: Unknown Error (HTTP 503)'

  - code: notify-nova-failed
    severity: critical
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker]
    contains: [Failed to notify nova on events]
    breaks: [notify]
    cause: the server could not tell Nova about ports, and does not try again
    remedy: Correct what the exception names, and check the [nova] section of neutron.conf.
    releases: seen in Neutron 24 and 29
    source: neutron/notifiers/nova.py
    bug: https://github.com/rcbops/rpc-openstack/issues/897
    example: 'ERROR Failed to notify nova on events: [{''server_uuid'': ''7e57ab1e-aaaa-4bbb-8ccc-ddddeeeeffff'', ''name'': ''network-vif-plugged'', ''status'': ''completed'', ''tag'': ''5a1c0de0-1111-4222-8333-444455556666''}]: novaclient.exceptions.BadRequest: Invalid input for field/attribute name. (HTTP 400)'

  - code: nova-neutron-credentials
    severity: critical
    daemons: ['nova-*']
    contains:
      - not able to generate a valid admin token
      - section of your nova configuration file must be configured
    breaks: [nova]
    cause: the [neutron] credentials of Nova are missing or refused
    remedy: Correct auth_type, auth_url and the credentials in [neutron] of nova.conf, and restart the service.
    releases: seen in Nova 29 and 34
    source: nova/network/neutron.py
    example: ERROR Neutron client was not able to generate a valid admin token, please verify Neutron admin credential located in nova.conf

  - code: nova-cannot-reach-neutron
    severity: critical
    daemons: ['nova-*']
    contains: [Unable to establish connection to, ConnectTimeout]
    pattern: ':9696/|/v2\.0/(?:ports|networks|subnets|extensions)'
    least: 2
    breaks: [nova]
    cause: the Neutron API does not answer Nova
    remedy: Try the URL in the line with curl from this host. Check the Neutron API and its load balancer.
    releases: seen in keystoneauth1 5.20
    source: keystoneauth1/session.py
    example: 'ERROR [instance: 7e57ab1e-aaaa-4bbb-8ccc-ddddeeeeffff] An error occurred while refreshing the network cache.: keystoneauth1.exceptions.connection.ConnectFailure: Unable to establish connection to https://neutron.example.test:9696/v2.0/ports?device_id=7e57ab1e-aaaa-4bbb-8ccc-ddddeeeeffff: [Errno 111] Connection refused'

  - code: nova-no-libvirt
    severity: critical
    daemons: [nova-compute]
    contains: [Connection to libvirt failed, Connection to the hypervisor is broken]
    least: 2
    breaks: [nova]
    cause: nova-compute cannot connect to libvirt
    remedy: 'Check that libvirtd or virtqemud runs, and that Nova''s user may use its socket: `virsh -c qemu:///system list`.'
    releases: seen in Nova 29 and 34
    source: nova/virt/libvirt/host.py
    example: 'ERROR Connection to libvirt failed: Failed to connect socket to ''/var/run/libvirt/libvirt-sock'': No such file or directory'

  - code: nova-host-renamed
    severity: critical
    daemons: [nova-compute]
    contains: [Possible rename detected]
    exits: true
    breaks: [nova]
    cause: the host's name is not the one that nova-compute registered, and it exits
    remedy: Restore the host name, or set [DEFAULT] host to the old name. Neutron's agent must use the same name.
    releases: seen in Nova 29 and 34
    source: nova/compute/manager.py
    example: 'ERROR Error starting thread.: nova.exception.InvalidConfiguration: My node 7c7c7c7c-1111-4222-8333-444455556666 has host ''cmp-1'' but my host is ''cmp-1.example.test''; Possible rename detected, refusing to start!'

  - code: nova-old-computes
    severity: critical
    daemons: ['nova-*']
    contains: [Current Nova version does not support computes older than]
    exits: true
    breaks: [nova]
    cause: a compute service in the database is too old for this release, and Nova exits
    remedy: Upgrade that host, or remove its record with `openstack compute service delete` if the host is gone.
    releases: seen in Nova 29 and 34
    source: nova/exception.py
    example: 'CRITICAL Unhandled error: nova.exception.TooOldComputeService: Current Nova version does not support computes older than Antelope but the minimum compute service level in your cell is 61 and the oldest supported service level is 66.'

  - code: nova-port-not-bound
    severity: critical
    daemons: [nova-compute]
    contains: [Unexpected vif_type=, unexpected vif_type=, Unsupported VIF type]
    pattern: 'unbound|binding_failed'
    breaks: [nova]
    cause: a server's port has no binding, so Nova cannot plug it
    remedy: Check that this host's agent is alive. Bind the port with `openstack port set --host HOST PORT`, and hard-reboot the server.
    releases: seen in Nova 29 and 34
    source: nova/virt/libvirt/vif.py
    bug: https://github.com/iesgn/openstack-debian-ansible/issues/6
    example: 'ERROR Exception during message handling: nova.exception.InternalError: Unexpected vif_type=binding_failed'

  - code: nova-port-event-failed
    severity: warning
    daemons: [nova-compute]
    contains: [Neutron Reported failure on event]
    breaks: [nova]
    cause: a port went to ERROR in Neutron while Nova waited for it
    remedy: Look for the port's id in the logs of the Neutron server and of this host's agent.
    releases: seen in Nova 29 and 34
    source: nova/virt/libvirt/driver.py
    example: ERROR Neutron Reported failure on event network-vif-plugged-5a1c0de0-1111-4222-8333-444455556666 for instance 7e57ab1e-aaaa-4bbb-8ccc-ddddeeeeffff

  - code: nova-tap-missing
    severity: warning
    daemons: [nova-compute]
    contains: [Cannot get interface MTU on]
    pattern: 'No such device'
    breaks: [nova]
    cause: the bridge or device for a server's port does not exist when libvirt starts it
    remedy: Check that the device in the line exists, and that ovs-vswitchd runs. Then hard-reboot the server.
    releases: not tied to a release
    source: libvirt
    example: 'ERROR Exception during message handling: libvirt.libvirtError: Cannot get interface MTU on ''br-int'': No such device'

  - code: nova-ports-left-behind
    severity: warning
    daemons: [nova-compute]
    contains: [Failed to deallocate network, Failed to delete port bindings from]
    cause: a server's ports or bindings could not be removed, and are left in Neutron
    remedy: List them with `openstack port list --device-id SERVER`, and delete those that are no longer in use.
    releases: seen in Nova 29 and 34
    source: nova/compute/manager.py
    example: 'ERROR [instance: 7e57ab1e-aaaa-4bbb-8ccc-ddddeeeeffff] Failed to deallocate network for instance. Error: Gateway Timeout'
