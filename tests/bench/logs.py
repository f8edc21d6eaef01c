"""Reading a debug-level agent log, at 100 MB and at 1 GB.

The sample is the lab's L2 agent booting and deleting five ports, with ``debug = true`` and
oslo.messaging at DEBUG too. It is repeated with new ids and later times.
"""

import asyncio
import gzip
import itertools
import json
import os
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from textual.events import Key

from tests.bench.measure import medians, process
from tests.driver import console
from tests.system import NEUTOP

SAMPLE = Path(__file__).parents[1] / "samples/openvswitch-agent-debug.log.gz"
MB = 1_000_000


def write(path, size):
    text = gzip.decompress(SAMPLE.read_bytes()).replace(b"%", b"%%")
    text = re.sub(rb"(?m)^\d{4}-\d\d-\d\d \d\d", b"%(hour)s", text)
    text = re.sub(
        rb"\b[0-9a-f]{4}(?=[0-9a-f]{4}(?:-[0-9a-f]{4}-|[0-9a-f]{24}\b))", b"%(n)04x", text
    )
    with open(path, "wb") as file:
        for n in range(size // len(text) + 1):
            hour = time.strftime("%F %H", time.gmtime(1.7e9 + n * 3600)).encode()
            file.write(text % {b"hour": hour, b"n": n})


def read(path):
    """Seconds and peak megabytes, for the whole command."""
    began = time.perf_counter()
    command = [NEUTOP, "show", "agent-loops", "--json", "--timeout", "600", "--log", path]
    child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    rows = json.load(child.stdout)["rows"]
    usage = os.wait4(child.pid, 0)[2]
    assert rows[0]["loops"] > 100
    return time.perf_counter() - began, usage.ru_maxrss / 1000


async def key_times(path):
    """From a key to the next tab being drawn, while the log is read and after that."""
    async with console(logs=(str(path),)) as screen:
        (source,) = [each for each in screen.app.main.feed.sources if each.name == "logs"]
        during, after = [], []
        for key in itertools.cycle("12"):
            times, began = after if source.settled else during, time.perf_counter()
            screen.app.post_message(Key(key, key))
            drawn = asyncio.Event()
            while screen.app.main.navigator.tab.key != key:
                await asyncio.sleep(0.001)
            screen.app.main.call_after_refresh(drawn.set)
            await drawn.wait()
            times.append(time.perf_counter() - began)
            await asyncio.sleep(0.2)
            if len(after) == 20:
                break
    return during, after


def main(path):
    for size in 100 * MB, 1000 * MB:
        write(path, size)
        seconds, memory = min(read(path) for _ in range(2))
        (grep,) = medians(
            process("grep", "-c", "Timed out waiting", path, check=False, output=subprocess.PIPE),
            rounds=3,
        )
        speed = size / MB / seconds
        print(
            f"neutop show --log, {size // MB:,} MB: {speed:.0f} MB/s in {memory:.0f} MB of memory"
        )
        print(f"  grep -c: {size / MB / grep:,.0f} MB/s, {seconds / grep:.0f}x as fast")
        print(f"  target 100 MB/s: {'met' if speed >= 100 else 'MISSED'}", flush=True)
    for when, times in zip(("while", "after"), asyncio.run(key_times(path)), strict=True):
        median, longest = statistics.median(times) * 1000, max(times) * 1000
        print(f"a key {when} reading 1,000 MB: median {median:.0f} ms, longest {longest:.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        main(Path(scratch, "openvswitch-agent.log"))
