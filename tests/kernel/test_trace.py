"""``neutop trace`` beside real packets, on flows that ovn-controller made.

The kernel's datapath has other actions than the userspace one, above all for tunnels.
"""

import json
import subprocess

import pytest

from tests.guests import plugged
from tests.ovn import OLD
from tests.switch import DATAPATH
from tests.system import neutop, sh, wait_for

pytestmark = [
    pytest.mark.parametrize("ovn", [OLD], indirect=True),
    pytest.mark.skipif(DATAPATH != "system", reason="./dev kernel runs it"),
]


def attach(ovn, vm, switch):
    ovn.nbctl(
        f"lsp-add {switch} {vm.port_id} -- lsp-set-addresses {vm.port_id}", f"{vm.mac} {vm.ip}"
    )
    ovn.nbctl(f"wait-until Logical_Switch_Port {vm.port_id} up=true")


def pings(source, target):
    command = f"ip netns exec {source.namespace} ping -q -c 1 -w 10 {target.ip}"
    return subprocess.run(command.split(), capture_output=True).returncode == 0


def traced(source, target):
    done = neutop("trace", source.port_id, target.ip, "--json", expect=(0, 1))
    return json.loads(done.stdout)


def test_through_a_stateful_acl_and_a_router(ovs, ovn, netns):
    ovn.start_controller(ovs).nbctl("lr-add edge")
    for n, name in enumerate(("web", "db")):
        ovn.nbctl(
            f"ls-add {name} -- acl-add {name} from-lport 1 ip allow-related"
            f" -- lrp-add edge lrp-{name} fa:16:3e:ff:00:0{n} 10.{n}.0.254/16"
            f" -- lsp-add {name} {name}-gw -- lsp-set-type {name}-gw router"
            f" -- lsp-set-addresses {name}-gw router"
            f" -- lsp-set-options {name}-gw router-port=lrp-{name}"
        )
    with plugged(ovs, 3) as (web, neighbour, db):
        db.ip = "10.1.0.3"
        for vm, switch in (web, "web"), (neighbour, "web"), (db, "db"):
            attach(ovn, vm.start(netns), switch)
            sh(f"ip -n {vm.namespace} route add default via {vm.ip[:4]}.0.254")
        ovn.nbctl("--wait=hv sync")
        for target in neighbour, db:
            answer = traced(web, target)
            assert (pings(web, target), answer["result"]) == (True, "delivered"), answer
        ovn.nbctl("--wait=hv acl-add db to-lport 5 icmp4 drop")
        wait_for(lambda: not pings(web, db), 60)
        answer = traced(web, db)
        assert answer["result"] == "dropped", answer
        assert traced(web, neighbour)["result"] == "delivered"


def test_into_a_tunnel(ovs, ovn, netns):
    host = netns()
    sh(f"ip link add under0 up type veth peer name under1 netns {host}")
    sh("ip addr add 198.51.100.1/24 dev under0")
    sh(f"ip -n {host} addr add 198.51.100.2/24 dev under1")
    sh(f"ip -n {host} link set under1 up")
    ovn.start_controller(ovs).nbctl("ls-add web")
    try:
        with plugged(ovs, 2) as (near, far), ovn.second_chassis(host) as other:
            ovs.vsctl(f"del-port {far.tap}")
            sh(f"ip link set {far.tap} netns {host} up")
            ids = f"external_ids:iface-id={far.port_id}"
            other.vsctl(f"add-port br-int {far.tap} -- set Interface {far.tap} {ids}")
            for vm in near, far:
                attach(ovn, vm.start(netns), "web")
            wait_for(lambda: pings(near, far), 60)
            answer = traced(near, far)
            assert answer["result"] == "leaves" and "198.51.100.2" in str(answer["rows"]), answer
    finally:
        sh("ip link del under0")
