"""A job journal and a check plugin from release c9ed215 still work."""

import json
import shutil
from pathlib import Path

import pytest

from tests.balancers import Balancers
from tests.ovn import NEW
from tests.system import neighbours, neutop, sh, show

SAMPLES = Path(__file__).parents[1] / "samples/released"
NAMESPACES = "red", "green", "blue"
BEFORE = {("eth0", "10.0.0.2"): "fa:16:3e:00:00:99"}
AFTER = {("eth0", "10.0.0.1"): "fa:16:3e:00:00:01", ("eth0", "10.0.0.2"): "fa:16:3e:00:00:02"}


def install(tmp_path, journal):
    for directory in "state", "state/jobs":
        (tmp_path / directory).mkdir(0o700)
    (tmp_path / "state/jobs/1.jsonl").write_text(journal)


def tables():
    return [neighbours(name) for name in NAMESPACES]


@pytest.fixture
def killed_job(netns, tmp_path):
    """It was killed after it wrote to the second namespace, and before it noted the result."""
    text = (SAMPLES / "arp-journal.jsonl").read_text()
    records = [json.loads(line) for line in text.splitlines()]
    written = [each["intent"]["namespace"] for each in records if each["type"] == "intent"]
    assert (len(written), records[-1]["type"]) == (2, "intent")
    for name in map(netns, NAMESPACES):
        for (device, ip), mac in (AFTER if name in written else BEFORE).items():
            sh(f"ip -n {name} neigh add {ip} lladdr {mac} dev {device}")
    # A job is refused after a reboot, so the journal gets the id of this boot.
    boot_id = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    install(tmp_path, text.replace(records[1]["work"]["boot_id"], boot_id))


def job():
    (row,) = show("jobs")
    return row["state"], row["done"], row["total"]


def test_a_killed_job_is_listed_resumed_and_undone(killed_job):
    assert job() == ("interrupted", 2, 6)
    neutop("jobs", "resume", "--yes")
    assert (job()[0], tables()) == ("done", [AFTER] * 3)
    neutop("jobs", "undo", "--yes")
    assert (job()[0], tables()) == ("undone", [BEFORE] * 3)


def test_undo_of_a_killed_job_includes_the_write_that_has_no_result(killed_job):
    neutop("jobs", "undo", "--yes")
    assert (job()[0], tables()) == ("undone", [BEFORE] * 3)


@pytest.mark.parametrize("ovn", [NEW], indirect=True)
def test_an_unfinished_lb_job_is_listed_resumed_and_undone(ovn, tmp_path):
    text = (SAMPLES.parent / "journal-v1-lb.jsonl").read_text()
    database = json.loads(text.splitlines()[1])["work"]["database"]
    install(tmp_path, text.replace(database, ovn.nbctl("get NB_Global . _uuid").strip()))
    balancers = Balancers(ovn, tmp_path)
    assert job() == ("interrupted", 0, 10)
    neutop("jobs", "resume", "--yes")
    state = balancers.state()
    assert (job()[0], set(state)) == ("done", {"edge", "web", "dns", "legacy"})
    assert state["dns"] == {"192.0.2.53:53": "10.0.0.7:53", "protocol": "udp"}
    neutop("jobs", "undo", "--yes")
    assert (job()[0], balancers.state()) == ("undone", {})


@pytest.fixture
def check(tmp_path, monkeypatch):
    """Installs the plugin, and gives a function that returns the rows of ``neutop check``."""
    # It is kept as .txt so that no refactoring tool updates its imports.
    shutil.copy(SAMPLES / "site_checks.py.txt", tmp_path / "site_checks.py")
    (package := tmp_path / "site-1.dist-info").mkdir()
    (package / "METADATA").write_text("Name: site\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[neutop.checks]\nsite = site_checks\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    config = tmp_path / "neutron.conf"
    config.write_text("[site]\nenabled = true\nname = north\nsize = 3\nzones = a, b\n")

    def run(*arguments, expect=0):
        done = neutop("check", *arguments, "--json", "--config-file", config, expect=expect)
        return {row["name"]: row for row in json.loads(done.stdout)["rows"]}

    return run


def test_the_checks_of_a_plugin_give_the_same_results(ovs, check):
    ovs.vsctl("set Bridge br-int external_ids:site=north")
    expected = {
        "site_config": ("pass", "north 3 a+b"),
        "site_program": ("pass", "4 one one+two"),
        "site_ovsdb": ("pass", "br-int north True"),
        "site_deadline": ("pass", "25 True True ready"),
        "site_scratch": ("pass", "1 True"),
        "site_fails": ("fail", "it is broken"),
        "site_fails_with_a_fix": ("fail", "it is off"),
        "site_skips": ("skip", "not at this site"),
        "site_on_request": ("pass", "site_fails: Call the site's admin."),
        "site_by_hand": ("pass", "site_fails: Call the site's admin."),
    }
    rows = check(*expected, "site_crashes", "site_missing_program", expect=1)
    assert {name: (rows[name]["result"], rows[name]["reason"]) for name in expected} == expected
    assert rows["site_crashes"]["result"] == "error" and "a bug" in rows["site_crashes"]["reason"]
    assert rows["site_missing_program"]["result"] == "fail"
    assert rows["site_fails"]["why"] == "The site needs it."
    assert rows["site_fails"]["fix"] == "Call the site's admin."
    assert rows["site_fails_with_a_fix"]["fix"] == "Turn it on."
    assert ovs.vsctl("list-br").split() == ["br-int"]
    assert check("site_scratch", "--read-only")["site_scratch"]["result"] == "skip"


def test_the_conditions_of_a_plugin_select_its_checks(check):
    rows = check("--list")
    names = "site_config", "site_program", "site_on_request"
    assert [rows[name]["selected"] for name in names] == [True, True, False]
