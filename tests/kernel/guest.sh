#!/bin/bash
# In the guest: runs pytest in the sandbox, with bridges on the kernel's datapath. The sandbox
# keeps the guest's own network namespace, because only that one can set conntrack's limit.
set -euo pipefail
modprobe -a openvswitch nf_conntrack_netlink sch_netem veth tun
echo "kernel: $(uname -r), $(ovs-vswitchd --version | head -1)"
umount /sys  # The sandbox mounts its own.
TEST_DATAPATH=system exec unshare --mount --pid --fork --mount-proc \
    tests/sandbox.sh "$1" -p no:cacheprovider --color=no --timeout 900 -v "${@:2}"
