"""The faults that only ML2/OVS can have."""

from functools import partial

from tests.packets import faults, paths
from tests.packets.faults import changed, killed, to_db, to_far, to_floating, to_peer
from tests.packets.site import OUTSIDE
from tests.system import sh

fault = partial(faults.fault, only="ovs")


def in_router(site, router=None):
    return f"ip netns exec qrouter-{(router or site.edge).id}"


def device_with(site, address, router=None):
    listed = site.node.sh(f"{in_router(site, router)} ip -o addr show to {address}")
    return listed.split()[1]


def db_gateway(site):
    return device_with(site, f"10.{site.number}.1.1")


def retagged(site, port, change):
    tag = site.node.sh(f"ovs-vsctl get Port {port} tag").strip()
    yield from changed(site, f"ovs-vsctl {change}", f"ovs-vsctl set Port {port} tag={tag}")


@fault("tag-wrong", to_peer, lambda site: "VLAN 999")
def tag_wrong(site):
    yield from retagged(site, site.web.tap, f"set Port {site.web.tap} tag=999")


@fault("tag-wrong", to_db, lambda site: "has no VLAN")
def router_port_untagged(site):
    device = device_with(site, f"10.{site.number}.0.1")
    yield from retagged(site, device, f"clear Port {device} tag")


@fault("tag-wrong", lambda site: paths.dhcp(*site.trunked, 100), lambda site: "spi-")
def subport_tag_wrong(site):
    patch = f"spi-{site.trunked[1].id[:11]}"
    yield from retagged(site, patch, f"set Port {patch} tag=999")


@fault("flows-missing", to_far, lambda site: "br-tun")
def tunnel_flows_deleted(site):
    yield from faults.while_agent_is_stopped(site, "ovs-ofctl del-flows br-tun")


@fault("forwarding-off", to_db)
def forwarding_off(site):
    setting = f"{in_router(site)} sysctl net.ipv4.ip_forward"
    yield from changed(site, f"{setting}=0", f"{setting}=1")


@fault("forwarding-off", lambda site: paths.ping(site.web, site.db.ip6), lambda site: "ipv6")
def ipv6_forwarding_off(site):
    setting = f"{in_router(site)} sysctl net.ipv6.conf.all.forwarding"
    yield from changed(site, f"{setting}=0", f"{setting}=1")


@fault("neighbour-wrong", to_db, lambda site: "fa:16:3e:00:00:99")
def neighbour_entry_wrong(site):
    entry = f"{in_router(site)} ip neigh replace {site.db.ip} dev {db_gateway(site)} lladdr"
    yield from changed(site, f"{entry} fa:16:3e:00:00:99", f"{entry} {site.db.port.mac_address}")


@fault("no-route", lambda site: paths.ping(site.web, site.db.ip))
def route_unreachable(site):
    route = f"unreachable {site.db.ip}/32"
    ip = f"{in_router(site)} ip route"
    yield from changed(site, f"{ip} add {route}", f"{ip} del {route}")


@fault("iptables-drops", to_db, lambda site: "--dport 80 -j DROP")
def foreign_iptables_rule(site):
    iptables, rule = f"{in_router(site)} iptables", "FORWARD -p tcp --dport 80 -j DROP"
    yield from changed(site, f"{iptables} -I {rule}", f"{iptables} -D {rule}")


@fault("floating-ip-broken", to_floating, lambda site: "no DNAT rule")
def dnat_rule_deleted(site):
    saved = site.node.sh(f"{in_router(site)} iptables-save -t nat").splitlines()
    rule = next(line for line in saved if "-j DNAT" in line and f" {site.floating}/" in line)[3:]
    iptables = f"{in_router(site)} iptables -t nat"
    yield from changed(site, f"{iptables} -D {rule}", f"{iptables} -A {rule}")


@fault("floating-ip-broken", to_floating, lambda site: "ARP")
def floating_route_deleted(site):
    ip = f"ip -n fip-{site.api.find_network('public').id} route"
    route = site.node.sh(f"{ip} show {site.floating}").strip()
    yield from changed(site, f"{ip} del {route}", f"{ip} add {route}")


@fault("floating-ip-broken", lambda site: paths.from_outside(site.other, site.other.floating))
def floating_address_deleted(site):
    guest = site.other
    address = f"{guest.floating}/32 dev {device_with(site, guest.floating, guest.router)}"
    ip = f"{in_router(site, guest.router)} ip addr"
    yield from changed(site, f"{ip} del {address}", f"{ip} add {address}")


def from_other(site):
    """Through SNAT, which a guest with a floating IP would not use."""
    return paths.ping(site.beside_other, OUTSIDE)


def other_gateway(site):
    listed = site.node.sh(f"{in_router(site, site.other.router)} ip -br link").split()
    return next(word for word in listed if word.startswith("qg-"))


@fault("link-down", from_other, lambda site: "qg-")
def gateway_down(site):
    ip, device = f"{in_router(site, site.other.router)} ip", other_gateway(site)
    cure = f"{ip} link set {device} up; {ip} route add default via {OUTSIDE}"
    yield from changed(site, f"{ip} link set {device} down", cure)


def beyond_the_gateway(site):
    sh("ip addr replace 198.18.0.1/32 dev lo")
    return paths.ping(site.beside_other, "198.18.0.1")


@fault("no-default-route", beyond_the_gateway, lambda site: "no default route")
def default_route_deleted(site):
    ip = f"{in_router(site, site.other.router)} ip route"
    yield from changed(site, f"{ip} del default", f"{ip} add default via {OUTSIDE}")


def without_snat(site):
    router = in_router(site, site.other.router)
    saved = site.node.sh(f"{router} iptables-save -t nat").splitlines()
    rule = next(line for line in saved if " -o qg-" in line and "-j SNAT" in line)[3:]
    iptables = f"{router} iptables -t nat"
    yield from changed(site, f"{iptables} -D {rule}", f"{iptables} -A {rule}")


def to_ha_gateway(site):
    return paths.ping(site.behind_ha, site.behind_ha.ip.rpartition(".")[0] + ".1")


@fault("ha-router-fault", to_ha_gateway)
def ha_interface_down(site):
    ip = f"{in_router(site, site.behind_ha.router)} ip"
    device = next(w for w in site.node.sh(f"{ip} -br link").split() if w.startswith("ha-"))
    yield from changed(site, f"{ip} link set {device} down", f"{ip} link set {device} up")


def to_dhcp(site):
    return paths.dhcp(site.alone)


def dhcp_namespace(site):
    return f"qdhcp-{site.alone.port.network_id}"


@fault("dhcp-not-running", to_dhcp)
def dnsmasq_killed(site):
    yield from killed(site, dhcp_namespace(site), "dnsmasq", "neutron-dhcp-agent")


@fault("dhcp-port-unknown", to_dhcp)
def dnsmasq_lacks_the_port(site):
    port = site.alone.port
    host = f"/var/lib/neutron/dhcp/{port.network_id}/host"
    reload = f"kill -HUP $(ip netns pids qdhcp-{port.network_id})"
    change = f"cp {host} {host}.kept; sed -i /{port.mac_address}/d {host}; {reload}"
    yield from changed(site, change, f"mv {host}.kept {host}; {reload}")


@fault("flow-drops", to_dhcp, lambda site: "not its reply")
def dhcp_offers_dropped(site):
    add = "ovs-ofctl add-flow br-int cookie=0xbad,priority=999,udp,tp_dst=68,actions=drop"
    yield from changed(site, add, "ovs-ofctl del-flows br-int cookie=0xbad/-1")


@fault("dhcp-not-running", to_dhcp, lambda site: "does not read its requests")
def dnsmasq_stopped(site):
    pid = f"$(ip netns pids {dhcp_namespace(site)})"
    yield from changed(site, f"kill -STOP {pid}", f"kill -CONT {pid}")


@fault("dhcp-not-running", to_dhcp, lambda site: "has no address in the subnet")
def dhcp_address_deleted(site):
    ip = f"ip -n {dhcp_namespace(site)}"
    _, device, _, cidr, *_ = site.node.sh(f"{ip} -o addr show to 10.0.0.0/8").split()
    address = f"{cidr} dev {device}"
    yield from changed(site, f"{ip} addr del {address}", f"{ip} addr add {address}")


@fault("iptables-drops", to_dhcp, lambda site: "--dport 67 -j DROP")
def dhcp_requests_filtered(site):
    iptables = f"ip netns exec {dhcp_namespace(site)} iptables"
    rule = "INPUT -p udp --dport 67 -j DROP"
    yield from changed(site, f"{iptables} -I {rule}", f"{iptables} -D {rule}")


@fault("iptables-drops", to_db, lambda site: "-P FORWARD DROP")
def legacy_iptables_policy(site):
    """The legacy table stays, beside the agent's rules."""
    policy = f"{in_router(site)} iptables-legacy -P FORWARD"
    yield from changed(site, f"{policy} DROP", f"{policy} ACCEPT")


def to_floating_beside_a_legacy_table(site):
    site.node.sh(f"{in_router(site)} iptables-legacy -L -n")
    return to_floating(site)


@fault("floating-ip-broken", to_floating_beside_a_legacy_table, lambda site: "proxy_arp is 0")
def proxy_arp_off(site):
    inside = f"ip netns exec fip-{site.api.find_network('public').id}"
    device = next(w for w in site.node.sh(f"{inside} ip -br link").split() if w.startswith("fg-"))
    setting = f"{inside} sysctl net.ipv4.conf.{device}.proxy_arp"
    yield from changed(site, f"{setting}=0", f"{setting}=1")


@fault("link-down", to_db, lambda site: "has ARP turned off")
def router_arp_off(site):
    device = device_with(site, f"10.{site.number}.0.1")
    arp = f"{in_router(site)} ip link set {device} arp"
    neigh = f"{in_router(site)} ip neigh"
    listed = site.node.sh(f"{neigh} show dev {device} nud permanent").replace(" PERMANENT", "")
    entries = "".join(f"; {neigh} replace {entry} dev {device}" for entry in listed.splitlines())
    yield from changed(site, f"{arp} off", f"{arp} on{entries}")  # The kernel deletes its entries.


@fault("no-uplink", to_floating, lambda site: "no patch port between br-int and br-ex")
def patch_port_has_no_peer(site):
    peer = "ovs-vsctl set Interface phy-br-ex options:peer"
    yield from changed(site, f"{peer}=nothing", f"{peer}=int-br-ex")


@fault("tag-wrong", to_floating, lambda site: "has the tag 100")
def uplink_tagged(site):
    ports = site.node.sh("ovs-vsctl list-ports br-ex").split()
    nic = next(each for each in ports if each != "phy-br-ex")
    yield from changed(site, f"ovs-vsctl set Port {nic} tag=100", f"ovs-vsctl clear Port {nic} tag")


def without_dvr_rule(site):
    listed = site.node.sh(f"{in_router(site)} ip rule").splitlines()
    priority, _, rule = next(it for it in listed if f"10.{site.number}.1.1/24" in it).partition(":")
    ip, rule = f"{in_router(site)} ip rule", f"{rule} pref {priority}"
    yield from changed(site, f"{ip} del {rule}", f"{ip} add {rule}")
