# TLS, in Open vSwitch and OVN and in the Python services.
version: 1
failures:
  - code: own-certificate-expired
    severity: critical
    contains: [alert certificate expired]
    pattern: 'alert certificate expired'
    breaks: [wiring]
    cause: the peer refuses this daemon's certificate, which has expired
    remedy: Check it with `openssl x509 -noout -dates -in FILE`, renew it, and restart the daemon. Check the clocks of both hosts too.
    releases: not tied to a release
    source: lib/stream-ssl.c
    bug: https://github.com/canonical/hotsos/issues/428
    example: 'WARNING SSL_connect: error:0A000415:SSL routines::sslv3 alert certificate expired'

  - code: own-certificate-not-trusted
    severity: critical
    contains: [alert unknown ca, alert bad certificate, alert certificate required]
    pattern: 'SSL'
    least: 2
    breaks: [wiring]
    cause: the peer does not trust this daemon's certificate, or got none
    remedy: Give this daemon a certificate from the CA that the peer uses. `openssl verify -CAfile CA FILE` checks it.
    releases: not tied to a release
    source: lib/stream-ssl.c
    example: 'WARNING SSL_read: error:0A000418:SSL routines::tlsv1 alert unknown ca'

  - code: ovsdb-server-not-trusted
    severity: critical
    daemons: [ovn-controller, ovn-northd]
    contains: [certificate verify failed]
    pattern: 'SSL_connect'
    least: 2
    breaks: [wiring]
    cause: the database server's certificate has expired or is not from this daemon's CA
    remedy: Look at it with `openssl s_client -connect HOST:PORT -CAfile CA`. Renew it, or give this daemon the right CA file.
    releases: not tied to a release
    source: lib/stream-ssl.c
    bug: https://github.com/canonical/hotsos/pull/429
    example: 'WARNING SSL_connect: error:0A000086:SSL routines::certificate verify failed'

  - code: ovsdb-peer-not-trusted
    severity: warning
    daemons: ['ovsdb-server*']
    contains: [certificate verify failed]
    pattern: 'SSL_(?:accept|connect)'
    least: 3
    cause: the certificate of a client or cluster member has expired or is not from this server's CA
    remedy: Take the peer's address from the lines beside this one, and renew its certificate.
    releases: not tied to a release
    source: lib/stream-ssl.c
    bug: https://github.com/canonical/hotsos/issues/428
    example: 'WARNING SSL_accept: error:0A000086:SSL routines::certificate verify failed'

  - code: ovs-key-not-usable
    severity: critical
    daemons: [ovs-vswitchd, 'ovsdb-server*', ovn-controller, ovn-northd]
    contains:
      - 'SSL_use_PrivateKey_file:'
      - 'SSL_use_certificate_file:'
      - Private key does not match certificate public key
    breaks: [wiring]
    cause: the daemon cannot load its key or certificate, or the two do not belong together
    remedy: Check that the daemon's user can read both files and that they are a pair, and restart the daemon.
    releases: seen in Open vSwitch 3.1 and 3.5
    source: lib/stream-ssl.c
    example: 'ERROR SSL_use_PrivateKey_file: error:8000000D:system library::Permission denied'

  - code: ovs-tls-not-configured
    severity: critical
    daemons: [ovs-vswitchd, 'ovsdb-server*', ovn-controller, ovn-northd]
    contains: [must be configured to use SSL]
    least: 10
    breaks: [wiring]
    cause: 'the daemon has an ssl: address but no key, certificate or CA'
    remedy: Start it with --private-key, --certificate and --ca-cert, or set them with `ovs-vsctl set-ssl`.
    releases: seen in Open vSwitch 3.1 and 3.5
    source: lib/stream-ssl.c
    example: ERROR Private key must be configured to use SSL

  - code: tls-on-one-side
    severity: warning
    contains:
      - wrong version number
      - received JSON-RPC data on SSL channel
      - received SSL data on JSON-RPC channel
    pattern: 'SSL'
    least: 5
    cause: one end of a connection uses TLS and the other does not
    remedy: 'Make the scheme and the port agree at both ends: ssl: or tcp: for OVSDB, https or http for an API, [oslo_messaging_rabbit] ssl for the broker.'
    releases: not tied to a release
    source: lib/stream-ssl.c
    example: 'WARNING SSL_accept: error:0A00010B:SSL routines::wrong version number'

  - code: peer-certificate-expired
    severity: critical
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker, '*-agent', 'nova-*']
    contains: [certificate has expired]
    pattern: 'CERTIFICATE_VERIFY_FAILED'
    cause: the certificate of a service that the daemon calls has expired
    remedy: Renew it on the broker, the database or the API's load balancer, whichever the line names. Check this host's clock too.
    releases: not tied to a release
    source: Python's ssl module
    example: 'ERROR Connection failed: [SSL: CERTIFICATE_VERIFY_FAILED] certificate verify failed: certificate has expired (_ssl.c:992) (retrying in 2.0 seconds)'

  - code: peer-certificate-not-trusted
    severity: critical
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker, '*-agent', 'nova-*']
    contains: [CERTIFICATE_VERIFY_FAILED]
    pattern: 'unable to get|self.signed|mismatch|not yet valid'
    cause: the daemon does not trust the certificate of a service that it calls
    remedy: Point cafile or ssl_ca_file in that service's section at the right CA, and use a host name that the certificate has.
    releases: not tied to a release
    source: Python's ssl module
    example: 'ERROR Connection failed: [SSL: CERTIFICATE_VERIFY_FAILED] certificate verify failed: unable to get local issuer certificate (_ssl.c:992) (retrying in 2.0 seconds)'
