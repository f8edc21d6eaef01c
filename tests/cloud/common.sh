# What cloud.sh and node.sh share. It adds to the functions and settings of the one-node lab.
HERE=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
source "$HERE/../lab/lab.sh"

PROFILE=${LAB_PROFILE:-production}
NODES=(node1 node2)
CONTROLLER=192.0.2.11  # node1
API=http://$CONTROLLER:9696 KEYSTONE=http://$CONTROLLER:5000/v3
SLOW=600  # Seconds to wait for a service. They all start at once, perhaps on two cores.

if [ "$DRIVER" = ovs ]; then
    SERVERS=(neutron-rpc-server neutron-periodic-workers)
    AGENTS=(neutron-openvswitch-agent neutron-dhcp-agent neutron-l3-agent neutron-metadata-agent)
else
    SERVERS=()
    AGENTS=(ovn-controller neutron-ovn-metadata-agent)
fi
APIS=(keystone-api neutron-api placement-api glance-api nova-api)

# The last number of each address of NODE.
host_number() { echo "1${1#node}"; }

# The services that run on NODE, each in a container.
services_of() {  # NODE
    if [ "$1" = node1 ]; then echo "${APIS[@]}" "${SERVERS[@]}" nova-conductor nova-scheduler; fi
    echo "${AGENTS[@]}" nova-compute
}

# Tests put their temporary files in /run/tmp, which the client and both nodes share.
mount_shared_tmp() {  # CLOUD_DIR
    mkdir -p /run/tmp "$1/data/tmp"
    mount -n --bind "$1/data/tmp" /run/tmp
}
