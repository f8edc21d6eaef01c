"""Nodes in different time zones, open together in one process."""

import os
from contextlib import ExitStack

import pytest

from neutop.node.model.agents import LogLine, Settings
from neutop.node.model.status import Health
from neutop.node.recording.live import Recent, origin_of
from neutop.node.recording.ring import RingFile
from neutop.node.recording.writer import Writer
from neutop.node.views import named
from tests.driver import live
from tests.recordings import ORIGIN, START, recorded, replayed
from tests.sosreport import Report

NOON = 1772625600
"""2026-03-04 12:00:00 UTC."""
TABLES = "Bridge table\nOpen_vSwitch table\nPort table\nInterface table\n"


def copy_in(parent, zone, day="2026-03-04"):
    """Its log says 12:00, and its report was made at 23:00 UTC."""
    parent.mkdir()
    report = Report(parent, zone)
    report.write("/etc/timezone", zone)
    report.write("/etc/hostname", parent.name)
    report.write("sos_commands/date/date_--utc", f"{day} 23:00:00 UTC")
    report.write("sos_commands/openvswitch/ovsdb-client_-f_list_dump", TABLES)
    report.write("/var/log/neutron/l3-agent.log", f"{day} 12:00:00.000 1 ERROR a [-] {zone}\n")
    return str(report.root)


def log_line(feed):
    """Its time in seconds, and as the view shows it."""
    view = named("logs")
    (row,) = feed.engine.table(view).rows.values()
    return row.time, view.columns["time"].show(row.time, feed.node.clock)


def save(feed, path):
    with Writer(RingFile(str(path)), origin_of(feed.node)) as writer:
        writer.write(Recent(feed.engine).steps())
    return path


def test_two_copies_and_a_replay_each_use_their_own_zone(tmp_path):
    line = LogLine(1, START, "l3-agent", "ERROR", "x")
    origin = ORIGIN._replace(zone="<+0545>-5:45")
    with recorded(tmp_path / "a", [line, Settings("", "compute-7")], origin=origin):
        pass
    with ExitStack() as stack:
        tokyo, denver = (
            stack.enter_context(
                live("logs", "ovsdb", "config", root=copy_in(tmp_path / name, zone))
            )
            for name, zone in [("tokyo", "Asia/Tokyo"), ("denver", "America/Denver")]
        )
        replay = stack.enter_context(replayed(tmp_path / "a"))
        assert log_line(tokyo.feed) == (NOON - 9 * 3600, "2026-03-04 12:00:00")
        assert log_line(denver.feed) == (NOON + 7 * 3600, "12:00:00")
        assert log_line(replay) == (START, "13:45:00")
        assert tokyo.health("ovsdb").reason.endswith("written 2026-03-05 08:00:00")
        assert denver.health("ovsdb").reason.endswith("written 2026-03-04 16:00:00")
        for name, feed in ("tokyo", tokyo.feed), ("denver", denver.feed), ("compute-7", replay):
            saved = stack.enter_context(replayed(save(feed, tmp_path / f"{name}.neutop")))
            assert (saved.recording.origin.host, log_line(saved)) == (name, log_line(feed))


def test_a_recording_of_a_copy_keeps_its_offset_after_the_zone_changed_its_rule(tmp_path):
    root = copy_in(tmp_path / "mexico", "America/Mexico_City", "2021-07-04")  # In summer time.
    with live("logs", root=root) as copy, replayed(save(copy.feed, tmp_path / "a")) as saved:
        assert log_line(saved)[1] == log_line(copy.feed)[1] == "12:00:00"


@pytest.mark.parametrize(("zone", "shown"), [("Asia/Tokyo", "21:00"), ("America/Denver", "05:00")])
def test_a_named_database_file_is_dated_in_the_zone_of_the_copy(tmp_path, zone, shown):
    (dump := tmp_path / "dump").write_text(TABLES)
    os.utime(dump, (NOON, NOON))
    with live("ovsdb", root=copy_in(tmp_path / "copy", zone), ovsdb=f"file:{dump}") as copy:
        assert copy.node.get(Health, "ovsdb").reason.endswith(f"written 2026-03-04 {shown}:00")
