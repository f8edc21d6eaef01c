"""northd, the databases' servers and load balancers, all real."""

import json
import subprocess
from contextlib import contextmanager

import pytest

from neutop.node.diagnosis.findings.recomputes import ovn_recompute_storm
from neutop.node.model.status import Finding
from neutop.node.sources.ovn.north import NorthSource
from tests.driver import console, live
from tests.ovn import NEW, OLD, RUN, Ovn
from tests.switch import accepts
from tests.system import neutop, sh, show, wait_for

on_one_release = pytest.mark.parametrize("ovn", [OLD], indirect=True)


def findings(node, code):
    node.feed.pump()
    return [each for each in node.node.all(Finding).values() if each.code == code]


@contextmanager
def changing_vips(ovn):
    """As fast as northd takes them."""
    loop = 'n=1; while "$@" set Load_Balancer web vips:\\"172.16.0.1:80\\"=\\"10.0.0.2:$n\\"'
    command = [*ovn.program("ovn-nbctl"), "--wait=sb"]
    script = f"{loop}; do n=$((n + 1)); sleep 0.05; done"
    with subprocess.Popen(["sh", "-c", script, "sh", *command]) as process:
        try:
            yield
        finally:
            process.kill()


def test_changing_a_balancer_is_a_storm_only_on_the_old_release(ovn):
    ovn.nbctl("ls-add net -- lb-add web 172.16.0.1:80 10.0.0.2:80 -- ls-lb-add net web")
    with changing_vips(ovn), live("ovn-ctl", "ovn-nb") as node:
        if ovn.release == NEW:
            node.until(lambda: node.rows("ovn", "node=lflow")[0].compute_rate)
            assert node.rows("ovn", "node=northd")[0].recompute_rate < 2
            assert list(ovn_recompute_storm.look(node.feed.engine)) == []
            return
        (storm,) = node.until(lambda: findings(node, "ovn-recompute-storm"))
        assert [row.node for row in node.rows("ovn")[:2]] == ["northd", "lflow"]
    assert storm.summary.startswith("node northd recomputes")
    assert storm.summary.endswith("as load balancers change")
    assert "A newer OVN handles them incrementally" in storm.cure


def test_balancers_are_followed_directly_and_through_groups(ovn):
    ovn.nbctl(
        "ls-add a -- ls-add b -- lr-add r -- lb-add web 172.16.0.1:80 10.0.0.2:80,10.0.0.3:80"
        " -- lb-add dns [2001:db8::1]:53 [2001:db8:1::2]:53 udp -- ls-lb-add a web"
    )
    web, dns = (ovn.nbctl(f"get Load_Balancer {name} _uuid").strip() for name in ("web", "dns"))

    def reach():
        return {r.name: (*r.switches, *r.routers, *r.groups) for r in node.rows("ovn-balancers")}

    with live("ovn-nb", "ovn-sb") as node:
        assert reach() == {"web": ("a",), "dns": ()}
        group = ovn.nbctl(f"create Load_Balancer_Group name=all load_balancer={web},{dns}").strip()
        for table, name in (
            ("Logical_Switch", "a"),
            ("Logical_Switch", "b"),
            ("Logical_Router", "r"),
        ):
            ovn.nbctl(f"add {table} {name} load_balancer_group {group}")
        node.until(lambda: set(reach().values()) == {("a", "b", "r", "all")})
        assert [row[:4] for row in node.rows("ovn-groups")] == [("all", 2, 2, 1)]

        ovn.nbctl("lsp-add a vm -- lsp-set-addresses vm", "02:00:00:00:00:02 10.0.0.2")
        ovn.nbctl(
            '--id=@c create Load_Balancer_Health_Check vip="172.16.0.1:80" -- set Load_Balancer'
            ' web health_check=@c ip_port_mappings:"10.0.0.2"="vm:10.0.0.250"'
        )
        node.until_rows("ovn-backends", "health=unknown|offline port=vm")
        monitor = wait_for(lambda: ovn.sbctl("--bare --columns=_uuid list Service_Monitor").strip())
        ovn.sbctl(f"set Service_Monitor {monitor} status=offline")
        node.until_rows("ovn-balancers", "offline")
        assert [row.health for row in node.rows("ovn-backends", "web")] == ["offline", None]

        ovn.nbctl(f"remove Load_Balancer_Group all load_balancer {web} -- ls-del b")
        ovn.nbctl("set Logical_Switch a name=renamed")
        node.until(lambda: reach() == {"web": ("renamed",), "dns": ("renamed", "r", "all")})

        # What goes while the server is away is gone once it is back.
        ovn.stop("nb")
        node.until(lambda: node.health("ovn-nb").state == "stale")
        delete = {"op": "delete", "table": "Load_Balancer", "where": [["name", "==", "web"]]}
        gone = json.dumps(["OVN_Northbound", delete])
        ovn.run("ovsdb-tool", "transact", RUN / "ovnnb_db.db", gone)
        ovn.start_database("nb")
        node.until(lambda: list(reach()) == ["dns"])
        assert node.rows("ovn-servers", "database=northbound")[0].drops == 1


@on_one_release
def test_a_reconnect_that_fails_halfway_keeps_no_deleted_row(ovn, monkeypatch):
    ovn.nbctl("lb-add web 172.16.0.1:80 10.0.0.2:80")
    with live("ovn-nb") as node:
        assert node.rows("ovn-balancers")
        ovn.stop("nb")
        node.until(lambda: node.health("ovn-nb").state == "stale")
        delete = {"op": "delete", "table": "Load_Balancer", "where": []}
        ovn.run(
            "ovsdb-tool", "transact", RUN / "ovnnb_db.db", json.dumps(["OVN_Northbound", delete])
        )

        def fail_once(source):
            monkeypatch.undo()
            raise ConnectionResetError

        monkeypatch.setattr(NorthSource, "begin", fail_once)
        ovn.start_database("nb")
        node.until(lambda: node.health("ovn-nb").state == "live")
        assert node.rows("ovn-balancers") == []


@on_one_release
def test_a_new_chassis_is_not_late_by_the_age_of_the_last_change(ovn):
    ovn.stop("ovn-northd")
    ovn.nbctl("set NB_Global . nb_cfg=5 sb_cfg=5 sb_cfg_timestamp=1000")
    ovn.sbctl("set SB_Global . nb_cfg=5")
    for name, number in ("new", 0), ("stuck", 4):
        ovn.sbctl(f"create Chassis_Private name={name} nb_cfg={number}")
    with live("ovn-nb", "ovn-sb") as node:
        assert [each.subject for each in findings(node, "ovn-chassis-lag")] == ["chassis stuck"]


@on_one_release
def test_balancers_attached_one_by_one_are_a_finding_unless_octavia_made_them(ovn):
    ovn.nbctl("ls-add a -- ls-add b -- ls-add c")
    ovn.nbctl(
        " ".join(
            f"-- lb-add lb{n} 172.16.0.{n}:80 10.0.0.2:80 "
            + " ".join(f"-- ls-lb-add {switch} lb{n}" for switch in "abc")
            for n in range(1, 11)
        )
    )
    with live("ovn-nb") as node:
        (finding,) = findings(node, "ovn-lb-ungrouped")
        assert "30 references, where a group needs 13" in finding.summary
        ovn.nbctl('set Load_Balancer lb1 external_ids:"neutron:vip_port_id"=x')
        node.until(lambda: not findings(node, "ovn-lb-ungrouped"))


def test_a_cluster_is_read_over_ssl_from_a_follower_and_its_leaders_are_counted(tmp_path):
    key, pem = tmp_path / "key", tmp_path / "pem"
    sh(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=ovn"
        f" -keyout {key} -out {pem}"
    )
    ovn, ports = Ovn(), (6642, 6652, 6662)
    controls = {port: RUN / f"{'ovnsb_db' if port == 6642 else port}.ctl" for port in ports}
    remotes = ",".join(f"ssl:127.0.0.1:{port}" for port in ports)
    config = tmp_path / "neutron.conf"
    config.write_text(
        f"[ovn]\novn_sb_connection = {remotes}\novn_sb_private_key = {key}\n"
        f"ovn_sb_certificate = {pem}\novn_sb_ca_cert = {pem}\n"
    )

    def status(port):
        return ovn.appctl(controls[port], "cluster/status", "OVN_Southbound")

    def read_from():
        rows = node.rows("ovn-servers", "ssl: problem=")
        return rows and node.health("ovn-sb").state == "live" and int(rows[0].server[-4:])

    try:
        for port in 6652, 6642, 6662:  # The first leads, and the second is this node's own.
            file, raft = RUN / f"{port}.db", f"tcp:127.0.0.1:{port + 2}"
            if port == 6652:
                sh("ovsdb-tool create-cluster", file, ovn.schema("sb"), raft)
            else:
                sh("ovsdb-tool join-cluster", file, "OVN_Southbound", raft, "tcp:127.0.0.1:6654")
            listen = f"--remote=pssl:{port}:127.0.0.1", f"--unixctl={controls[port]}"
            ovn.spawn(port, "ovsdb-server", file, *listen, "-p", key, "-c", pem, "-C", pem)
            wait_for(lambda p=port: accepts(controls[p]) and "Status: cluster member" in status(p))
        with live("ovn-sb", "ovn-ctl", config_files=(str(config),)) as node:
            assert read_from() in (6642, 6662)
            (own,) = node.rows("ovn-servers", "this")
            assert (own.role, own.leader) == ("follower", "tcp:127.0.0.1:6654")
            ovn.stop(6652)
            (own,) = node.until_rows("ovn-servers", "this leader_changes=1")
            assert f"Term: {own.term}\n" in status(6642)
            # The last member has lost its cluster, so what it serves is not called live.
            ovn.stop(6662)
            node.until(lambda: node.health("ovn-sb").state == "stale")
            node.until_rows("ovn-servers", "this !problem=")
    finally:
        ovn.close()


@on_one_release
def test_a_frozen_northd_is_timed_out_and_reported(ovn):
    with live("ovn-ctl", "ovn-nb", "ovn-sb") as node:
        with ovn.frozen("ovn-northd"):
            ovn.nbctl("set NB_Global . nb_cfg=5")
            (silent,) = node.until(lambda: findings(node, "ovn-daemon-down"))
            assert (silent.subject, silent.summary[:16]) == ("ovn-northd", "has not answered")
            assert {row.recompute_rate for row in node.rows("ovn")} == {None}
            assert not findings(node, "source-stale")
            assert [row.behind for row in node.rows("ovn-propagation")] == [None, 4]
        node.until(lambda: node.health("ovn-ctl").state == "live")
        ovn.stop("ovn-northd")
        node.until_rows("ovn-daemons", "state=dead")
        assert node.rows("ovn") == []


async def test_without_ovn_its_sources_keep_out_of_sight(ovsdb):
    assert not [row for row in show("sources") if row["name"].startswith("ovn")]
    said = neutop("show", "ovn")
    assert (said.stdout, said.stderr) == (
        "No ovn-northd or ovn-controller was found on this node.\n",
        "",
    )
    async with console() as screen:
        await screen.press("7")
        await screen.sees("This node does not use OVN")
        assert "╭" not in screen.text
        ovsdb.vsctl("set open . external_ids:ovn-remote=unix:/run/nowhere.sock")
        await screen.sees("ovn-controller does not run on this node")
