# The host: disks, descriptors, memory, privileges and configuration files.
version: 1
failures:
  - code: disk-full
    severity: critical
    contains: [No space left on device]
    pattern: '(?s)\A(?!.*(?:offload|Remote error|cinderclient|netlink))'
    cause: a file system that the daemon writes to is full
    remedy: Find it with `df -h` and `df -i`, including /run and /var/lib. Free space, and restart the daemon.
    releases: not tied to a release
    source: the C library's text for ENOSPC
    example: 'ERROR Unable to enable dhcp for 0b0b0b0b-1111-4222-8333-444455556666.: OSError: [Errno 28] No space left on device'

  - code: disk-read-only
    severity: critical
    contains: [Read-only file system]
    pattern: 'Read-only file system'
    cause: a file system that the daemon writes to is read-only
    remedy: Look for disk errors in `dmesg`. In a container, check that the path is mounted for writing.
    releases: not tied to a release
    source: the C library's text for EROFS
    example: 'ERROR Error while writing HA state for 7c7c7c7c-1111-4222-8333-444455556666: [Errno 30] Read-only file system: ''/var/lib/neutron/ha_confs'''

  - code: too-many-open-files
    severity: critical
    contains: [Too many open files]
    pattern: 'Too many open files'
    cause: the daemon has used all its file descriptors
    remedy: Compare `ls /proc/PID/fd | wc -l` with /proc/PID/limits. Raise LimitNOFILE or the container's ulimit, and restart the daemon.
    releases: not tied to a release
    source: the C library's text for EMFILE
    bug: https://mail.openvswitch.org/pipermail/ovs-dev/2018-September/352402.html
    example: 'ERROR Error while processing VIF ports: OSError: [Errno 24] Too many open files'

  - code: out-of-memory
    severity: critical
    contains: [Cannot allocate memory, virtual memory exhausted]
    pattern: 'memory'
    cause: the kernel refused the daemon memory
    remedy: Check free memory, huge pages and the memory limit of the daemon's cgroup. On a hypervisor, raise Nova's reserved_host_memory_mb.
    releases: not tied to a release
    source: the C library's text for ENOMEM
    example: 'ERROR Error while processing VIF ports: OSError: [Errno 12] Cannot allocate memory'

  - code: no-more-threads
    severity: critical
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker, '*-agent', 'nova-*']
    contains: ['can''t start new thread']
    pattern: 'start new thread'
    cause: the daemon cannot start a thread
    remedy: Compare pids.current with pids.max in its cgroup. Raise TasksMax or the container's pids limit.
    releases: not tied to a release
    source: Python's _thread module
    example: 'ERROR Exception during message handling: RuntimeError: can''t start new thread'

  - code: name-not-resolved
    severity: warning
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker, '*-agent', 'nova-*']
    contains: [Name or service not known, Temporary failure in name resolution]
    pattern: 'Errno -[23]\]'
    least: 3
    cause: the daemon cannot resolve the name of a service
    remedy: Try `getent hosts NAME` where the daemon runs. Correct the name, /etc/hosts or /etc/resolv.conf.
    releases: not tied to a release
    source: the C library's text for getaddrinfo
    example: 'ERROR Connection failed: [Errno -2] Name or service not known (retrying in 2.0 seconds): socket.gaierror: [Errno -2] Name or service not known'

  - code: privsep-cannot-start
    severity: critical
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker, '*-agent', 'nova-*']
    contains: [privsep helper command exited non-zero, Privsep daemon failed to start]
    pattern: '[Pp]rivsep'
    breaks: [wiring, dhcp, metadata, routing]
    cause: the privileged helper does not start, so the daemon cannot change the host's network
    remedy: Read the "privsep log" lines before this one. Check the sudoers rule, root_helper, the rootwrap filters, and `ausearch -m avc` for SELinux.
    releases: seen in oslo.privsep 3.13
    source: oslo_privsep/daemon.py
    bug: https://github.com/redhat-openstack/openstack-selinux/pull/63
    example: CRITICAL privsep helper command exited non-zero (1)

  - code: privsep-died
    severity: critical
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker, '*-agent', 'nova-*']
    contains: [Premature eof waiting for privileged process]
    pattern: 'Premature eof'
    least: 2
    breaks: [wiring, dhcp, metadata, routing]
    cause: the privileged helper ended while the daemon was using it
    remedy: Look for an OOM kill of privsep-helper in `dmesg`, and restart the daemon.
    releases: seen in oslo.privsep 3.13
    source: oslo_privsep/comm.py
    example: 'ERROR Error while processing VIF ports: OSError: Premature eof waiting for privileged process'

  - code: privsep-reply-too-large
    severity: critical
    daemons: ['*-agent']
    contains: [exceeds max_]
    pattern: '\d exceeds max_(?:str|bin|array|map)_len'
    lasting: true
    breaks: [wiring, routing]
    cause: a reply of the privileged helper is too large to read, and the agent waits for ever
    remedy: Upgrade oslo.privsep, and restart the agent.
    releases: reported for oslo.privsep 2.1 to 2.7
    source: oslo_privsep/comm.py
    bug: https://bugs.launchpad.net/bugs/2029952
    example: 'ERROR Unexpected error: ValueError: 1174941 exceeds max_str_len(1048576)'

  - code: rootwrap-refuses-command
    severity: critical
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker, '*-agent', 'nova-*']
    contains: ['Unauthorized command:']
    pattern: 'no filter matched'
    cause: rootwrap has no filter for a command that the daemon needs
    remedy: Install the filter files of this release in a directory of filters_path in rootwrap.conf, and restart the daemon.
    releases: seen in oslo.rootwrap 7.10
    source: oslo_rootwrap/cmd.py
    bug: https://bugs.launchpad.net/bugs/1929832
    example: 'ERROR Error while deleting router 7c7c7c7c-1111-4222-8333-444455556666: neutron_lib.exceptions.ProcessExecutionError: Exit code: 99; Stdin: ; Stdout: ; Stderr: /usr/bin/neutron-rootwrap: Unauthorized command: kill -15 4242 (no filter matched)'

  - code: program-not-installed
    severity: critical
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker, '*-agent', 'nova-*']
    contains: ['Executable not found:', 'exec of "', 'No such file or directory: ''ovsdb-client''']
    pattern: 'Executable not found: |" failed: No such file|: ''ovsdb-client'''
    cause: a program that the daemon runs is not installed
    remedy: Install the program where the daemon runs. With rootwrap, check exec_dirs in rootwrap.conf.
    releases: seen in oslo.rootwrap 7.10
    source: oslo_rootwrap/cmd.py
    bug: https://bugs.launchpad.net/bugs/1960319
    example: 'ERROR Unexpected exception in notify_loop: FileNotFoundError: [Errno 2] No such file or directory: ''ovsdb-client'''

  - code: sudo-wants-password
    severity: critical
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker, '*-agent', 'nova-*']
    contains:
      - 'sudo: a password is required'
      - 'sudo: a terminal is required'
      - 'sudo: no tty present'
    pattern: 'sudo: '
    breaks: [wiring, dhcp, metadata, routing]
    cause: sudo does not let the daemon's user run its root helper
    remedy: Restore the package's file in /etc/sudoers.d, and check that its command is the one in root_helper.
    releases: not tied to a release
    source: 'sudo, through oslo_privsep/daemon.py:'
    example: 'WARNING privsep log: sudo: a password is required'

  - code: state-file-denied
    severity: warning
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker, '*-agent']
    contains: ['PermissionError: [Errno 13] Permission denied']
    pattern: 'Permission denied: ''/'
    least: 2
    cause: the daemon may not use one of its files
    remedy: Give the path to the daemon's user. If the owner is right, look for an SELinux or AppArmor denial.
    releases: not tied to a release
    source: the C library's text for EACCES
    example: 'ERROR Unable to enable dhcp for 0b0b0b0b-1111-4222-8333-444455556666.: PermissionError: [Errno 13] Permission denied: ''/var/lib/neutron/dhcp/0b0b0b0b-1111-4222-8333-444455556666'''

  - code: namespace-mount-broken
    severity: critical
    daemons: ['*-agent']
    contains: [setting the network namespace, Peer netns reference is invalid]
    pattern: 'Invalid argument|reference is invalid'
    least: 2
    breaks: [dhcp, metadata, routing]
    cause: a file in /run/netns is no longer a network namespace
    remedy: Mount /run/netns into the agent's container with shared propagation. Remove the dead name with `ip netns delete`, and restart the agent.
    releases: not tied to a release
    source: 'iproute2, through neutron/agent/linux/utils.py:'
    bug: https://bugs.launchpad.net/bugs/1616268
    example: 'ERROR Exit code: 255; Stdin: ; Stdout: ; Stderr: setting the network namespace "qrouter-7c7c7c7c-1111-4222-8333-444455556666" failed: Invalid argument'

  - code: config-not-valid
    severity: critical
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker, '*-agent', 'nova-*']
    contains:
      - oslo_config.cfg.RequiredOptError
      - oslo_config.cfg.ConfigFileValueError
      - oslo_config.cfg.ConfigFileParseError
    pattern: 'oslo_config'
    exits: true
    cause: an option is missing from the configuration or has a bad value
    remedy: Correct the option or the line that the message names, and start the daemon.
    releases: not tied to a release
    source: oslo_config/cfg.py
    example: 'CRITICAL Unhandled error: oslo_config.cfg.RequiredOptError: value required for option lock_path in group [oslo_concurrency]'

  - code: daemon-crashed
    severity: critical
    daemons: [ovs-vswitchd, 'ovsdb-server*', ovn-controller, ovn-northd]
    contains: ['died, killed']
    pattern: 'core dumped|Segmentation fault|Aborted|Bus error|Illegal instruction'
    cause: the daemon crashed, and its monitor process saw it
    remedy: Keep the core from `coredumpctl list`, and install the latest release of this Open vSwitch or OVN series.
    releases: not tied to a release
    source: lib/daemon-unix.c
    example: 'ERROR 1 crashes: pid 4242 died, killed (Segmentation fault), core dumped, restarting'

  - code: daemon-assertion-failed
    severity: critical
    daemons: [ovs-vswitchd, 'ovsdb-server*', ovn-controller, ovn-northd]
    contains: [assertion]
    pattern: 'assertion .{1,300} failed in \w+\(\)'
    exits: true
    cause: the daemon failed one of its own checks, and ended
    remedy: Search the project's reports for the assertion, and install the latest release of this series.
    releases: seen in Open vSwitch 3.1 and 3.5
    source: lib/util.c
    example: 'CRITICAL lib/ovsdb-idl.c:3596: assertion row->new_datum != NULL failed in ovsdb_idl_txn_write__()'
