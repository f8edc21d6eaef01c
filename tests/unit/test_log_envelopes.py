"""Who wrote a log line, when, and where it can be read again."""

import json
from datetime import timedelta, timezone

import pytest

from neutop.node.clients import names
from neutop.node.clients.journald import JournalEntry
from neutop.node.common.clock import WallClock
from neutop.node.model.agents import LogLine
from neutop.node.sources.logs import files, lines, records
from neutop.node.sources.logs.errors import ErrorReader
from neutop.node.sources.logs.scan import Scanner, Scanners

TEN = 1772618400  # 2026-03-04 10:00 UTC.
PARIS = WallClock(lambda: TEN + 900, timezone(timedelta(hours=1)))
OSLO = "2026-03-04 10:00:00.250 7 WARNING a.b [req-aa req-bb - - - - - -] hello"
OVS = "2026-03-04T10:00:00.250Z|00100|timeval|WARN|hello"


def logged(text):
    scanners = Scanners(PARIS)
    changes = scanners["mixed"].scan(text.encode() + b"\n")
    assert scanners.skipped == 0
    return [(c.origin, c.time, c.text) for c in changes if isinstance(c, LogLine)]


@pytest.mark.parametrize(
    ("text", "origin"),
    [
        (f"Mar 04 11:00:01 cmp-1 nova_compute[900]: {OSLO}", "nova-compute"),
        (f"Mar 04 11:00:01 cmp-1 ovn_controller[900]: {OVS}", "ovn-controller"),
        (f"Mar 04 11:00:00 cmp-1 openstack-hypervisor.nova-compute[9]: {OSLO}", "nova-compute"),
        (f"Mar 04 11:00:00 cmp-1 python3[9]: {OSLO}", "mixed"),
        (f"2026-03-04T10:00:00.251Z [neutron-server] {OSLO}", "server"),
        (f"2026-03-04T10:00:01Z stdout F 2026-03-04T10:00:00.3Z [ovn-northd] {OVS}", "ovn-northd"),
        (f"2026-03-04T10:00:00.251000000Z {OSLO}", "mixed"),
        (f"2026-03-04T11:00:00.251+01:00 stderr F {OSLO}", "mixed"),
        ("2026-03-04T10:00:00.25Z stderr F 2026-03-04T10:00:00Z|1|timeval|WARN|hello", "mixed"),
        (json.dumps({"log": OSLO + "\n", "time": "2026-03-04T10:00:00.251Z"}), "mixed"),
        (f"syslog.1:Mar  4 11:00:00 cmp-1 neutron-l3-agent[9]: {OSLO}", "l3-agent"),
    ],
)
def test_an_outer_prefix_names_the_writer_and_corrects_a_containers_zone(text, origin):
    assert logged(text) == [(origin, TEN + 0.25, "hello")]


@pytest.mark.parametrize(
    "prefix",
    [
        "neutron-l3-agent.log.1 ",
        "l3-agent.log:",
        "/var/log/neutron/l3-agent.log.2.gz:1234:",
        "./l3-agent.log-1234-",
        "[pod/neutron-l3-agent-default-x7k2p/neutron-l3-agent] ",
        "neutron_l3_agent  | ",
    ],
)
def test_the_prefix_of_grep_and_its_like_names_the_writer(prefix):
    assert logged(prefix + OSLO) == [("l3-agent", TEN - 3600 + 0.25, "hello")]


def test_a_line_that_was_relayed_late_keeps_its_own_time():
    assert logged(f"Mar 04 10:08:00 cmp-1 l3[9]: {OSLO}") == [("mixed", TEN - 3599.75, "hello")]


def test_other_projects_in_a_shared_log_are_not_read():
    assert logged(f"Mar 04 11:00:00 cmp-1 cinder-volume[9]: {OSLO}") == []


@pytest.mark.parametrize(
    ("label", "daemon"),
    [
        ("edpm_ovn_metadata_agent.service", "ovn-metadata-agent"),
        ("kolla-neutron_openvswitch_agent-container.service", "openvswitch-agent"),
        ("snap.openstack-hypervisor.ovn-controller.service", "ovn-controller"),
        ("snap.microovn.chassis.service", "ovn-controller"),
        ("devstack@n-cpu.service", "nova-compute"),
        ("screen-q-svc.txt", "server"),
        ("neutron_api", "server"),
        ("qemu-guest-agent", None),
    ],
)
def test_each_deployments_name_for_a_daemon_is_known(label, daemon):
    assert names.daemon_named(label) == daemon


def test_request_ids_come_from_text_json_and_the_journal():
    context = {"request_id": "req-bb", "global_request_id": "req-aa"}
    as_json = {"message": "m", "created": TEN, "levelname": "INFO", "name": "a", "context": context}
    entry = JournalEntry("nova_compute", TEN, 7, "m", "a.b", "INFO", "", "req-aa req-bb")
    for record in map(records.parse, (OSLO, json.dumps(as_json))):
        assert (record.global_request, record.request) == ("req-aa", "req-bb")
    record = records.from_journal(entry)
    assert (record.request, record.place) == ("req-bb", "journal:nova_compute")
    record = records.parse(OSLO.replace("req-aa", "None"))
    assert (record.global_request, record.request) == ("", "req-bb")


class Places(list):
    """Takes the place of the readers."""

    truncated, errors_only, errors = 0, False, ErrorReader("agent", past=False)

    def read(self, record):
        self.append((record.message, record.place))
        return []


def places_in(path, last_bytes=None):
    found, log = Places(), files.LogFile(str(path), last_bytes)
    for block in log.blocks():
        Scanner(found).scan(block, log.position)
    log.close()
    return found


@pytest.mark.parametrize("last_bytes", [None, 3000, 3001])
def test_a_record_knows_its_line(tmp_path, monkeypatch, last_bytes):
    monkeypatch.setattr(lines, "CHUNK", 500)
    path, skipped = tmp_path / "a.log", OSLO.replace("WARNING", "DEBUG")
    path.write_text("".join(f"{skipped if n % 7 else OSLO}{n}\n" for n in range(1, 100)))
    found = places_in(path, last_bytes)
    assert len(found) >= 5
    assert found == [(f"hello{n}", f"{path}:{n}") for n in range(7, 100, 7)][-len(found) :]


def test_joined_fragments_do_not_move_later_lines(tmp_path):
    path, parts = tmp_path / "0.log", (f"P {OSLO}", "P  a", "P  b", "F  c", f"F {OSLO}")
    path.write_text("".join(f"2026-03-04T10:00:00.3Z stdout {part}\n" for part in parts))
    assert places_in(path) == [("hello a b c", f"{path}:4"), ("hello", f"{path}:5")]


def test_far_into_a_large_file_no_line_number_is_guessed(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_MOST_COUNTED", 100)
    path = tmp_path / "a.log"
    path.write_text(f"{OSLO}\n" * 10)
    assert places_in(path, 100) == [("hello", str(path))]
