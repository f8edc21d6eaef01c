# The Neutron server's SQL database. An agent logs the same text when the server returns it in a call.
version: 1
failures:
  - code: database-unreachable
    severity: critical
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker, '*-agent']
    contains: ['Can''t connect to MySQL server', SQL connection failed]
    pattern: 'MySQL|attempts left'
    least: 2
    breaks: [notify, wiring]
    cause: the Neutron server cannot connect to its database
    remedy: Check the database and its load balancer, and try the address in [database] connection from the server's host.
    releases: seen in pymysql 1.2
    source: pymysql/connections.py
    example: 'ERROR Exception during message handling: oslo_db.exception.DBConnectionError: (pymysql.err.OperationalError) (2003, "Can''t connect to MySQL server on ''db.example.test'' ([Errno 111] Connection refused)")'

  - code: database-connection-lost
    severity: warning
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker, '*-agent']
    contains: [Lost connection to MySQL server, MySQL server has gone away]
    least: 5
    breaks: [notify]
    cause: the Neutron server's connections to the database keep being cut
    remedy: Set [database] connection_recycle_time below the database's wait_timeout and the load balancer's idle timeout. Check for database restarts.
    releases: seen in pymysql 1.2
    source: pymysql/connections.py
    example: 'ERROR Exception during message handling: oslo_db.exception.DBConnectionError: (pymysql.err.OperationalError) (2013, ''Lost connection to MySQL server during query'')'

  - code: database-too-many-connections
    severity: critical
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker, '*-agent']
    contains: [Too many connections, max_user_connections]
    pattern: '\((?:1040|1203|1226),'
    breaks: [notify, wiring]
    cause: the database has reached its limit of connections
    remedy: Raise max_connections in the database, or lower api_workers, rpc_workers and [database] max_pool_size.
    releases: not tied to a release
    source: MySQL's error 1040
    example: 'ERROR Exception during message handling: sqlalchemy.exc.OperationalError: (pymysql.err.OperationalError) (1040, ''Too many connections'')'

  - code: database-pool-exhausted
    severity: critical
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker, '*-agent']
    contains: [QueuePool limit of size]
    pattern: 'overflow'
    breaks: [notify, wiring]
    cause: all database connections of a Neutron worker are busy, and requests time out waiting for one
    remedy: Look for slow or blocked queries with SHOW FULL PROCESSLIST. If there are none, raise [database] max_pool_size and max_overflow.
    releases: seen in sqlalchemy 2.1
    source: sqlalchemy/pool/impl.py
    bug: https://github.com/rackerlabs/genestack/pull/1119
    example: 'ERROR Exception during message handling: sqlalchemy.exc.TimeoutError: QueuePool limit of size 5 overflow 50 reached, connection timed out, timeout 30.00'

  - code: database-locked
    severity: critical
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker, '*-agent']
    contains: [Lock wait timeout exceeded]
    pattern: '1205'
    breaks: [notify, wiring]
    cause: a transaction holds a lock in the database for so long that others give up
    remedy: Find it in information_schema.INNODB_TRX or with SHOW FULL PROCESSLIST, and end it. A backup is a common holder.
    releases: seen in oslo.db 18.2
    source: oslo_db/sqlalchemy/exc_filters.py
    example: 'ERROR DB exceeded retry limit.: oslo_db.exception.DBDeadlock: (pymysql.err.OperationalError) (1205, ''Lock wait timeout exceeded; try restarting transaction'')'

  - code: database-deadlocks
    severity: warning
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker, '*-agent']
    contains: [Deadlock found when trying to get lock]
    pattern: '1213'
    least: 3
    breaks: [notify]
    cause: transactions in the database keep conflicting
    remedy: With Galera, send all writes to one node. Otherwise read the last deadlock in SHOW ENGINE INNODB STATUS.
    releases: not tied to a release
    source: MySQL's error 1213
    example: 'ERROR DB exceeded retry limit.: oslo_db.exception.DBDeadlock: (pymysql.err.OperationalError) (1213, ''Deadlock found when trying to get lock; try restarting transaction'')'

  - code: database-not-primary
    severity: critical
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker, '*-agent']
    contains:
      - WSREP has not yet prepared node
      - running with the --read-only option
      - running with the --super-read-only option
    pattern: '\((?:1047|1290),'
    breaks: [notify, wiring]
    cause: the database node that Neutron reaches does not accept writes
    remedy: Check wsrep_cluster_status and read_only on each node. Restore the quorum, and have the load balancer use a node that can write.
    releases: not tied to a release
    source: MySQL's errors 1047 and 1290
    example: 'ERROR Exception during message handling: oslo_db.exception.DBConnectionError: (pymysql.err.OperationalError) (1047, ''WSREP has not yet prepared node for application use'')'

  - code: database-login-refused
    severity: critical
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker, '*-agent']
    contains: [Access denied for user]
    pattern: '\(104[45],'
    breaks: [notify, wiring]
    cause: the database refuses Neutron's user or password
    remedy: Compare [database] connection with the user's password and SHOW GRANTS for the server's host.
    releases: not tied to a release
    source: MySQL's error 1045
    example: 'CRITICAL Unhandled error: sqlalchemy.exc.OperationalError: (pymysql.err.OperationalError) (1045, "Access denied for user ''neutron''@''198.51.100.2'' (using password: YES)")'

  - code: database-schema-differs
    severity: critical
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker, '*-agent']
    contains: ['(1054, "Unknown column', '(1146, "Table']
    pattern: 'pymysql|MySQLdb'
    breaks: [notify, wiring]
    cause: the database's schema is not the one that this release of Neutron needs
    remedy: Run `neutron-db-manage upgrade heads` from the newest release in use, and upgrade any server that is older.
    releases: not tied to a release
    source: MySQL's errors 1054 and 1146
    example: 'ERROR DBAPIError exception wrapped.: pymysql.err.OperationalError: (1054, "Unknown column ''ports.project_id'' in ''field list''")'

  - code: database-retries-exhausted
    severity: warning
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker]
    contains: [DB exceeded retry limit]
    least: 3
    breaks: [notify]
    cause: a database operation failed on every attempt
    remedy: Read the exception. For StaleDataError, find the client that keeps changing the same port or network.
    releases: seen in oslo.db 18.2
    source: oslo_db/api.py
    example: 'ERROR DB exceeded retry limit.: sqlalchemy.orm.exc.StaleDataError: UPDATE statement on table ''standardattributes'' expected to update 1 row(s); 0 were matched.'
