#!/bin/bash
# One node of the cloud lab: its namespaces, its own daemons and its containers. cloud.sh runs this.
#
# Inside, the node looks like a one-node lab whose LAB_DIR is /var/lib/lab. The real LAB_DIR is
# covered by an empty tmpfs, so the files of a container can be reached only through its processes.
set -euo pipefail

CLOUD_DIR=${LAB_DIR:?run this through ./dev cloud}
LAB_DIR=/var/lib/lab
source "$(dirname "$(readlink -f "$0")")/common.sh"
LAB_DIR=$CLOUD_DIR
NODE=$(hostname) PATH=$VENV/bin:$PATH
MANAGEMENT=(curl -sf -m 5 -u "openstack:$PASSWORD")

hide_cloud_dir() { mount -n -t tmpfs -o ro hidden "$CLOUD_DIR"; }

# Makes /etc writable here, and leaves the host's unchanged.
overlay_etc() {  # EMPTY_DIR
    mkdir -p "$1"/{upper,work}
    mount -n -t overlay overlay -o "lowerdir=/etc,upperdir=$1/upper,workdir=$1/work" /etc
}

init() {
    local outer_pid
    read -r outer_pid _ </proc/self/stat  # /proc is still the client's here
    hostname "$NODE"
    mount_private_folders
    mount_shared_tmp "$CLOUD_DIR"
    mkdir -p /run/{mysqld,openvswitch,ovn,netns,lock,sshd} /var/log/ovn
    # A namespace that an agent makes in its container must appear on the node.
    mount -n --bind /run/netns /run/netns
    mount -n --make-shared /run/netns
    mount -n -t tmpfs tmpfs /var/cache
    mount -n --bind "$CLOUD_DIR/data/$NODE" /var/lib
    mkdir -p "$ETC" "$LOG" "$DATA/rabbit" /var/lib/{neutron,lock,glance,nova/instances,root}
    mount -n --bind "$CLOUD_DIR/etc/$NODE/host" "$ETC"
    mount -n --bind "$CLOUD_DIR/log/$NODE/host" "$LOG"
    ln -s "$LOG/libvirt" /var/log/libvirt
    overlay_etc /run/etc
    cp "$CLOUD_DIR/etc/hosts" /run/hosts
    cp --remove-destination /run/hosts /etc/hosts
    cp -r "$ETC"/{libvirt,ssh} /etc/
    # ssh must not use the files in the real home of root. libvirt looks up the other user.
    sed -i '/^root:/s|:/root:|:/var/lib/root:|' /etc/passwd
    echo 'libvirt-qemu:x:64055:64055::/var/lib/libvirt:/usr/sbin/nologin' >>/etc/passwd
    echo 'libvirt-qemu:x:64055:' >>/etc/group
    hide_cloud_dir
    echo "$NODE" >/run/neutop-lab
    echo "$outer_pid" >"/run/tmp/$NODE.pid"
    exec tini -- sleep infinity
}

boot() {
    local number nic; number=$(host_number "$NODE")
    ip link set lo up
    for nic in eth0 eth1 eth2; do ip link set $nic up; done
    ip addr add "192.0.2.$number/24" dev eth0
    if [ "$NODE" = node1 ]; then
        spawn rabbit "${RABBIT[@]}" RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS='+sbwt none +sbwtdcpu none +sbwtdio none' \
            /usr/lib/rabbitmq/bin/rabbitmq-server
        start_mariadb
    fi
    start_switch
    # The userspace datapath needs the tunnel's address on a bridge.
    ovs-vsctl --if-exists del-port uplink -- add-port br-ex eth2 -- add-br br-phy -- set Bridge br-phy datapath_type=netdev \
        -- add-port br-phy eth1
    ip addr add "198.51.100.$number/24" dev br-phy
    ip link set br-phy up
    if [ "$DRIVER" = ovn ]; then boot_ovn "$number"; fi
    spawn libvirtd libvirtd
    spawn sshd /usr/sbin/sshd -D -e
    if [ "$NODE" = node1 ]; then wait_for $SLOW MariaDB mariadb -e 'use neutron'; fi
}

ovn_scheme() { if [ -e "$ETC/clouds.yaml" ]; then echo tcp; else echo ssl; fi; }

boot_ovn() {  # HOST_NUMBER
    ovs-vsctl set Open_vSwitch . external_ids:{system-id="${CHASSIS%??}$1",hostname="$NODE"} \
        external_ids:ovn-{remote="$(ovn_scheme):$CONTROLLER:6642",bridge-datapath-type=netdev} \
        external_ids:ovn-{bridge-mappings=public:br-ex,cms-options=enable-chassis-as-gw} \
        external_ids:ovn-encap-{type=geneve,ip="198.51.100.$1"} \
        external_ids:ovn-{remote-probe-interval=60000,chassis-mac-mappings="public:0e:00:00:00:00:$1"}
    [ "$NODE" = node1 ] || return 0
    start_ovn_database nb 6641
    start_ovn_database sb 6642
    ln -s "$LOG/ovn-northd.log" /var/log/ovn/
    spawn_ovn ovn-northd /usr/bin/ovn-northd --pidfile
}

start_ovn_database() {  # nb|sb PORT
    ovsdb-tool create "$DATA/$1.db" "/usr/share/ovn/ovn-$1.ovsschema"
    spawn_ovn "ovn-$1" /usr/sbin/ovsdb-server "$DATA/$1.db" --unixctl="/run/ovn/ovn$1_db.ctl" \
        --remote="punix:/run/ovn/ovn$1_db.sock" --remote="db:$(ovsdb-tool db-name "$DATA/$1.db"),${1^^}_Global,connections" \
        -p "$ETC/tls/key.pem" -c "$ETC/tls/cert.pem" -C "$ETC/tls/ca.pem"
    wait_for 60 "OVN's $1 database" "ovn-$1ctl" init
    "ovn-$1ctl" --inactivity-probe=60000 set-connection "p$(ovn_scheme):$2:$CONTROLLER"
}

# Process 1 of a container. SERVICE's config is at /etc/PROJECT, and its logs at /var/log/PROJECT.
container() {  # SERVICE CMD...
    local service=$1 project=${1%%-*}; shift
    mount -n -t proc proc /proc
    mount -n -t tmpfs tmpfs /var/log
    overlay_etc /var/log/.etc
    mkdir -p {/etc,/var/log}/"$project"
    umount -n "$CLOUD_DIR"
    mount -n --bind "$CLOUD_DIR/etc/$NODE/$service" "/etc/$project"
    mount -n --bind "$CLOUD_DIR/log/$NODE/$service" "/var/log/$project"
    hide_cloud_dir
    # As in kolla-ansible, ovn-controller's control socket is not on the node.
    mount -n -t tmpfs tmpfs /run/ovn
    cd /
    exec env -i PATH="$VENV/bin:/usr/sbin:/usr/bin:/sbin:/bin" HOME=/var/lib/root LANG=C.UTF-8 \
        TMPDIR=/run tini -- "$@" >>"/var/log/$project/stdout.txt" 2>&1
}

in_container() { unshare --mount --propagation unchanged --pid --fork "$SELF" container "$@"; }

start() {  # SERVICE
    local project=${1%%-*} command=("$1" --config-file "/etc/${1%%-*}/${1%%-*}.conf")
    local -A ports=([keystone]=5000 [neutron]=9696 [placement]=8778 [glance]=9292 [nova]=8774)
    case $1 in
    *-api) command=(env ASGI_WORKERS=1 OS_NEUTRON_CONFIG_FILES=neutron.conf
        gunicorn --bind "$CONTROLLER:${ports[$project]}" --threads 8
        --timeout 600 --keep-alive 600 --pythonpath "/etc/$project" lab_api:application) ;;
    ovn-controller) command=(ovn-controller unix:/run/openvswitch/db.sock --pidfile -vconsole:off
        --log-file=/var/log/ovn/ovn-controller.log
        -p /etc/ovn/tls/key.pem -c /etc/ovn/tls/cert.pem -C /etc/ovn/tls/ca.pem) ;;
    neutron-*-agent) command+=(--config-file /etc/neutron/agent.ini) ;;
    esac
    if kill -0 "$(cat "/run/$1.pid" 2>/dev/null)" 2>/dev/null; then die "$1 is already running"; fi
    # Without uWSGI, a restarted API does not know that its old row is old, and cannot add a new one.
    if [ "$1 $DRIVER" = "neutron-api ovn" ]; then mariadb neutron -e 'delete from ovn_hash_ring'; fi
    rm -f "/var/log/containers/$project/$1.log"
    spawn "$1" "$SELF" supervise "$1" "${command[@]}"
}

# A container runtime keeps the log of a container that has ended by itself.
supervise() {  # SERVICE CMD...
    local folder=/var/log/containers/${1%%-*}
    unshare --mount --propagation unchanged --pid --fork --kill-child "$SELF" container "$@" || true
    mkdir -p "$folder"
    unshare --mount sh -c "umount -n '$CLOUD_DIR' && cp '$CLOUD_DIR/log/$NODE/$1/$1.log' $folder/"
}

stop() {  # SERVICE
    [ -e "/run/$1.pid" ] || return 0
    stop_service "$1"
    rm "/run/$1.pid"
}

restart() { stop "$1"; start "$1"; }

# A call that is sent before its queue exists is dropped, and the caller then waits for a minute.
wait_for_queues() {
    local queue queues=(conductor scheduler)
    if [ "$DRIVER" = ovs ]; then queues+=(q-plugin q-l3-plugin q-reports-plugin trunk); fi
    for queue in "${queues[@]}"; do
        wait_for $SLOW "queue $queue" "${MANAGEMENT[@]}" "http://127.0.0.1:15672/api/queues/%2F/$queue"
    done
}

command=${1:-}
shift || true
if [ "$command" = init ]; then
    [ $$ = 1 ] || die "internal command"
    NODE=$1
    init
fi
[ "$(cat /run/neutop-lab 2>/dev/null)" = "$NODE" ] || die "internal command"
case $command in
boot) boot ;;
container) [ $$ = 1 ] || die "internal command"; container "$@" ;;
supervise) supervise "$@" ;;
start | stop | restart)
    known=$(services_of "$NODE" | xargs)
    for service; do
        [[ " $known " == *" $service "* ]] || die "unknown service '$service' (one of: $known)"
        "$command" "$service"
    done ;;
wait-for-broker) wait_for $SLOW RabbitMQ "${MANAGEMENT[@]}" http://127.0.0.1:15672/api/overview ;;
wait-for-queues) wait_for_queues ;;
discover-hosts) in_container nova-conductor nova-manage cell_v2 discover_hosts --by-service ;;
*) die "unknown command '$command'" ;;
esac
