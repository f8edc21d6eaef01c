"""Errors in the logs: the catalogue's own examples, the operator's files, and unknown errors."""

import re
import time
from datetime import timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from neutop.node.common.clock import HOST_CLOCK
from neutop.node.common.errors import BadInput
from neutop.node.diagnosis.findings import RULES, Watch
from neutop.node.engine.tables import Engine
from neutop.node.model.host import DaemonLoad
from neutop.node.model.status import Clock, Finding, Health
from neutop.node.model.timeline import Mark
from neutop.node.sources.logs import catalogue
from neutop.node.sources.logs.lines import Position
from neutop.node.sources.logs.scan import Scanners

START = 1_772_618_400
ENTRIES = [
    entry
    for path in sorted(catalogue.BUILT_IN.glob("*.yml"))
    for entry in catalogue.parse(str(path), path.read_text(), check=True)
]
ROUTER = "3a70b31c-3f00-4000-8000-00000000000{}"
OWN = """version: 1
failures:
  - code: ipam-refuses
    severity: critical
    contains: [IPAM request refused]
    cause: our IPAM refuses
"""


def oslo(second, text, level="ERROR", *traceback):
    stamp = time.strftime("%F %T.000 7", time.gmtime(START + second))
    lines = ["Traceback (most recent call last):", '  File "a.py", line 1', *traceback]
    below = "".join(f"{stamp} ERROR a.b {line}\n" for line in lines) if traceback else ""
    return f"{stamp} {level} a.b [None req-1 - - - - - -] {text}\n{below}"


def ovs(second, text, level):
    level = {"WARNING": "WARN", "ERROR": "ERR", "CRITICAL": "EMER"}.get(level, level)
    return time.strftime("%FT%T.000Z", time.gmtime(START + second)) + f"|00001|a|{level}|{text}\n"


def findings(lines, daemon="l3-agent", now=200, *facts, readers=(True,)):
    engine = Engine(timezone.utc)
    engine.apply([Clock(START + now), Health("logs", "live", 0), *facts])
    for keep_lines in readers:
        scanners = Scanners(HOST_CLOCK._replace(zone=timezone.utc), keep_lines=keep_lines)
        engine.apply(scanners[daemon].scan("".join(lines).encode(), Position("a.log")))
    engine.apply(Watch().changes(engine))
    return sorted(engine.node.all(Finding).values(), key=lambda each: each.summary)


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.known.code)
def test_each_example_gives_its_own_finding_or_none(entry):
    level, _, text = entry.example.partition(" ")
    message, *traceback = text.split("\n")
    daemon = (entry.daemons or ["l3-agent"])[0].replace("ovn-*", "ovn-controller")
    daemon = daemon.replace("ovsdb-server*", "ovsdb-server").replace("*-agent", "l3-agent")
    daemon = daemon.replace("*", "")

    def line(second):
        is_ovs = daemon.startswith("ov") and not daemon.endswith("agent")
        return ovs(second, message, level) if is_ovs else oslo(second, message, level, *traceback)

    least, known = entry.known.least, entry.known
    found = findings(map(line, range(max(least, 3))), daemon)
    if known.severity == "ignore":
        assert [each.code for each in found if each.code in ("errors-repeat", known.code)] == []
        return
    (own,) = (each for each in found if each.code == known.code)
    assert (own.severity, own.subject, own.cure) == (known.severity, daemon, known.remedy)
    assert own.summary.startswith(known.cause) and re.search(r"\(a\.log:\d+\)$", own.evidence[0])
    too_few = findings(map(line, range(least - 1)), daemon)
    assert {known.code, "errors-repeat"}.isdisjoint(each.code for each in too_few)


def test_the_catalogue_is_complete_and_takes_no_code_of_a_rule():
    failures = [each for each in ENTRIES if each.known.severity != "ignore"]
    codes = [each.known.code for each in ENTRIES] + [rule.code for rule in RULES]
    assert len(failures) >= 60 and len(set(codes)) == len(codes)
    assert [it.known.code for it in failures if not (it.known.remedy and it.known.releases)] == []


def unknown(second, number):
    text = f"Widget {number} of router {ROUTER.format(number)} broke after 0.{second} s"
    return oslo(second, text, "ERROR", f"vendor.WidgetError: slot {number} is full")


def test_a_failed_command_is_quoted_by_its_error_and_not_by_its_input():
    flows = "table=71,actions=drop\n" * 3000
    text = f"Exit code: 1; Cmd: ['ovs-ofctl']; Stdin: {flows}; Stdout: ; Stderr: no such widget"
    (found,) = findings(oslo(second, text) for second in range(3))
    assert "no such widget" in found.summary and "table=71" not in found.summary


@pytest.mark.parametrize("count", [0, 1])
def test_the_agents_count_of_ports_with_no_active_binding_is_read(count):
    text = (
        "process_network_ports - iteration:3 - treat_devices_added_or_updated completed. Skipped 0"
        f" and no activated binding devices {count} of 4 devices currently available."
    )
    changes = Scanners(HOST_CLOCK)["openvswitch-agent"].scan(oslo(1, text, "INFO").encode())
    assert [getattr(each, "kind", "") for each in changes].count("no-binding") == count


def test_an_error_names_a_port_by_its_tap():
    (found,) = findings(oslo(second, "Cannot set record=tap9ae300f3-6a") for second in range(3))
    assert "for port 9ae300f3" in found.summary


@pytest.mark.parametrize(("came_up", "severity"), [(50, "info"), (1, "warning")])
def test_a_failure_that_stops_ports_has_ended_when_one_came_up_since(came_up, severity):
    lines = (oslo(n, "OVS flows could not be applied on bridge br-int") for n in range(3))
    (found,) = findings(lines, "openvswitch-agent", 100, Mark("p", "up", START + came_up, ""))
    assert found.severity == severity


def test_errors_that_differ_only_in_ids_and_numbers_are_one_finding():
    (found,) = findings(unknown(10 * n, n) for n in range(4))
    assert (found.code, found.severity, found.subject) == ("errors-repeat", "warning", "l3-agent")
    assert "vendor.WidgetError: slot 3 is full" in found.summary
    assert "4 times from 10:00:00 to 10:00:30, for router 3a70b31c and 3 more" in found.summary
    assert found.evidence[0].endswith("(a.log:13)")
    assert f"it names router {ROUTER.format(2)}" in found.evidence


def test_one_message_with_two_exceptions_is_two_findings():
    lines = [
        oslo(n, "It failed", "ERROR", f"{('KeyError', 'OSError')[n % 2]}: x") for n in range(6)
    ]
    assert [re.search(r"\w+Error", each.summary)[0] for each in findings(lines)] == [
        "KeyError",
        "OSError",
    ]


def test_two_errors_are_no_finding_and_two_readers_do_not_count_them_twice():
    assert findings([unknown(0, 1), unknown(5, 2)], readers=(True, False)) == []


def test_errors_are_information_after_ten_minutes_or_a_restart_and_gone_after_an_hour():
    lines = [unknown(n, n) for n in range(3)]
    assert [each.severity for each in findings(lines, now=700)] == ["info"]
    restart = oslo(50, "Logging enabled!", "INFO")
    assert [each.severity for each in findings([*lines, restart])] == ["info"]
    assert findings(lines, now=4000) == []


def test_one_error_that_ends_a_daemon_is_critical_until_it_runs_again():
    lines = [oslo(0, "Unhandled error", "CRITICAL", "ValueError: no such driver: foo")]
    host = Health("host", "live", 0)
    (found,) = findings(lines, "l3-agent", 3000, host)
    assert (found.code, found.severity) == ("daemon-exited", "critical")
    assert "no such driver: foo" in found.summary
    running = DaemonLoad("neutron-l3-agent", 9, START + 100)
    assert findings(lines, "l3-agent", 3000, host, running)[0].severity == "info"


@pytest.mark.parametrize("prefix", ["", "2026-03-04T10:00:01.0Z stderr F "])
def test_a_traceback_with_no_stamp_of_its_own_is_counted(prefix):
    printed = "Traceback (most recent call last):", '  File "a.py"', "WidgetError: no slot"
    lines = [oslo(0, "Started", "INFO"), *(f"{prefix}{line}\n" for line in printed * 3)]
    (found,) = findings(lines)
    assert "WidgetError: no slot (3 times" in found.summary


def test_a_critical_line_is_no_exit_and_neither_is_an_error_that_the_process_survived():
    assert findings([oslo(0, "A token cannot be checked", "CRITICAL")]) == []
    lines, older = [oslo(0, "Unhandled error", "CRITICAL")], START - 100
    assert findings(lines, "l3-agent", 200, DaemonLoad("neutron-l3-agent", 9, older)) == []


def test_one_traceback_at_the_start_ends_a_daemon():
    printed = "Traceback (most recent call last):\n  File\nModuleNotFoundError: vendor_driver\n"
    (found,) = findings([oslo(0, "Started", "INFO"), printed])
    assert found.severity == "critical" and "vendor_driver" in found.summary


def test_a_rare_error_does_not_take_the_count_of_a_frequent_one():
    keys = *["segmentation_id"] * 5, "host"
    (found,) = findings(oslo(n, "No", "ERROR", f"KeyError: '{k}'") for n, k in enumerate(keys))
    assert "'segmentation_id' (5 times" in found.summary


def test_a_harmless_exception_does_not_hide_the_next_one():
    first = (
        f"neutron_lib.exceptions.NetworkNotFound: Network {ROUTER.format(1)} could not be found."
    )
    lines = (oslo(n, "It failed", "ERROR", first, "WidgetError: no slot") for n in range(3))
    assert ["WidgetError" in each.summary for each in findings(lines, "dhcp-agent")] == [True]


@pytest.mark.parametrize(
    "text",
    [
        "No ':' or '=' found in assignment: 'password hunter2'",
        "{'Authorization': 'Basic hunter2'}",
        "[('X-Auth-Token', 'hunter2')]",
        "['--os-password', 'hunter2']",
        "auth_pass hunter2",
        "{'admin_pass': 'hunter2', 'api_key': 'hunter2'}",
        "encryption_key=hunter2",
        "<password>hunter2</password>",
    ],
)
def test_other_forms_of_a_secret_are_masked(text):
    found = findings(oslo(n, f"Widget failed: {text}") for n in range(3))
    assert found and "hunter2" not in repr(found)


@pytest.mark.parametrize("daemons", ['["neutron-*"]', "dhcp-agent, L3-agent", "neutron-l3-agent"])
def test_an_operators_daemons_as_people_write_them(own, daemons):
    own.write_text(f"{OWN}    daemons: {daemons}\n    remedy: null\n")
    (found,) = findings([oslo(0, "IPAM request refused")])
    assert (found.code, found.cure) == ("ipam-refuses", "")


def test_a_traceback_of_a_debug_line_is_no_error():
    assert findings(oslo(n, "Retrying", "DEBUG", "WidgetError: x") for n in range(9)) == []


def test_a_password_in_an_error_is_masked():
    lines = [oslo(n, "No", "ERROR", "WidgetError: amqp://me:hunter2@host/") for n in range(3)]
    (found,) = findings(lines)
    assert "amqp://me:***@host" in found.summary and "hunter2" not in repr(found)


def test_a_flood_of_different_errors_is_bounded_and_still_counted():
    words = (f"word{'x' * (n % 50)}{'y' * (n // 50)} failed" for n in range(2000))
    (found,) = findings(oslo(1, each) for each in words)
    assert "1,960 times" in found.summary


@pytest.fixture
def own(tmp_path, monkeypatch):
    monkeypatch.setenv("NEUTOP_FAILURES_DIR", str(tmp_path))
    catalogue.load.cache_clear()
    yield tmp_path / "own.yml"
    catalogue.load.cache_clear()


@pytest.mark.parametrize(
    "data",
    [
        OWN.encode(),
        OWN.replace("\n", "\r\n").encode("utf-8-sig"),
        OWN.encode("utf-16"),
        OWN.replace("severity: critical", "Severity: CRITICAL").encode(),
        OWN.replace("[IPAM request refused]", "IPAM request refused").encode(),
        OWN.partition("failures:\n")[2].encode(),
    ],
)
def test_an_operators_entry_as_people_save_it(own, data):
    own.write_bytes(data)
    (found,) = findings([oslo(0, "IPAM request refused for 7", "WARNING")])
    assert (found.code, found.severity) == ("ipam-refuses", "critical")


def test_an_operator_can_make_an_error_quiet(own):
    own.write_text(OWN.replace("critical", "ignore").replace("IPAM request refused", "Widget"))
    assert findings(unknown(n, n) for n in range(5)) == []


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("cause:", "cuase:", "line 3: cuase is not a key (did you mean cause?)"),
        ("critical", "bad", "severity must be one of"),
        ("version: 1", "version: 2", "needs a newer neutop"),
        ("    cause", "    pattern: (\n    cause", "not a regular expression"),
        ("    cause", "    pattern: (a+)+$\n    cause", "very slow"),
        ("    cause", "    pattern: (a+ ?)+ b\n    cause", "very slow"),
        ("    cause", "    daemons: l4-agent\n    cause", "no daemon is called l4-agent"),
        ("    cause", "    example: something else\n    cause", "example does not match"),
        ("    cause: our IPAM refuses\n", "", "has no cause"),
        ("    cause", "\tcause", "indent with spaces"),
    ],
)
def test_a_file_with_a_fault_is_named_and_the_others_still_work(own, old, new, message):
    own.write_text(OWN.replace(old, new))
    loaded = catalogue.load()
    assert len(loaded.entries) == len(ENTRIES)
    assert str(own) in loaded.faults[0] and message in loaded.faults[0]


@given(st.integers(0, len(OWN)), st.integers(0, 30), st.text(":-[]{}&*!|>'\"\n ,?#a1", max_size=12))
def test_a_damaged_file_is_read_or_refused(start, length, text):
    try:
        entries = catalogue.parse("a.yml", OWN[:start] + text + OWN[start + length :], check=True)
    except BadInput as fault:
        assert str(fault).startswith("a.yml")
    else:
        assert all(entry.known.code and entry.contains for entry in entries)
