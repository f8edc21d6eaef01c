"""Where each deployment tool keeps its files on the host. A running daemon is asked instead, so
these serve only a daemon that has ended, a user who is not root, and a copied tree."""

SNAP = "/var/snap/openstack-hypervisor/common"
"""Sunbeam's."""
MICROOVN = "/var/snap/microovn/common"
POD_LOGS = "/var/log/pods/"
# A host that runs its agents in containers may have the packages' unused files as well.
CONFIG_DIRECTORIES = (
    f"{SNAP}/etc/neutron",
    "/var/lib/openstack/neutron-*-agent",
    "/var/lib/config-data/ansible-generated/neutron-*-agent",  # RHOSO's first releases.
    "/var/lib/config-data/puppet-generated/neutron/etc/neutron",
    "/etc/kolla/neutron-*-agent",
    "/etc/neutron",
)
CONFIG_NAMES = (
    "neutron.conf",
    "[0-9]*.conf",
    "plugins/ml2/ml2_conf.ini",
    "plugins/ml2/openvswitch_agent.ini",
    "ml2_conf.ini",
    "*_agent.ini",
    "neutron.conf.d/*.conf",
)
NOVA_CONFIGS = (
    "/etc/nova/nova.conf",
    "/etc/kolla/nova-compute/nova.conf",
    "/var/lib/config-data/puppet-generated/nova_libvirt/etc/nova/nova.conf",
    "/var/lib/openstack/config/nova/[0-9]*.conf",
    f"{SNAP}/etc/nova/nova.conf",
)
DOMAIN_DIRECTORIES = (
    "/etc/libvirt/qemu",
    "/run/libvirt/qemu",
    "/var/lib/docker/volumes/nova_libvirt_qemu/_data",
    f"{SNAP}/etc/libvirt/qemu",
)
SWITCH_SOCKETS = f"{SNAP}/run/openvswitch/db.sock", f"{MICROOVN}/run/switch/db.sock"
_LOG_DIRECTORIES = "/var/log", "/var/log/kolla", "/var/log/containers", f"{SNAP}/log"
_OVN_LOGS = "ovn-controller.log", "ovn-northd.log", "ovsdb-server-[ns]b.log", "ovn-[ns]b-db.log"
_OVS_LOGS = "ovs-vswitchd.log", "ovsdb-server.log", *_OVN_LOGS
_LOG_NAMES = (
    "neutron/*agent.log",
    "neutron/dnsmasq.log",
    "nova/nova-compute.log",
    *(f"openvswitch/{name}" for name in _OVS_LOGS),
    *(f"ovn/{name}" for name in _OVN_LOGS),
)
_POD_CONTAINERS = (
    "*neutron*agent*/*agent*",
    "*/nova-compute",
    "*/openvswitch-vswitchd",
    "*ovn-controller*/controller",
    "*ovn-controller*/ovn-controller",
    "*ovn-northd*/northd",
)
LOG_PATTERNS = (
    *(f"{directory}/{name}" for directory in _LOG_DIRECTORIES for name in _LOG_NAMES),
    *(f"{MICROOVN}/logs/{name}" for name in _OVS_LOGS),
    *(f"{POD_LOGS}{container}/*.log" for container in _POD_CONTAINERS),
)
