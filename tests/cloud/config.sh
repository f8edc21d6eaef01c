# Writes every config file of the cloud lab: etc/NODE/SERVICE/ for a container, and etc/NODE/host/
# for the node's own daemons. Neutron's and Keystone's files start from those of the one-node lab.

database_url() { echo "mysql+pymysql://root@localhost/$1?unix_socket=/run/mysqld/mysqld.sock"; }

login_section() {  # SECTION
    echo "[$1]"
    sed -n '/^auth_type/,/^project_domain_id/{/^www_auth\|^interface/!p}' "$ETC/neutron.conf"
}

authtoken_section() { sed -n '/^\[keystone_authtoken/,/^project_domain_id/p' "$ETC/neutron.conf"; }

broker_options() {  # PROJECT
    local port=5671 tls=true
    if [ "$PROFILE" = plain ]; then port=5672 tls=false; fi
    cat <<CONF
[DEFAULT]
transport_url = rabbit://openstack:$PASSWORD@$CONTROLLER:$port/
[oslo_messaging_rabbit]
ssl = $tls
ssl_ca_file = /etc/$1/tls/ca.pem
CONF
}

ovn_options() {
    local scheme=ssl db
    if [ "$PROFILE" = plain ]; then scheme=tcp; fi
    cat <<CONF
[ovn]
enable_distributed_floating_ip = true
ovn_nb_connection = $scheme:$CONTROLLER:6641
ovn_sb_connection = $scheme:$CONTROLLER:6642
CONF
    [ $scheme = ssl ] || return 0
    for db in nb sb; do
        echo "ovn_${db}_private_key = /etc/neutron/tls/key.pem"
        echo "ovn_${db}_certificate = /etc/neutron/tls/cert.pem"
        echo "ovn_${db}_ca_cert = /etc/neutron/tls/ca.pem"
    done
}

neutron_options() {  # NODE
    sed "s|$DATA|/var/lib|; s|$ETC|/etc/neutron|" "$ETC/neutron.conf"
    if [ "$DRIVER" = ovs ]; then broker_options neutron; else ovn_options; fi
    login_section nova
    cat <<CONF
[DEFAULT]
host = $1
notify_nova_on_port_status_changes = true
notify_nova_on_port_data_changes = true
[ovs]
local_ip = 198.51.100.$(host_number "$1")
[quotas]
quota_router = -1
quota_floatingip = -1
quota_security_group = -1
quota_security_group_rule = -1
CONF
}

nova_options() {  # NODE
    local context
    broker_options nova
    authtoken_section
    login_section neutron
    login_section placement
    # The default helper goes through sudo.
    for context in nova_sys_admin vif_plug_ovs_privileged privsep_osbrick; do
        printf '[%s]\nhelper_command = privsep-helper --config-file /etc/nova/nova.conf\n' $context
    done
    cat <<CONF
[DEFAULT]
host = $1
my_ip = 192.0.2.$(host_number "$1")
state_path = /var/lib/nova
compute_driver = libvirt.LibvirtDriver
vif_plugging_timeout = 90
initial_cpu_allocation_ratio = 64
initial_disk_allocation_ratio = 64
initial_ram_allocation_ratio = 4
[api_database]
connection = $(database_url nova_api)
[database]
connection = $(database_url nova)
[oslo_concurrency]
lock_path = /var/lib/lock
[conductor]
workers = 1
[scheduler]
workers = 1
[quota]
instances = -1
cores = -1
ram = -1
[vnc]
enabled = false
[libvirt]
virt_type = qemu
cpu_mode = none
live_migration_scheme = ssh
[compute]
# With the userspace datapath os-vif makes no tap, so no port is up before its VM has arrived.
live_migration_wait_for_vif_plug = false
[workarounds]
# A live migration inspects the guest's kernel as if it were a disk, and refuses it.
disable_deep_image_inspection = true
[os_vif_ovs]
ovsdb_connection = unix:/run/openvswitch/db.sock
CONF
}

glance_options() {
    authtoken_section
    cat <<CONF
[DEFAULT]
enabled_backends = files:file
[database]
connection = $(database_url glance)
[paste_deploy]
flavor = keystone
[glance_store]
default_backend = files
[files]
filesystem_store_datadir = /var/lib/glance/images
[os_glance_staging_store]
filesystem_store_datadir = /var/lib/glance/staging
[os_glance_tasks_store]
filesystem_store_datadir = /var/lib/glance/tasks
[image_format]
# A kernel starts with a boot sector, which Glance takes for a disk's.
require_image_format_match = false
CONF
}

placement_options() {
    authtoken_section
    printf '[placement_database]\nconnection = %s\n' "$(database_url placement)"
}

keystone_options() { sed "s|$DATA|/var/lib|" "$ETC/keystone.conf"; }

write_service_config() {  # NODE SERVICE
    local project=${2%%-*} dir=$ETC/$1/$2 file module=api
    mkdir -p "$dir" "$LOG/$1/$2"
    cp -r "$ETC/tls/$1" "$dir/tls"
    file=$dir/$project.conf
    case $2 in
    ovn-controller) return ;;
    glance-api) file=$dir/glance-api.conf; cp "$VENV/etc/glance/glance-api-paste.ini" "$dir/" ;;
    neutron-api) cp "$VENV/etc/neutron/api-paste.ini" "$dir/" ;;
    nova-api) module=osapi_compute; cp "$VENV/etc/nova/api-paste.ini" "$dir/" ;;
    esac
    {
        "${project}_options" "$1"
        printf '[DEFAULT]\nlog_dir = /var/log/%s\n' "$project"
        case $2 in
        *-api) echo "log_file = $2.log" ;;
        *-metadata-agent) echo "metadata_workers = 0" ;;
        esac
    } >"$file"
    case $2 in
    *-api) printf 'import sys\ndel sys.argv[1:]\nfrom %s.wsgi.%s import application\n' \
        "$project" $module >"$dir/lab_api.py" ;;
    esac
}

make_certificate() {  # NAME ADDRESS
    local dir=$ETC/tls/$1
    mkdir "$dir"
    cp "$ETC/tls/ca.pem" "$dir/"
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 365 -subj "/CN=$1" \
        -CA "$ETC/tls/ca.pem" -CAkey "$ETC/tls/ca-key.pem" -addext "subjectAltName=DNS:$1,IP:$2" \
        -addext basicConstraints=CA:FALSE -keyout "$dir/key.pem" -out "$dir/cert.pem" 2>>"$LOG/openssl.log"
}

write_keys() {
    local node key
    mkdir "$ETC/tls"
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 365 -subj /CN=lab-ca \
        -addext keyUsage=keyCertSign -keyout "$ETC/tls/ca-key.pem" -out "$ETC/tls/ca.pem" 2>>"$LOG/openssl.log"
    make_certificate controller $CONTROLLER
    for node in "${NODES[@]}"; do make_certificate "$node" "192.0.2.$(host_number "$node")"; done
    ssh-keygen -q -t ed25519 -N '' -C lab -f "$ETC/ssh-key"
    mkdir -m 700 "$DATA/fernet"
    for key in 0 1; do openssl rand -base64 32 | tr '+/' '-_' | tr -d '\n' >"$DATA/fernet/$key"; done
}

write_host_config() {  # NODE
    local dir=$ETC/$1/host
    mkdir -p "$dir"/{libvirt,ssh} "$LOG/$1/host/libvirt" "$DATA/$1/lab/data"
    if [ "$PROFILE" = plain ]; then cp "$ETC/clouds.yaml" "$dir/"; fi
    # Migration needs a different UUID on each node.
    printf 'host_uuid = "%s"\nauth_unix_rw = "none"\nauth_unix_ro = "none"\n' \
        "$(</proc/sys/kernel/random/uuid)" >"$dir/libvirt/libvirtd.conf"
    cat >"$dir/libvirt/qemu.conf" <<CONF
user = "root"
group = "root"
security_driver = "none"
remember_owner = 0
cgroup_controllers = []
namespaces = []
stdio_handler = "file"
CONF
    # One key pair is the key of both hosts, and of root on both.
    cp "$ETC"/ssh-key{,.pub} "$dir/ssh/"
    echo "* $(<"$ETC/ssh-key.pub")" >"$dir/ssh/ssh_known_hosts"
    printf 'IdentityFile /etc/ssh/ssh-key\nBatchMode yes\n' >"$dir/ssh/ssh_config"
    cat >"$dir/ssh/sshd_config" <<CONF
HostKey /etc/ssh/ssh-key
AuthorizedKeysFile /etc/ssh/ssh-key.pub
PasswordAuthentication no
StrictModes no
Subsystem sftp internal-sftp
CONF
}

write_controller_config() {
    local dir=$ETC/node1/host tls=/var/lib/lab/etc/tls
    cp -r "$ETC/tls/controller" "$dir/tls"
    cp -a "$DATA/fernet" "$DATA/node1/"
    cp "$ETC/enabled_plugins" "$dir/"
    echo 23.03 >"$dir/ovn-release"
    {
        grep ^management "$ETC/rabbitmq.conf"
        printf 'default_user = openstack\ndefault_pass = %s\n' $PASSWORD
        if [ "$PROFILE" = plain ]; then
            echo "listeners.tcp.default = $CONTROLLER:5672"
        else
            cat <<CONF
listeners.tcp = none
listeners.ssl.default = $CONTROLLER:5671
ssl_options.cacertfile = $tls/ca.pem
ssl_options.certfile = $tls/cert.pem
ssl_options.keyfile = $tls/key.pem
CONF
        fi
    } >"$dir/rabbitmq.conf"
}

write_cloud_config() {
    local node service
    SERVICES= write_config
    write_keys
    printf '127.0.0.1 localhost\n192.0.2.1 client\n' >"$ETC/hosts"
    for node in "${NODES[@]}"; do
        echo "192.0.2.$(host_number "$node") $node" >>"$ETC/hosts"
        write_host_config "$node"
        for service in $(services_of "$node"); do write_service_config "$node" "$service"; done
    done
    write_controller_config
    "$VENV/bin/python" "$HERE/tidy_config.py" "$ETC"/node*/{keystone,neutron,placement,glance,nova}-*/*.conf
}
