"""The checks on a real node, and beside neutron-sanity-check."""

import json
import os
import socket
import socketserver
import ssl
import threading
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from neutop.commands.checks.builtin import cloud as cloud_checks
from tests import checking
from tests.checking import CHECKS, certificate, footprint, rows
from tests.lab.cloud import frozen, lab_file
from tests.switch import Switch
from tests.system import neutop, sh, wait_for

checker = checking.checker
UPSTREAM = [name for name, each in CHECKS.items() if each.upstream]
CONFIGS = (
    "[DEFAULT]",
    "[AGENT]\ntunnel_types = gre\ntunnel_types = geneve, vxlan\nuse_helper_for_ns_read = no",
    "[DEFAULT]\nl3_ha = 'True'\ndhcp_driver = other\nkind = geneve\n[agent]\narp_responder: on",
    "[DEFAULT]\nhost = geneve\n[agent]\ntunnel_types = $host",
    "[SECURITYGROUP]\nenable_ipset=0\nenable_security_group=0\nfirewall_driver=iptables_hybrid",
    "[securitygroup]\nfirewall_driver=neutron.agent.linux.iptables_firewall.IptablesFirewallDriver",
    "[ml2]\nmechanism_drivers = ovn,sriovnicswitch\n[sriov_nic]\nphysical_device_mappings = a:b",
    "[DEFAULT]\novs_conntrack = true\novs_patch = false\n[default]\nl3_ha = true",
)
# docs/check-reference.md gives the reason for each. Here are upstream's possible answers, and ours.
DIFFERENT = {
    "iproute2_vxlan": ({"crashed", "pass"}, "pass"),
    "gre_conntrack": ({"fail", "pass"}, "pass"),
    "ovn_sb_db_schema_virtual_port_support": ({"fail"}, "pass"),
    "ovn_sb_db_schema_chassis_private_support": ({"fail"}, "pass"),
    "ovn_localnet_learn_fdb_support": ({"nothing"}, "pass"),
    "check_min_tx_rate_support": ({"pass"}, "skip"),
}


@pytest.fixture
def ovsdb_of_its_own():
    """One that the lab's agent does not watch, and that holds no other test's ports."""
    switch = Switch().start()
    switch.vsctl("init")
    yield switch
    switch.close()


def upstream(*arguments, stdin=None):
    python, script = Path(os.environ["LAB_VENV"], "bin/python"), "tests/lab/upstream_checks.py"
    path = f"PATH={python.parent}:{os.environ['PATH']}"  # For its privsep-helper.
    return json.loads(sh("env", path, python, script, *arguments, stdin=stdin).splitlines()[-1])


def selected(arguments):
    return sorted(
        n for n, row in rows("--list", "--no-extras", *arguments).items() if row["selected"]
    )


def test_the_same_arguments_select_the_same_checks(tmp_path):
    lab, cases = ["--config-file", str(lab_file("etc/neutron.conf"))], []
    for number, text in enumerate((*CONFIGS, "[ml2]\ntype_drivers = geneve")):
        (tmp_path / f"{number}.conf").write_text(text)
        cases.append(["--config-file", str(tmp_path / f"{number}.conf")])
    no_vxlan = cases.pop()
    cases += [lab, lab + cases[1], cases[1] + lab, [*lab, "--noovs_vxlan", "--ebtables_installed"]]
    names, theirs = upstream("select", stdin=json.dumps([*cases, no_vxlan]))
    assert sorted(names) == sorted(UPSTREAM)
    assert theirs.pop() == "crashed" and "iproute2_vxlan" not in selected(no_vxlan)
    assert [selected(case) for case in cases] == theirs
    assert selected([]) == selected(lab)  # The running agents' own files are discovered.


def test_the_verdicts_are_the_same_except_those_documented():
    arguments = ["--config-file", lab_file("etc/neutron.conf"), *(f"--{n}" for n in UPSTREAM)]
    ours = {name: row["result"] for name, row in rows("--no-extras", *arguments).items()}
    theirs = upstream("judge", *arguments)
    for name, (possible, expected) in DIFFERENT.items():
        assert (theirs.pop(name) in possible, ours.pop(name)) == (True, expected), name
    assert ours == theirs and len(ours) == 29 - len(DIFFERENT)


def test_a_healthy_node_passes_keeps_no_scratch_and_shows_no_secret(tmp_path):
    done = neutop("check", "--all", "--json", "--junit", tmp_path / "out.xml")
    found = {row["name"]: row["result"] for row in json.loads(done.stdout)["rows"]}
    live = "openflow_controller", "broker_reachable", "agents_alive", "clock_skew", "local_ip"
    assert {found[name] for name in live} == {"pass"}
    everything = done.stdout + done.stderr + (tmp_path / "out.xml").read_text()
    assert "lab-secret" not in everything and "guest:guest" not in everything
    assert "neutop" not in sh("ovs-vsctl show") + sh("ip link") and not footprint()["files"]


def test_something_else_on_the_brokers_port_fails(checker):
    url = "[DEFAULT]\ntransport_url = rabbit://127.0.0.1:"
    checker.expect("broker_reachable", "fail", "does not answer in AMQP", url + "15672/")
    tls = url + "5672/\n[oslo_messaging_rabbit]\nssl = true"
    checker.expect("broker_reachable", "fail", "127.0.0.1:5672", tls)


def test_a_broker_behind_tls_is_verified_against_the_configured_ca(checker, tmp_path):
    pem, context = certificate(tmp_path / "broker.pem", 9), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem, pem.with_suffix(".key"))

    class Terminator(socketserver.BaseRequestHandler):
        def handle(self):
            with (
                suppress(ssl.SSLError),
                context.wrap_socket(self.request, server_side=True) as client,
                socket.create_connection(("127.0.0.1", 5672)) as broker,
            ):
                broker.sendall(client.recv(8))
                client.sendall(broker.recv(4096))

    with socketserver.TCPServer(("127.0.0.1", 0), Terminator) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        config = f"[DEFAULT]\ntransport_url = rabbit://127.0.0.1:{server.server_address[1]}/\n"
        config += "[oslo_messaging_rabbit]\nssl = true\nssl_ca_file = "
        checker.expect("broker_reachable", "pass", "over TLS", f"{config}{pem}")
        other = certificate(tmp_path / "other.pem", 9)
        checker.expect("broker_reachable", "fail", "verify failed", f"{config}{other}")
        server.shutdown()


def test_agents_fail_under_another_name_or_when_disabled(checker, cloud):
    checker.expect("agents_alive", "fail", "some are for lab", "[DEFAULT]\nhost = lab.example.org")
    (agent,) = cloud.api.agents(binary="neutron-openvswitch-agent", host="lab")
    cloud.api.update_agent(agent, admin_state_up=False)
    try:
        checker.expect("agents_alive", "fail", "neutron-openvswitch-agent is disabled")
    finally:
        cloud.api.update_agent(agent, admin_state_up=True)


def test_an_agent_that_stopped_reporting_fails(checker):
    def last_heard(seconds_ago):
        then = f"utc_timestamp() - interval {seconds_ago} second"
        change = f"update agents set heartbeat_timestamp = {then} where topic = 'dhcp_agent'"
        sh("mariadb neutron -e", change)

    def seen_dead():  # A report that was already on its way can make it alive again, once.
        last_heard(3600)
        return "neutron-dhcp-agent is dead" in checker.run("agents_alive")[0].reason

    with frozen("dhcp-agent"):
        try:
            wait_for(seen_dead, 60)
            checker.expect("agents_alive", "fail", "is dead")
        finally:
            last_heard(0)


def test_ports_bound_under_another_name_fail(checker, cloud, ovsdb_of_its_own):
    network = cloud.api.create_network(name="checks-elsewhere")
    port = cloud.port("checks-elsewhere", network, binding_host_id="lab.example.org")
    try:
        ids = f"external_ids={{iface-id={port.id},iface-status=active,vm-uuid=vm}}"
        ovsdb_of_its_own.vsctl(f"add-br br-int -- add-port br-int tap -- set Interface tap {ids}")
        remote = ovsdb_of_its_own.remote
        checker.expect("agents_alive", "fail", "bound to lab.example.org", ovsdb=remote)
    finally:
        cloud.api.delete_port(port)
        cloud.api.delete_network(network)


def test_a_clock_that_is_off_fails(checker, monkeypatch):
    for offset, words in (600, "ahead of"), (-600, "behind"):
        clock = SimpleNamespace(time=lambda offset=offset: time.time() + offset)
        monkeypatch.setattr(cloud_checks, "time", clock)
        checker.expect("clock_skew", "fail", words)


def test_subports_that_were_never_wired_count_against_the_timeout(checker, cloud, ovsdb_of_its_own):
    network = cloud.api.create_network(name="checks-trunk")
    parent, *subports = cloud.ports("checks-trunk", network, 6)
    trunk = cloud.trunk("checks-trunk", parent, subports)
    try:
        patch = f"set Interface tpt-1 type=patch external_ids:iface-id={parent.id}"
        ovsdb_of_its_own.vsctl(f"add-br tbr-1 -- add-port tbr-1 tpt-1 -- {patch}")
        for seconds, result in (60, "pass"), (1, "fail"):
            config, remote = f"[DEFAULT]\nrpc_response_timeout = {seconds}", ovsdb_of_its_own.remote
            checker.expect("trunk_rpc_timeout", result, "has 5 subports", config, ovsdb=remote)
    finally:
        cloud.api.delete_trunk(trunk)
        for port in parent, *subports:
            cloud.api.delete_port(port)
        cloud.api.delete_network(network)
