# ovn-controller, ovn-northd and Neutron's OVN driver.
version: 1
failures:
  - code: ovn-chassis-address-taken
    severity: critical
    daemons: [ovn-controller]
    contains: [Transaction causes multiple rows in]
    pattern: 'rows in \\?"Encap\\?" table'
    least: 2
    breaks: [wiring]
    cause: another Chassis row has this host's tunnel address, so the host cannot register
    remedy: Find the row with `ovn-sbctl show`. If it is this host's old system-id, run `ovn-sbctl chassis-del NAME`; otherwise correct external_ids:ovn-encap-ip.
    releases: seen in Open vSwitch 3.1 and 3.5
    source: ovsdb/transaction.c
    bug: https://github.com/ovn-kubernetes/ovn-kubernetes/pull/2099
    example: 'WARNING transaction error: {"details":"Transaction causes multiple rows in \"Encap\" table to have identical values (geneve and \"198.51.100.1\") for index on columns \"type\" and \"ip\".  First row, with UUID 0b0b0b0b-1111-4222-8333-444455556666, existed in the database before this transaction and was not modified by the transaction.  Second row, with UUID 7c7c7c7c-1111-4222-8333-444455556666, was inserted by this transaction.","error":"constraint violation"}'

  - code: ovn-version-mismatch
    severity: critical
    daemons: [ovn-controller]
    contains: [mismatch with northd version]
    lasting: true
    breaks: [wiring]
    cause: ovn-controller has stopped applying changes, since its version is not that of ovn-northd
    remedy: Bring both to the same version, or run `ovs-vsctl set open . external_ids:ovn-match-northd-version=false`.
    releases: seen in OVN 23.03 and 25.03
    source: controller/ovn-controller.c
    bug: https://github.com/canonical/hotsos/issues/719
    example: WARNING controller version - 23.03.1-20.27.0-70.6 mismatch with northd version - 24.03.2-20.33.0-72.6

  - code: ovn-no-system-id
    severity: critical
    daemons: [ovn-controller]
    contains: ['''system-id'' in Open_vSwitch database is missing']
    least: 8
    breaks: [wiring]
    cause: the host has no system-id, so ovn-controller cannot register a chassis
    remedy: Run `ovs-vsctl set open . external_ids:system-id=ID` with the id that the host had before, and keep it in /etc/openvswitch/system-id.conf.
    releases: seen in OVN 23.03 and 25.03
    source: controller/chassis.c
    example: WARNING 'system-id' in Open_vSwitch database is missing.

  - code: ovn-no-tunnel-address
    severity: critical
    daemons: [ovn-controller]
    contains: [Need to specify an encap type and ip]
    level: info
    least: 20
    breaks: [wiring]
    cause: the host has no tunnel type or address, so ovn-controller cannot register a chassis
    remedy: Run `ovs-vsctl set open . external_ids:ovn-encap-type=geneve external_ids:ovn-encap-ip=ADDRESS`.
    releases: seen in OVN 23.03 and 25.03
    source: controller/chassis.c
    example: INFO Need to specify an encap type and ip

  - code: ovn-write-not-permitted
    severity: critical
    daemons: [ovn-controller]
    contains: [RBAC rules for client]
    least: 2
    breaks: [wiring]
    cause: the southbound database's access rules refuse a change by ovn-controller
    remedy: Make the common name of the host's certificate the same as its system-id. If it is, upgrade ovn-northd, which writes the rules.
    releases: seen in Open vSwitch 3.1 and 3.5
    source: ovsdb/rbac.c
    bug: https://bugs.launchpad.net/bugs/1917475
    example: 'WARNING transaction error: {"details":"RBAC rules for client \"cmp-1\" role \"ovn-controller\" prohibit modification of table \"Chassis\".","error":"permission error"}'

  - code: ovn-transactions-refused
    severity: warning
    daemons: [ovn-controller, ovn-northd]
    contains: ['transaction error: ']
    least: 10
    breaks: [wiring]
    cause: the database keeps refusing the daemon's changes
    remedy: Read the details in the line, and correct or delete the rows that they name.
    releases: seen in Open vSwitch 3.1 and 3.5
    source: lib/ovsdb-idl.c
    example: 'WARNING transaction error: {"details":"cannot delete Datapath_Binding row 0b0b0b0b-1111-4222-8333-444455556666 because of 1 remaining reference(s)","error":"referential integrity violation"}'

  - code: ovn-mapped-bridge-missing
    severity: critical
    daemons: [ovn-controller]
    contains: ['not found for network ''']
    least: 2
    breaks: [traffic]
    cause: a bridge in ovn-bridge-mappings does not exist, so its provider network is cut off here
    remedy: Make the bridge with `ovs-vsctl add-br` and add its uplink, or correct external_ids:ovn-bridge-mappings.
    releases: seen in OVN 23.03 and 25.03
    source: controller/patch.c
    example: WARNING Bridge 'br-ex' not found for network 'physnet1'

  - code: ovn-bad-bridge-mappings
    severity: critical
    daemons: [ovn-controller]
    contains: [Invalid ovn-bridge-mappings configuration]
    breaks: [traffic]
    cause: ovn-controller cannot parse ovn-bridge-mappings
    remedy: Write external_ids:ovn-bridge-mappings as physnet:bridge pairs with commas between them.
    releases: seen in OVN 23.03 and 25.03
    source: controller/patch.c
    example: 'ERROR Invalid ovn-bridge-mappings configuration: ''physnet1=br-ex'''

  - code: ovn-cannot-reach-bridge
    severity: warning
    daemons: [ovn-controller]
    contains: ['.mgmt: connection failed']
    least: 8
    breaks: [wiring]
    cause: ovn-controller failed to connect to the integration bridge, and sets no flows until it does
    remedy: Check that ovs-vswitchd runs, and that ovn-controller sees the same /run/openvswitch and may use br-int.mgmt in it.
    releases: seen in OVN 23.03
    source: lib/rconn.c
    bug: https://github.com/kubeovn/kube-ovn/issues/4219
    example: 'WARNING unix:/var/run/openvswitch/br-int.mgmt: connection failed (No such file or directory)'

  - code: ovn-flow-refused
    severity: warning
    daemons: [ovn-controller]
    contains: [OpenFlow error]
    level: info
    least: 10
    cause: ovs-vswitchd refuses flows that ovn-controller sends
    remedy: Read the error's name. Run an Open vSwitch and a kernel that are new enough for this OVN, then `ovn-appctl -t ovn-controller recompute`.
    releases: seen in OVN 23.03 and 25.03
    source: controller/ofctrl.c
    example: 'INFO OpenFlow error: OFPT_ERROR (OF1.5) (xid=0x1f4): OFPBAC_BAD_SET_TYPE'

  - code: ovn-flow-not-understood
    severity: warning
    daemons: [ovn-controller]
    contains: ['error parsing match "', 'error parsing actions "']
    least: 3
    cause: ovn-controller cannot parse a logical flow, and leaves it out
    remedy: Upgrade ovn-controller if ovn-northd is newer. Otherwise correct the ACL or security group rule with that match.
    releases: seen in OVN 23.03 and 25.03
    source: controller/lflow.c
    bug: https://github.com/kubeovn/kube-ovn/issues/4795
    example: 'WARNING error parsing actions "reg9[5] = check_in_port_sec(); next;": Syntax error at `check_in_port_sec'' expecting constant.'

  - code: ovn-no-conntrack-zones
    severity: critical
    daemons: [ovn-controller]
    contains: [exhausted all ct zones]
    breaks: [wiring]
    cause: ovn-controller has no conntrack zone left for a new port or router
    remedy: Move ports and gateways off this host. Count the zones with `ovn-appctl -t ovn-controller ct-zone-list`.
    releases: seen in OVN 23.03 and 25.03
    source: controller/ct-zone.c
    example: WARNING exhausted all ct zones

  - code: ovn-no-table-ids
    severity: warning
    daemons: [ovn-controller]
    contains: [out of table ids]
    cause: ovn-controller has no meter or group id left, so some rate limits or load balancers are missing
    remedy: Check max_meter in `ovs-ofctl -O OpenFlow15 meter-features br-int`. If it is 0, the datapath has no meters; otherwise use fewer.
    releases: seen in OVN 23.03 and 25.03
    source: lib/extend-table.c
    example: 'ERROR table meter-table: out of table ids.'

  - code: ovn-no-tunnel-keys
    severity: critical
    daemons: [ovn-northd]
    contains: [tunnel ids exhausted]
    breaks: [wiring]
    cause: ovn-northd has no tunnel key left for a new network or port
    remedy: One chassis with VXLAN lowers the limits to about 4095 datapaths and 2047 ports each. Look at `ovn-sbctl list Encap`, and use Geneve.
    releases: seen in OVN 23.03 and 25.03
    source: lib/ovn-util.c
    bug: https://github.com/kubeovn/kube-ovn/issues/4078
    example: WARNING all port tunnel ids exhausted

  - code: ovn-route-has-no-path
    severity: warning
    daemons: [ovn-northd]
    contains: [No path for static route]
    least: 3
    cause: a static route's next hop is on no subnet of its router, so the route is left out
    remedy: Correct or remove the route with `openstack router set` or `openstack router unset --route`.
    releases: seen in OVN 23.03 and 25.03
    source: northd/northd.c
    example: WARNING No path for static route 203.0.113.0/24; next hop 192.0.2.254

  - code: ovn-router-misconfigured
    severity: warning
    daemons: [ovn-northd]
    contains: [distributed gateway port configured on port]
    cause: a router is both fixed to a chassis and has a distributed gateway port, which OVN refuses
    remedy: Upgrade Neutron. For a router that should use gateway chassis, run `ovn-nbctl remove Logical_Router NAME options chassis`.
    releases: seen in OVN 23.03 and 25.03
    source: northd/northd.c
    bug: https://bugs.launchpad.net/bugs/2158987
    example: 'WARNING Bad configuration: distributed gateway port configured on port lrp-5a1c0de0-1111-4222-8333-444455556666 on L3 gateway router'

  - code: ovn-no-gateway-chassis
    severity: warning
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker]
    contains: [was not scheduled on any chassis]
    least: 2
    breaks: [routing]
    cause: no chassis can hold a router's gateway, so the router has no external traffic
    remedy: On the gateway nodes, set ovn-cms-options=enable-chassis-as-gw and map the external network in ovn-bridge-mappings.
    releases: seen in Neutron 24 and 29
    source: neutron/scheduler/l3_ovn_scheduler.py
    example: WARNING Gateway lrp-5a1c0de0-1111-4222-8333-444455556666 was not scheduled on any chassis, no candidates are available

  - code: ovn-geneve-header-too-small
    severity: critical
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker]
    contains: [Geneve max_header_size set too low for OVN]
    exits: true
    cause: the Geneve header size is too small for OVN, and the server exits
    remedy: Set [ml2_type_geneve] max_header_size = 38.
    releases: seen in Neutron 24 and 29
    source: neutron/plugins/ml2/drivers/ovn/mech_driver/mech_driver.py
    example: CRITICAL Geneve max_header_size set too low for OVN (30 vs 38)

  - code: ovn-hash-ring-has-extra-nodes
    severity: warning
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker]
    contains: [is higher than the number of API workers]
    breaks: [notify]
    cause: the hash ring has workers that do not exist, so some OVN events are handled by nobody
    remedy: Restart the Neutron API on that host, and check that no two servers have the same [DEFAULT] host.
    releases: seen in Neutron 24 and 29
    source: neutron/plugins/ml2/drivers/ovn/mech_driver/ovsdb/maintenance.py
    bug: https://bugs.launchpad.net/bugs/2024205
    example: CRITICAL The number of nodes in the Hash Ring (8) is higher than the number of API workers (4) for host "ctl-1". Something is not right and OVSDB events could be missed because of this.

  - code: ovn-repair-fails
    severity: warning
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker]
    contains: ['Maintenance task: Failed to fix']
    least: 3
    cause: the maintenance task keeps failing to bring a resource in OVN in line with Neutron
    remedy: Run neutron-ovn-db-sync-util with --ovn-neutron_sync_mode log to see the differences, and with repair in a quiet period.
    releases: seen in Neutron 24 and 29
    source: neutron/plugins/ml2/drivers/ovn/mech_driver/ovsdb/maintenance.py
    bug: https://bugs.launchpad.net/bugs/1948466
    example: 'ERROR Maintenance task: Failed to fix deleted resource 0b0b0b0b-1111-4222-8333-444455556666 (type: subnets): KeyError: ''uuid'''

  - code: ovn-gateway-has-no-subnet
    severity: warning
    daemons: [server, rpc-server, periodic-workers, ovn-maintenance-worker]
    contains: [attempting to write bad value to column networks]
    breaks: [routing]
    cause: a router's gateway is on a network with no subnet, and OVN refuses the gateway port
    remedy: Add a subnet to the external network, and set the router's gateway again.
    releases: reported for Neutron with OVN
    source: ovs/db/idl.py
    bug: https://bugs.launchpad.net/bugs/2094842
    example: 'ERROR attempting to write bad value to column networks (ovsdb error: 0 values when type requires between 1 and 9223372036854775807)'
