"""Runs each command of the manual on the demo's routers and VMs.

They are not removed afterwards, so this file must run last.
"""

import shutil
from pathlib import Path

import pytest

from tests import manual
from tests.lab import demo
from tests.lab.cloud import lab_file
from tests.sosreport import Report
from tests.system import neutop

PAGES = [page for page in manual.PAGES if page.name not in manual.OVN_PAGES and manual.shown(page)]


@pytest.fixture(scope="module")
def examples(cloud, tmp_path_factory):
    """A directory with the files that the manual names, and real values for its example values."""
    scene, directory = demo.build(cloud), tmp_path_factory.mktemp("examples")
    (directory / "subports.csv").write_text("network,vlan\ndb,500\n")
    shutil.copy(lab_file("log/rpc.log"), directory / "neutron-server.log")
    shutil.copy(lab_file("data/conf.db"), directory)
    report = Report(directory, "UTC")
    report.networking()
    report.copy(lab_file("data/conf.db"), "etc/openvswitch/conf.db")
    report.copy(lab_file("log/ovs-agent.log"), "var/log/neutron/openvswitch-agent.log")
    neutop("record", directory / "kept.neutop", "--duration", 5)
    replacements = {
        "3f9d04b1": scene.guest.id[:8],
        "03:12": "end",
        "7": "1",
        "/etc/neutron/neutron.conf": lab_file("etc/neutron.conf"),
        "/var/lib/prometheus/node-exporter/neutop.prom": "neutop.prom",
        "sosreport-cmp-7.tar.xz": report.pack(),
        "sosreport-cmp-7/": report.root,
    }
    return scene, directory, replacements


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_of_a_page_give_the_expected_results(page, examples):
    scene, directory, replacements = examples
    commands = manual.shown(page)
    if any(arguments[:1] == ("jobs",) for arguments in commands):
        demo.lose_arp_entries(scene)
        neutop("arp", "repopulate", "--yes")
    for arguments in commands:
        night = Path(directory, "night.neutop")
        night.unlink(missing_ok=True)
        if arguments[:1] != ("record",):
            shutil.copy(directory / "kept.neutop", night)
        if arguments[:2] == ("show", "arp"):
            demo.lose_arp_entries(scene)
        arguments = [str(replacements.get(word, word)) for word in arguments]
        if arguments[:2] in (["jobs", "cancel"], ["jobs", "resume"]):  # That job has ended.
            assert "job 1 is" in neutop(*arguments, expect=2).stderr
        else:
            manual.run(arguments, directory)
