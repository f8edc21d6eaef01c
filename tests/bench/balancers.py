"""Following one load balancer's change among 10,000, all in one group over 100 switches."""

import select
import statistics

from neutop.node.clients.discovery import Discovery
from neutop.node.clients.ovsdb.connection import Connection
from neutop.node.clients.ovsdb.mirror import Mirror
from neutop.node.common.deadline import Deadline
from neutop.node.common.options import Options
from neutop.node.engine.tables import Engine
from neutop.node.sources.ovn.north import NorthSource
from neutop.node.views import named
from neutop.node.views.listing import Listing
from tests.bench.measure import report, timed
from tests.ovn import Ovn
from tests.switch import Switch

DATABASE = "OVN_Northbound"


def vips(number, port=80):
    place = f"{number // 250}.{number % 250 + 1}"
    return ["map", [[f"172.16.{place}:80", f"10.1.{place}:{port},10.2.{place}:{port}"]]]


def insert(table, name, **row):
    return {"op": "insert", "table": table, "uuid-name": name, "row": {"name": name, **row}}


class Follower:
    """All of neutop's work for a change, from the bytes on the socket to the sorted rows."""

    def __init__(self, count):
        server = Switch(schema=Ovn().schema("nb")).start()
        self.count, self.changes = count, 0
        self.writer, self.connection = Connection(server.remote), Connection(server.remote)
        members = ["set", [["named-uuid", f"lb{n}"] for n in range(count)]]
        self.write(
            *(insert("Load_Balancer", f"lb{n}", vips=vips(n)) for n in range(count)),
            insert("Load_Balancer_Group", "all", load_balancer=members),
            *(
                insert("Logical_Switch", f"ls{n}", load_balancer_group=["named-uuid", "all"])
                for n in range(100)
            ),
        )
        self.source, self.engine = NorthSource(Discovery(Options())), Engine()
        schema = self.connection.call("get_schema", DATABASE)
        self.source.mirror = Mirror(schema, self.source.columns)
        self.source.begin()
        request = self.source.mirror.monitor_request()
        self.apply(
            self.connection.call("monitor_cond", DATABASE, "", request, deadline=Deadline(60))
        )
        views = "ovn-balancers", "ovn-backends", "ovn-groups"
        self.listings = [Listing(self.engine, named(view)) for view in views]
        assert [len(each) for each in self.listings] == [count, 2 * count, 1]

    def write(self, *operations):
        results = self.writer.call("transact", DATABASE, *operations, deadline=Deadline(60))
        assert not any("error" in each for each in results), results

    def apply(self, updates):
        self.engine.apply(self.source.translate(self.source.mirror.apply(updates)))

    def cost(self, changed_rows, *operations):
        def absorb():
            for message in self.connection.receive():
                self.apply(message["params"][1])
            assert [len(listing.sync()) for listing in self.listings] == changed_rows

        self.write(*operations)
        select.select([self.connection], [], [])
        return timed(absorb)

    def new_backends(self):
        self.changes += 1
        number = self.changes * 37 % self.count
        row, where = {"vips": vips(number, 8000 + self.changes)}, [["name", "==", f"lb{number}"]]
        update = {"op": "update", "table": "Load_Balancer", "where": where, "row": row}
        return self.cost([0, 4, 0], update)

    def new_member(self):
        """A balancer joins the group, and is deleted."""
        join = ["load_balancer", "insert", ["named-uuid", "lb50a"]]
        mutate = {"op": "mutate", "table": "Load_Balancer_Group", "where": [], "mutations": [join]}
        delete = {"op": "delete", "table": "Load_Balancer", "where": [["name", "==", "lb50a"]]}
        made = self.cost([1, 2, 1], insert("Load_Balancer", "lb50a", vips=vips(60_000)), mutate)
        return (made + self.cost([1, 2, 1], delete)) / 2


def main():
    small, large = Follower(100), Follower(10_000)
    for what, change in (
        ("one load balancer's new backends", Follower.new_backends),
        ("one load balancer's joining or leaving its group", Follower.new_member),
    ):
        costs = [(change(large), change(small)) for _ in range(101)]
        at_large, at_small = map(statistics.median, zip(*costs, strict=True))
        report(f"{what}, among 10,000", at_large, "among 100", at_small, at_most=2)


if __name__ == "__main__":
    main()
