import os

from tests.driver import live
from tests.system import sh, show

MAC = "fa:16:3e:00:00:01"


def add(namespace, ip, device="eth0"):
    sh(f"ip -n {namespace} neigh add {ip} lladdr {MAC} dev {device}")


def test_neighbours_links_and_addresses_follow_events(netns):
    with live("netlink") as node:
        name = netns("qdhcp-1")
        assert node.until_rows("namespaces", name)[0].kind == "dhcp"
        add(name, "10.0.0.9")
        add(name, "FD00:0::9")
        sh(f"ip -n {name} addr add 10.0.0.1/24 dev eth0")
        node.until_rows("links", "10.0.0.1/24")
        assert [row[:6] for row in node.rows("arp", "state=permanent")] == [
            (name, "eth0", ip, MAC, "PERMANENT", None) for ip in ("10.0.0.9", "fd00::9")
        ]
        sh(f"ip -n {name} link del eth0")
        node.until(lambda: not node.rows("arp", name) and not node.rows("links", "eth0"))


def test_a_deleted_namespace_is_released_and_a_new_one_with_its_name_is_read(netns):
    name = netns()
    add(name, "10.0.0.9")
    sh(f"ip link add witness type veth peer name inside netns {name}")
    with live("netlink") as node:
        sh("ip netns del", name)
        netns(name)
        add(name, "10.0.0.8")
        node.until(lambda: [row.ip for row in node.rows("arp", "state=permanent")] == ["10.0.0.8"])
        # The kernel removes a veth only when nothing uses its peer's namespace.
        node.until(lambda: not os.path.exists("/sys/class/net/witness"))


def test_the_kernel_table_counts_every_namespace(netns):
    name = netns()
    for host in range(1, 21):
        add(name, f"10.0.0.{host}")
    with live("netlink") as node:
        ipv4, ipv6 = node.rows("arp-tables")
        assert ipv4.entries >= 20
        assert f"thresh3 {ipv4.limit} " in sh("ip ntable show name arp_cache")
        statistics = sh("ip -s ntable show name ndisc_cache").split()
        assert statistics[statistics.index("table_fulls") + 1] == str(ipv6.overflows)


def test_without_the_api_a_routers_entries_are_unknown(netns):
    name = netns("qrouter-1", "qr-1")
    add(name, "10.0.0.9", "qr-1")
    add(name, "169.254.64.1", "peer0")
    with live() as node:
        assert [row.verdict for row in node.rows("arp", "state=permanent")] == [None, "unknown"]
        assert node.rows("namespaces", name)[0].summary == "unknown: needs the Neutron API"


def test_more_namespaces_than_the_queue_holds_do_not_block_the_start():
    sh("ip -batch -", stdin="".join(f"netns add qdhcp-{n}\n" for n in range(150)))
    try:
        rows = show("overview", "--filter", "measure=namespaces", "--listen", "0")
        assert rows[0]["value"] == 151
    finally:
        sh("ip -all netns delete")
