"""How long a trunk takes to get N ACTIVE subports, by each way of adding them.

    ./dev bench subports [workflows] [fixed] [512] [1024] [--up-to N] [--results FILE]
    ./dev bench subports report

Each result is saved as it comes, and a case that has one is skipped.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from neutop.node.evidence import rpc
from tests.bench import subports_report
from tests.bench.subports_rig import Rig
from tests.driver import live
from tests.system import NEUTOP

NEEDS_LAB = True
RESULTS = Path(__file__).with_name("subports.jsonl")
PARTS = "workflows", "fixed", "512", "1024"
BINDING = "update_subport_bindings"


def cases(part, up_to):
    if part == "workflows":
        sizes = [2**power for power in range(9) if 2**power <= up_to]
        return [(way, n) for n in sizes for way in ("before boot", "one by one", "auto")]
    if part == "fixed":
        return [(way, up_to) for way in ("auto", "16", "64", "128")]
    return [("auto, making ports", int(part) * up_to // 256)]


def cpu_seconds():
    """Of the whole machine, and of the lab, whose /proc lists only its own processes."""
    user, nice, system, _, _, irq, soft = map(int, Path("/proc/stat").read_text().split()[1:8])
    lab = 0
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            lab += sum(map(int, path.read_text().rpartition(")")[2].split()[11:15]))
        except OSError:
            continue
    ticks = os.sysconf("SC_CLK_TCK")
    return (user + nice + system + irq + soft) / ticks, lab / ticks


def run_neutop(*arguments):
    """Returns its peak RSS in MB. The kernel's figure at exit would count this process's too."""
    log, peak = Path("/run/subports-bench.log"), 0
    with log.open("w") as output:
        command = [NEUTOP, "subports", "add", "--yes", *map(str, arguments)]
        process = subprocess.Popen(command, stdout=output, stderr=output)
    while process.poll() is None:
        for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
            if line.startswith("VmHWM"):
                peak = int(line.split()[1])
        time.sleep(0.1)
    lines = log.read_text().splitlines()
    batches = [int(line.split()[2]) for line in lines if line.startswith("batch of")]
    failure = lines[-2:] if process.returncode else None
    return {"rss_mb": round(peak * 1024 / 1e6), "batches": batches, "failure": failure}


def add(rig, way, count):
    if way == "before boot":
        rig.attach(0, count)
        rig.boot(wait=False)
    elif way == "one by one":
        for position in range(count):
            rig.attach(position, position + 1)
    elif way == "auto, making ports":
        return run_neutop(rig.trunk.id, "--count", count, "--network", rig.network.id)
    else:
        return run_neutop(rig.trunk.id, "--file", rig.listing(count), "--batch-size", way)
    return {}


def measure(rig, node, way, count):
    rig.begin(0 if "making" in way else count)
    if way != "before boot":
        rig.boot()
    began, before, ended = time.time(), cpu_seconds(), None

    def calls():
        return [call for call in node.rows("rpc") if call.time >= began]

    with ThreadPoolExecutor(1) as pool:
        adding = pool.submit(add, rig, way, count)
        while not adding.done():
            node.feed.pump(0.05)
            time.sleep(0.05)
        extra = adding.result()
    if extra and not extra["failure"]:
        ended = time.time()
        assert rig.all_active(count), "neutop ended before every subport was ACTIVE"
    while not extra and time.time() - began < 120 + 3 * count:
        node.feed.pump_for(0.25 + count / 200)
        if any(call.method == BINDING for call in rpc.timeouts_since(node.node, began)):
            # The late reply shows how long the call really took.
            lost = f"outcome=timeout method={BINDING}"
            while time.time() - began < 120 + 3 * count:
                if all(call.late for call in node.rows("rpc", lost) if call.time >= began):
                    break
                node.feed.pump_for(1)
            break
        if rig.all_active(count):
            ended = time.time()
            break
    machine, lab = (b - a for a, b in zip(before, cpu_seconds(), strict=True))
    seen = calls()
    return {
        "way": way,
        "n": count,
        "seconds": ended and round(ended - began, 1),
        "longest_call": max((c.seconds or 0 for c in seen if c.method == BINDING), default=None),
        "timeouts": [call.method for call in seen if call.outcome == "timeout"],
        **extra,
        "cores": os.cpu_count(),
        "load": round(os.getloadavg()[0], 2),
        "cores_used_elsewhere": round(max(machine - lab, 0) / (time.time() - began), 2),
    }


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS)
    parser.add_argument("--up-to", type=int, default=256, help="scales every part down from 256")
    parser.add_argument("--results", type=Path, default=RESULTS)
    chosen = parser.parse_args()
    if unknown := set(chosen.parts) - {*PARTS, "report"}:
        parser.error(f"no part {unknown.pop()}")
    saved = subports_report.load(chosen.results)
    wanted = [c for part in chosen.parts if part != "report" for c in cases(part, chosen.up_to)]
    due = [case for case in dict.fromkeys(wanted) if case not in saved]
    if due:
        rig = Rig()
        with live("amqp", "logs", "config") as node:
            for way, count in due:
                result = measure(rig, node, way, count)
                line = json.dumps(result)
                with chosen.results.open("a") as file:
                    print(line, file=file)
                print(time.strftime("%T"), line, flush=True)
                failed = bool(result["timeouts"]) or result["seconds"] is None
                rig.end(restart=count >= 64 or failed, server=failed)
    if "report" in chosen.parts:
        subports_report.write(subports_report.load(chosen.results))


if __name__ == "__main__":
    sys.exit(main())
