"""One name for each daemon, whatever its program, log file, container, snap or unit is called."""

import os
import re
from functools import lru_cache

OVS_DAEMONS = "ovs-vswitchd", "ovsdb-server", "ovn-controller", "ovn-northd"
_OTHER_NAMES = {
    "ovs-agent": "openvswitch-agent",
    "sriov-agent": "sriov-nic-agent",
    "openvswitch-vswitchd": "ovs-vswitchd",
    "openvswitch-db": "ovsdb-server",
    "openvswitch-db-server": "ovsdb-server",
    "ovn-nb-db": "ovsdb-server-nb",
    "ovn-sb-db": "ovsdb-server-sb",
    "microovn.chassis": "ovn-controller",
    # DevStack's units.
    "q-agt": "openvswitch-agent",
    "q-l3": "l3-agent",
    "q-dhcp": "dhcp-agent",
    "q-meta": "metadata-agent",
    "q-ovn-metadata-agent": "ovn-metadata-agent",
    "q-ovn-agent": "ovn-agent",
    "q-svc": "server",
    "n-cpu": "nova-compute",
}
_WRAPPING = re.compile(
    r"^(?:snap\.)?(?:openstack-hypervisor\.|microovn\.(?=ov)|screen-|devstack@|edpm-|tripleo-"
    r"|kolla-|openstack-(?=nova))|(?:-container)?\.service$"
)
_AGENTS = "openvswitch|l3|dhcp|metadata|sriov-nic|ovn-metadata|ovn|linuxbridge|macvtap|metering"
_OURS = re.compile(
    rf"(?:{_AGENTS})-agent|(?:rpc-)?server|periodic-workers|ovn-maintenance-worker"
    rf"|nova-[a-z-]+|ovsdb-server-[ns]b|{'|'.join(OVS_DAEMONS)}"
)
_SERVERS = "server", "rpc-server", "api"
_OTHER_PROJECTS = re.compile(
    r"(?:openstack-)?(?:aodh|barbican|ceilometer|cinder|designate|glance|gnocchi|heat|ironic"
    r"|keystone|magnum|manila|masakari|octavia|placement|swift|trove|watcher)\b"
)


def labels_of(daemon: str) -> list[str]:
    """The syslog tags that a daemon's lines can have: its program, its container, its snap."""
    program = f"neutron-{daemon}" if daemon.endswith("-agent") else daemon
    aliases = [alias for alias, name in _OTHER_NAMES.items() if name == daemon]
    if daemon.endswith("-agent"):
        aliases = [f"neutron-{alias}" for alias in aliases if alias.endswith("-agent")]
    containers = [each.replace("-", "_") for each in (program, daemon, *aliases)]
    return list(dict.fromkeys([program, *containers, f"openstack-hypervisor.{program}"]))


def caller_name(program: str) -> str:
    """``neutron-l3-agent``, ``l3-agent.log`` and ``devstack@q-l3.service`` are all ``l3-agent``."""
    name = re.sub(r"\.log.*|\.txt.*|\.gz$", "", os.path.basename(program)).replace("_", "-")
    name = _WRAPPING.sub("", name).removeprefix("snap.").removeprefix("neutron-")
    return _OTHER_NAMES.get(name, name)


def program_of(daemon: str) -> str:
    """The opposite of ``caller_name``."""
    daemon = daemon_named(daemon) or daemon
    is_neutrons = daemon.endswith(("-agent", "worker", "workers")) or daemon in _SERVERS
    return f"neutron-{daemon}" if is_neutrons else daemon


@lru_cache(maxsize=256)
def daemon_named(label: str) -> str | None:
    """The Neutron, Nova, OVS or OVN daemon that a syslog tag, container or file is named after."""
    name = caller_name(label)
    if name == "api" and "neutron" in label:
        return "server"
    return name if _OURS.fullmatch(name) else None


@lru_cache(maxsize=256)
def is_other_project(label: str) -> bool:
    """They log in the same format as Neutron, and their faults are not Neutron's."""
    return bool(_OTHER_PROJECTS.match(caller_name(label)))
