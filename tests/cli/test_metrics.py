"""``neutop metrics``, served and as a textfile."""

import re

import pytest

from tests.ovn import NEW
from tests.prometheus import checked, exporter, scrape
from tests.system import neutop, sh, wait_for


def test_it_serves_on_loopback_and_drops_what_it_can_no_longer_see(ovsdb):
    with exporter() as process:
        assert "http://127.0.0.1:9698/metrics" in process.stderr.readline()
        assert sh("ss -Hltn sport = :9698").split()[3] == "127.0.0.1:9698"
        assert "already in use" in neutop("metrics", expect=2).stderr
        ovsdb.vsctl("add-br br-int")
        wait_for(lambda: "neutop_ports 1.0" in scrape())
        ovsdb.close()
        wait_for(lambda: 'code="source-stale"' in scrape())
        values = checked(scrape())
    assert values['neutop_source_up{source="ovsdb"}'] == 0
    assert "neutop_ports" not in values


def test_a_textfile_is_kept_current_and_another_user_can_read_it(ovsdb, tmp_path):
    file = tmp_path / "textfiles/neutop.prom"
    file.parent.mkdir()
    neutop("metrics", "--textfile", file, "--once")
    assert checked(file.read_text())["neutop_bridges"] == 0
    ovsdb.vsctl("add-br br-int")
    with exporter("--textfile", file):
        wait_for(lambda: "neutop_bridges 1.0" in file.read_text())
        ovsdb.vsctl("add-br br-ex")
        wait_for(lambda: "neutop_bridges 2.0" in file.read_text())
    assert file.stat().st_mode & 0o777 == 0o644
    assert list(file.parent.iterdir()) == [file]


def test_promtool_accepts_the_printed_rules(tmp_path):
    (tmp_path / "rules.yml").write_text(neutop("metrics", "--rules").stdout)
    assert "SUCCESS" in sh("promtool check rules", tmp_path / "rules.yml")


@pytest.mark.parametrize("ovn", [NEW], indirect=True)
def test_ovns_recomputes_are_northds_own_and_leaves_are_left_out(ovn):
    ovn.nbctl("--wait=sb ls-add acme")
    ovn.appctl("ovn-northd", "inc-engine/recompute")
    ovn.nbctl("--wait=sb sync")
    values = checked(neutop("metrics", "--once").stdout)
    theirs = int(ovn.appctl("ovn-northd", "inc-engine/show-stats", "northd", "recompute"))
    assert values['neutop_ovn_recomputes_total{daemon="ovn-northd",node="northd"}'] == theirs > 1
    assert not [name for name in values if 'node="NB_' in name or 'node="SB_' in name]
    report = neutop("report", "--markdown", "--redact", "--checks=none").stdout
    assert "**OVN:** northd active" in report
    assert re.search(rf"\| northd \| northd \|.*\| {theirs} \|", report)
    assert "NB_" not in report


def test_the_datapaths_figures_are_ovs_vswitchds_own_and_go_with_it(ovs):
    ovs.appctl("dpctl/ct-set-maxconns", "4321")
    values, label = checked(neutop("metrics", "--once").stdout), '{datapath="netdev@ovs-netdev"}'
    assert values[f"neutop_datapath_conntrack_limit{label}"] == 4321
    assert values[f"neutop_datapath_lost_upcalls_total{label}"] == 0
    assert values['neutop_daemon_halted{daemon="ovs-vswitchd"}'] == 0
    ovs.close()
    assert "neutop_datapath" not in neutop("metrics", "--once").stdout
