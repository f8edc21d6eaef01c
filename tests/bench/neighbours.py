"""Writing 10,000 neighbours."""

import tempfile
from pathlib import Path

from neutop.commands.arp.operation import BATCH
from neutop.node.clients.netlink.neighbours import NeighbourSocket
from tests.bench.measure import medians, process, report, timed
from tests.system import NEUTOP, neighbours, sh

COUNT = 10_000
ENTRIES = [
    ("eth0", f"10.1.{n >> 8}.{n & 255}", "fa:16:3e:" + n.to_bytes(3, "big").hex(":"), "PERMANENT")
    for n in range(COUNT)
]


def empty():
    """Also checks that the run before really wrote them all."""
    assert len(neighbours("bench")) == COUNT
    sh("ip -n bench neigh flush dev eth0 nud all")


def write():
    with NeighbourSocket("bench") as table:
        for start in range(0, COUNT, BATCH):
            assert not table.write(ENTRIES[start : start + BATCH])


def main(directory):
    sh("ip netns add bench")
    sh("ip -n bench link add eth0 up type veth peer name peer0")
    lines = [
        f"neigh replace {ip} lladdr {mac} dev {dev} nud permanent" for dev, ip, mac, _ in ENTRIES
    ]
    script, sheet = directory / "batch", directory / "entries.csv"
    script.write_text("\n".join(lines) + "\n")
    sheet.write_text("".join(f"bench,{dev},{ip},{mac}\n" for dev, ip, mac, _ in ENTRIES))
    write()

    batch = process("ip", "-n", "bench", "-batch", script)
    # The journal goes to a real disk, where syncing it costs what it does on a node.
    state = f"NEUTOP_STATE_DIR={directory}/state"
    command = process("env", state, NEUTOP, "arp", "repopulate", "--from", sheet, "--yes")
    ours, theirs, whole = medians(write, batch, command, before=empty, rounds=11)
    report("writing 10,000 neighbours", ours, "ip -batch", theirs, faster=3)
    report("neutop arp repopulate --from, whole process", whole, "ip -batch", theirs, at_most=3)
    empty()
    loop = f"while read -r line; do ip -n bench $line; done <{script}"
    one_each = timed(process("sh", "-c", loop))
    empty()
    report("writing 10,000 neighbours", ours, "one ip process each", one_each, faster=250)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        main(Path(scratch))
