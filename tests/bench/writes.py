"""Adding 500 bridge ports and removing them, until a real ovs-vswitchd has done each."""

import sys
from contextlib import closing

from neutop.commands.ovsdb import ports
from neutop.node.clients.ovsdb.leader import LeaderClient
from neutop.node.clients.ovsdb.operations import VSWITCH
from neutop.node.clients.ovsdb.query import includes
from neutop.node.clients.ovsdb.servers import Servers

PORTS = 500
# Patch ports are what a trunk is wired with, and they need no device in the kernel.
PEERS = {f"patch{n}": f"patch{n ^ 1}" for n in range(PORTS)}


def write(action, remote):
    """Runs as a process of its own, so that its start-up counts as ovs-vsctl's does."""
    with closing(LeaderClient(VSWITCH, Servers((remote,)), 120)) as switch:
        if action == "add":
            wanted = (
                ports.Interface(name, "patch", {"peer": peer}) for name, peer in PEERS.items()
            )
            operations = ports.adding("br-int", wanted, {"bench": "writes"})
        else:
            rows = switch.rows("Port", "_uuid", includes("external_ids", "bench", "writes"))
            operations = ports.removing(row["_uuid"] for row in rows)
        assert switch.applied(switch.commit(operations, count=True), lambda _: None)


def main():
    from tests.bench.measure import process, report, timed
    from tests.switch import Switch

    switch = Switch().start().start_vswitchd()
    switch.add_bridge("br-int")
    vsctl = "ovs-vsctl", f"--db={switch.remote}"
    commands = {
        "add": [
            f"-- add-port br-int {name} -- set Interface {name} type=patch options:peer={peer}"
            for name, peer in PEERS.items()
        ],
        "remove": [f"-- del-port br-int {name}" for name in PEERS],
    }

    def ours(action):
        process(sys.executable, "-m", __spec__.name, action, switch.remote)()

    def chained(action):
        process(*vsctl, *" ".join(commands[action]).split())()

    def one_by_one(action):
        for command in commands[action]:
            process(*vsctl, *command.split())()

    def cycle(way):
        seconds = 0
        for action, expected in ("add", PORTS), ("remove", 0):
            seconds += timed(lambda action=action: way(action))
            wired = switch.vsctl("--bare --columns=name find Interface type=patch ofport>0")
            assert len(wired.split()) == expected
        return seconds

    rounds = [(cycle(ours), cycle(chained)) for _ in range(5)]
    mine, together = (sorted(times)[2] for times in zip(*rounds, strict=True))
    title = f"{PORTS} bridge ports added and removed, a process for each of the two"
    report(title, mine, "one ovs-vsctl each", cycle(one_by_one), faster=10)
    print(
        f"  one chained ovs-vsctl: {together * 1000:,.0f} ms; ours is {mine / together:.2f}x that"
    )
    switch.close()


if __name__ == "__main__":
    write(*sys.argv[1:]) if sys.argv[1:] else main()
