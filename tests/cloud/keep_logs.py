"""Copies a lab's logs into tests/samples, where test_lab_logs.py replays them.

python -m tests.cloud.keep_logs .dev/cloud/log/node2 tests/samples/cloud-ovs/node2
"""

import gzip
import re
import sys
from pathlib import Path

NAMES = {
    "nova-compute": "nova-compute",
    "rpc": "neutron-rpc-server",
    "neutron-openvswitch-agent": "neutron-openvswitch-agent",
    "neutron-ovn-metadata-agent": "neutron-ovn-metadata-agent",
    "ovs-agent": "neutron-openvswitch-agent",
    "ovn-controller": "ovn-controller",
    "vswitchd": "ovs-vswitchd",
}
ENVIRONMENT = re.compile(rb"/[\w./-]*/(?:neutop-dev|\.dev)/[\w.-]+")


def keep(source, target):
    target.mkdir(parents=True, exist_ok=True)
    for path in source.rglob("*.log"):
        text = ENVIRONMENT.sub(b"/opt/openstack", path.read_bytes())
        if path.stem in NAMES and text:
            (target / f"{NAMES[path.stem]}.log.gz").write_bytes(gzip.compress(text, mtime=0))


if __name__ == "__main__":
    keep(*map(Path, sys.argv[1:]))
