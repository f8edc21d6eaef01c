"""``neutop report``, on a real switch and a real agent's log."""

from pathlib import Path

from neutop.node.model.agents import Settings, WireCall
from neutop.node.model.checks import CheckResult
from neutop.node.model.cloud import NeutronPort
from neutop.node.model.status import Finding, Health
from neutop.node.model.timeline import Mark
from tests.prometheus import checked
from tests.recordings import START, recorded
from tests.system import neutop, sh

LOG = Path(__file__).parents[1] / "samples/openvswitch-agent-debug.log.gz"


def test_a_page_is_private_needs_nothing_else_and_replaces_only_a_report(tmp_path):
    page, other = tmp_path / "node.html", tmp_path / "night.neutop"
    page.touch()
    assert "RPC latency: " in neutop("report", page, "--log", LOG).stdout
    text = page.read_text()
    assert "<svg" in text
    assert "No check was run" in text
    assert not any(word in text for word in ("<script", "src=", "url(", 'href="h', "@import"))
    assert page.stat().st_mode & 0o777 == 0o600
    other.write_text("a recording")
    (tmp_path / "link").symlink_to(page)
    for path, cause in (
        (other, "contains other data"),
        (tmp_path / "link", "link"),
        ("/no/x", "No such"),
    ):
        assert cause in neutop("report", path, expect=2).stderr
    assert other.read_text() == "a recording"
    assert not list(tmp_path.glob(".neutop*"))


def test_only_checks_that_change_nothing_run_unasked_and_names_can_be_hidden(ovs, tmp_path):
    config = tmp_path / "neutron.conf"
    config.write_text(
        "[DEFAULT]\nhost = node7.acme.fr\ntransport_url = rabbit://u:hunter2@127.0.0.1/\n"
    )
    ovs.vsctl("add-port br-int acme-uplink")
    changes = ovs.vsctl("get open . next_cfg")
    text = neutop("report", "--markdown", "--redact", "--listen=0", "--config-file", config).stdout
    assert (ovs.vsctl("get open . next_cfg"), sh("ip netns list")) == (changes, "")
    assert "# neutop report: `host-1.domain-1`" in text
    assert "port device-1: OVS cannot open the device" in text
    assert "Source an admin's openrc" in text
    assert "FAIL: broker" in text
    assert "--checks all runs them" in text
    assert not any(word in text for word in ("acme", "node7", "hunter2", "ovs_patch"))
    ovs.vsctl("del-port acme-uplink")
    assert "| ovs_patch | pass |" in neutop("report", "--markdown", "--checks", "all").stdout


def test_a_recording_is_reported_and_measured_as_it_stood_at_a_moment(tmp_path):
    path, port = tmp_path / "night.neutop", "3f9d04b1-7c00-4000-8000-000000000000"
    first = Health("ovsdb", "live", 0), Health("amqp", "live", 0), Settings("", "compute-7")
    with recorded(path, [*first, NeutronPort(port, "n", "fa:16:3e:00:00:01", "payroll")]) as step:
        step(1, Mark(port[:11], "added", START, "ovsdb", port), WireCall("id", "sync", START))
        step(40, Mark(port[:11], "up", START + 40, "agent: payroll is up", port))
        step(41, CheckResult("mtu", "fail", "compute-7 has 1400", "Fits.", "Drops.", "Raise it."))
        step(
            42,
            Finding("rpc-slow", "warning", "RPC", "sync pending", START, cure="neutop why payroll"),
        )
    end = neutop("report", "--markdown", "--redact", "--replay", path).stdout
    for text in (
        "UP: port port-1: 40 s",
        "FAIL: mtu: host-1 has",
        "neutop why port-1",
        "| sync | pending",
    ):
        assert text in end
    assert "payroll" not in end
    early = neutop("report", "--markdown", "--replay", path, "--at", "08:00:20").stdout
    assert "As of 2027-01-15 08:00:" in early
    assert "No check was run" in early
    assert "UP:" not in early
    values = checked(neutop("metrics", "--replay", path).stdout)
    assert (values["neutop_boot_duration_seconds_sum"], values["neutop_rpc_pending"]) == (40, 1)
    assert "live node only" in neutop("report", "--replay", path, "--checks=all", expect=2).stderr
