"""The console's memory, threads and descriptors while ports, namespaces and log lines come and go.

./dev bench churn [MINUTES]
"""

import itertools
import statistics
import sys
import time
from pathlib import Path

from tests.bench.large import LargeNode, make_namespace
from tests.bench.measure import limit
from tests.bench.watched import Watched
from tests.switch import vm_port
from tests.system import NEUTOP, sh

LOG = Path("/var/log/neutron/openvswitch-agent.log")
AGENT = "neutron.plugins.ml2.drivers.openvswitch.agent.ovs_neutron_agent"
TABS = itertools.cycle("123456789")
BOOTS = 10


def a_second_of_churn(node, second, log):
    """Ten VMs replace the ten oldest, and every fifth second a router replaces the oldest."""
    old = range(second * BOOTS, (second + 1) * BOOTS)
    new = [number + node.ports for number in old]
    ports = node.switch.transact(
        *({"op": "select", "table": "Port", "where": [["name", "==", vm_port(n)[1]]]} for n in old)
    )
    gone = ["ports", "delete", ["set", [each["rows"][0]["_uuid"] for each in ports]]]
    node.switch.transact({"op": "mutate", "table": "Bridge", "where": [], "mutations": [gone]})
    node.switch.add_vm_ports("br-int", new)
    for number in new:
        for text in (
            "Port {} updated. Details: {{}}",
            "Configuration for devices up ['{}'] and devices down [] completed.",
        ):
            stamp = time.strftime("%F %T.000")
            log.write(f"{stamp} 7 INFO {AGENT} [-] {text.format(vm_port(number)[0])}\n")
    if second % 5 == 0:
        sh("ip netns del", node.namespaces.pop(0))
        node.namespaces.append(f"qrouter-new-{second}")
        make_namespace(node.namespaces[-1], 1000 + second // 5)


def main(minutes):
    LOG.parent.mkdir()
    samples = []
    with (
        LOG.open("w", buffering=1) as log,
        LargeNode(10_000) as node,
        Watched(NEUTOP, "--ovsdb", node.switch.remote) as screen,
    ):
        screen.sees("10,001 ports")
        print(node)
        began = time.monotonic()
        for second in range(minutes * 60):
            time.sleep(max(began + second - time.monotonic(), 0))
            samples.append(screen.usage())
            a_second_of_churn(node, second, log)
            if second % 10 == 0:
                screen.press(next(TABS))
            if second % 300 == 0:
                print(
                    "minute {}: {:.0f} MB, {} threads, {} descriptors".format(
                        second // 60, *samples[-1]
                    ),
                    flush=True,
                )
    sixth = len(samples) // 6
    # The histories have filled by half time.
    middle, end = samples[3 * sixth : 4 * sixth], samples[-sixth:]
    for position, what in enumerate(("memory", "threads", "descriptors")):
        then, now = (statistics.median(each[position] for each in part) for part in (middle, end))
        limit(
            f"{what}: {then:.0f} after half time and {now:.0f} at the end; ratio", now / then, 1.03
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 60)
