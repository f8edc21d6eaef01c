# ovs-vswitchd and its datapath.
version: 1
failures:
  - code: ovs-resubmit-limit
    severity: warning
    daemons: [ovs-vswitchd]
    contains: [resubmit actions, resubmits yielded over 64 kB]
    breaks: [traffic]
    cause: a packet passes the limit on resubmits and is dropped, most often a broadcast on a large network
    remedy: Put fewer routers and ports on that network. With OVN 23.06 or later, set other_config:broadcast-arps-to-all-routers=false on its logical switch.
    releases: seen in Open vSwitch 3.1 and 3.5
    source: ofproto/ofproto-dpif-xlate.c
    bug: https://github.com/ovn-org/ovn/pull/178
    example: WARNING over 4096 resubmit actions on bridge br-int while processing arp,in_port=7,dl_src=fa:16:3e:00:00:11,dl_dst=ff:ff:ff:ff:ff:ff,arp_spa=192.0.2.11,arp_tpa=192.0.2.1,arp_op=1

  - code: ovs-flow-loop
    severity: warning
    daemons: [ovs-vswitchd]
    contains: [over max translation depth]
    breaks: [traffic]
    cause: a packet goes round a loop of flows or patch ports, and is dropped
    remedy: Give the flow in the line to `ovs-appctl ofproto/trace BRIDGE FLOW`, and remove the patch port or route that closes the loop.
    releases: seen in Open vSwitch 3.1 and 3.5
    source: ofproto/ofproto-dpif-xlate.c
    example: WARNING over max translation depth 64 on bridge br-int while processing icmp,in_port=7,nw_src=192.0.2.11,nw_dst=192.0.2.1

  - code: ovs-flow-limit
    severity: warning
    daemons: [ovs-vswitchd]
    contains:
      - datapath reached the dynamic limit of
      - datapath flow limit reached
      - twice as high as current dynamic flow limit
    least: 2
    breaks: [traffic]
    cause: the datapath's flow cache is full, so more packets take the slow path
    remedy: See `ovs-appctl upcall/show`. Find the port that makes so many flows, and give the revalidator threads more CPU.
    releases: seen in Open vSwitch 3.1 and 3.5
    source: ofproto/ofproto-dpif-upcall.c
    example: 'WARNING upcall: datapath reached the dynamic limit of 12000 flows.'

  - code: ovs-upcalls-lost
    severity: warning
    daemons: [ovs-vswitchd]
    contains: [lost packet on]
    least: 3
    breaks: [traffic]
    cause: the kernel sends packets to ovs-vswitchd faster than it reads them, and some are lost
    remedy: Watch lost in `ovs-dpctl show`. Find the port that floods, and give the handler threads more CPU.
    releases: seen in Open vSwitch 3.1 and 3.5
    source: lib/dpif-netlink.c
    bug: https://github.com/canonical/hotsos/issues/320
    example: 'WARNING system@ovs-system: lost packet on port channel 0 of handler 0'

  - code: ovs-controller-queue-full
    severity: warning
    daemons: [ovs-vswitchd]
    contains: [dropping packet-in due to queue overflow]
    level: info
    least: 5
    breaks: [dhcp]
    cause: the controller reads packets too slowly, so with OVN some DHCP, DNS and ARP requests are lost
    remedy: Find the port that floods the controller, and check the CPU use of ovn-controller's pinctrl thread.
    releases: seen in Open vSwitch 3.1 and 3.5
    source: ofproto/connmgr.c
    example: 'INFO br-int<->unix#3: dropping packet-in due to queue overflow'

  - code: ovs-thread-blocked
    severity: warning
    daemons: [ovs-vswitchd]
    contains: [to quiesce]
    pattern: 'blocked (?:[89]\d{3}|\d{5,}) ms'
    breaks: [wiring]
    cause: a thread of ovs-vswitchd was stuck for 8 s or more
    remedy: Check the CPU pressure, and that nothing else runs on the cores of PMD threads. Look in `dmesg` for a driver that hangs.
    releases: seen in Open vSwitch 3.1 and 3.5
    source: lib/ovs-rcu.c
    bug: https://github.com/openvswitch/ovs-issues/issues/324
    example: WARNING blocked 8000 ms waiting for main to quiesce

  - code: ovs-no-datapath
    severity: critical
    daemons: [ovs-vswitchd]
    contains: [failed to open datapath]
    breaks: [wiring, traffic]
    cause: ovs-vswitchd cannot open its datapath, so its bridges do not exist
    remedy: Run `modprobe openvswitch` on the host, check that the daemon has CAP_NET_ADMIN, and restart it.
    releases: seen in Open vSwitch 3.1 and 3.5
    source: ofproto/ofproto-dpif.c
    example: 'ERROR failed to open datapath of type system: No such file or directory'

  - code: ovs-port-refused
    severity: warning
    daemons: [ovs-vswitchd]
    contains: ['as port: ']
    pattern: 'as port: (?!No such device)'
    least: 3
    breaks: [wiring]
    cause: the datapath refuses a port
    remedy: The device may belong to another bridge or bond, or a tunnel's UDP port may be taken. Check with `ip -d link show`.
    releases: seen in Open vSwitch 3.1 and 3.5
    source: lib/dpif.c
    example: 'WARNING system@ovs-system: failed to add eth1 as port: Device or resource busy'

  - code: ovs-tunnel-flaps
    severity: warning
    daemons: [ovs-vswitchd]
    contains: [BFD state change]
    pattern: 'change: up->down|SessionState: up,.{0,80}-> \(bfd\.SessionState: down'
    level: info
    least: 10
    breaks: [routing, traffic]
    cause: tunnels to other hosts keep going down, which can move OVN gateways
    remedy: Find the peers with `ovs-appctl bfd/show`. Check the underlay for loss, and both hosts for CPU pressure.
    releases: seen in Open vSwitch 3.1 and 3.5
    source: lib/bfd.c
    bug: https://github.com/canonical/hotsos/issues/349
    example: 'INFO ovn-cmp-2-0: BFD state change: up->down "No Diagnostic"->"Control Detection Time Expired".'

  - code: ovs-bond-down
    severity: warning
    daemons: [ovs-vswitchd]
    contains: [all members disabled]
    level: info
    least: 2
    breaks: [traffic]
    cause: a bond was left with no working link
    remedy: See `ovs-appctl bond/show` and `ovs-appctl lacp/show`, and check the cables and the switch's LACP settings.
    releases: seen in Open vSwitch 3.1 and 3.5
    source: ofproto/bond.c
    example: 'INFO bond bond0: all members disabled'

  - code: ovs-packet-too-big
    severity: warning
    daemons: [ovs-vswitchd]
    contains: [Too big size, 'Dropped packet: Too big']
    least: 3
    breaks: [traffic]
    cause: packets are larger than a port's MTU, and are dropped
    remedy: Set mtu_request on the interface to fit the network's MTU, and check the MTU inside the guest.
    releases: seen in Open vSwitch 3.1 and 3.5
    source: lib/netdev-linux.c
    example: 'WARNING eth1: Dropped packet: Too big. GRO/TSO enabled?'

  - code: ovs-nat-ports-exhausted
    severity: warning
    daemons: [ovs-vswitchd]
    contains: [Unable to NAT due to tuple space exhaustion]
    breaks: [traffic]
    cause: all source ports of a NAT address are in use, so new connections fail
    remedy: Find the busy guest with `ovs-appctl dpctl/dump-conntrack`, and give it a floating IP.
    releases: seen in Open vSwitch 3.1 and 3.5
    source: lib/conntrack.c
    example: WARNING Unable to NAT due to tuple space exhaustion - if DoS attack, use firewalling and/or zone partitioning.

  - code: dpdk-cannot-start
    severity: critical
    daemons: [ovs-vswitchd]
    contains: [Unable to initialize DPDK]
    pattern: 'initialize DPDK'
    exits: true
    breaks: [wiring, traffic]
    cause: ovs-vswitchd cannot start DPDK, and exits
    remedy: Read the EAL lines before this one. Check the free huge pages of each NUMA node against other_config:dpdk-socket-mem.
    releases: seen in Open vSwitch 3.1
    source: lib/dpdk.c
    example: 'CRITICAL Unable to initialize DPDK: Cannot allocate memory'

  - code: dpdk-no-memory-pool
    severity: critical
    daemons: [ovs-vswitchd]
    contains: [Failed to create mempool, Failed to create memory pool for netdev]
    pattern: 'Failed to create mem'
    breaks: [wiring]
    cause: there is too little huge page memory for a DPDK port's buffers
    remedy: Add huge pages on that NUMA node, and raise other_config:dpdk-socket-mem and dpdk-socket-limit. Each different MTU can need its own pool.
    releases: seen in Open vSwitch 3.1
    source: lib/netdev-dpdk.c
    example: ERROR Failed to create mempool "ovs5c1e0a0b00021580262144" with a request of 262144 mbufs

  - code: ovs-bridge-not-made
    severity: critical
    daemons: [ovs-vswitchd]
    contains: [failed to create bridge]
    breaks: [wiring, traffic]
    cause: ovs-vswitchd cannot make a bridge that is in its database
    remedy: Check the bridge's datapath_type in `ovs-vsctl list Bridge NAME`, and that no other device has its name.
    releases: seen in Open vSwitch 3.1 and 3.5
    source: vswitchd/bridge.c
    bug: https://github.com/openvswitch/ovs-issues/issues/290
    example: 'ERROR failed to create bridge br-ex: Address family not supported by protocol'
