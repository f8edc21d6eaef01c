"""The console as a process, on a large node and on a tenth of one.

./dev bench console [PORTS...]
"""

import itertools
import random
import statistics
import sys
import time
from pathlib import Path

from neutop.node.common.units import percentile
from tests.bench.large import LargeNode, in_neutron
from tests.bench.measure import limit, process, report
from tests.bench.watched import Watched, cpu_seconds
from tests.lab.cloud import Cloud
from tests.switch import vm_port
from tests.system import NEUTOP, wait_for

NEEDS_LAB = True
EMPTY_APP = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self):
        yield Static("Needs attention  q quit")
Empty().run()
"""
# What `openstack port list --host`, `network trunk list` and `router list` ask.
LISTS = "/ports?binding:host_id=lab", "/trunks", "/routers"
IDLE, SAMPLES, DOWN = 60, 200, "\x1b[B"


def first_frame(command):
    def once(*each):
        with Watched(*each) as screen:
            return screen.sees("Needs attention"), screen.sees("q quit")

    rounds = [(*once(*command), once(sys.executable, "-c", EMPTY_APP)[0]) for _ in range(9)]
    ours, whole, theirs = map(statistics.median, zip(*rounds, strict=True))
    report("start to first frame", ours, "an empty Textual app", theirs, at_most=1.5)
    print(f"  with the tabs, and taking keys: {whole * 1000:.0f} ms, {whole / theirs:.2f}x")


def api_pids():
    master = Path("/run/api.pid").read_text().strip()
    workers = Path(f"/proc/{master}/task/{master}/children").read_text().split()
    return list(map(int, [*workers, Path("/run/mariadb.pid").read_text()]))


def shares(groups, action):
    """Of a core, for each group of processes, while the action runs."""
    before = [sum(map(cpu_seconds, pids)) for pids in groups]
    began = time.monotonic()
    action()
    took = time.monotonic() - began
    return [(sum(map(cpu_seconds, p)) - b) / took for p, b in zip(groups, before, strict=True)]


def watch(action, seconds=20):
    """As `watch -n2` does, it rests 2 s after each run."""
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        action()
        time.sleep(2)


def idle(screen, node, cloud):
    servers = [node.switch.server.pid], api_pids()
    # The first reading of the API is over when it has gone quiet.
    wait_for(lambda: shares(servers, lambda: time.sleep(5))[1] < 0.1, 900)
    own, *ours = shares([[screen.process.pid], *servers], lambda: time.sleep(IDLE))
    limit("idle console, share of a core", own * 100, 1.2, "%")
    limit("idle console, resident", screen.usage()[0], 150, " MB")
    return ours


def peers_load(node, cloud):
    servers = [node.switch.server.pid], api_pids()
    vsctl = process("ovs-vsctl", f"--db={node.switch.remote}", "show")
    return (
        shares(servers, lambda: watch(vsctl))[0],
        shares(servers, lambda: watch(lambda: [cloud.api.get(url) for url in LISTS]))[1],
    )


def latencies(screen, node):
    top, rng = min(vm_port(n)[1] for n in range(node.ports)), random.Random(1)
    moves = [("5", "Neighbours in"), *[(DOWN, r"Neighbours in \S+busy")] * 3]
    moves += [
        ("g", "Neighbours in"),
        ("1", "Needs attention"),
        ("4", "Subports"),
        ("3", "Ports on"),
    ]
    commits, keys = [], []
    with node.changing(200, spared=top) as rate:
        for key, text in itertools.islice(itertools.cycle(moves), SAMPLES):
            time.sleep(rng.uniform(0.03, 0.13))
            screen.press(key)
            keys.append(screen.sees(text))
        for tag in range(3000, 3000 + SAMPLES):
            time.sleep(rng.uniform(0.03, 0.13))
            screen.mark()
            node.retag(top, tag)
            commits.append(screen.sees(rf"{top} +\w* +{tag}"))
    print(f"during {rate[0]:.0f} changes a second:")
    for what, times in ("OVSDB commit to screen", commits), ("key to screen", keys):
        p50, p99, most = (percentile(sorted(times), each) * 1000 for each in (50, 99, 100))
        limit(f"{what} (median {p50:.0f}, longest {most:.0f}), p99", p99, 100, " ms")


def measure(cloud, ports):
    with LargeNode(ports) as node, in_neutron(cloud, ports):
        print(f"\n{node}")
        command = NEUTOP, "--ovsdb", node.switch.remote
        with Watched(*command) as screen:
            screen.sees(f"{ports + 1:,} ports")
            ours = idle(screen, node, cloud)
            latencies(screen, node)
            screen.press("q")
            began = time.perf_counter()
            assert screen.process.wait() == 0
            limit("quitting", (time.perf_counter() - began) * 1000, 1000, " ms")
        first_frame(command)
        loads = zip(("ovsdb-server", "the API"), ours, peers_load(node, cloud), strict=True)
        for server, own, peer in loads:
            shown = f"{own:.2%} of a core, and under watch -n2 {peer:.1%}"
            limit(f"idle load on {server}: {shown}; ratio", own / peer, 0.1)


if __name__ == "__main__":
    for size in map(int, sys.argv[1:] or (10_000, 1000)):
        measure(Cloud(), size)
