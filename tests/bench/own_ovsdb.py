"""The OVSDB mirror's first load, beside ovsdbapp's IDL with the same columns, in CPU time."""

import statistics
import time
from contextlib import closing

from ovsdbapp.backend.ovs_idl import connection, idlutils

from neutop.node.clients.discovery import Discovery
from neutop.node.clients.ovsdb.connection import Connection
from neutop.node.common.options import Options
from neutop.node.model.switch import Port
from neutop.node.sources.ovsdb.monitor import Monitor, Timeouts
from neutop.node.sources.ovsdb.source import SwitchSource
from neutop.node.sources.ovsdb.switch import COLUMNS, DATABASE, SwitchMirror
from tests.bench.measure import report
from tests.bench.ports import switch_with

PORTS, SEVERAL = 10_000, 3


def ours(remote):
    with closing(Connection(remote)) as link:
        source = SwitchSource(Discovery(Options()))
        monitor = Monitor(source, link, "ovsdb-server", Timeouts(60, 60, 60))
        facts = SwitchMirror(monitor.call("get_schema", DATABASE)).load(monitor)
        return sum(isinstance(fact, Port) for fact in facts)


def theirs(remote):
    helper = idlutils.get_schema_helper(remote, DATABASE)
    for table, columns in COLUMNS.items():
        helper.register_columns(table, list(columns))
    with closing(connection.OvsdbIdl(remote, helper)) as idl:
        idlutils.wait_for_change(idl, 120)
        return len(idl.tables["Interface"].rows)


def cpu_seconds(load, remote):
    began = time.process_time()
    assert load(remote) == PORTS + 1
    return time.process_time() - began


def main():
    remote = switch_with(PORTS).remote
    rounds = [(cpu_seconds(ours, remote), cpu_seconds(theirs, remote)) for _ in range(3)]
    our_time, their_time = map(statistics.median, zip(*rounds, strict=True))
    report(f"loading {PORTS:,} ports", our_time, "ovsdbapp's IDL", their_time, faster=SEVERAL)


if __name__ == "__main__":
    main()
