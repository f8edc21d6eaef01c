"""``neutop check`` as a script uses it."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from neutop.commands.checks.board import Board
from neutop.commands.jobs.runner import Runner
from neutop.node.clients.discovery import Discovery
from neutop.node.common.options import Options
from tests import checking
from tests.checking import CHECKS, rows
from tests.system import neutop, show

checker = checking.checker
PLUGIN = '''
from neutop.commands.checks.check import Fail, check

@check(why="It matters.", fix="Fix it.")
def site_rule(host):
    """The site's own rule holds."""
    raise Fail("saw <b>&\\x1b[31m\\x00 " + host.config.get("DEFAULT", "transport_url"))
'''


def selected(*arguments):
    return {name for name, row in rows("--list", *arguments).items() if row["selected"]}


def test_the_list_describes_every_check():
    printed = neutop("check", "--list").stdout
    assert all(name in printed and each.about in printed for name, each in CHECKS.items())
    assert sum(each.upstream for each in CHECKS.values()) == 29


def test_flags_add_to_and_remove_from_what_files_and_directories_select(checker, tmp_path):
    config = checker.config("[AGENT]\ntunnel_types = vxlan\narp_responder = True\n")
    (tmp_path / "d").mkdir()
    (tmp_path / "d/late.conf").write_text("[agent]\ntunnel_types = 'geneve'\n")
    (tmp_path / "d/misplaced.conf").write_text("[DEFAULT]\nlocal_ip = 192.0.2.1\n")
    files = "--config-file", config, "--config-dir", tmp_path / "d"
    chosen = selected(*files, "--noarp_responder", "--noovs_conntrack", "--ovs_conntrack")
    assert {"ovs_geneve", "ovs_conntrack", "local_ip"} <= chosen
    assert not {"ovs_vxlan", "arp_responder", "ebtables_installed"} & chosen
    assert selected("--no-extras") == {"ovs_patch"}
    assert selected("--all") == set(CHECKS)


def test_a_failure_exits_1_and_is_explained_after_the_rest_have_run(checker):
    checker.wrap("ipset", "echo broken; exit 1")
    done = neutop("check", "ipset_installed", "conntrack_installed", "clock_skew", expect=1)
    assert [line.split()[0] for line in done.stdout.splitlines()[1:4]] == ["fail", "pass", "skip"]
    assert all(word in done.stdout for word in ("Why:", "Fix:", "1 pass, 1 fail, 1 skip"))
    assert "3 of 3" in done.stderr


def test_probes_need_no_yes_make_no_job_and_json_has_the_envelope_of_show(ovs):
    ours = json.loads(neutop("check", "ovs_patch", "--json").stdout)
    shown = json.loads(neutop("show", "bridges", "--json").stdout)
    assert ours["rows"][0]["result"] == "pass"
    assert (ours.keys(), ours["sources"][0].keys()) == (shown.keys(), shown["sources"][0].keys())
    assert show("jobs") == []


def test_a_run_names_only_what_its_probes_make_and_read_only_announces_nothing():
    said = neutop("check", "iproute2_vxlan", "ip_nonlocal_bind").stderr
    assert "This run will make and then remove: network namespaces. It removes" in said
    assert "This run makes nothing. It removes" in neutop("check", "ipset_installed").stderr
    assert "This run" not in neutop("check", "iproute2_vxlan", "--read-only").stderr
    assert "Probes make temporary things" in neutop("check", "--help").stdout


def test_the_board_announces_the_same_as_the_command_line():
    board = Board(Discovery(Options()))
    assert (
        board.announcement("iproute2_vxlan", Runner()) in neutop("check", "iproute2_vxlan").stderr
    )
    assert "an OVS bridge" in board.announcement(None, Runner())


def test_the_debug_log_has_each_request_and_result_and_no_config_value(checker, tmp_path):
    config = checker.config("[DEFAULT]\ntransport_url = rabbit://u:hunter2@127.0.0.1:1/")
    names, log = ("iproute2_vxlan", "ipset_installed", "broker_reachable"), tmp_path / "debug.log"
    neutop("check", *names, "--config-file", config, "--debug-log", log, expect=1)
    text = log.read_text()
    for line in "make a VXLAN link: done in", "run ipset: done in", "AMQP greeting: failed":
        assert line in text
    assert "check broker_reachable: fail in" in text
    assert "hunter2" not in text and "rabbit://" not in text


def test_a_plugins_check_runs_and_its_words_stay_text_with_no_secret(
    checker, tmp_path, monkeypatch
):
    (tmp_path / "site_checks.py").write_text(PLUGIN)
    package = tmp_path / "site-1.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: site\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[neutop.checks]\na = site_checks\nb = absent\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    config = checker.config("[DEFAULT]\ntransport_url = rabbit://u:hunter2@127.0.0.1:1/")
    names, report = ("site_rule", "plugin_b", "clock_skew", "ipset_installed"), tmp_path / "out.xml"
    done = neutop("check", *names, "--config-file", config, "--junit", report, expect=1)
    everything = done.stdout + done.stderr + report.read_text()
    assert "hunter2" not in everything and "\x1b" not in everything
    suite = ElementTree.parse(report).find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == [*"4111"]
    assert [case[0].tag for case in suite] == ["failure", "error", "skipped", "system-out"]
    assert suite[0][0].get("message").startswith(r"saw <b>&\x1b[31m\x00 rabbit://u:***@")


@pytest.mark.parametrize(
    ("arguments", "config", "words"),
    [
        (["ovs_vxlna"], "", "no check ovs_vxlna (did you mean ovs_vxlan?)"),
        (["--noovs_genev"], "", "did you mean ovs_geneve?"),
        (["--config-file", "/run/absent.conf"], "", "/run/absent.conf"),
        (["--junit", "/run/absent/out.xml"], "", "cannot write /run/absent/out.xml"),
        (["--timeout", "0"], "", "argument --timeout:"),
        (["ovs_patch", "--noovs_patch"], "", "no check is selected"),
        ([], "[agent]\n\narp_responder = maybe", "neutron.conf, line 3: [agent] arp_responder"),
        ([], "[agent\n", "neutron.conf, line 1"),
    ],
)
def test_bad_input_exits_2_and_names_the_cause(checker, arguments, config, words):
    done = neutop("check", "--config-file", checker.config(config), *arguments, expect=2)
    assert words in done.stderr and not done.stdout


def test_the_report_never_overwrites_the_config(checker):
    config = checker.config("[DEFAULT]\n")
    neutop("check", "--config-file", config, "--junit", config, expect=2)
    assert config.read_text() == "[DEFAULT]\n"


def test_the_manual_names_every_check_and_its_example_works(checker):
    manual, example = Path("docs/check-reference.md").read_text(), {}
    assert [name for name in CHECKS if f"`{name}`" not in manual] == []
    exec(manual.partition("```python")[2].partition("```")[0], example)
    checker.expect(example["haproxy_installed"], "pass", "HAProxy")


def test_files_and_directories_are_read_in_the_order_given(tmp_path):
    (tmp_path / "a.conf").write_text("[agent]\narp_responder = false\n")
    (tmp_path / "b.ini").write_text("[agent]\narp_responder = true\n")
    directory, file = ("--config-dir", tmp_path), ("--config-file", tmp_path / "b.ini")
    assert rows("--list", *directory, *file)["arp_responder"]["selected"]
    assert not rows("--list", *file, *directory)["arp_responder"]["selected"]


def test_a_missing_file_is_named_with_its_nearest_match(tmp_path):
    (tmp_path / "neutron.conf").touch()
    done = neutop("check", "--config-file", tmp_path / "nuetron.conf", expect=2)
    assert "nuetron.conf: no such file (did you mean neutron.conf?)" in done.stderr


def test_the_report_replaces_no_config_and_may_be_a_link_or_a_stream(tmp_path):
    notes, report, link = tmp_path / "notes.txt", tmp_path / "out.xml", tmp_path / "latest.xml"
    notes.write_text("# mine")
    refused = neutop("check", "ovs_patch", "--config-file", notes, "--junit", notes, expect=2)
    assert "one of the config files" in refused.stderr
    assert notes.read_text() == "# mine"
    link.symlink_to(report)
    for name, path in ("clock_skew", report), ("agents_alive", link):
        neutop("check", name, "--junit", path)
        assert name in report.read_text()
    assert "<testsuites>" in neutop("check", "clock_skew", "--junit", "/dev/stdout").stdout
