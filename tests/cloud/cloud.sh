#!/bin/bash
# The cloud lab: Nova and Neutron on two nodes. Use it through ./dev cloud, and see docs/labs.md.
#
# The outer namespaces are "the client". It has the credentials, and the bridges that join the
# nodes, and no route out. The nodes' pid namespaces are inside its own, so stopping its init
# process removes every daemon, guest and device.
#
# LAB_PROFILE  production, or plain: no TLS, and neutop has credentials
# CLOUD_CACHE  where the guest's files and the empty databases are kept between runs
# The other settings are those of tests/lab/lab.sh.
set -euo pipefail

source "$(dirname "$(readlink -f "$0")")/common.sh"
source "$HERE/config.sh"
source "$HERE/cache.sh"

in_client() { [ "$(cat /run/neutop-cloud 2>/dev/null)" = "$LAB_DIR" ]; }

# Runs this script again inside the client, unless it is there already.
enter_client() {  # BIN ARG...
    in_client && return
    init_pid >/dev/null || die "not running; start it with ./dev cloud up"
    inside "$1" "$SELF" "${@:2}"
    exit
}

in_node() {  # NODE CMD...
    local node=$1 credentials=(-u OS_CLOUD -u OS_CLIENT_CONFIG_FILE); shift
    [ -e "/run/$node.pid" ] || die "unknown node '$node' (one of: ${NODES[*]})"
    if [ -e "$ETC/$node/host/clouds.yaml" ]; then
        credentials=(OS_CLIENT_CONFIG_FILE=/var/lib/lab/etc/clouds.yaml)
    fi
    [[ $NEUTOP_STATE_DIR == /run/tmp/* ]] || local -x NEUTOP_STATE_DIR=/var/lib/neutop
    nsenter -t "$(<"/run/$node.pid")" --net --mount --pid --uts \
        env --chdir "$PWD" "${credentials[@]}" HOME=/var/lib/root "$@"
}

on() { in_node "$1" "$HERE/node.sh" "${@:2}"; }  # NODE COMMAND ARG...

make_node() {  # NODE
    local nic=0 bridge
    setsid unshare --net --mount --pid --uts --fork "$HERE/node.sh" init "$1" \
        >"$LOG/$1/init.log" 2>&1 </dev/null &
    wait_for 60 "the namespaces of $1" test -s "/run/tmp/$1.pid"
    mv "/run/tmp/$1.pid" /run/
    for bridge in management tunnels external; do
        ip link add "$1-eth$nic" up master $bridge type veth peer name eth$nic netns "$(<"/run/$1.pid")"
        # Open vSwitch's userspace datapath does not complete checksums.
        ethtool -K "$1-eth$nic" tx off >/dev/null
        nic=$((nic + 1))
    done
}

make_networks() {
    local bridge
    ip link set lo up
    for bridge in management tunnels external; do ip link add name $bridge up type bridge; done
    ip addr add 192.0.2.1/24 dev management
    ip addr add 203.0.113.1/24 dev external
}

boot() {
    local node
    make_networks
    cache_guest
    cache_databases
    cp -a "$DATABASES" "$DATA/node1/lab/data/mysql"
    say "starting the nodes' own daemons and the APIs (${SECONDS}s)"
    for node in "${NODES[@]}"; do make_node "$node"; on "$node" boot; done
    on node1 start "${APIS[@]}"
    wait_for $SLOW Keystone curl -sf -m 5 $KEYSTONE
    python "$HERE/populate.py" catalog $CONTROLLER
    on node1 wait-for-broker
    on node1 start "${SERVERS[@]}"
    wait_for $SLOW placement curl -sf -m 5 http://$CONTROLLER:8778/
    on node1 start nova-conductor nova-scheduler
    wait_for $SLOW "Neutron's API" curl -sf -m 5 $API/
    on node1 wait-for-queues
    say "starting the agents and nova-compute (${SECONDS}s)"
    for node in "${NODES[@]}"; do on "$node" start "${AGENTS[@]}" nova-compute; done
    python "$HERE/populate.py" resources "$GUEST"
    python "$HERE/populate.py" wait $((${#AGENTS[@]} * ${#NODES[@]})) $SLOW
    on node1 discover-hosts
}

up() {
    init_pid >/dev/null && die "already running"
    [[ $PROFILE =~ ^(production|plain)$ ]] || die "LAB_PROFILE is production or plain"
    rm -rf "$ETC" "$LOG" "$DATA"
    mkdir -p "$ETC" "$LOG" "$DATA" "$CLOUD_CACHE"
    write_cloud_config
    download_guest_packages
    setsid unshare --net --mount --pid --uts --fork "$SELF" _init >"$LOG/init.log" 2>&1 </dev/null &
    wait_for 60 "the namespace" init_pid
    if ! inside "$VENV/bin" "$SELF" _boot; then
        [ -n "${LAB_KEEP:-}" ] || down
        exit 1
    fi
    say "up in ${SECONDS}s; try: ${LAB_DRIVER:+LAB_DRIVER=$DRIVER }./dev cloud exec neutop"
}

if in_client; then export TMPDIR=/run/tmp; fi
case ${1:-} in
up | down) "$1" ;;
running) init_pid >/dev/null ;;
exec)
    enter_client "$LAB_PATH" "$@"
    shift
    case ${1:-} in
    client) shift; exec "$@" ;;
    node[0-9]) in_node "$@" ;;
    *) in_node node1 "$@" ;;
    esac ;;
start | stop | restart)
    (($# == 3)) || die "usage: ./dev cloud $1 NODE SERVICE"
    enter_client "$VENV/bin" "$@"
    on "$2" "$1" "$3" ;;
_init)
    [ $$ = 1 ] || die "internal command"
    read -r outer_pid _ </proc/self/stat  # /proc is still the host's here
    # libvirt must find no cgroups, or it would make its own among the host's.
    umount -n --lazy /sys/fs/cgroup || true
    # The guests are emulated, and libvirt must not probe the host's hypervisor.
    if [ -e /dev/kvm ]; then mount -n --bind /dev/null /dev/kvm; fi
    mount_private_folders
    mount_shared_tmp "$LAB_DIR"
    hostname client
    mount -n --bind "$ETC/hosts" /etc/hosts
    echo "$LAB_DIR" | tee /run/neutop-cloud >/run/neutop-lab
    echo "$outer_pid" >"$LAB_DIR/init.pid"
    exec tini -- sleep infinity ;;
_boot) in_client || die "internal command"; boot ;;
*) die "unknown command '${1:-}'" ;;
esac
