"""Listing 10,000 ports, and following one port's change among them."""

import select
import statistics

from neutop.node.clients.discovery import Discovery
from neutop.node.clients.ovsdb.connection import Connection
from neutop.node.common.options import Options
from neutop.node.engine.tables import Engine
from neutop.node.sources.ovsdb.monitor import Monitor, Timeouts
from neutop.node.sources.ovsdb.source import SwitchSource
from neutop.node.sources.ovsdb.switch import DATABASE, SwitchMirror
from neutop.node.views import named
from neutop.node.views.listing import Listing
from tests.bench.measure import medians, process, report, timed
from tests.switch import Switch
from tests.system import NEUTOP, show


def switch_with(ports):
    switch = Switch().start()
    switch.vsctl("init -- add-br br-int")
    switch.add_vm_ports("br-int", range(ports))
    return switch


class Follower:
    """All of neutop's work for a change, from the bytes on the socket to the sorted rows."""

    def __init__(self, ports):
        self.ports, self.switch, self.engine = ports, switch_with(ports), Engine()
        self.connection = Connection(self.switch.remote)
        source = SwitchSource(Discovery(Options()))
        monitor = Monitor(source, self.connection, "ovsdb-server", Timeouts(60, 60, 60))
        self.mirror = SwitchMirror(monitor.call("get_schema", DATABASE))
        self.engine.apply(self.mirror.load(monitor))
        views = "bridges", "ports", "trunks", "subports"
        self.listings = [Listing(self.engine, named(view)) for view in views]

    def absorb(self):
        for message in self.connection.receive():
            self.engine.apply(self.mirror.apply(*message["params"]) + self.mirror.joined())
            assert not self.mirror.request_bonds(self.connection)
        assert [len(listing.sync()) for listing in self.listings] == [1, 1, 0, 0]

    def one_change(self):
        """A port comes and goes."""
        self.switch.vsctl("add-port br-int tap8 tag=5")
        select.select([self.connection], [], [])
        cost = timed(self.absorb)
        self.switch.vsctl("del-port tap8")
        select.select([self.connection], [], [])
        return (cost + timed(self.absorb)) / 2


def listing_times(switch):
    ours = process(NEUTOP, "show", "ports", "--json", "--ovsdb", switch.remote)
    return medians(ours, process("ovs-vsctl", f"--db={switch.remote}", "show"), rounds=21)


def main():
    ours, theirs = listing_times(switch_with(1000))
    print(f"at 1,000 ports: {ours * 1000:.0f} ms, and ovs-vsctl show {theirs * 1000:.0f} ms")

    small, large = Follower(100), Follower(10_000)
    assert len(show("ports", "--ovsdb", large.switch.remote)) == 10_001
    ours, theirs = listing_times(large.switch)
    report("neutop show ports --json, 10,000 ports", ours, "ovs-vsctl show", theirs, at_most=1.25)

    costs = [(large.one_change(), small.one_change()) for _ in range(25)]
    at_large, at_small = map(statistics.median, zip(*costs, strict=True))
    report("one port's change among 10,000", at_large, "among 100", at_small, at_most=2)

    large.switch.vsctl("add-br br-ex -- add-bond br-ex bond0 eth0 eth1")
    ours, theirs = listing_times(large.switch)
    report("the same with a bond", ours, "ovs-vsctl show", theirs, at_most=1.25)


if __name__ == "__main__":
    main()
