"""``lb apply`` on real OVN, checked with ovn-nbctl and ovn-sbctl."""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests.balancers import SAMPLES, Balancers, lengthen_timeout
from tests.ovn import NEW, OLD
from tests.system import neutop, sh

one_release = pytest.mark.parametrize("ovn", [NEW], indirect=True)


@pytest.fixture
def lb(ovn, tmp_path):
    return Balancers(ovn, tmp_path)


def test_a_file_reaches_southbound_once_and_can_be_taken_back(ovn, lb):
    ovn.nbctl("--wait=sb ls-add red -- ls-add blue -- lr-add gateway")
    before, counted = lb.state(), lb.recomputes("lflow")
    printed = neutop("lb", "apply", SAMPLES / "load-balancers.yaml", "--yes").stdout
    assert "10.0.0.7:53" in ovn.sbctl("--columns=vips list Load_Balancer")
    assert "2001:db8::10" in ovn.sbctl("lflow-list red")
    reported = int(re.search(r"recomputes: northd \d+, lflow (\d+)", printed)[1])
    assert (ovn.release == OLD) <= reported <= lb.recomputes("lflow") - counted
    assert lb.state() == {
        "web": {"192.0.2.10:80": "10.0.0.5:8080,10.0.0.6:8080"}
        | {"[2001:db8::10]:80": "[2001:db8:1::5]:8080", "protocol": "tcp"},
        "dns": {"192.0.2.53:53": "10.0.0.7:53", "protocol": "udp"},
        "legacy": {"192.0.2.20": "10.0.0.8,10.0.0.9", "protocol": "tcp"},
        "edge": {"web", "dns"},
        "red": {"edge"},
        "blue": {"edge", "legacy"},
        "gateway": {"edge"},
    }
    assert lb.transactions() == 1
    assert "Nothing to change" in neutop("lb", "apply", SAMPLES / "load-balancers.csv").stdout
    assert lb.transactions() == 1
    neutop("jobs", "undo", "--yes")
    assert lb.state() == before


@one_release
def test_the_plan_is_the_exact_difference_and_only_prune_removes(ovn, lb):
    ovn.nbctl("lb-add web 192.0.2.1:80 10.0.0.1:80,10.0.0.2:80 -- lb-add other 192.0.2.9 10.0.0.9")
    ovn.nbctl("lb-add web 192.0.2.2:80 10.0.0.2:80 -- lb-add web 192.0.2.3:80 10.0.0.3:80")
    ovn.nbctl(
        'set Load_Balancer web options:reject=true vips:"[2001:DB8::1]:80"="[2001:DB8::A]:80"'
    )
    ovn.nbctl("ls-add red -- ls-add blue -- ls-lb-add red web -- ls-lb-add red other")
    before = lb.state()
    text = """name,vip,backends,protocol,switch
        web,192.0.2.1:80,10.0.0.2:80 10.0.0.1:80,udp,blue
        web,192.0.2.2:80,10.0.0.7:80
        web,[2001:db8::1]:80,[2001:db8::a]:80"""
    printed = lb.apply(text, "--dry-run").stdout
    assert re.findall("^    (.*)", printed, re.M) == [
        "web: change protocol from tcp to udp",
        "web: change 192.0.2.2:80 -> 10.0.0.7:80 (was 10.0.0.2:80)",
        "web: attach to switch blue",
    ]
    assert "2 VIPs or attachments" in printed and "web: made by another tool" in printed
    assert "--read-only" in lb.apply(text, "--read-only", expect=2).stderr
    assert lb.state() == before
    lb.apply(text, "--no-wait")
    assert ovn.nbctl("get NB_Global . nb_cfg").strip() == "1"
    assert "192.0.2.3:80" in lb.state()["web"] and lb.state()["red"] == {"web", "other"}
    lb.apply(text, "--prune")
    after = lb.state()
    assert after["web"].keys() == before["web"].keys() - {"192.0.2.3:80"}
    assert (after["red"], after["blue"], after["other"]) == ({"other"}, {"web"}, before["other"])
    assert "reject" in ovn.nbctl("get Load_Balancer web options")
    for job in 2, 1:
        neutop("jobs", "undo", job, "--yes")
    assert lb.state() == before


@one_release
def test_rows_of_other_systems_and_every_other_fault_are_named_at_once(ovn, lb):
    for table, name, key in (
        ("Load_Balancer", "amphora", "neutron:vip"),
        ("Load_Balancer", "forward", "neutron:fip_id"),
        ("Load_Balancer", "service", "k8s.ovn.org/kind"),
        ("Load_Balancer", "twin", "a"),
        ("Load_Balancer", "twin", "b"),
        ("Logical_Switch", "neutron-1", "neutron:network_name"),
    ):
        ovn.nbctl(f'create {table} name={name} external_ids:"{key}"=private')
    ovn.nbctl("ls-add blue -- create Load_Balancer_Group name=clusterLBGroup")
    rows = {
        "amphora,192.0.2.1,10.0.0.1": "belongs to Octavia",
        "forward,192.0.2.1,10.0.0.1": "belongs to Neutron",
        "service,192.0.2.1,10.0.0.1": "belongs to ovn-kubernetes",
        "twin,192.0.2.1,10.0.0.1": "2 rows are named twin",
        "a,192.0.2.1,10.0.0.1,clusterLBGroup": "belongs to ovn-kubernetes",
        "b,192.0.2.1,10.0.0.1,,bleu": "no switch bleu (did you mean blue?)",
        "c,192.0.2.1,10.0.0.1,,private": "--attach-to-neutron",
        "d,192.0.2,10.0.0.1": "not an address",
        "e,,,,blue": "no load balancer e",
        "Twin,192.0.2.1,10.0.0.1": "almost 'twin'",
    }
    header = "name,vip,backends,group,switch\n"
    faults = lb.apply(header + "\n".join(rows), expect=2).stderr.splitlines()
    for line, (fault, words) in enumerate(zip(faults, rows.values(), strict=True), 2):
        assert f"line {line}: " in fault and words in fault
    lb.apply(header + "forward,192.0.2.1,10.0.0.1", "--attach-to-neutron", expect=2)
    assert lb.transactions() == 0
    lb.apply(header + "c,192.0.2.1,10.0.0.1,,private", "--attach-to-neutron")
    assert lb.state()["neutron-1"] == {"c"}


@one_release
def test_undo_keeps_what_others_have_changed_or_put_to_use(ovn, lb):
    ovn.nbctl("ls-add red -- lb-add old 192.0.2.9 10.0.0.9")
    names = "plain", "grown", "attached", "tuned", "old"
    lb.apply("".join(f"{name},192.0.2.9,10.0.0.1,,pool\n" for name in names))
    ovn.nbctl("lb-add grown 192.0.2.2 10.0.0.2 -- ls-lb-add red attached")
    ovn.nbctl("set Load_Balancer tuned options:reject=true")
    ovn.nbctl("--may-exist lb-add old 192.0.2.9 10.0.0.3")
    expected = lb.state()
    del expected["plain"]
    expected["pool"] -= {"plain", "old"}
    assert neutop("jobs", "undo", "--yes").stdout.count("is not changed") == 5
    assert lb.state() == expected


@one_release
def test_without_northd_the_wait_ends_and_a_resume_waits_again(ovn, lb):
    ovn.stop("ovn-northd")
    said = lb.apply("web,192.0.2.1,10.0.0.1", "--timeout", 0.5, expect=1).stderr
    assert "not in southbound after 0.5 s: ovn-northd is stopped" in said and "web" in lb.state()
    lengthen_timeout()
    ovn.start_daemon("ovn-northd")
    for socket in Path("/run/ovn").glob("ovn-northd.*.ctl"):
        socket.unlink()
    said = neutop("jobs", "resume").stdout
    assert "nb_cfg is raised" in said and "recomputes unknown (ovn-northd does not run" in said


@one_release
def test_a_journal_of_version_1_is_resumed_but_not_on_another_database(ovn, lb, tmp_path):
    journal = tmp_path / "state/jobs/1.jsonl"
    journal.parent.mkdir(parents=True)
    shutil.copy(SAMPLES / "journal-v1-lb.jsonl", journal)
    assert "not the database" in neutop("jobs", "resume", "--yes", expect=2).stderr
    old = json.loads(journal.read_text().splitlines()[1])["work"]["database"]
    own = ovn.nbctl("get NB_Global . _uuid").strip()
    journal.write_text(journal.read_text().replace(old, own))
    neutop("jobs", "resume", "--yes")
    assert lb.state()["edge"] == {"web", "dns"}


def test_a_database_that_is_a_file_or_is_not_there_is_refused(tmp_path):
    sample = SAMPLES / "load-balancers.csv"
    assert "--ovn-nb" in neutop("lb", "apply", sample, expect=3).stderr
    sh("ovsdb-tool create", tmp_path / "nb.db", "/usr/share/ovn/ovn-nb.ovsschema")
    assert "file" in neutop("lb", "apply", sample, "--ovn-nb", tmp_path / "nb.db", expect=2).stderr
    said = neutop("lb", "apply", "-", stdin="web,192.0.2.1,nowhere", expect=2).stderr
    assert "standard input, line 1" in said


@one_release
def test_prune_takes_nobody_elses_balancer_out_of_a_group(ovn, lb):
    theirs = "--id=@b create Load_Balancer name=theirs external_ids:ls_refs=1"
    ovn.nbctl(
        f"{theirs} -- create Load_Balancer_Group name=shared load_balancer=@b".replace(
            "--id", "-- --id"
        )
    )
    said = lb.apply("groups: [{name: shared, load_balancers: []}]", "--prune", expect=2).stderr
    assert "belongs to Octavia" in said
    assert lb.state()["shared"] == {"theirs"}


@one_release
def test_an_undo_with_nothing_to_take_back_wakes_no_chassis(ovn, lb):
    lb.apply("web,192.0.2.1,10.0.0.1")
    ovn.nbctl("lb-del web")
    before = ovn.nbctl("get NB_Global . nb_cfg")
    assert "undone" in neutop("jobs", "undo").stdout
    assert ovn.nbctl("get NB_Global . nb_cfg") == before
