"""Recording a busy node, and opening and seeking in a day of it.

The node is a real ovsdb-server, a real namespace and a day's log that is still being written. There
is no broker and no API. The day's recording is made by the real log reader, engine and writer on a
simulated clock.
"""

import gc
import itertools
import os
import random
import statistics
import tempfile
import time
from pathlib import Path

from neutop.console.context import Context
from neutop.node import views
from neutop.node.clients.discovery import Discovery
from neutop.node.common.clock import HOST_CLOCK
from neutop.node.common.options import Options
from neutop.node.engine.tables import Engine
from neutop.node.model import Delete
from neutop.node.model.kernel import Link, Namespace, Neighbour
from neutop.node.model.status import Clock, Health, Sample
from neutop.node.model.switch import Bridge, Port
from neutop.node.recording import layout, live, zone
from neutop.node.recording.replay import Replay
from neutop.node.recording.ring import RingFile
from neutop.node.recording.writer import Writer
from neutop.node.sources.logs.dispatch import Interpreter
from neutop.node.sources.logs.scan import Scanner
from neutop.node.sources.ovsdb.marks import marks_between
from neutop.node.views.overview import sample
from tests.bench import busy
from tests.bench.measure import medians, process, report, timed
from tests.bench.watched import cpu_seconds
from tests.recordings import recording, replayed
from tests.switch import Switch
from tests.system import NEUTOP, neutop, sh, show, wait_for

DAY, WATCHED = 86400, 40
LOG = Path("/var/log/neutron/openvswitch-agent.log")
PATIENT = "--timeout", "120"
FIRST_PORT = DAY // busy.BOOT_EVERY


def entries(pairs):
    return [Neighbour("bench", "eth0", ip, mac, "PERMANENT") for ip, mac in pairs]


def simulate_day(path):
    """Writes the log too. Returns the CPU seconds that went into key frames."""
    engine, scanner = Engine(), Scanner(Interpreter("openvswitch-agent", itertools.count()))
    began, in_frames = time.time() - DAY, 0.0
    engine.apply([Health(name, "live", began) for name in ("ovsdb", "netlink", "logs")])
    engine.apply([Clock(began), Bridge("br-int", ""), Namespace("bench"), Link("bench", "eth0")])
    engine.apply(map(busy.port, range(busy.PORTS)))
    engine.apply(entries(map(busy.neighbour, range(busy.NEIGHBOURS))))
    measures = sample(engine.node).values
    origin = layout.Origin("bench", zone.rule_of(HOST_CLOCK))
    with Writer(RingFile(str(path)), origin) as writer, open(LOG, "wb") as log:
        live.follow(engine, writer)
        for second in range(DAY):
            now = began + second + random.random() / 100
            log.write(text := busy.log(second, now))
            changes = [*scanner.scan(text), *entries(busy.neighbours(second)), Clock(now)]
            if (n := busy.booting(second)) is not None:
                new, old = busy.port(n), busy.port(n - busy.PORTS)
                changes += [new, Delete(Port, old.name), Sample(now, measures)]
                changes += marks_between(None, new, now - 1) + marks_between(old, None, now)
            segments, before = len(writer.file.starts), time.process_time()
            engine.apply(changes)
            writer.flush()
            in_frames += (time.process_time() - before) * (len(writer.file.starts) > segments)
    return in_frames


class BusyNode:
    """Where the simulated day ends."""

    def __init__(self):
        self.switch = Switch("/run/openvswitch").start()
        self.switch.vsctl("init -- add-br br-int")
        self.switch.add_vm_ports("br-int", range(FIRST_PORT, FIRST_PORT + busy.PORTS))
        sh("ip netns add bench")
        sh("ip -n bench link add eth0 up type veth peer name peer0")
        self.write(map(busy.neighbour, range(busy.NEIGHBOURS)))
        listed = self.switch.vsctl("-f csv --no-headings --columns=name,_uuid list Port")
        self.rows = dict(line.replace('"', "").split(",") for line in listed.splitlines())

    def write(self, pairs):
        lines = [f"neigh replace {ip} lladdr {mac} dev eth0 nud permanent\n" for ip, mac in pairs]
        sh("ip -n bench -batch -", stdin="".join(lines))

    def work(self, seconds):
        began = time.monotonic()
        for second in range(DAY, DAY + seconds):
            if (n := busy.booting(second)) is not None:
                self.switch.add_vm_ports("br-int", [n])
                gone = ["ports", "delete", ["uuid", self.rows[busy.port(n - busy.PORTS).name]]]
                self.switch.transact(
                    {"op": "mutate", "table": "Bridge", "where": [], "mutations": [gone]}
                )
            self.write(busy.neighbours(second))
            with open(LOG, "ab") as log:
                log.write(busy.log(second, time.time()))
            time.sleep(max(began + second - DAY + 1 - time.monotonic(), 0))


def has_loaded(path):
    with replayed(path) as replay:
        return all(map(replay.node.live, ("ovsdb", "netlink", "logs", "history")))


def cost_of_recording(node, path, in_frames, day):
    with recording(path) as recorder:
        wait_for(lambda: has_loaded(path), 300, every=2)
        time.sleep(6)  # Until the rules have been over all of it once.
        before = cpu_seconds(recorder.pid)
        seconds = timed(lambda: node.work(WATCHED))
        share = (cpu_seconds(recorder.pid) - before) / seconds
    last = busy.port(busy.booting(DAY + WATCHED - busy.BOOT_EVERY)).name
    assert len(show("ports", "--replay", path, "--filter", last)) == 1
    total = share + in_frames / DAY
    print(f"neutop record: {total:.2%} of a core, {day.stat().st_size / 24e6:.1f} MB an hour")
    print(f"  {share:.2%} over {WATCHED} s, and {in_frames / DAY:.2%} for the day's key frames")
    print(f"  target 2%: {'met' if total <= 0.02 else 'MISSED'}", flush=True)


def every_table(feed):
    return [len(feed.engine.table(views.named(name)).rows) for name in views.NAMES]


def live_load():
    with Context(Discovery(Options())).feed(once=True, diagnose=True) as feed:
        assert feed.settle(120) == []
        every_table(feed)


def opening_and_seeking(day):
    moments = [f"start+{random.randrange(DAY)}" for _ in range(7)]
    for view in "ports", "arp":
        assert len(show(view, "--replay", day)) >= len(show(view, *PATIENT)) - 1 >= 9_999
        command, at = (NEUTOP, "show", view, "--json", *PATIENT), iter(moments)
        theirs, end, anywhere = medians(
            process(*command),
            process(*command, "--replay", day),
            lambda: process(*command, "--replay", day, "--at", next(at))(),  # noqa: B023
        )
        report(f"show {view} --replay, at the day's end", end, "live", theirs, at_most=2)
        report(f"show {view} --replay --at, anywhere", anywhere, "live", theirs, at_most=2)

    def opened():
        with Replay(str(day), once=True) as replay:
            every_table(replay)

    theirs, ours = medians(live_load, opened, rounds=3, before=gc.collect)
    report("opening the day, with every view's rows", ours, "live first load", theirs, at_most=2)
    with Replay(str(day), once=True) as replay:
        start = replay.recording.start
        seeks = [
            timed(lambda: (replay.seek(start + random.random() * DAY), every_table(replay)))
            for _ in range(10)
        ]
    report("the slowest of 10 seeks, likewise", max(seeks), "live first load", theirs, at_most=2)


def refusals(day, path):
    whole = day.read_bytes()
    files = {
        "damaged": whole[:-1000] + b"x" * 10 + whole[-990:],
        "foreign": os.urandom(len(whole)),
        "newer": whole.replace(b"recording 1", b"recording 9", 1),
    }
    (usual,) = medians(process(NEUTOP, "show"), rounds=3)
    for name, data in files.items():
        path.write_bytes(data)
        said = neutop("show", "ports", "--replay", path, expect=2).stderr.replace(str(path), "FILE")
        refuse = process(NEUTOP, "show", "ports", "--replay", path, check=False)
        seconds = statistics.median(timed(refuse) for _ in range(3))
        print(f"refusing a {name} file of {len(data) / 1e6:.0f} MB: {seconds * 1000:.0f} ms")
        print(f"  starting neutop: {usual * 1000:.0f} ms\n  {said.strip()}")


def main(directory):
    gc.set_threshold(50_000, 50)  # As the command does.
    random.seed(1)
    LOG.parent.mkdir()
    print(busy.ABOUT, flush=True)
    day = directory / "day.neutop"
    in_frames = simulate_day(day)
    cost_of_recording(BusyNode(), directory / "live.neutop", in_frames, day)
    opening_and_seeking(day)
    refusals(day, directory / "bad.neutop")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        main(Path(scratch))
