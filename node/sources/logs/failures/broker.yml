# The broker and RPC, apart from outages and timeouts.
version: 1
failures:
  - code: broker-queue-lost
    severity: critical
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker, '*-agent', 'nova-*']
    contains: [NOT_FOUND - no queue]
    pattern: 'no queue ''(?!reply_)'
    least: 2
    breaks: [wiring, dhcp, routing]
    cause: a queue that the daemon reads is gone from the broker, so it misses updates
    remedy: Restart the daemon, which declares its queues again. Check `rabbitmqctl cluster_status` for a partition.
    releases: not tied to a release
    source: oslo_messaging/_drivers/impl_rabbit.py
    bug: https://github.com/rcbops/chef-cookbooks/issues/916
    example: |-
      ERROR Unexpected exception occurred 60 time(s)... retrying.
      amqp.exceptions.NotFound: Basic.consume: (404) NOT_FOUND - no queue 'q-agent-notifier-port-update_fanout_00000000000000000000000000000001' in vhost '/'

  - code: broker-queue-stuck
    severity: critical
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker, '*-agent', 'nova-*']
    contains:
      - failed to perform operation on queue
      - is stuck on unresponsive node
      - is down or inaccessible
    pattern: '[Qq]ueue'
    least: 2
    breaks: [wiring, dhcp, routing]
    cause: a queue is on a broker node that is down or does not answer
    remedy: Bring that node back, or delete the queue with `rabbitmqctl delete_queue NAME`. Then restart the daemon.
    releases: seen in oslo.messaging 18.4
    source: oslo_messaging/_drivers/impl_rabbit.py
    bug: https://bugs.launchpad.net/bugs/2068630
    example: 'ERROR Failed to consume message from queue: Queue.declare: (404) NOT_FOUND - failed to perform operation on queue ''q-plugin'' in vhost ''/'' due to timeout'

  - code: broker-login-refused
    severity: critical
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker, '*-agent', 'nova-*']
    contains: [ACCESS_REFUSED]
    pattern: '\(403\)'
    breaks: [wiring, notify, dhcp, routing]
    cause: the broker refuses the daemon's user, password or permissions
    remedy: Compare transport_url with `rabbitmqctl list_users` and `rabbitmqctl list_permissions -p VHOST`.
    releases: not tied to a release
    source: oslo_messaging/_drivers/impl_rabbit.py
    bug: https://github.com/AJNOURI/COA/issues/16
    example: 'CRITICAL Unhandled error: amqp.exceptions.AccessRefused: (0, 0): (403) ACCESS_REFUSED - Login was refused using authentication mechanism AMQPLAIN. For details see the broker logfile.'

  - code: broker-vhost-refused
    severity: critical
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker, '*-agent', 'nova-*']
    contains: [NOT_ALLOWED - vhost, NOT_ALLOWED - access to vhost]
    pattern: '\(530\)'
    breaks: [wiring, notify, dhcp, routing]
    cause: the broker has no such virtual host, or does not let this user into it
    remedy: Compare the end of transport_url with `rabbitmqctl list_vhosts`, and grant access with `rabbitmqctl set_permissions`.
    releases: not tied to a release
    source: oslo_messaging/_drivers/impl_rabbit.py
    example: 'CRITICAL Unhandled error: amqp.exceptions.NotAllowed: Connection.open: (530) NOT_ALLOWED - vhost neutron not found'

  - code: broker-queue-settings-differ
    severity: critical
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker, '*-agent', 'nova-*']
    contains: [PRECONDITION_FAILED - inequivalent arg]
    pattern: 'for (?:queue|exchange) '
    least: 3
    breaks: [wiring, notify, dhcp, routing]
    cause: a queue or exchange exists with other settings than this daemon asks for
    remedy: Give all services the same rabbit_quorum_queue and amqp_durable_queues. Then stop them, delete the old queue or exchange, and start them.
    releases: seen in oslo.messaging 18.4
    source: oslo_messaging/_drivers/impl_rabbit.py
    example: 'ERROR Failed to declare consumer for topic ''q-plugin'': Queue.declare: (406) PRECONDITION_FAILED - inequivalent arg ''x-queue-type'' for queue ''q-plugin'' in vhost ''/'': received none but current is the value ''quorum'' of type ''longstr'''

  - code: broker-cannot-declare-queue
    severity: warning
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker, '*-agent', 'nova-*']
    contains: [Internal amqp error (541) during queue declare]
    least: 3
    breaks: [wiring]
    cause: the broker fails when the daemon declares a queue
    remedy: Read the broker's log, and check `rabbitmqctl cluster_status` for a node that is down.
    releases: seen in oslo.messaging 18.4
    source: oslo_messaging/_drivers/impl_rabbit.py
    bug: https://bugs.launchpad.net/bugs/1822778
    example: 'ERROR Internal amqp error (541) during queue declare,retrying in 2 seconds. Queue: [q-plugin], error message: [(0, 0): (541) INTERNAL_ERROR]'

  - code: broker-refuses-messages
    severity: warning
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker, '*-agent', 'nova-*']
    contains: [MessageNacked]
    pattern: 'MessageNacked'
    least: 3
    breaks: [wiring, notify]
    cause: the broker does not accept the daemon's messages
    remedy: Look for a full queue or a quorum queue with no leader in `rabbitmqctl list_queues name messages state`.
    releases: seen in amqp 5.4
    source: amqp/exceptions.py
    example: 'ERROR Exception during message handling: amqp.exceptions.MessageNacked'

  - code: heartbeat-thread-clash
    severity: critical
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker, '*-agent', 'nova-*']
    contains: [cannot switch to a different thread, Cannot switch to a different thread]
    pattern: 'greenlet\.error'
    lasting: true
    breaks: [wiring]
    cause: a native thread woke a green thread, which can leave the daemon hanging
    remedy: Set [oslo_messaging_rabbit] heartbeat_in_pthread = false for the agents and nova-compute, and restart them.
    releases: releases that run on eventlet
    source: oslo_messaging/_drivers/impl_rabbit.py
    bug: https://bugs.launchpad.net/bugs/1934937
    example: |-
      ERROR Unexpected exception occurred 1 time(s)... retrying.
      greenlet.error: cannot switch to a different thread

  - code: rpc-version-mismatch
    severity: critical
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker, '*-agent', 'nova-*']
    contains: [Endpoint does not support RPC version, IncompatibleObjectVersion]
    pattern: 'RPC version|Version \S+ of \S+ is not supported'
    breaks: [wiring]
    cause: the two ends of an RPC call are of releases that do not fit
    remedy: Upgrade the servers before the agents and computes, and restart every service that still runs old code.
    releases: seen in oslo.messaging 18.4
    source: oslo_messaging/rpc/dispatcher.py
    example: 'ERROR Exception during message handling: oslo_messaging.rpc.dispatcher.UnsupportedVersion: Endpoint does not support RPC version 1.9. Attempted method: update_device_list'

  - code: notifications-not-sent
    severity: warning
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker, '*-agent', 'nova-*']
    contains: [Could not send notification to]
    least: 3
    cause: the daemon cannot send its notifications, and each attempt delays its work
    remedy: Correct [oslo_messaging_notifications] transport_url, or set driver = noop there if nothing reads them.
    releases: seen in oslo.messaging 18.4
    source: oslo_messaging/notify/messaging.py
    example: 'ERROR Could not send notification to notifications. Payload={''event_type'': ''port.update.end''}'
