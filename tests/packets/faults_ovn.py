"""The faults that only ML2/OVN can have."""

from functools import partial

from tests.packets import faults, paths
from tests.packets.faults import changed, to_db, to_far, to_floating, to_outside, to_peer
from tests.packets.site import OUTSIDE

fault = partial(faults.fault, only="ovn")


def setting(site, name, value):
    before = site.node.sh(f"ovs-vsctl get Open_vSwitch . external_ids:{name}").strip()
    change = f"ovs-vsctl set Open_vSwitch . external_ids:{name}"
    yield from changed(site, f"{change}={value}", f"{change}={before}")


@fault(
    "mac-binding-stale",
    lambda site: paths.ping(site.other, site.floating),
    lambda site: site.floating,
)
def mac_binding_stale(site):
    rows = f"$(ovn-sbctl --bare --columns _uuid find MAC_Binding ip={site.floating})"
    change = (
        f"for row in {rows}; do ovn-sbctl set MAC_Binding $row 'mac=\"fa:16:3e:00:00:99\"'; done"
    )
    yield from changed(site, change, f"ovn-sbctl destroy MAC_Binding {rows}")


@fault("dhcp-not-running", lambda site: paths.dhcp(site.web), lambda site: "ovn-controller")
def controller_frozen(site):
    with site.node.frozen("ovn-controller"):
        yield


@fault("no-dhcp-server", lambda site: paths.dhcp(*site.trunked, 100))
def dhcp_options_cleared(site):
    port = site.trunked[1].id
    options = site.node.sh(f"ovn-nbctl get Logical_Switch_Port {port} dhcpv4_options").strip()
    change = f"ovn-nbctl lsp-set-dhcpv4-options {port}"
    yield from changed(site, change, f"{change} {options}")


@fault("no-uplink", to_outside, lambda site: "mapped to no bridge")
def bridge_mapping_wrong(site):
    yield from setting(site, "ovn-bridge-mappings", "other:br-ex")


@fault("tunnel-address-wrong", to_far, lambda site: "198.51.100.99")
def encap_address_wrong(site):
    yield from setting(site, "ovn-encap-ip", "198.51.100.99")


@fault("acl", to_peer, lambda site: "icmp4")
def foreign_acl(site):
    acl = f"neutron-{site.front.id} to-lport 3000 icmp4"
    yield from changed(site, f"ovn-nbctl acl-add {acl} drop", f"ovn-nbctl acl-del {acl}")


@fault("floating-ip-broken", to_floating)
def nat_row_deleted(site):
    router = f"neutron-{site.edge.id}"
    row = site.node.sh(f"ovn-nbctl --bare --columns _uuid find NAT external_ip={site.floating}")
    site.node.sh(f"ovn-nbctl remove Logical_Router {router} nat {row}")
    try:
        yield
    finally:
        site.api.update_ip(site.floating_ips[0], port_id=None)
        site.api.update_ip(site.floating_ips[0], port_id=site.web.id, fixed_ip_address=site.web.ip)


@fault("security-group", to_db, lambda site: "a stateless group needs one for replies")
def stateless_group(site):
    group = site.api.create_security_group(name=f"{site.name}-stateless", stateful=False)
    site.api.update_port(site.web.id, security_group_ids=[group.id])
    try:
        yield
    finally:
        site.api.update_port(site.web.id, security_group_ids=[site.groups[site.web.id].id])
        site.api.delete_security_group(group)


@fault("port-security", to_db, lambda site: "a route leads to this port")
def route_to_another_vm(site):
    route = f"neutron-{site.edge.id} {site.db.ip}/32"
    add = f"ovn-nbctl lr-route-add {route} {site.peer.ip}"
    yield from changed(site, add, f"ovn-nbctl lr-route-del {route}")


@fault("no-neighbour", to_db, lambda site: f"which no port on network {site.back.name} has")
def route_to_an_unused_address(site):
    route = f"neutron-{site.edge.id} {site.db.ip}/32"
    used = {ip["ip_address"] for p in site.api.ports(network_id=site.back.id) for ip in p.fixed_ips}
    unused = min({f"10.{site.number}.1.{last}" for last in range(10, 20)} - used)
    add = f"ovn-nbctl lr-route-add {route} {unused}"
    yield from changed(site, add, f"ovn-nbctl lr-route-del {route}")


@fault("no-route", to_db, lambda site: "a route drops it")
def discard_route(site):
    route = f"neutron-{site.edge.id} {site.db.ip}/32"
    add = f"ovn-nbctl lr-route-add {route} discard"
    yield from changed(site, add, f"ovn-nbctl lr-route-del {route}")


@fault("no-route", to_db, lambda site: "a policy drops it")
def router_policy(site):
    policy = f"neutron-{site.edge.id} 500 'ip4.dst=={site.db.ip}'"
    add = f"ovn-nbctl lr-policy-add {policy} drop"
    yield from changed(site, add, f"ovn-nbctl lr-policy-del {policy}")


@fault("router-broken", to_db, lambda site: "no port of it")
def router_port_disabled(site):
    ports = site.api.ports(device_id=site.edge.id, network_id=site.back.id)
    port = next(each for each in ports if ":" not in each.fixed_ips[0]["ip_address"])
    change = f"ovn-nbctl lrp-set-enabled lrp-{port.id}"
    yield from changed(site, f"{change} disabled", f"{change} enabled")


@fault("router-broken", lambda site: paths.ping(site.web, f"10.{site.number}.0.1"))
def router_has_another_address(site):
    ports = site.api.ports(device_id=site.edge.id, network_id=site.front.id)
    port = next(each for each in ports if ":" not in each.fixed_ips[0]["ip_address"])
    change = f"ovn-nbctl set Logical_Router_Port lrp-{port.id} networks=10.{site.number}.0"
    yield from changed(site, f"{change}.254/24", f"{change}.1/24")


@fault("rule-not-installed", to_db, lambda site: "is not in its Port_Group")
def port_not_in_its_group(site):
    row = site.node.sh(f"ovn-nbctl get Logical_Switch_Port {site.db.id} _uuid").strip()
    place = f"Port_Group pg_{site.groups[site.db.id].id.replace('-', '_')} ports {row}"
    yield from changed(site, f"ovn-nbctl remove {place}", f"ovn-nbctl add {place}")


@fault("ovn-mac-differs", to_db, lambda site: site.db.port.mac_address)
def mac_differs(site):
    def set_to(mac):
        both = f"{site.db.id} '{mac} {site.db.ip} {site.db.ip6}'"
        return f"ovn-nbctl lsp-set-addresses {both} -- lsp-set-port-security {both}"

    yield from changed(site, set_to("fa:16:3e:00:00:77"), set_to(site.db.port.mac_address))


def without_snat(site):
    router = f"neutron-{site.other.router.id}"
    listed = site.node.sh(f"ovn-nbctl lr-nat-list {router}").splitlines()
    rules = [" ".join(line.split()) for line in listed if line.startswith("snat")]
    add = "; ".join(f"ovn-nbctl lr-nat-add {router} {rule}" for rule in rules)
    yield from changed(site, f"ovn-nbctl lr-nat-del {router} snat", add)


@fault("no-default-route", to_db, lambda site: "no default route")
def interface_and_default_route_removed(site):
    subnet = next(site.api.subnets(network_id=site.back.id, ip_version=4))
    routes = f"neutron-{site.edge.id} 0.0.0.0/0"
    site.api.remove_interface_from_router(site.edge, subnet=subnet.id)
    try:
        add = f"ovn-nbctl --may-exist lr-route-add {routes} {OUTSIDE}"
        yield from changed(site, f"ovn-nbctl --if-exists lr-route-del {routes}", add)
    finally:
        site.api.add_interface_to_router(site.edge, subnet=subnet.id)
