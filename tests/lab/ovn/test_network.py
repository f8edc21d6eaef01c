"""The network's findings on a real ML2/OVN node."""

import json
from concurrent.futures import ThreadPoolExecutor

from tests.lab.cloud import tap_of
from tests.network import CODES, watched
from tests.system import neutop, sh, show


def build(cloud):
    network = cloud.network("net-web")
    router = cloud.router("net-edge", network, gateway=True)
    port = cloud.plug(cloud.port("net-web", network), guest=True)
    public = cloud.api.get_network(router.external_gateway_info["network_id"])
    cloud.delete(cloud.plug(cloud.port("net-outer", public)))
    return router, port, cloud.api.create_ip(floating_network_id=public.id, port_id=port.id)


def test_a_healthy_node_raises_nothing_and_each_fault_is_named(cloud):
    raised = set()
    with watched() as node, ThreadPoolExecutor() as pool:
        building = pool.submit(build, cloud)
        node.until(lambda: raised.update(node.rows("findings", CODES)) or building.done(), 200)
        router, port, floating = building.result()
        tap, address = tap_of(port), floating.floating_ip_address
        whole = f"address={address} !device= !fixed="
        node.until(lambda: node.symptoms() == {} and node.rows("floating-ips", whole), 60)
        assert raised == set()
        assert [row.state for row in node.rows("routers", "router=net-edge")] == ["here"]
        node.until_rows("dhcp", f"network={port.network_id} ovn-controller ovnmeta")
        assert [row["known"] for row in show("dhcp-ports", "--filter", tap)] == [True]

        def cause():
            return json.loads(neutop("why", tap, "--json", expect=1).stdout)["rows"][0]["cause"]

        sh(f"ovs-ofctl -O OpenFlow13 del-flows br-int table=0,in_port={tap}")
        node.only("flows-missing", tap)
        assert cause() == "flows-missing"
        sh("ovs-appctl bridge/reconnect br-int")
        neutop("wait", "port", tap)
        sh(f"ovn-nbctl --wait=sb lr-nat-del neutron-{router.id} dnat_and_snat {address}")
        node.only("floating-ip-broken", f"{address} has no NAT rule")
        assert cause() == "floating-ip-broken"
        cloud.api.delete_ip(floating)
        cloud.delete(port)
