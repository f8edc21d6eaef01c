"""Past a limit, an answer is still whole, or it says that it is not."""

import gzip
import json
import lzma
import os
import re
import shutil
import time
from pathlib import Path

import pytest

from neutop.console.context import Context
from neutop.node.common.options import Options
from neutop.node.queries import why
from neutop.node.sources import discover
from tests import loads
from tests.loads import id_of
from tests.system import neutop, show, wait_for
from tests.unit.test_metrics import values_of

BOOTS = 9000
"""Each has five marks, and 40,000 are kept."""


@pytest.fixture(scope="module")
def many_boots(tmp_path_factory):
    return loads.boots(tmp_path_factory.mktemp("boots"), BOOTS + 1000)


@pytest.fixture(scope="module")
def long_log(tmp_path_factory):
    """A log is read while the other sources start, and --timeout counts only from then. About
    10,000 boots can be read in that time."""
    return loads.boots(tmp_path_factory.mktemp("long"), 50_000)


@pytest.fixture
def usual_logs():
    directory = Path("/var/log/neutron")
    directory.mkdir(exist_ok=True)
    yield directory
    shutil.rmtree(directory)
    Path("/var/log/openvswitch/ovs-vswitchd.log").unlink(missing_ok=True)


def envelope(*arguments, **options):
    return json.loads(neutop(*arguments, "--json", **options).stdout)


@pytest.mark.parametrize("word", [id_of(0), loads.ip(1)], ids=["id", "address"])
def test_why_finds_a_boot_that_history_has_dropped(many_boots, word):
    answer = envelope("why", word, "--log", many_boots)
    assert [(row["cause"], row["seconds"]) for row in answer["rows"]] == [("fine", 2)]
    assert answer["incomplete"] == []


def test_the_table_of_boots_says_that_it_has_only_the_newest(many_boots):
    done = neutop("show", "boots", "--json", "--log", many_boots)
    (reason,) = json.loads(done.stdout)["incomplete"]
    assert reason.startswith("only about 40,000 steps of boots are kept, so some up to")
    assert f"neutop: incomplete, because {reason}" in done.stderr


def test_why_finds_a_port_although_the_log_was_not_read_in_time(long_log):
    with Context(discover(Options(logs=(str(long_log),)))).feed(why.SOURCES, once=True) as feed:
        assert "logs" in feed.settle(0)
        (answer,) = why.ask(feed, id_of(49_000), None, 120)
        assert answer.verdict.text == "It came up in 2.0 s, which is not slow."
        assert "logs has not finished answering; --timeout waits longer" in why.incomplete(
            feed.node
        )


@pytest.mark.parametrize("unread", ["ovs-vswitchd.log", "openvswitch-agent.log"])
def test_a_boot_is_not_judged_by_the_part_that_a_late_search_found(tmp_path, unread):
    (loads.boots(tmp_path, 30) / unread).unlink()
    with Context(discover(Options(logs=(str(tmp_path),)))).feed(why.SOURCES, once=True) as feed:
        feed.settle(60)
        feed.search_logs([id_of(0)], -1)
        (answer,) = why.ask(feed, id_of(0), None, -1)
    assert answer.verdict.cause == "undecided" and "--timeout" in answer.verdict.missing


def test_why_searches_rotated_logs_of_any_age(usual_logs, tmp_path):
    old = time.time() - 20 * 86400
    made = loads.boots(tmp_path, 3, end=old)
    Path("/var/log/openvswitch").mkdir(exist_ok=True)
    copies = []
    for name, place in ("openvswitch-agent", usual_logs), ("ovs-vswitchd", "/var/log/openvswitch"):
        Path(place, f"{name}.log").touch()
        copies.append(Path(place, f"{name}.log.9.gz"))
        copies[-1].write_bytes(gzip.compress((made / f"{name}.log").read_bytes()))
        os.utime(copies[-1], (old, old))
    try:
        assert show("boots") == []
        assert envelope("why", id_of("vm 1"))["rows"][0]["port_id"] == id_of(1)
        assert "is here or in the logs" in neutop("why", id_of(3), expect=2).stderr
    finally:
        copies[-1].unlink()


@pytest.mark.parametrize(
    ("name", "pack", "said"),
    [
        ("1.gz", lambda data: gzip.compress(data)[:60], "is damaged"),
        ("1.xz", lzma.compress, "only gzip is supported"),
    ],
    ids=["cut", "xz"],
)
def test_a_port_may_exist_if_a_rotated_log_cannot_be_read(usual_logs, tmp_path, name, pack, said):
    data = (loads.boots(tmp_path, 3) / "openvswitch-agent.log").read_bytes()
    (usual_logs / "openvswitch-agent.log").touch()
    (usual_logs / f"openvswitch-agent.log.{name}").write_bytes(pack(data))
    for logs in (), ("--log", usual_logs):
        assert said in neutop("why", id_of(2), *logs, expect=3).stderr
        assert said in neutop("show", "boots", *logs).stderr


def test_a_port_may_exist_if_the_named_directory_has_no_log(tmp_path):
    loads.boots(tmp_path / "inner", 1)
    assert "has no *.log* file" in neutop("why", id_of(0), "--log", tmp_path, expect=3).stderr


def test_metrics_say_that_boots_were_dropped_before_they_were_counted(many_boots):
    values = values_of(neutop("metrics", "--once", "--log", many_boots).stdout)
    assert values["neutop_boot_duration_seconds_count"] < BOOTS
    assert values['neutop_source_incomplete{source="logs"}'] == 1


def test_every_timeout_is_counted_although_not_every_call_is_kept(tmp_path):
    log = "--log", loads.timeouts(tmp_path / "l3-agent.log", 24_000)
    (finding,) = show("findings", "--filter", "code=rpc-timeout", *log)
    assert finding["summary"].startswith("24,000 timeouts")
    assert [row["timeouts"] for row in show("rpc-methods", *log)] == [12_000, 12_000]
    values = values_of(neutop("metrics", "--once", *log).stdout)
    assert values["neutop_rpc_timeouts_total"] == 24_000


def test_a_textfile_loses_no_count_when_a_run_times_out(long_log, tmp_path):
    logs = "--log", long_log, "--log", loads.timeouts(tmp_path / "l3-agent.log", 40)

    def run(*more):
        neutop("metrics", "--once", "--textfile", tmp_path / "n.prom", *more)
        return values_of((tmp_path / "n.prom").read_text())

    def first_run_times_out():
        """It does not, if it waits to decide on a finding and the log ends meanwhile."""
        (tmp_path / "n.prom").unlink(missing_ok=True)
        return run(*late)['neutop_source_incomplete{source="logs"}'] == 1

    late = "--timeout", "0.01", *logs
    wait_for(first_run_times_out, 60)
    assert run(*logs[2:])["neutop_rpc_timeouts_total"] == 40
    assert run(*late)["neutop_rpc_timeouts_total"] == 40
    assert run(*logs[2:])["neutop_rpc_timeouts_total"] == 40


def test_too_few_open_files_to_start_is_one_line():
    done = neutop("show", "findings", prefix=["prlimit", "--nofile=16:16"], expect=3)
    assert done.stderr.splitlines() == [
        "neutop: the limit of open files is too low; raise it with `ulimit -n 1024`"
    ]


@pytest.fixture
def routers():
    names = loads.namespaces(range(40), 2)
    yield names
    loads.remove_namespaces(names)


def test_a_low_limit_of_open_files_is_raised_or_each_lost_namespace_is_named(routers):
    soft = envelope("show", "arp", "--filter", "qr-1", prefix=["prlimit", "--nofile=32:4096"])
    assert (len(soft["rows"]), soft["incomplete"]) == (80, [])
    hard = {"prefix": ["prlimit", "--nofile=90:90"]}
    answer = envelope("show", "arp", "--filter", "qr-1", **hard)
    lost = set(routers) - {row["namespace"] for row in answer["rows"]}
    assert lost and answer["incomplete"][0].startswith(f"{len(lost)} namespaces could not be read")
    assert {row["name"] for row in show("namespaces", "--filter", "ulimit", **hard)} == lost


def test_why_enters_no_namespace_that_has_nothing_to_do_with_the_port(routers, tmp_path):
    neutop("why", id_of(0), "--log", loads.boots(tmp_path, 1), "--debug-log", tmp_path / "debug")
    entered = re.findall(r"found the namespace (\S+)", (tmp_path / "debug").read_text())
    assert entered and not set(entered) & set(routers)


@pytest.mark.parametrize(("hours", "rule"), [(9, "UTC-9:00"), (-3.5, "UTC+3:30")])
def test_logs_in_another_zone_are_named_as_such_with_the_setting_that_helps(tmp_path, hours, rule):
    logs = "--log", loads.boots(tmp_path, 3, offset=hours * 3600, end=time.time() - 86400)
    in_utc = {"env": os.environ | {"TZ": "UTC"}}
    (row,) = envelope("why", id_of(1), *logs, expect=1, **in_utc)["rows"]
    assert (row["cause"], row["seconds"]) == ("log-zones", None) and f"TZ={rule}" in row["cure"]
    assert show("findings", "--filter", "code=log-zones", *logs, **in_utc)
    assert (
        envelope("why", id_of(1), *logs, env=os.environ | {"TZ": rule})["rows"][0]["seconds"] == 2
    )


@pytest.mark.parametrize(
    ("extra", "said"),
    [
        ("DeprecationWarning: eventlet is deprecated\nusage: a banner\n", False),
        (f"a line that lost its start: Port {id_of(7)} updated\n", True),
    ],
)
def test_skipped_lines_are_mentioned_only_if_they_could_matter(tmp_path, extra, said):
    with open(loads.boots(tmp_path, 2) / "openvswitch-agent.log", "a") as log:
        log.write(extra)
    assert ("log line" in neutop("show", "boots", "--log", tmp_path).stderr) == said


def test_a_log_in_an_unknown_format_is_mentioned(tmp_path):
    (tmp_path / "a.log").write_text("03/04/2026 one\n03/04/2026 two\n")
    assert "2 log lines could not be read" in neutop("show", "boots", "--log", tmp_path).stderr


def test_a_report_says_what_it_lacks(many_boots):
    page = neutop("report", "--markdown", "--log", many_boots).stdout
    assert "Incomplete, because only about 40,000 steps of boots are kept" in page
