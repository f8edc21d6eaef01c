"""`why` for a port whose agent waits for a frozen server, and the flight recorder meanwhile."""

import json
import os
import subprocess
import time
from pathlib import Path

from neutop.commands.recorder import store
from tests.bench.measure import limit, medians, process
from tests.lab.cloud import Cloud, frozen
from tests.system import NEUTOP, neutop, show, wait_for

NEEDS_LAB = True
FIRST, WHOLE = 45, 300
"""Nova waits that long for a port."""


def cpu_with_children(pid):
    """py-spy runs as a child."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def shares_of(pid, *ends):
    """From now until each of these moments."""
    before, began = cpu_with_children(pid), time.monotonic()
    for end in ends:
        time.sleep(began + end - time.monotonic())
        yield 100 * (cpu_with_children(pid) - before) / end


def main():
    cloud = Cloud()
    port = cloud.bind(cloud.port("bench-why", cloud.network("bench-why")))
    with subprocess.Popen([NEUTOP, "record", "--flight", "--no-api"]) as recorder:
        try:
            time.sleep(10)  # Until it has read the past.
            limit("the flight recorder on the idle lab", *shares_of(recorder.pid, FIRST), 1.5, "%")
            with frozen("rpc"):
                cloud.attach(port)
                first, whole = shares_of(recorder.pid, FIRST, WHOLE)
                limit(f"  while a port waits for {WHOLE} s", whole, 1.5, "%")
                print(f"  in the first {FIRST} s of those: {first:.2f}%")
                why = "why", port.id, "--json", "--no-api"
                (row,) = json.loads(neutop(*why, expect=1).stdout)["rows"]
                assert any("amqpdriver.py" in line for line in row["evidence"]), row
                (ours,) = medians(process(NEUTOP, *why, check=False))
                limit("why, with stacks", ours, 2, " s")
                (agent,) = show("daemons", "--filter", "openvswitch-agent")
                (spy,) = medians(process("py-spy", "dump", "--nonblocking", "--pid", agent["pid"]))
                print(f"  py-spy on the agent alone: {spy:.2f} s, so {ours / spy:.0f}x the time")
        finally:
            recorder.terminate()
    wait_for(lambda: cloud.api.get_port(port.id).status == "ACTIVE", 120, every=1)
    cloud.delete(port)
    for path in store.files(store.directory()):
        path.unlink()


if __name__ == "__main__":
    main()
