"""Lists ports with neutop's raw request and parser, and with openstacksdk's resource objects.

Both ask the lab's Neutron for the same fields. The figure is this process's CPU time, because
that is what the node pays. The server's time is the same for both.
"""

import statistics
import time

from neutop.node.clients.neutron import reads
from neutop.node.clients.neutron.client import Neutron
from neutop.node.common.options import Options
from tests.bench.measure import report
from tests.lab.cloud import Cloud
from tests.lab.trunks import trunk_lab

NEEDS_LAB = True
PORTS = 60  # One batch of the API source.


def cpu_seconds(list_ports):
    began = time.process_time()
    assert len(list_ports()) == PORTS
    return time.process_time() - began


def main():
    cloud, api = Cloud(), Neutron(Options())
    with trunk_lab(cloud) as lab:
        ids = [port.id for port in cloud.ports(lab.name, lab.net, PORTS)]
        ways = (
            lambda: reads.ports(api, "id", ids),
            lambda: list(cloud.api.ports(id=ids, fields=list(reads.PORT_FIELDS))),
        )
        rounds = [[cpu_seconds(way) for way in ways] for _ in range(9)]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    report(f"CPU time to list {PORTS} ports", ours, "openstacksdk's objects", theirs, faster=3)


if __name__ == "__main__":
    main()
