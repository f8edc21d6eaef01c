"""What goes into a recording comes out again, at every moment and however the file ends."""

import os
import random
import time
from datetime import timezone

import pytest

from neutop.node.common.clock import HOST_CLOCK, WallClock, zone_of_rule
from neutop.node.common.errors import BadInput
from neutop.node.engine.tables import Engine
from neutop.node.model import KEPT, Delete
from neutop.node.model.agents import LogLine
from neutop.node.model.cloud import Router
from neutop.node.model.status import Clock, Finding, Sample
from neutop.node.model.switch import Port
from neutop.node.recording import live, moments, writer, zone
from neutop.node.recording.ring import RingFile
from neutop.node.redact.recordings import copy
from tests.recordings import ORIGIN, START, facts_of, recorded, replayed, tables_of, whole_text
from tests.unit.test_engine import random_fact

UTC = WallClock(zone=timezone.utc)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.neutop"


@pytest.fixture
def short_segments(monkeypatch):
    monkeypatch.setattr(writer, "_LEAST_BETWEEN_FRAMES", 150)


def random_changes(rng, second):
    facts = [random_fact(rng, with_ovn=True) for _ in range(rng.choice([0, 1, 2, 9]))]
    changes = [Delete(type(each), each.key) if rng.random() < 0.2 else each for each in facts]
    return [*changes, Sample(START + second, (("ports", second),))]


def noise(rng, second):
    return Port(f"tap{second % 20}", "br-int", error=rng.randbytes(100).hex())


@pytest.mark.parametrize("seed", range(2))
def test_every_moment_equals_what_was_live_in_any_order_of_seeks(path, short_segments, seed):
    rng, then = random.Random(seed), {}
    with recorded(path) as step:
        for second in range(1, 200):
            engine = step(second, *random_changes(rng, second))
            then[second] = facts_of(engine.node), tables_of(engine)
    assert path.read_bytes().count(b"SEGM") > 5
    with replayed(path) as replay:
        for second in [*range(1, 200, 2), *rng.sample(range(1, 200), 40)]:
            replay.seek(START + second + 0.5)
            assert tables_of(replay.engine) == then[second][1], second
            if second % 3 == 0:  # Otherwise some kinds stay unloaded.
                assert facts_of(replay.node) == then[second][0], second


def test_the_last_minutes_are_rebuilt_from_the_present(path):
    rng, engine, then = random.Random(1), Engine(), {}
    recent = live.Recent(engine)
    for second in range(0, 1200, 4):
        engine.apply([*random_changes(rng, second), Clock(START + second)])
        then[second] = facts_of(engine.node), list(engine.node.all(Sample))
    steps = recent.steps()
    engine.apply([Port("too-late", "br-int")])
    with writer.Writer(RingFile(str(path)), ORIGIN) as out:
        out.write(steps)
    with replayed(path) as replay:
        assert 900 <= replay.recording.end - replay.recording.start <= 904
        for second in range(296, 1200, 12):
            replay.seek(START + second)
            assert (facts_of(replay.node), list(replay.node.all(Sample))) == then[second]


def test_a_flood_shortens_the_last_minutes_and_does_not_fill_memory(monkeypatch):
    monkeypatch.setattr(live, "_MOST_RECENT", 1000)
    engine = Engine()
    recent = live.Recent(engine)
    for second in range(100):
        engine.apply([Clock(START + second), *(Port(f"p{n}", "b", tag=second) for n in range(50))])
    first, *later = recent.steps()
    assert len(later) == 9
    assert {each.tag for each in first if isinstance(each, Port)} == {90}


def test_the_ring_never_exceeds_its_size_and_keeps_the_newest(path):
    rng, sizes = random.Random(1), []
    with recorded(path, limit=40_000) as step:
        for second in range(1, 1200):
            engine = step(second, noise(rng, second))
            sizes.append(path.stat().st_size)
    assert min(sizes[600:]) > 20_000 and max(sizes) <= 40_000
    assert os.listdir(path.parent) == [path.name]
    assert path.stat().st_mode & 0o777 == 0o600
    with replayed(path) as replay:
        assert facts_of(replay.node) == facts_of(engine.node)
        assert START + 900 < replay.recording.start < START + 1150
        replay.seek(0)
        assert len(replay.node.all(Port)) == 20


@pytest.mark.parametrize("padding", [b"", bytes(4096)])
def test_a_file_truncated_at_any_byte_opens_up_to_its_last_complete_record(
    path, short_segments, padding
):
    rng, cut, states, files = random.Random(1), path.with_name("cut"), {}, {}
    with recorded(path) as step:
        for second in range(1, 70):
            states[START + second] = facts_of(step(second, noise(rng, second)).node)
            files[second] = path.read_bytes()
    for second in range(2, 70):
        content, before = files[second], len(files[second - 1])
        for length in {before, before + 3, before + 40, len(content) - 5}:
            cut.write_bytes(content[:length] + padding * (content.count(b"SEGM", before) == 0))
            with replayed(cut) as replay:
                assert not replay.recording.is_whole
                assert replay.node.now >= START + second - 1
                assert facts_of(replay.node) == states[replay.node.now]
    cut.write_bytes(path.read_bytes()[: len(files[40]) + 9])  # A copy of the finished file.
    with replayed(cut) as replay:
        assert (replay.node.now, "is incomplete" in replay.describe()) == (START + 40, True)


def test_a_clock_that_is_set_back_loses_no_moment(path):
    with recorded(path) as step:
        for tag, second in enumerate([10, 20, -3600, -3590, -3580]):
            step(second, Port("tap1", "br-int", tag=tag))
    with replayed(path, "start+30") as replay:
        assert (replay.node.now, replay.node.get(Port, "tap1").tag) == (START - 3590, 3)


def test_history_that_expired_is_removed_from_the_replay_too(path):
    with recorded(path) as step:
        engine = step(1, *(LogLine(n, n, "l2", "ERROR", "x") for n in range(KEPT[LogLine] + 900)))
    with replayed(path) as replay:
        assert replay.node.all(LogLine) == engine.node.all(LogLine)


def test_names_that_are_not_utf8_survive(path):
    odd = Port("tap\udcff\n\x1b[31m", "br-int")
    with recorded(path, [odd]) as step:
        step(1, odd._replace(name="é\udc80"))
    with replayed(path) as replay:
        assert list(replay.node.all(Port)) == [odd.name, "é\udc80"]


def test_jumps_go_to_where_a_finding_appears_or_becomes_serious(path, short_segments):
    def finding(code, severity, summary=""):
        return Finding(code, severity, "x", summary, START)

    plan = {
        30: finding("a", "critical"),
        31: finding("a", "critical", "the same, in other words"),
        90: finding("b", "info"),
        250: finding("b", "warning"),
    }
    with recorded(path) as step:
        for second in range(1, 300):
            step(second, *([plan[second]] if second in plan else []))
    with replayed(path) as replay:
        found = replay.recording.finding
        assert found(START, forward=True) == (START + 30, ("a", "x"))
        assert found(START + 30, forward=True) == (START + 250, ("b", "x"))
        assert found(START + 250, forward=True) is None
        assert found(START + 250, forward=False)[0] == START + 30


def test_a_copy_equals_its_original_from_the_chosen_moment(path, short_segments):
    rng, other = random.Random(3), path.with_name("copy")
    with recorded(path) as step:
        for second in range(1, 120):
            step(second, *random_changes(rng, second))
    with replayed(path) as original:
        copy(original.recording, RingFile(str(other)), START + 40, redact=False)
        with replayed(other) as copied:
            assert (copied.recording.start, copied.recording.end) == (START + 40, START + 119)
            for second in range(40, 120):
                original.seek(START + second)
                copied.seek(START + second)
                assert facts_of(copied.node) == facts_of(original.node)


def test_a_redacted_copy_hides_a_name_that_was_logged_before_it_was_known(path):
    other = path.with_name("copy")
    with recorded(path) as step:
        step(1, LogLine(1, START, "l3-agent", "ERROR", "payroll at 10.9.8.7 on compute-7 is slow"))
        step(2, Router("r1", "payroll"))
    with replayed(path) as original:
        copy(original.recording, RingFile(str(other)), START, redact=True)
    for private in "payroll", "10.9.8.7", "compute-7":
        assert private in whole_text(path) and private not in whole_text(other)
    with replayed(other) as replay:
        (router,) = replay.node.all(Router).values()
        assert replay.node.get(LogLine, 1).text.startswith(f"{router.name} at ")
        assert replay.recording.origin.redacted


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        *[("start", 0), (" END ", 90_000), ("+90", 90), ("90", 90), ("start + 1h30m", 5400)],
        *[("end-5m", 89_700), ("-1.5s", 89_998.5), ("1800000060.25", 60.25), ("@1800000060", 60)],
        *[("8:30", 88_200), ("23:00:01", 54_001), ("2027-01-15 08:30", 1800)],
        *[("2027-01-15T10:00:05.5+02:00", 5.5), ("2027-01-15 08:00:07,250Z", 7.25)],
        *[("2027-01-15 08:01 UTC", 60), ("2027-01-15 10:01 +0200", 60)],
    ],
)
def test_a_time_as_people_type_it(text, seconds):
    assert moments.moment(text, START, START + 90_000, UTC) == START + seconds


@pytest.mark.parametrize("text", ["", "noon", "25:00", "2027-13-01 08:00", "nan", "1e9", "9" * 99])
def test_text_that_is_not_a_time_is_refused(text):
    with pytest.raises(BadInput, match="is not a time; give one like"):
        moments.moment(text, START, START + 60, UTC)


@pytest.mark.parametrize("text", ["07:59", "end-2m", "2026-01-01 08:00"])
def test_a_time_outside_the_recording_is_refused_with_its_range(text):
    with pytest.raises(BadInput, match="2027-01-15 08:00:00 to 2027-01-15 08:01:00"):
        moments.moment(text, START, START + 60, UTC)


@pytest.mark.parametrize("name", ["Europe/Berlin", "Asia/Kathmandu", "<-03>3", "No/Such", ""])
def test_a_zones_rule_gives_the_same_local_times_as_the_zone(name):
    seasons = time.time(), time.time() + 182 * 86400
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", name)
        time.tzset()
        expected = [time.strftime("%F %T", time.localtime(each)) for each in seasons]
        rule = zone.rule_of(HOST_CLOCK)
    time.tzset()
    assert zone.is_rule(rule)
    assert [WallClock(zone=zone_of_rule(rule)).show_dated(each) for each in seasons] == expected
