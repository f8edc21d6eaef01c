"""Reading a debug-level agent log, at 100 MB and at 1 GB.

The sample is the lab's L2 agent booting and deleting five ports, with ``debug = true`` and
oslo.messaging at DEBUG too. It is repeated with new ids and later times.
"""

import gzip
import json
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

from tests.bench.measure import medians, process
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


def main(path):
    for size in 100 * MB, 1000 * MB:
        write(path, size)
        seconds, memory = min(read(path) for _ in range(2))
        (grep,) = medians(process("grep", "-c", "Timed out waiting", path, check=False), rounds=3)
        speed = size / MB / seconds
        print(
            f"neutop show --log, {size // MB:,} MB: {speed:.0f} MB/s in {memory:.0f} MB of memory"
        )
        print(f"  grep -c: {size / MB / grep:,.0f} MB/s, {seconds / grep:.0f}x as fast")
        print(f"  target 100 MB/s: {'met' if speed >= 100 else 'MISSED'}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        main(Path(scratch, "openvswitch-agent.log"))
