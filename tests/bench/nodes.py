"""`show findings` on 50 SSH hosts that replay a recording, beside Ansible running the same on each,
and the memory that each node costs the console."""

import json
import os
import re
import sys
from pathlib import Path

from tests import sshd
from tests.bench.measure import medians, process, report
from tests.system import NEUTOP, sh, wait_for
from tests.terminal import terminal

RECORDING = Path(__file__).parents[2] / "console/demo.neutop"


def megabytes(pid, kind="Pss"):
    """Pss divides a page among the processes that share it. Real nodes share none."""
    usage = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return int(re.search(rf"{kind}: +(\d+)", usage)[1]) / 1024


def console_memory(network, names):
    """Of the console and of all its ssh processes, and of one node's neutop."""
    hosts = [word for name in names for word in ("--host", name)]
    with terminal(network.directory, NEUTOP, *hosts) as screen:
        screen.sees(f"{len(names)} nodes")
        wait_for(lambda: not re.search("starting|unreachable|frozen", screen.text()[:80]), 300, 1)
        clients = sh("pgrep -f", "^ssh -T").split()
        assert len(clients) == len(names), screen.text()
        console = sh("ps -o ppid= -p", clients[0]).strip()
        on_node = megabytes(network.nodes[names[0]].neutops()[0], "Rss")
        return megabytes(console) + sum(map(megabytes, clients)), on_node


def main(count=50, rounds=3):
    with sshd.network() as network:
        names = [network.add(f"cmp-{number}").name for number in range(count)]
        inventory = network.directory / "hosts"
        inventory.write_text(
            "".join(f"{n} ansible_python_interpreter=/usr/bin/python3\n" for n in names)
        )
        same = "show", "findings", "--json", "--replay", RECORDING, "--at", "start+100s"
        ours = NEUTOP, "--inventory", inventory, *same, "--timeout", 300
        printed = json.loads(sh(*map(str, ours)))
        assert {node["state"] for node in printed["nodes"]} == {"live"}
        assert printed["rows"] and all(len(row["nodes"]) == count for row in printed["rows"])
        # Ansible at its best: a fork for each host, pipelining, and connections that stay open.
        os.environ["ANSIBLE_PIPELINING"] = "1"
        command = " ".join(map(str, ("neutop", *same)))
        theirs = (
            "ansible",
            "all",
            "-i",
            inventory,
            "-f",
            count,
            "-T",
            300,
            "-m",
            "command",
            "-a",
            command,
        )
        sh(*map(str, theirs), stdin="")
        times = medians(process(*ours), lambda: sh(*map(str, theirs), stdin=""), rounds=rounds)
        report(
            f"show findings on {count} hosts", times[0], "ansible -m command", times[1], at_most=1
        )
        (few, _), (many, on_node) = (console_memory(network, names[:n]) for n in (2, count))
        each = (many - few) / (count - 2)
        print(f"the console on {count} idle nodes, with its ssh processes: {many:.0f} MB")
        print(f"  for each node: {each:.1f} MB here, and {on_node:.0f} MB on the node")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
