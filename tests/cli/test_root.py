"""``--root``: a copy shows what the node showed, and nothing of the host that reads it."""

import gzip
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from neutop.node.model.agents import Settings
from neutop.node.model.kernel import Listeners
from tests import sosreport
from tests.driver import live
from tests.system import neutop, sh, show, wait_for

LOG = "/var/log/neutron/openvswitch-agent.log"
ROUTER = "qrouter-5b1e0c9a-7d34-4f0e-9a57-0c2f6d1b8e44"
NOON = 1772625600
"""2026-03-04 12:00:00 UTC."""
report = sosreport.report


def late(digit, when="2026-03-04 12:00:00"):
    return f"{when}.000 41 INFO x [-] No calling threads waiting for msg_id : {digit * 32}\n"


def answer(view, root, **options):
    return json.loads(neutop("show", view, "--json", "--root", root, **options).stdout)


def health(root):
    return {row["name"]: row for row in show("sources", "--root", root)}


def test_the_switch_comes_from_conf_db_or_else_the_dump(ovs, report):
    ovs.vsctl("add-port br-int qr-1 tag=4 -- set Interface qr-1 type=internal")
    ovs.vsctl("add-port br-int tapgone -- set Interface tapgone external_ids:iface-id=gone")
    wait_for(lambda: "down" in ovs.vsctl("get Interface qr-1 link_state"))
    expected = show("ports")
    report.copy(ovs.database, "/var/lib/openvswitch/conf.db")
    report.link("/etc/openvswitch/conf.db", "/var/lib/openvswitch/conf.db")
    listed = report.run("openvswitch", "ovs-vsctl -t 5 list interface")
    dump = report.run("openvswitch", "ovsdb-client -f list dump")
    ovs.vsctl("add-port br-int later -- set Interface later type=internal")

    dump.rename(report.root / "aside")
    both = answer("ports", report.pack())
    assert both["rows"] == expected
    assert "file:/etc/openvswitch/conf.db, last changed" in both["sources"][0]["reason"]
    listed.unlink()
    assert show("ports", "--root", report.root) == [row | {"link_state": None} for row in expected]

    (report.root / "aside").rename(dump)
    report.write("/var/lib/openvswitch/conf.db", ovs.database.read_bytes()[900:])  # As sos tails.
    dumped = answer("ports", report.pack(".tar.gz"))
    assert dumped["rows"] == expected
    assert "conf.db is not an OVSDB database" in dumped["sources"][0]["reason"]


@pytest.mark.parametrize("nested", [True, False])
def test_neighbours_and_links_equal_the_live_ones(netns, report, nested):
    netns(ROUTER, "qr-1")
    netns("odd+name_ip_x")
    for command in (
        "address add 10.0.0.1/24 dev qr-1",
        "address add 10.0.9.1 peer 10.0.9.2/32 dev qr-1",
        "neigh add 10.0.0.5 lladdr fa:16:3e:00:00:05 dev qr-1",
        "neigh add 10.0.0.6 lladdr fa:16:3e:00:00:06 dev qr-1 nud stale extern_learn",
        "neigh add 10.0.0.7 dev qr-1 nud failed",
        "neigh add fd00::5 lladdr fa:16:3e:00:00:05 dev qr-1 router proto static",
    ):
        sh(f"ip -n {ROUTER} {command}")
    for name in ROUTER, "odd+name_ip_x":
        wait_for(lambda name=name: sh(f"ip -n {name} address").count("fe80::") == 2)
    report.networking(nested)
    root = report.pack() if nested else report.root
    assert len(show("arp", "--filter", "verdict=unknown", "--root", root)) >= 3
    # The kernel may collect a failed entry at any time.
    for view, only in ("arp", "!ip=fe80 !state=failed"), ("links", ""):
        assert show(view, "--filter", only, "--root", root) == show(view, "--filter", only)


def test_listeners_and_the_kernels_tables(netns, report):
    netns(ROUTER)
    listen = "import socket; s = socket.create_server(('', 9697)); print(flush=True); input()"
    command = ["ip", "netns", "exec", ROUTER, sys.executable, "-c", listen]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as proxy:
        proxy.stdout.readline()
        report.run("networking", f"ip netns exec {ROUTER} ss -peaonmi")
        proxy.communicate(b"\n")
    report.networking()
    report.link("/proc/net", "77/net")
    report.write("/proc/77/net/stat/arp_cache", "entries hits table_fulls\n01f 0 0a\n01f 0 01\n")
    for name, value in ("ipv4/neigh/default/gc_thresh3", 32), ("netfilter/nf_conntrack_count", 9):
        report.write(f"/proc/sys/net/{name}", f"{value}\n")
    report.write("/proc/sys/net/netfilter/nf_conntrack_max", "9\n")
    with live("netlink", root=report.pack()) as copy:
        assert copy.node.get(Listeners, ROUTER).ports == {9697}
        assert copy.rows("arp-tables") == [("IPv4", 31, 32, 11, None)]
        assert copy.rows("findings", "code=conntrack-full")


def test_a_namespace_that_sos_did_not_read_is_unknown_and_not_empty(report):
    report.networking()
    report.write("sos_commands/networking/ip_netns", "qdhcp-1 (id: 0)\nsnat-2\n")
    report.run("networking", "ip netns exec snat-2 ip -s -s neigh show")
    done = neutop("show", "namespaces", "--json", "--root", report.root)
    rows = {row["name"]: row for row in json.loads(done.stdout)["rows"]}
    assert [rows[name]["neighbours"] for name in ("qdhcp-1", "snat-2")] == [None, None]
    assert "Cannot open network namespace" in rows["snat-2"]["error"]
    assert "2 unread namespace" in done.stderr


def test_rotated_logs_are_read_by_their_stamps_in_the_reports_zone(report):
    call = "{} 41 DEBUG x [-] {} msg_id: " + "a" * 32 + "\n"
    began = call.format("2026-02-01 17:29:50.000", "CALL")
    report.write(f"{LOG}.1.gz", gzip.compress(began.encode()))
    report.write(f"{LOG}.2", call.format("2026-02-01 17:30:00.000", "received reply"))
    tailed = "sos_strings/openstack_neutron/var.log.neutron.openvswitch-agent.log.tailed"
    report.write(tailed, "of a line\n" + late("b", "2026-03-04 17:30:00"))
    report.link(LOG, f"../../../{tailed}")
    for command in "date", "date --utc":
        report.run("date", command)
    elsewhere = os.environ | {"TZ": "America/Denver"}
    for root in report.root, report.root.parent, report.pack():
        newer, older = show("rpc", "--root", root, env=elsewhere)
        assert (newer["time"], older["seconds"]) == (NOON, 10)


def test_agents_that_log_to_journald_are_read_from_its_dump(report):
    text = late("a").partition(" 41 ")[2]
    lines = ("Dec 31 23:00:00 c sshd[1]: hello\n", f"Dec 31 23:59:00 c neutron-l3-agent[4]: {text}")
    report.write("sos_commands/logs/journalctl_--no-pager", "".join(lines))
    report.write("sos_commands/date/date", "Wed Jan  1 00:10:00 UTC 2020\n")
    (row,) = show("rpc", "--root", report.root)
    assert (row["caller"], row["time"]) == ("l3-agent", 1577836740)


def test_what_is_not_in_the_copy_is_absent_whatever_this_host_has(ovs, netns, report):
    netns()
    Path(LOG).parent.mkdir()
    Path(LOG).write_text(late("a"))
    try:
        states = {name: row["state"] for name, row in health(report.root).items()}
        assert states.pop("network") == "absent"
        assert states == dict.fromkeys(
            ("ovsdb", "netlink", "amqp", "logs", "api", "config"), "absent"
        )
        for view, missing in ("ports", "conf.db"), ("arp", "neighbour"), ("logs", "log"):
            done = neutop("show", view, "--root", report.root, expect=3)
            assert (done.stdout, f"the copy has no {missing}" in done.stderr) == ("", True)
    finally:
        shutil.rmtree(Path(LOG).parent)


_AUDITED = """
import sys
from neutop.console.cli.main import main

def watch(event, arguments):
    if event.startswith(("open", "os.listdir", "os.scandir", "socket.", "subprocess.")):
        sys.stderr.write(f"AUDIT {event} {arguments[0]}\\n")  # In one piece: sources are threads.

sys.addaudithook(watch)
main(sys.argv[1:])
"""


def test_nothing_live_is_opened_although_the_config_names_servers(ovsdb, report):
    servers = f"[ovs]\novsdb_connection={ovsdb.remote}\n[ovn]\novn_nb_connection={ovsdb.remote}\n"
    report.write("/etc/neutron/neutron.conf", servers)
    report.write(LOG, late("a"))
    command = [sys.executable, "-c", _AUDITED, "show", "findings", "--root", report.pack()]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    events = [line.split(" ", 2)[1:] for line in lines if line.startswith("AUDIT")]
    assert ["open", report.pack()] in events
    assert {event for event, _ in events} <= {"open", "os.listdir", "socket.__new__"}
    assert [p for _, p in events if p.startswith(("/proc", "/etc", "/var", "/run", "/sys"))] == []


def test_the_config_and_the_agents_come_from_the_copy(ovsdb, report):
    ovsdb.add_bridge("br-int")
    report.copy(ovsdb.database, "/etc/openvswitch/conf.db")
    report.write("/etc/neutron/neutron.conf", "[DEFAULT]\nrpc_response_timeout = 11\n")
    report.write("/etc/kolla/neutron-l3-agent/neutron.conf", "[DEFAULT]\nrpc_response_timeout=22")
    report.write(LOG, f"2026-03-04 12:00:00.000 41 DEBUG x [-] CALL msg_id: {'a' * 32}\n")
    agent = subprocess.Popen(["neutron-openvswitch-agent", "99"], executable="sleep")
    try:
        agent.send_signal(signal.SIGSTOP)
        wait_for(lambda: "T" in sh("ps -o stat= -p", agent.pid))
        report.run("process", "ps auxfwww")
    finally:
        agent.kill()
        agent.wait()
    report.write("sos_commands/host/hostname", "cmp-1\n")
    with live("config", root=str(report.root)) as copy:
        assert copy.node.get(Settings, "") == Settings("", "cmp-1", rpc_timeout=22)
    (call,) = show("rpc", "--root", report.root)
    assert call["outcome"] == "pending"
    (down,) = show("findings", "--root", report.root, "--filter", "code=agent-down")
    assert "neutron-openvswitch-agent is stopped by a signal" in down["summary"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--ovsdb", "unix:/run/openvswitch/db.sock"], "leave out --ovsdb"),
        (["--log", "journal"], "leave out --log journal"),
        (["--root", "/no/such"], "No such file"),
        (["--root", ""], "No such file"),
        (["--root", __file__], "not a tar archive"),
    ],
)
def test_bad_input_is_refused(report, arguments, message):
    assert message in neutop("show", "ports", "--root", report.root, *arguments, expect=2).stderr
