"""The network's findings on a real ML2/OVS node, with DVR, HA and legacy routers."""

import json
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor

from neutop.node.model.network import NAMESPACES
from neutop.node.model.routing import RouterStatus
from tests.lab.cloud import guest_of, tap_of
from tests.network import CODES, watched
from tests.system import neutop, sh, wait_for

KINDS = {
    "dvr": {},
    "ha": {"is_distributed": False, "is_ha": True},
    "legacy": {"is_distributed": False},
}


def pings(port, address):
    command = ["ip", "netns", "exec", guest_of(port), "ping", "-c1", "-W1", address]
    return subprocess.run(command, capture_output=True).returncode == 0


def build(cloud):
    """A VM with a floating IP behind each kind of router, and a VM that is deleted again."""
    made = {}
    for kind, attributes in KINDS.items():
        network = cloud.network(f"net-{kind}")
        router = cloud.router(f"net-{kind}", network, gateway=True, **attributes)
        port = cloud.plug(cloud.port(f"net-{kind}", network), guest=True, wait=False)
        public = router.external_gateway_info["network_id"]
        made[kind] = router, port, cloud.api.create_ip(floating_network_id=public, port_id=port.id)
    cloud.delete(cloud.plug(cloud.port("net-brief", network)))
    return made


def test_a_healthy_node_raises_nothing_and_each_fault_is_named(cloud):
    raised = set()
    with watched() as node, ThreadPoolExecutor() as pool:
        building = pool.submit(build, cloud)
        node.until(lambda: raised.update(node.rows("findings", CODES)) or building.done(), 200)
        made = building.result()
        addresses = "|".join(ip.floating_ip_address for _, _, ip in made.values())

        def complete():
            node.feed.want([NAMESPACES])
            raised.update(node.rows("findings", CODES))
            return len(node.rows("floating-ips", f"address={addresses} !device= DNAT SNAT")) == 3

        node.until(complete, 200)
        assert raised == set()
        node.healthy()
        assert [row.state for row in node.rows("routers", "router=net-ha")] == ["master"]
        status = "router-status", made["ha"][0].id
        node.until(
            lambda: node.node.get(RouterStatus, status[1]).active or node.feed.ask([status]), 120
        )

        router, port, floating = made["legacy"]
        namespace, tap = f"qrouter-{router.id}", tap_of(port)
        gateway = cloud.api.get_subnet(port.fixed_ips[0]["subnet_id"]).gateway_ip
        assert node.rows("dhcp-ports", f"port={tap} known=yes")
        wait_for(lambda: pings(port, gateway))
        cloud.wait_active(port)

        def is_mistagged():
            """A late update of the port makes the agent tag it again."""
            if not node.rows("ports", f"name={tap} tag=999"):
                sh(f"ovs-vsctl set Port {tap} tag=999")
            return node.rows("findings", "code=tag-wrong")

        sh(f"ip netns exec {namespace} sysctl net.ipv4.ip_forward=0")
        sh(f"ip netns add {(leftover := f'qrouter-{uuid.uuid4()}')}")
        try:
            wanted = {"tag-wrong", "forwarding-off", "leftovers"}
            node.feed.refresh()
            for code in "forwarding-off", "leftovers":
                node.until_rows("findings", f"code={code}", 120)
            node.until(is_mistagged, 120)
            assert {row.code for row in node.rows("findings", CODES)} == wanted
        finally:
            sh(f"ip netns del {leftover}")
        assert "has tag 999" in neutop("wait", "port", tap, "--timeout", 0, expect=1).stderr
        neutop("restore", "tag", port.name, "--yes")
        said = neutop("why", tap, "--json", "--no-api", expect=1).stdout
        assert json.loads(said)["rows"][0]["cause"] == "forwarding-off"
        neutop("restore", "forwarding", router.name, "--yes")
        node.healthy()

        sh(f"ovs-ofctl -O OpenFlow13 del-flows br-int in_port={tap}")
        assert not pings(port, gateway)
        node.only("flows-missing", tap)
        waiting = "wait", "port", tap, "--timeout", 0, "--no-api"
        wait_for(lambda: "has no flows" in neutop(*waiting, expect=1).stderr)
        cloud.api.delete_ip(floating)
        cloud.delete(port)
