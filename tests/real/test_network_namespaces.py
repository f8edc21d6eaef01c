"""Routers and DHCP servers, in real namespaces with real iptables, keepalived and dnsmasq."""

import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.network import watched
from tests.system import neutop, sh, show, wait_for

ID = "0c0c0c0c-1111-4222-8333-444455556666"
ROUTER, DHCP, FIP = f"qrouter-{ID}", f"qdhcp-{ID}", f"fip-{ID}"
SOURCES = "netlink", "network"
DNAT = "neutron-PREROUTING -d 203.0.113.7/32 -j DNAT --to-destination 10.0.0.7"
SNAT = "POSTROUTING -s 10.0.0.7/32 -j SNAT --to-source 203.0.113.7"


def inside(namespace, command):
    return sh(f"ip netns exec {namespace} {command}").strip()


def device(namespace, name, *addresses):
    sh(f"ip -n {namespace} link add {name} up type veth peer name to{name}")
    sh(f"ip -n {namespace} link set to{name} up")
    for address in addresses:
        sh(f"ip -n {namespace} addr add {address} dev {name}")


@contextmanager
def running(namespace, command):
    words = ["ip", "netns", "exec", namespace, *command.split()]
    with subprocess.Popen(words, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGCONT)
            process.terminate()


def nat(*rules, program="iptables"):
    for rule in rules:
        inside(ROUTER, f"{program} -t nat {rule}")


def floating_rules(program="iptables"):
    chain = "-N neutron-PREROUTING", "-A PREROUTING -j neutron-PREROUTING"
    nat(*chain, f"-A {DNAT}", f"-A {SNAT}", program=program)


@pytest.fixture
def router(netns):
    netns(ROUTER)
    inside(ROUTER, "sysctl net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1")
    device(ROUTER, "qr-1", "10.0.0.1/24", "2001:db8::1/64")


def test_forwarding_is_restored_and_undone(router):
    names = "net.ipv4.ip_forward net.ipv6.conf.all.forwarding"
    with watched(*SOURCES) as node:
        assert node.symptoms() == {}
        inside(ROUTER, "sysctl net.ipv4.conf.qr-1.forwarding=0")
        node.only("forwarding-off", "qr-1.forwarding is 0")
        inside(ROUTER, "sysctl net.ipv4.ip_forward=0 net.ipv6.conf.all.forwarding=0")
        assert str(node.only("forwarding-off").remedy) == f"neutop restore forwarding {ROUTER}"
        neutop("restore", "forwarding", ID[:8], "--yes")
        assert inside(ROUTER, f"sysctl -n {names}").split() == ["1", "1"]
        node.healthy()
    neutop("jobs", "undo", "--yes")
    assert inside(ROUTER, f"sysctl -n {names}").split() == ["0", "0"]
    assert "no router edge" in neutop("restore", "forwarding", "edge", expect=2).stderr


KILLED_AFTER_ONE_WRITE = """
import os, sys
from neutop.console.cli.main import main
from neutop.node.clients.netlink import sysctls
write = sysctls.write
sysctls.write = lambda *arguments: (write(*arguments), os.kill(os.getpid(), 9))
main(sys.argv[1:])
"""


@pytest.mark.parametrize(("then", "values"), [("resume", ["1", "1"]), ("undo", ["0", "0"])])
def test_a_restore_that_was_killed_after_a_write(router, then, values):
    names = "net.ipv4.ip_forward net.ipv6.conf.all.forwarding"
    inside(ROUTER, "sysctl net.ipv4.ip_forward=0 net.ipv6.conf.all.forwarding=0")
    arguments = "restore", "forwarding", ROUTER, "--yes"
    subprocess.run([sys.executable, "-c", KILLED_AFTER_ONE_WRITE, *arguments], capture_output=True)
    assert inside(ROUTER, f"sysctl -n {names}").split() == ["1", "0"]
    assert show("jobs")[0]["state"] == "interrupted"
    neutop("jobs", then, "--yes")
    assert inside(ROUTER, f"sysctl -n {names}").split() == values


def test_a_router_needs_its_devices_up_and_with_addresses(router):
    device(ROUTER, "qg-1", "203.0.113.2/24")
    with watched(*SOURCES) as node:
        assert node.symptoms() == {}
        sh(f"ip -n {ROUTER} link set qg-1 down")
        assert "adds its routes" in str(node.only("router-broken", "has qg-1 down").remedy)
        sh(f"ip -n {ROUTER} link set qg-1 up")
        sh(f"ip -n {ROUTER} addr flush dev qr-1")
        node.only("router-broken", "has no address on qr-1")


def test_an_undo_leaves_a_namespace_that_was_made_again(router):
    inside(ROUTER, "sysctl net.ipv4.ip_forward=0")
    neutop("restore", "forwarding", ROUTER, "--yes")
    sh(f"ip netns del {ROUTER}")
    sh(f"ip netns add {ROUTER}")
    inside(ROUTER, "sysctl net.ipv4.ip_forward=1")
    assert "made again" in neutop("jobs", "undo", "--yes").stdout
    assert inside(ROUTER, "sysctl -n net.ipv4.ip_forward") == "1"


def test_each_missing_part_of_a_floating_ip(router):
    device(ROUTER, "qg-1", "203.0.113.2/24", "203.0.113.7/32", "203.0.113.8/32")
    floating_rules()
    forward = "-d 203.0.113.8/32 -p tcp --dport 2222 -j DNAT --to-destination 10.0.0.8:22"
    nat(f"-A PREROUTING {forward}")
    with watched(*SOURCES) as node:
        assert node.symptoms() == {}
        assert node.rows("floating-ips")[0][:4] == ("203.0.113.7", "10.0.0.7", "qg-1", "DNAT SNAT")
        nat(f"-D {SNAT}")
        node.only("floating-ip-broken", "203.0.113.7 has no SNAT rule")
        nat(f"-A {SNAT}", "-D PREROUTING -j neutron-PREROUTING")
        node.only("floating-ip-broken", "has no DNAT rule")
        nat("-A PREROUTING -j neutron-PREROUTING")
        sh(f"ip -n {ROUTER} addr del 203.0.113.7/32 dev qg-1")
        node.only("floating-ip-broken", "is on no qg- device")


def test_a_distributed_floating_ip_needs_its_route_and_its_rule(router, netns):
    netns(FIP)
    inside(FIP, "sysctl net.ipv4.ip_forward=1")
    sh(f"ip -n {ROUTER} link add rfp-1 up type veth peer name fpr-1 netns {FIP}")
    sh(f"ip -n {FIP} link set fpr-1 up")
    floating_rules()
    with watched(*SOURCES) as node:
        node.only("floating-ip-broken", "has no route")
        sh(f"ip -n {FIP} route add 203.0.113.7 dev fpr-1")
        node.only("floating-ip-broken", "has no policy rule from 10.0.0.7")
        sh(f"ip -n {ROUTER} rule add from 10.0.0.7 lookup 16")
        node.healthy()


def test_an_ha_backup_is_healthy_until_it_cannot_take_over(netns, tmp_path):
    netns(ROUTER)
    for name in "qr-1", "qg-1":
        device(ROUTER, name)
    device(ROUTER, "ha-1", "169.254.192.1/18")
    floating_rules()
    (tmp_path / ID).mkdir()
    (tmp_path / ID / "state").write_text("backup")
    (config := tmp_path / "l3.ini").write_text(f"[DEFAULT]\nha_confs_path={tmp_path}\n")
    # With this interval it stays a backup for ten minutes.
    (own := tmp_path / "keepalived.conf").write_text(
        "vrrp_instance VR_1 {\nstate BACKUP\ninterface ha-1\nvirtual_router_id 1\nadvert_int 200\n"
        "virtual_ipaddress {\n169.254.0.1/24 dev ha-1\n}\n}\n"
    )
    keepalived = f"keepalived -n -P -f {own} -p {tmp_path}/pid -r {tmp_path}/vrrp"
    with watched(*SOURCES, config_files=(str(config),)) as node:
        node.only("ha-router-fault", "has no keepalived")
        with running(ROUTER, keepalived):
            node.healthy()
            assert [row.state for row in node.rows("routers")] == ["backup"]
            (tmp_path / ID / "state").write_text("primary")
            node.only("ha-router-fault", "is the backup here, but the agent has it as primary")
            sh(f"ip -n {ROUTER} link set ha-1 down")
            node.only("ha-router-fault", "ha-1 is down")


def test_a_dhcp_namespace_needs_a_dnsmasq_that_reads(netns, tmp_path):
    netns(DHCP)
    sh(f"ip -n {DHCP} link set lo up")
    (tmp_path / ID).mkdir()
    (hosts := tmp_path / ID / "host").write_text(
        "fa:16:3e:00:00:07,host-10-0-0-7.openstacklocal,10.0.0.7,set:a\n"
        "fa:16:3e:00:00:08,tag:dhcpv6,host-2001-db8--8.openstacklocal,[2001:db8::8]\n"
    )
    (config := tmp_path / "dhcp.ini").write_text(f"[DEFAULT]\ndhcp_confs={tmp_path}\n")
    dnsmasq = f"dnsmasq -d -C /dev/null -9 --dhcp-range=10.0.0.0,static --dhcp-hostsfile={hosts}"
    with watched(*SOURCES, config_files=(str(config),)) as node:
        assert node.symptoms() == {}  # The agent has not given it an address yet.
        device(DHCP, "tap1", "10.0.0.2/24")
        node.only("dhcp-not-running", "has no dnsmasq")
        with running(DHCP, dnsmasq) as process:
            node.healthy()
            assert node.rows("dhcp")[0][:3] == (ID, "dnsmasq", 2)
            process.send_signal(signal.SIGSTOP)
            wait_for(lambda: "T" in sh(f"ps -o state= -p {process.pid}"))
            sh(f"ip netns exec {DHCP} bash -c", "echo > /dev/udp/127.0.0.1/67")
            node.only("dhcp-not-running", "does not read")
