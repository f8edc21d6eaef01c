import csv
import json
import subprocess

import pytest

from neutop.console.cli.main import main
from neutop.node import views
from tests.system import NEUTOP, NOBODY, neutop, sh, show

PROMISED_KEYS = {
    "bridges": "name ports datapath_type",
    "ports": "name bridge type tag ofport iface_id",
    "trunks": "bridge trunk_id subports",
    "subports": "trunk_id port_id vlan wired",
    "namespaces": "name kind",
    "arp": "namespace device ip mac state verdict",
    "rpc": "method message_id outcome seconds",
    "findings": "code severity subject",
}


@pytest.mark.parametrize("view", PROMISED_KEYS)
def test_each_view_keeps_its_promised_keys(view):
    assert set(PROMISED_KEYS[view].split()) <= set(views.named(view).columns)


def test_every_view_prints_in_every_form(ovsdb, tmp_path, capsys):
    (tmp_path / "l2.log").touch()
    listed = neutop("show").stdout
    for name in views.NAMES:
        assert name in listed
        printed = {}
        for form in "--json", "--csv", "--reverse":
            assert main(["--log", str(tmp_path / "l2.log"), "show", name, form]) == 0
            printed[form] = capsys.readouterr().out
        envelope = json.loads(printed["--json"])
        assert (envelope["schema"], envelope["view"]) == (1, name)
        assert envelope["sources"] or name.startswith(("ovn", "traces"))
        assert printed["--csv"].splitlines()[0] == ",".join(views.named(name).columns)
        assert printed["--reverse"].strip()


def test_without_the_api_a_trunk_is_judged_by_what_the_agent_recorded(ovsdb):
    ovsdb.vsctl(
        "add-br br-int -- add-br tbr-1 -- add-port tbr-1 tap1 -- set Interface tap1"
        " external_ids:iface-id=parent external_ids:trunk_id=t1",
        r'external_ids:subport_ids="[\"a\", \"b\"]"',
    )
    for bridge, name, tag in (
        ("tbr-1", "spt-a", 100),
        ("br-int", "spi-a", 3),
        ("br-int", "spi-b", 3),
    ):
        ovsdb.vsctl(
            f"add-port {bridge} {name} tag={tag} -- set Interface {name}",
            f"external_ids:iface-id={name[-1]}",
        )
    (trunk,) = show("trunks")
    assert [trunk[key] for key in ("trunk_id", "subports", "wired", "active")] == ["t1", 2, 1, None]
    assert [(row["port_id"], row["vlan"], row["wired"]) for row in show("subports")] == [
        ("a", 100, True),
        ("b", None, False),
    ]
    assert (
        show("findings", "--filter", "code=trunk-half-wired")[0]["summary"]
        == "1 of 2 subports wired"
    )


def test_hostile_names_stay_text(ovsdb):
    names = "vm[/x]", "e\x1b[2Jvil", "=cmd()"
    ovsdb.vsctl("add-br br-int")
    for name in names:
        ovsdb.vsctl("add-port br-int", name)
    table, sheet = neutop("show", "ports").stdout, neutop("show", "ports", "--csv").stdout
    assert "\x1b" not in table + sheet
    assert "vm[/x]" in table
    assert r"e\x1b[2Jvil" in table
    assert "'=cmd()" in [row["name"] for row in csv.DictReader(sheet.splitlines())]
    assert set(names) < {row["name"] for row in show("ports")}


def test_watch_prints_again_when_a_row_changes(ovsdb):
    ovsdb.vsctl("add-br br-int")
    command = [
        NEUTOP,
        "show",
        "ports",
        "--watch",
        "--json",
        "--filter",
        "tag=5",
        "--interval",
        "0.1",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as watch:
        try:
            assert json.loads(watch.stdout.readline())["rows"] == []
            ovsdb.vsctl("add-port br-int tap1 tag=5")
            rows = next(filter(None, (json.loads(line)["rows"] for line in watch.stdout)))
            assert [row["name"] for row in rows] == ["tap1"]
        finally:
            watch.kill()


def test_junk_in_a_log_is_counted(tmp_path):
    (tmp_path / "l2.log").write_bytes(
        b"\x00\x01\xff\n2026-03-04 10:15:02.118 41 INFO a [-] Agent rpc_lo"
    )
    sources = json.loads(neutop("show", "rpc", "--json", "--log", tmp_path / "l2.log").stdout)[
        "sources"
    ]
    assert next(each["skipped"] for each in sources if each["name"] == "logs") == 2


def test_on_a_bare_host_each_source_says_what_is_missing_and_what_to_do():
    assert "Start Open vSwitch" in neutop("show", "ports", expect=3).stderr
    rows = {
        row["name"]: row for row in json.loads(neutop("doctor", "--json", expect=1).stdout)["rows"]
    }
    for name, advice in (
        ("ovsdb", "--ovsdb"),
        ("logs", "--log"),
        ("api", "clouds.yaml"),
        ("config", "--config-file"),
    ):
        assert rows[name]["state"] == "absent"
        assert advice in rows[name]["remedy"]
    assert show("overview", "--filter", "measure=ports|rpc_pending value=") != []


def test_without_root_it_shows_what_it_may_and_says_what_it_may_not(ovsdb, netns):
    name = netns()
    states = {row["name"]: (row["state"], row["remedy"]) for row in show("sources", prefix=NOBODY)}
    for source in "ovsdb", "netlink", "amqp":
        assert states[source][0] == "denied"
        assert "sudo" in states[source][1]
    spaces = {row["name"]: row for row in show("namespaces", prefix=NOBODY)}
    assert (spaces[name]["neighbours"], spaces["(host)"]["error"]) == (None, None)
    ovsdb.vsctl("add-br br-int")
    sh("chgrp 65534", ovsdb.socket)
    ovsdb.socket.chmod(0o770)
    assert show("bridges", prefix=NOBODY)[0]["name"] == "br-int"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("shwo", "did you mean show"),
        ("show prots", "did you mean ports"),
        ("show ports --sort x", "the keys are"),
        ("show ports --ovsdb nonsense", "unix:PATH"),
        ("show rpc --log /nonexistent", "no such file"),
        ("show rpc --log /dev/zero", "a pipe or a device"),
        ("doctor --config-file /etc/passwd", "line 1"),
        ("jobs undo 9", "no job 9"),
        ("arp", "repopulate"),
        ("", "needs a terminal"),
    ],
)
def test_bad_usage_exits_2_with_the_next_step(arguments, message):
    assert message in neutop(*arguments.split(), expect=2).stderr
