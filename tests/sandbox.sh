#!/bin/bash
# Runs CMD on what looks like an empty node: its own network with no route out, its own /run and
# its own processes. Whatever CMD starts or makes is gone when it ends.
set -euo pipefail
if [ $$ != 1 ]; then
    exec unshare --net --mount --pid --fork --kill-child --mount-proc "$0" "$@"
fi
mount -n -t sysfs sysfs /sys
mount -n -t tmpfs tmpfs /run
# The host's own settings, logs and credentials must not reach a test.
for directory in /var/log /etc/neutron /etc/kolla /etc/openstack; do
    [ ! -d $directory ] || mount -n -t tmpfs tmpfs $directory
done
# Nor must its pressure and its kernel's log, which other tests change.
[ ! -d /proc/pressure ] || mount -n -t tmpfs tmpfs /proc/pressure
[ ! -e /dev/kmsg ] || mount -n --bind /dev/null /dev/kmsg
unset "${!OS_@}" http_proxy https_proxy HTTP_PROXY HTTPS_PROXY
mkdir -p /run/{netns,openvswitch,home}
touch /run/neutop-sandbox
ip link set lo up
HOME=/run/home NEUTOP_STATE_DIR=/run/neutop-state exec tini -- "$@"
