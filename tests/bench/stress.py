"""What a node in trouble costs, at the usual size and at ten times that.

./dev bench stress [why | trunks | storm | filter | tables ...]
"""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests import loads
from tests.bench.measure import limit, report
from tests.bench.watched import Watched, cpu_seconds
from tests.switch import Switch, vm_port
from tests.system import NEUTOP

IDLE = 15
FOLDER = Path(tempfile.mkdtemp(dir="/run"))


def usage(*arguments, expect):
    """Seconds, CPU seconds and megabytes of one whole command."""
    began = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    _, status, used = os.wait4(subprocess.Popen([NEUTOP, *map(str, arguments)], **quiet).pid, 0)
    assert os.waitstatus_to_exitcode(status) == expect, arguments
    return time.perf_counter() - began, used.ru_utime + used.ru_stime, used.ru_maxrss / 1000


@contextlib.contextmanager
def running_switch():
    switch = Switch().start()
    switch.vsctl("init -- add-br br-int")
    with contextlib.closing(switch):
        yield switch


def why():
    names, costs = [], []
    with running_switch() as switch:
        switch.add_vm_ports("br-int", range(10))
        for size in 60, 600:
            names += loads.namespaces(range(len(names), size), 100)
            command = "why", vm_port(1)[0], "--ovsdb", switch.remote
            costs.append(statistics.median(usage(*command, expect=1)[1] for _ in range(7)))
    loads.remove_namespaces(names)
    report("CPU of why at 600 namespaces", costs[1], "at 60", costs[0], at_most=2)


def idle_percent(shown, *arguments):
    with Watched(NEUTOP, *arguments) as screen:
        screen.sees(shown, 120)
        time.sleep(5)
        before = cpu_seconds(screen.process.pid)
        time.sleep(IDLE)
        return (cpu_seconds(screen.process.pid) - before) / IDLE * 100


def trunks():
    with running_switch() as switch:
        for numbers in range(30), range(30, 300):
            loads.half_wired_trunks(switch, numbers)
            percent = idle_percent(f"and {numbers[-1]} more", "--ovsdb", switch.remote)
            limit(f"idle console with {numbers[-1] + 1} half-wired trunks", percent, 3, "%")


def storm():
    for count in 2_000, 20_000:
        log = loads.timeouts(FOLDER / "l3-agent.log", count)
        percent = idle_percent(f"{count:,} timeouts", "--log", log)
        limit(f"idle console after {count:,} RPC timeouts", percent, 5, "%")


def filtering():
    names = []
    for size in 10, 100:
        names += loads.namespaces(range(len(names), size), 1000)
        with Watched(NEUTOP) as screen:
            screen.sees(f"{size * 1000:,} neighbours", 120)
            time.sleep(2)
            screen.press("5")
            screen.sees("Neighbours in")
            screen.press("/")
            screen.sees("Filter")
            times, typed = [], ""
            for letter in "fa:16:3e:00:1f:0":
                time.sleep(0.2)
                screen.press(letter)
                typed += letter
                times.append(screen.sees(rf"(?:Filter\s*|(?<![\w:])){typed}(?!\S)"))
            whole = screen.sees("00:1f:0f")
        what = f"a key of a filter over {size * 1000:,} neighbours (all rows after {whole:.1f} s)"
        limit(f"{what}, longest", max(times) * 1000, 100, " ms")
    loads.remove_namespaces(names)


def tables():
    path = FOLDER / "arp.csv"
    for name, start, piece, sizes in (
        ("a table of bad rows", "namespace,device,ip,mac\n", "no,eth0,10.0.0.1,x\n", (0.8, 8)),
        ("a table of one-letter rows", "", "a\n", (0.8, 8)),
        ("one line of commas", "", ",", (6, 60)),
    ):
        for megabytes in sizes:
            with open(path, "w") as file:
                file.write(start)
                file.writelines([piece * (100_000 // len(piece))] * int(megabytes * 10))
            seconds, _, memory = usage("arp", "repopulate", "--from", path, expect=2)
            limit(f"refusing {name}, {megabytes} MB", seconds, 2, " s")
            limit("  its memory", memory, 200, " MB")


if __name__ == "__main__":
    parts = {"why": why, "trunks": trunks, "storm": storm, "filter": filtering, "tables": tables}
    for name in sys.argv[1:] or parts:
        parts[name]()
