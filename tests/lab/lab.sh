#!/bin/bash
# A real single-node Neutron behind Keystone: ML2/OVS with trunks, DVR and DHCP, or ML2/OVN. Use it
# through ./dev lab. Everything runs in one private net+mount+pid+uts namespace with no route out,
# so stopping that namespace's init process removes every daemon and device.
#
# LAB_DRIVER  ovs or ovn
# LAB_OVN     OVN's release: 23.03, or 25.03 from NEW_OVN
# LAB_NEUTRON set for a release that uses eventlet, whose own server serves the API
# LAB_DIR     state: etc/, log/ and data/
# LAB_VENV    the virtualenv that holds Neutron and Keystone
# LAB_PATH    what "exec" puts first on the PATH
#
# The scripts in tests/cloud read this file with "source", for its functions.
set -euo pipefail

: "${LAB_DIR:?run this through ./dev lab}"
SELF=$(readlink -f "$0")
VENV=$LAB_VENV ETC=$LAB_DIR/etc LOG=$LAB_DIR/log DATA=$LAB_DIR/data
DRIVER=${LAB_DRIVER:-ovs} SERVICES="api rpc periodic ovs-agent dhcp-agent l3-agent metadata-agent"
[ "$DRIVER" = ovs ] || SERVICES="api ovn-metadata-agent ovn-northd ovn-controller"
[ -z "${LAB_NEUTRON:-}" ] || SERVICES=${SERVICES/ periodic/}
API=http://127.0.0.1:9696 KEYSTONE=http://127.0.0.1:5000/v3
PASSWORD=lab-secret-4f1c  # Distinctive, so that tests can search output for it.
CHASSIS=5f0c1ab0-0000-4000-8000-000000000001  # The metadata agent wants a UUID.
RABBIT=(env HOME="$DATA/rabbit" RABBITMQ_NODENAME=rabbit@localhost RABBITMQ_LOG_BASE="$LOG"
    RABBITMQ_CONFIG_FILE="$ETC/rabbitmq.conf" RABBITMQ_MNESIA_BASE="$DATA/rabbit"
    RABBITMQ_ENABLED_PLUGINS_FILE="$ETC/enabled_plugins")

say() { echo "lab: $*" >&2; }
die() { say "$*"; exit 1; }

wait_for() {  # SECONDS WHAT CMD...
    local end=$((SECONDS + $1)) what=$2; shift 2
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < end)) || die "timed out waiting for $what; see $LOG"
        sleep 0.3
    done
}

# Prints the pid of the lab's init. The marker guards against a recycled pid.
init_pid() {
    local pid
    pid=$(cat "$LAB_DIR/init.pid" 2>/dev/null) || return 1
    [ "$(cat "/proc/$pid/root/run/neutop-lab" 2>/dev/null)" = "$LAB_DIR" ] && echo "$pid"
}

inside() {  # BIN CMD...
    local pid bin=$1; shift
    pid=$(init_pid) || die "not running; start it with ./dev lab up"
    unset "${!OS_@}" http_proxy https_proxy HTTP_PROXY HTTPS_PROXY
    nsenter -t "$pid" --net --mount --pid --uts --wd="$PWD" \
        env TMPDIR=/run PATH="$bin:/usr/sbin:/usr/bin:/sbin:/bin" NEUTOP_STATE_DIR="$DATA/neutop" \
        OS_CLIENT_CONFIG_FILE="$ETC/clouds.yaml" OS_CLOUD=lab "$@"
}

write_config() {
    cp "$VENV/etc/neutron/api-paste.ini" "$ETC/"
    # Both applications parse sys.argv on import and would choke on gunicorn's options.
    local wrapper='import sys\ndel sys.argv[1:]\nfrom %s.wsgi.api import application\n'
    printf "$wrapper" neutron >"$ETC/lab_api.py"
    printf "$wrapper" keystone >"$ETC/lab_keystone.py"
    for s in $SERVICES; do echo "[DEFAULT]" >"$ETC/$s.conf"; done
    cat >"$ETC/neutron.conf" <<CONF
[DEFAULT]
host = lab
auth_strategy = keystone
api_paste_config = $ETC/api-paste.ini
state_path = $DATA/neutron
transport_url = rabbit://guest:guest@127.0.0.1:5672/
core_plugin = ml2
service_plugins = router,trunk
router_distributed = true
rpc_workers = 1
rpc_state_report_workers = 1
notify_nova_on_port_status_changes = false
notify_nova_on_port_data_changes = false
# L3 and DHCP agents
interface_driver = openvswitch
ovs_use_veth = false
agent_mode = dvr_snat
enable_isolated_metadata = false
[database]
connection = mysql+pymysql://root@localhost/neutron?unix_socket=/run/mysqld/mysqld.sock
[oslo_concurrency]
lock_path = $DATA/lock
[quotas]
quota_network = -1
quota_subnet = -1
quota_port = -1
quota_router = -1
quota_security_group = -1
quota_security_group_rule = -1
[ml2]
type_drivers = flat,vxlan
tenant_network_types = vxlan
project_network_types = vxlan
mechanism_drivers = openvswitch,l2population
extension_drivers = port_security
[ml2_type_vxlan]
vni_ranges = 1:2000
[ovs]
datapath_type = netdev
ovsdb_connection = unix:/run/openvswitch/db.sock
local_ip = 198.51.100.1
bridge_mappings = public:br-ex
[agent]
root_helper = env
tunnel_types = vxlan
l2_population = true
arp_responder = true
enable_distributed_routing = true
[securitygroup]
firewall_driver = openvswitch
CONF
    keystone_config
    [ -z "${LAB_NEUTRON:-}" ] || eventlet_config
    [ "$DRIVER" = ovs ] || ovn_config
    cat >"$ETC/rabbitmq.conf" <<CONF
listeners.tcp.default = 127.0.0.1:5672
management.tcp.ip = 127.0.0.1
management.tcp.port = 15672
CONF
    echo '[rabbitmq_management].' >"$ETC/enabled_plugins"
}

eventlet_config() {
    printf 'bind_host = 127.0.0.1\napi_workers = 1\n' >>"$ETC/api.conf"
    # neutron-server without its RPC workers. With rpc_workers = 0 it would notify no agent.
    printf '%s\n' 'import neutron.cmd.eventlet' 'from neutron import server, service' \
        'server.boot_server(lambda: service.serve_wsgi(service.NeutronApiService).wait())' \
        >"$ETC/lab_api.py"
    printf '%s\n' 'import sys' 'del sys.argv[1:]' 'from keystone.server import wsgi' \
        'application = wsgi.initialize_public_application()' >"$ETC/lab_keystone.py"
}

# Nothing in ML2/OVN needs a broker, so this flavour runs none.
ovn_config() {
    sed -i -e 's/^service_plugins.*/service_plugins = ovn-router,trunk/' \
        -e 's/^mechanism_drivers.*/mechanism_drivers = ovn/' -e '/^type_drivers\|_network_types/s/vxlan/geneve/' \
        -e 's/^transport_url.*/transport_url = fake:\/\//' -e 's/^\(rpc_.*workers\).*/\1 = 0/' \
        -e '/^router_distributed\|^enable_distributed_routing/d' "$ETC/neutron.conf"
    cat >>"$ETC/neutron.conf" <<CONF
[ml2_type_geneve]
vni_ranges = 1:2000
max_header_size = 38
[ovn]
ovn_nb_connection = unix:/run/ovn/ovnnb_db.sock
ovn_sb_connection = unix:/run/ovn/ovnsb_db.sock
ovn_metadata_enabled = true
CONF
    echo "metadata_workers = 0" >>"$ETC/ovn-metadata-agent.conf"
    echo "${LAB_OVN:-23.03}" >"$ETC/ovn-release"
    case $(<"$ETC/ovn-release") in 23.03 | 25.03) ;; *) die "LAB_OVN is 23.03 or 25.03" ;; esac
}

ovn_root() { [ "$(<"$ETC/ovn-release")" = 23.03 ] || echo "$NEW_OVN"; }

# The newer release runs on its own C library, through that library's loader.
spawn_ovn() {  # NAME PROGRAM ARG...
    local name=$1 program=$2 root loader=(); shift 2
    root=$(ovn_root)
    local libraries=$root/usr/lib/$(uname -m)-linux-gnu
    [ -z "$root" ] || loader=("$libraries"/ld-linux* --library-path "$libraries")
    spawn "$name" "${loader[@]}" "$root$program" -vconsole:off --log-file="$LOG/$name.log" "$@"
}

start_ovn() {
    local db
    mkdir -p /run/ovn /var/log/ovn
    ln -s "$LOG"/ovn-{controller,northd}.log /var/log/ovn/
    for db in nb sb; do
        ovsdb-tool create "$DATA/$db.db" "$(ovn_root)/usr/share/ovn/ovn-$db.ovsschema"
        spawn_ovn ovn-$db /usr/sbin/ovsdb-server "$DATA/$db.db" \
            --remote=punix:/run/ovn/ovn${db}_db.sock --unixctl=/run/ovn/ovn${db}_db.ctl
        wait_for 20 "OVN's $db database" ovn-${db}ctl init
    done
    ovs-vsctl set Open_vSwitch . external_ids:{system-id=$CHASSIS,hostname=lab} \
        external_ids:ovn-{remote=unix:/run/ovn/ovnsb_db.sock,bridge-datapath-type=netdev} \
        external_ids:ovn-{bridge-mappings=public:br-ex,cms-options=enable-chassis-as-gw} \
        external_ids:ovn-encap-{type=geneve,ip=198.51.100.1}
    start_service ovn-northd
    start_service ovn-controller
}

keystone_config() {
    cat >"$ETC/keystone.conf" <<CONF
[database]
connection = mysql+pymysql://root@localhost/keystone?unix_socket=/run/mysqld/mysqld.sock
[identity]
password_hash_rounds = 4
[token]
expiration = 14400
[fernet_tokens]
key_repository = $DATA/fernet
[fernet_receipts]
key_repository = $DATA/fernet
[credential]
key_repository = $DATA/fernet
CONF
    cat >>"$ETC/neutron.conf" <<CONF
[keystone_authtoken]
auth_type = password
auth_url = $KEYSTONE
www_authenticate_uri = $KEYSTONE
interface = public
username = admin
password = $PASSWORD
project_name = admin
user_domain_id = default
project_domain_id = default
CONF
    cat >"$ETC/clouds.yaml" <<CONF
clouds:
  lab:
    auth: {auth_url: "$KEYSTONE", username: admin, password: $PASSWORD, project_name: admin,
           user_domain_id: default, project_domain_id: default}
CONF
}

start_keystone() {
    local manage=(keystone-manage --config-file "$ETC/keystone.conf")
    mariadb -e 'create database keystone character set utf8'
    mkdir -m 700 "$DATA/fernet"
    { "${manage[@]}" db_sync &&
        "${manage[@]}" fernet_setup --keystone-user root --keystone-group root &&
        "${manage[@]}" bootstrap --bootstrap-password $PASSWORD --bootstrap-public-url $KEYSTONE
    } >"$LOG/keystone.log" 2>&1 || die "Keystone setup failed; see $LOG/keystone.log"
    spawn keystone env OS_KEYSTONE_CONFIG_DIR="$ETC" HOME="$DATA/rabbit" gunicorn \
        --bind 127.0.0.1:5000 --threads 4 --keep-alive 600 --pythonpath "$ETC" lab_keystone:application
    wait_for 60 Keystone curl -sf -m 5 $KEYSTONE
    python -c "
import openstack
identity = openstack.connect().identity
service = identity.create_service(name='neutron', type='network')
identity.create_endpoint(service_id=service.id, interface='public', url='$API')"
}

spawn() {  # NAME CMD...
    local name=$1; shift
    setsid "$@" >>"$LOG/$name.log" 2>&1 </dev/null &
    echo $! >"/run/$name.pid"
}

start_service() {
    local conf=(--config-file "$ETC/neutron.conf" --config-file "$ETC/$1.conf"
        --log-file "$LOG/$1.log")
    if [[ $1 = api && ${LAB_NEUTRON:-} ]]; then spawn api "$LAB_VENV/bin/python" "$ETC/lab_api.py" "${conf[@]}"; return; fi
    case $1 in
    # gunicorn's default keep-alive of 2 s closes connections under a client that is reusing them.
    api) spawn api env OS_NEUTRON_CONFIG_DIR="$ETC" OS_NEUTRON_CONFIG_FILES="neutron.conf;api.conf" \
        ASGI_WORKERS=1 HOME="$DATA" gunicorn --bind 127.0.0.1:9696 --threads 8 --timeout 600 --keep-alive 600 \
        --pythonpath "$ETC" lab_api:application ;;
    rpc) spawn rpc neutron-rpc-server "${conf[@]}" ;;
    periodic) spawn periodic neutron-periodic-workers "${conf[@]}" ;;
    ovs-agent) spawn ovs-agent neutron-openvswitch-agent "${conf[@]}" ;;
    dhcp-agent | l3-agent | metadata-agent | ovn-metadata-agent) spawn "$1" "neutron-$1" "${conf[@]}" ;;
    ovn-northd | ovn-controller) spawn_ovn "$1" "/usr/bin/$1" --pidfile ;;
    *) die "unknown service '$1' (one of: $SERVICES)" ;;
    esac
}

stop_service() {
    local pid
    pid=$(cat "/run/$1.pid")
    kill -- "-$pid" 2>/dev/null || return 0
    for _ in $(seq 25); do kill -0 "$pid" 2>/dev/null || break; sleep 0.2; done
    kill -9 -- "-$pid" 2>/dev/null || true
}

agents_alive() {  # COUNT
    python -c "
import openstack, sys
sys.exit(sum(a.is_alive for a in openstack.connect(api_timeout=10).network.agents()) < $1)"
}

start_switch() {
    ovsdb-tool create "$DATA/conf.db" /usr/share/openvswitch/vswitch.ovsschema
    spawn ovsdb ovsdb-server "$DATA/conf.db" --pidfile --remote=punix:/run/openvswitch/db.sock \
        --remote=db:Open_vSwitch,Open_vSwitch,manager_options
    wait_for 20 ovsdb-server ovs-vsctl --no-wait init
    spawn vswitchd ovs-vswitchd --pidfile -vconsole:off --log-file="$LOG/vswitchd.log"
    ovs-vsctl --timeout 30 add-br br-ex -- set Bridge br-ex datapath_type=netdev
    # The external network's NIC. Its other end is in the lab too, and has no address.
    ip link add uplink up type veth peer name outside
    ip link set outside up
    ovs-vsctl --timeout 30 add-port br-ex uplink
}

install_mariadb() {
    mariadb-install-db --no-defaults --user=root --datadir="$DATA/mysql" --skip-test-db \
        >"$LOG/mariadb.log" 2>&1
}

start_mariadb() {
    spawn mariadb mariadbd --no-defaults --user=root --datadir="$DATA/mysql" --skip-networking \
        --socket=/run/mysqld/mysqld.sock --innodb-flush-log-at-trx-commit=0
}

boot_services() {
    ip link set lo up
    ip addr add 198.51.100.1/32 dev lo
    mkdir -p /run/{mysqld,openvswitch,netns,lock} "$DATA"/{neutron,lock,rabbit}

    say "starting Open vSwitch, MariaDB and $([ "$DRIVER" = ovs ] && echo RabbitMQ || echo OVN)"
    [ "$DRIVER" = ovn ] || spawn rabbit "${RABBIT[@]}" /usr/lib/rabbitmq/bin/rabbitmq-server

    start_switch
    [ "$DRIVER" = ovs ] || start_ovn

    install_mariadb
    start_mariadb
    wait_for 60 MariaDB mariadb -e 'create database neutron character set utf8'
    say "making the databases of Neutron and Keystone"
    start_keystone &
    local keystone=$!
    neutron-db-manage --config-file "$ETC/neutron.conf" upgrade heads >"$LOG/db-manage.log" 2>&1 ||
        die "database migration failed; see $LOG/db-manage.log"
    wait $keystone || exit 1
    say "starting the Neutron server"
    "boot_$DRIVER"
}

boot_ovn() {
    for s in api ovn-metadata-agent; do start_service $s; done
    wait_for 90 "the API" curl -sf -m 5 $API/
    wait_for 120 "ovn-controller and the metadata agent" agents_alive 2
}

boot_ovs() {
    wait_for 90 RabbitMQ curl -sf -m 5 -u guest:guest http://127.0.0.1:15672/api/overview
    for s in ${SERVICES% ovs-agent*}; do start_service $s; done
    wait_for 90 "the API" curl -sf -m 5 $API/
    # A call sent before its queue exists is dropped, and the agent then stalls for a minute.
    for q in q-plugin q-l3-plugin q-reports-plugin trunk; do
        wait_for 90 "queue $q" curl -sf -m 5 -u guest:guest "http://127.0.0.1:15672/api/queues/%2F/$q"
    done
    say "starting the OVS, DHCP, L3 and metadata agents"
    echo "metadata_workers = 0" >>"$ETC/metadata-agent.conf"
    for s in ovs-agent dhcp-agent l3-agent metadata-agent; do start_service $s; done
    wait_for 180 "the agents" agents_alive 4
}

up() {
    init_pid >/dev/null && die "already running"
    rm -rf "$ETC" "$LOG" "$DATA"
    mkdir -p "$ETC" "$LOG" "$DATA"
    write_config
    setsid unshare --net --mount --pid --uts --fork "$SELF" _init >"$LOG/init.log" 2>&1 </dev/null &
    wait_for 10 "the namespace" init_pid
    inside "$VENV/bin" "$SELF" _boot || { down; exit 1; }
    say "up in ${SECONDS}s; try: ${LAB_DRIVER:+LAB_DRIVER=$DRIVER }./dev lab exec neutop"
}

down() {
    local pid
    if pid=$(init_pid); then
        kill -9 "$pid"
        wait_for 60 "the lab to exit" test ! -e "/proc/$pid/ns/pid"
    fi
    rm -rf "$LAB_DIR/init.pid" "$DATA"
}

mount_private_folders() {
    mount -n -t proc proc /proc
    mount -n -t sysfs sysfs /sys
    mount -n -t tmpfs tmpfs /run
    # The logs are also where a packaged node has them, so that a dead agent's are found.
    mount -n -t tmpfs tmpfs /var/log
    mkdir /var/log/openvswitch
    ln -s "$LOG/vswitchd.log" /var/log/openvswitch/ovs-vswitchd.log
}

[ "${BASH_SOURCE[0]}" = "$0" ] || return 0

case ${1:-} in
up | down) "$1" ;;
running) init_pid >/dev/null ;;
exec) shift; inside "$LAB_PATH" "$@" ;;
restart) inside "$VENV/bin" "$SELF" _restart "${2:?which service?}" ;;
_init)
    [ $$ = 1 ] || die "internal command"
    read -r outer_pid _ </proc/self/stat  # /proc is still the host's here
    mount_private_folders
    ln -s "$LOG" /var/log/neutron
    # These are the whole machine's, and other tests run beside this lab's.
    [ ! -d /proc/pressure ] || mount -n -t tmpfs tmpfs /proc/pressure
    [ ! -e /dev/kmsg ] || mount -n --bind /dev/null /dev/kmsg
    hostname lab
    printf '127.0.0.1 localhost lab\n' >/run/hosts
    mount -n --bind /run/hosts /etc/hosts
    echo "$LAB_DIR" >/run/neutop-lab
    echo "$outer_pid" >"$LAB_DIR/init.pid"
    exec tini -- sleep infinity ;;
_boot) [ -e /run/neutop-lab ] || die "internal command"; boot_services ;;
_rabbitmqctl) shift; "${RABBIT[@]}" /usr/lib/rabbitmq/bin/rabbitmqctl "$@" ;;
_restart)
    [ -e /run/neutop-lab ] || die "internal command"
    [[ " $SERVICES " == *" $2 "* ]] || die "unknown service '$2' (one of: $SERVICES)"
    PATH=$VENV/bin:$PATH
    stop_service "$2"; start_service "$2" ;;
*) die "unknown command '${1:-}'" ;;
esac
