import gzip
import itertools
import json
import os
import shutil
import time
from datetime import datetime, timezone
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from neutop.node.common.clock import WallClock, zone_of_rule
from neutop.node.engine.tables import Engine
from neutop.node.model.status import Clock
from neutop.node.sources.logs import records
from neutop.node.sources.logs.dispatch import PREFIXES, Interpreter
from neutop.node.sources.logs.files import LogFile
from neutop.node.sources.logs.lines import Splitter
from neutop.node.sources.logs.scan import Scanner
from neutop.node.sources.logs.stamps import Calendar
from neutop.node.views import named

A, B = "a" * 32, "b" * 32
START = time.mktime((2026, 3, 4, 10, 15, 0, 0, 0, -1))
TIMED_OUT = (
    f"oslo_messaging.exceptions.MessagingTimeout: Timed out waiting for a reply to message ID {A}"
)


def line(second, message, level="INFO", context="[-] "):
    return f"2026-03-04 10:15:{second:06.3f} 41 {level} some.logger {context}{message}\n"


def read(*lines, view="rpc", now=START + 50):
    scanner, engine = Scanner(Interpreter("l2", itertools.count())), Engine()
    data = b"".join(each if isinstance(each, bytes) else each.encode() for each in lines)
    engine.apply([*scanner.scan(data), Clock(now)])
    return engine.table(named(view)).rows, scanner.skipped


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-04 10:15:02.118 41 INFO a.b [None req-1 - - - - - -] hello",
        "2026-03-04 10:15:02,118.118 41 INFO a.b [-] hello",
        "2026-03-04T10:15:02.118204551Z stdout F 2026-03-04 10:15:02.118 41 INFO a.b [-] hello",
        "Mar 04 10:15:02.118204 cmp-1 neutron-l3-agent[41]: "
        "\x1b[00;36mINFO a.b [\x1b[01;36mNone\x1b[00m] hello",
        "2026-03-04T10:15:02.118204+01:00 cmp-1 neutron-l3-agent[41]: INFO a.b [-] hello",
        json.dumps(
            {"message": "hello", "created": 1e9, "levelname": "INFO", "name": "a.b", "process": 41}
        ),
        json.dumps({"log": "2026-03-04 10:15:02.118 41 INFO a.b [-] hello\n"}),
    ],
)
def test_each_format_gives_the_same_record(text):
    assert records.parse(text)[1:7] == (41, "INFO", "a.b", "hello", False, "")
    rows, skipped = read(text.replace("INFO", "WARNING") + "\n", view="logs")
    assert ([row.text for row in rows.values()], skipped) == (["hello"], 0)


def test_a_timeout_is_one_call_however_many_tracebacks_name_it():
    rows, _ = read(
        line(
            4,
            f"Timeout in RPC method trunk.update_subport_bindings. Waiting: {TIMED_OUT}",
            "ERROR",
        ),
        line(5, f"Got messaging error: {TIMED_OUT}", "ERROR"),
        line(5, TIMED_OUT, "ERROR", context=""),
        line(22, f"No calling threads waiting for msg_id : {A}"),
    )
    (call,) = rows.values()
    assert (call.method, call.outcome, call.late) == ("update_subport_bindings", "timeout", True)
    assert call.seconds is None  # At INFO, the log does not say when it began.


def test_older_releases_name_the_id_only_in_the_traceback():
    rows, _ = read(
        line(4, "Failed reporting state!", "ERROR"),
        line(4, "Traceback (most recent call last):", "ERROR", context=""),
        line(4, TIMED_OUT, "ERROR", context=""),
    )
    assert rows[A].method == "report_state"


def test_debug_lines_give_pending_and_replied_calls():
    lines = (
        line(1, "Calling RPC method sync_routers on target q-l3-plugin", "DEBUG"),
        line(1, f"Expecting reply to msg {A} in queue reply_1", "DEBUG"),
        line(1, f"CALL msg_id: {A} exchange 'neutron' topic 't'", "DEBUG"),
        line(2, "Calling RPC method a_cast on target t", "DEBUG"),
        line(2, "CAST unique_id: 1 FANOUT topic 't'", "DEBUG"),
        line(3, f"CALL msg_id: {B} exchange 'neutron' topic 't'", "DEBUG"),
        line(3.5, f"received reply msg_id: {A}", "DEBUG"),
        line(9, f"received reply msg_id: {B}", "DEBUG"),
        line(9, "Call monitor heartbeat received; renewing timeout timer", "DEBUG"),
    )
    rows, _ = read(*lines)
    assert rows[A][1:4] == ("sync_routers", "replied", 2.5)
    assert rows[B][1:4] == (None, "pending", 47)
    assert read(*lines, now=START + 9000)[0][B].outcome == "unknown"
    assert read(*lines, line(20, "Logging enabled!"))[0][B].outcome == "unknown"


def test_a_raised_timeout_applies_until_the_agent_restarts():
    raised = line(1, "Increasing timeout for trunk.bind calls to 120 seconds. Restart", "WARNING")
    call = (
        line(3, "Calling RPC method bind on target t"),
        line(3, f"Expecting reply to msg {A} in q"),
    )
    assert read(raised, *call)[0][A].timeout == 120
    assert read(raised, line(2, "Logging enabled!"), *call)[0][A].timeout == 60


def test_loop_times():
    done = "Agent rpc_loop - iteration:7 completed. Processed ports statistics: {}. Elapsed:2.500"
    rows, _ = read(
        line(1, "Agent rpc_loop - iteration:7 started"),
        line(3.5, done),
        line(10, "Agent rpc_loop - iteration:8 started"),
        view="agent-loops",
    )
    assert (rows["l2"].loops, rows["l2"].last, rows["l2"].unfinished) == (1, 2.5, 40)


def test_invalid_and_truncated_lines_are_skipped_and_counted():
    rows, skipped = read(
        b"\x89PNG\xff\xfe\x01 ERROR\n",
        line(1, f"No calling threads waiting for msg_id : {A[:9]}"),
        "2026-03-04 10:1\n",
        b"\0" * 99 + line(2, f"No calling threads waiting for msg_id : {B}").encode(),
    )
    assert (list(rows), skipped) == ([B], 4)


def test_a_line_with_invalid_utf8_is_still_read():
    text = (
        line(2, f"No calling threads waiting for msg_id : {A}")
        .encode()
        .replace(b"[-]", b"[\xff\xe9]")
    )
    assert read(text)[0][A].late


def test_log_text_is_kept_without_its_passwords():
    rows, _ = read(line(1, "cannot reach rabbit://guest:hunter2@mq/", "ERROR"), view="logs")
    assert rows[0].text == "cannot reach rabbit://guest:***@mq/"


@given(
    st.binary(max_size=60),
    st.integers(0, 150),
    st.sampled_from(["", "{", "Mar 04 ", "2026-13-45 "]),
)
def test_the_line_after_a_damaged_line_is_read(junk, cut, prefix):
    damaged = (
        prefix.encode() + line(1, f"Timeout: {TIMED_OUT}", "ERROR").encode()[:cut] + junk + b"\n"
    )
    assert B in read(damaged, line(2, f"No calling threads waiting for msg_id : {B}"))[0]


_SAMPLE = Path(__file__).parents[1] / "samples/openvswitch-agent-debug.log.gz"
_REAL = gzip.decompress(_SAMPLE.read_bytes()).splitlines()[:3000]
_LINE_STARTS = (
    b"2026-03-04 10:15:02.118 41 INFO a.b [-] ",
    b"2026-03-04 10:15:02.118 41 ERROR a.b [-] ",
    b"2026-03-04T10:15:02.118Z|00001|bridge|WARN|",
    b"2026-03-04T10:15:02.1+01:00 stdout P ",
    b"Feb 29 10:15:02 cmp-1 agent[41]: WARNING a.b [-] ",
    b'{"created": 1e9, "levelname": "ERROR", "name": "a", "message": "',
)
_PIECES = st.binary(max_size=6) | st.sampled_from(
    [b"9" * 5000, b"1.2.3", b"nan", b"-1", b" ", b"'", b'"}', b"[", b"\\ud800", "²".encode(), b"\r"]
)


@given(
    st.sampled_from(_REAL)
    | st.builds(
        bytes.__add__, st.sampled_from(_LINE_STARTS), st.sampled_from(PREFIXES).map(str.encode)
    ),
    st.lists(st.tuples(st.integers(0, 400), _PIECES), max_size=4),
)
def test_a_corrupted_line_of_any_kind_breaks_no_view(text, edits):
    for at, piece in edits:
        text = text[:at] + piece + text[at + 1 :]
    after = line(2, f"No calling threads waiting for msg_id : {B}")
    scanner, engine = Scanner(Interpreter("l2", itertools.count())), Engine()
    engine.apply([*scanner.scan(text + b"\n" + after.encode()), Clock(START + 50)])
    views = "logs", "boots", "agent-loops", "rpc"
    tables = {name: engine.table(named(name)).rows for name in views}
    assert B in tables["rpc"]


@given(st.lists(st.binary(max_size=9), max_size=9))
def test_lines_are_complete_however_they_were_read(pieces):
    splitter = Splitter()
    blocks = [block for piece in pieces for block in splitter.feed(piece.replace(b"\0", b"\n"))]
    assert b"".join([*blocks, splitter.partial]) == b"".join(pieces).replace(b"\0", b"\n")
    assert all(block.endswith(b"\n") for block in blocks)


def test_the_repeated_hour_at_the_end_of_summer_time_is_read_in_order():
    change = 1792890000  # 2026-10-25 01:00 UTC, when 03:00 became 02:00.
    zone = zone_of_rule("CET-1CEST,M3.5.0,M10.5.0/3")
    later = Calendar(WallClock(lambda: change + 86400, zone))
    then = Calendar(WallClock(lambda: change + 600, zone))
    read = [later.local(f"2026-10-25 {m}") for m in ("02:10", "02:59", "02:00", "02:59", "03:00")]
    just_written = then.local("2026-10-25 02:10")
    assert [(moment - change) // 60 for moment in read] == [-50, -1, 0, 59, 60]
    assert just_written == change + 600


@pytest.mark.parametrize(
    ("now", "minute", "expected"),
    [
        ("2029-01-10 00:00", "Feb 29 10:15", "2028-02-29 10:15"),
        ("2027-01-01 00:10", "Dec 31 23:59", "2026-12-31 23:59"),
        ("2027-03-05 00:00", "Mar  4 10:15", "2027-03-04 10:15"),
    ],
)
def test_a_syslog_line_gets_the_latest_year_that_is_not_in_the_future(now, minute, expected):
    now, expected = (datetime.fromisoformat(f"{t}+00:00").timestamp() for t in (now, expected))
    assert Calendar(WallClock(lambda: now, timezone.utc)).yearless(minute) == expected


@pytest.mark.parametrize("stamp", ["10:15:02Z", "11:15:02+01:00", "06:45:02-0330"])
def test_a_stated_offset_is_used(stamp):
    assert records.parse(f"2026-03-04T{stamp} cmp-1 l3[41]: INFO a [-] b").time == 1772619302


def new_words(log):
    return b"".join(log.blocks()).decode().split()


@pytest.fixture
def followed(tmp_path):
    path = tmp_path / "agent.log"
    with open(path, "a", buffering=1) as writer:
        writer.write("one\n")
        log = LogFile(str(path))
        assert new_words(log) == ["one"]
        yield path, writer, log
        log.close()


def test_half_a_line_waits_for_the_rest(followed):
    _, writer, log = followed
    print("tw", end="", file=writer, flush=True)
    assert new_words(log) == []
    writer.write("o\n")
    assert new_words(log) == ["two"]


def test_rotation_by_rename_loses_nothing(followed):
    path, writer, log = followed
    path.rename(f"{path}.1")
    path.touch()
    assert new_words(log) == []
    writer.write("two\n")
    path.write_text("three\n")
    assert new_words(log) == ["two", "three"]


def test_rotation_by_copytruncate_loses_nothing(followed):
    path, writer, log = followed
    writer.write("two\n")
    shutil.copy(path, f"{path}.1")
    os.truncate(path, 0)
    writer.write("three-which-is-longer-than-all-before\n")
    assert new_words(log) == ["two", "three-which-is-longer-than-all-before"]


def test_a_truncated_gzip_gives_what_it_has(tmp_path):
    packed = gzip.compress("".join(f"line{n}\n" for n in range(20_000)).encode())
    (tmp_path / "a.gz").write_bytes(packed[: len(packed) // 2])
    log = LogFile(str(tmp_path / "a.gz"))
    lines = new_words(log)
    log.close()
    assert lines == [f"line{n}" for n in range(len(lines))]
    assert (len(lines) > 5000, log.damaged) == (True, 1)
