"""200 VIP changes among 1,000 load balancers in a group over 100 switches, on both releases."""

import itertools
import statistics
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from neutop.node.clients.discovery import Discovery
from neutop.node.clients.unixctl import open_control
from neutop.node.common.deadline import Deadline
from neutop.node.common.options import Options
from neutop.node.sources.ovn.control import parse_engine
from tests.bench.measure import process, report, timed
from tests.ovn import NEW, OLD, Ovn
from tests.system import NEUTOP, neutop

BALANCERS, SWITCHES, CHANGES, ROUNDS = 1000, 100, 200, 5
TARGETS = {OLD: 20, NEW: 10}


def vip(n):
    return f"172.16.{n // 250}.{n % 250 + 1}:80"


def backends(n, port):
    return [f"10.{host}.{n // 250}.{n % 250 + 1}:{port}" for host in (1, 2)]


def sheet(path, port, rows):
    """The first 200 have backends on that port."""
    lines = (
        f"lb-{n},{vip(n)},{' '.join(backends(n, port if n < CHANGES else 8000))},tcp,all\n"
        for n in range(rows)
    )
    path.write_text("name,vip,backends,protocol,group\n" + "".join(lines))
    return path


def populate(ovn, directory):
    names = [f"switch-{n}" for n in range(SWITCHES)]
    ovn.nbctl(" -- ".join(f"ls-add {name}" for name in names))
    (directory / "group.yaml").write_text(f"groups: [{{name: all, switches: {names}}}]")
    neutop("lb", "apply", directory / "group.yaml", "--yes")
    neutop("lb", "apply", sheet(directory / "all.csv", 8000, BALANCERS), "--yes")


def engine_runs():
    with closing(open_control(Discovery(Options()), "ovn-northd")) as control:
        return parse_engine(control.call("inc-engine/show-stats", deadline=Deadline(60)))


def costs(ovn, action, port):
    """Seconds, and the recomputes of northd's two costly nodes."""
    before = engine_runs()
    seconds = timed(action)
    after = engine_runs()
    assert ovn.sbctl("--bare --columns=vips list Load_Balancer").count(f":{port}") == 2 * CHANGES
    return seconds, *(after[n].recomputes - before[n].recomputes for n in ("northd", "lflow"))


def compare(ovn, directory):
    populate(ovn, directory)
    ports = itertools.count(9000)

    def ours(rows):
        path = sheet(directory / "changes.csv", port := next(ports), rows)
        return costs(ovn, process(NEUTOP, "lb", "apply", path, "--yes"), port)

    def one_by_one(port):
        for n in range(CHANGES):
            arguments = f"lb-{n}", vip(n), ",".join(backends(n, port))
            process(*ovn.program("ovn-nbctl"), "--wait=sb", "--may-exist", "lb-add", *arguments)()

    port = next(ports)
    theirs = costs(ovn, lambda: one_by_one(port), port)
    for rows, what in (CHANGES, "a file of the changes"), (BALANCERS, "a file of all 1,000"):
        rounds = [ours(rows) for _ in range(ROUNDS)]
        seconds, northd, lflow = map(statistics.median, zip(*rounds, strict=True))
        title = f"OVN {ovn.release}, {CHANGES} VIP changes by lb apply, {what}"
        report(title, seconds, "ovn-nbctl --wait=sb each", theirs[0], faster=TARGETS[ovn.release])
        print(
            f"  recomputes: northd {northd} and lflow {lflow}, against {theirs[1]} and {theirs[2]}"
        )


def main(releases):
    for release in releases:
        ovn = Ovn(release)
        try:
            with tempfile.TemporaryDirectory() as directory:
                compare(ovn.start(), Path(directory))
        finally:
            ovn.close()


if __name__ == "__main__":
    main(sys.argv[1:] or TARGETS)
