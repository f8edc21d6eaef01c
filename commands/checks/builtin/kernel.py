"""What the kernel can do, and its settings."""

import os
import pwd
import socket
from pathlib import Path

from neutop.commands.checks.builtin import upstream_check, upstream_probe
from neutop.commands.checks.check import Fail, on_request
from neutop.commands.checks.host import CheckedHost, MissingProgram
from neutop.commands.checks.scratch import NAMESPACES
from neutop.node.clients.netlink import iproute, namespaces
from neutop.node.clients.oslo import Config
from neutop.node.common import debug_log
from neutop.node.common.errors import Unavailable

SYSCTL = Path("/proc/sys/net")
MODULES = Path("/sys/module")
VXLAN = "vxlan"
_DEFAULT_TYPE_DRIVERS = "local", "flat", "vlan", "gre", "vxlan", "geneve"
_IPTABLES_DRIVERS = (
    "iptables",
    "iptables_hybrid",
    "neutron.agent.linux.iptables_firewall.IptablesFirewallDriver",
    "neutron.agent.linux.iptables_firewall.OVSHybridIptablesFirewallDriver",
)


def _offers_vxlan(config: Config) -> bool:
    unset = config.get("ml2", "type_drivers") is None
    drivers = _DEFAULT_TYPE_DRIVERS if unset else config.items("ml2", "type_drivers")
    return "vxlan" in drivers or config.flag("vxlan", "enable_vxlan")


@upstream_probe(
    NAMESPACES,
    why="VXLAN networks need the kernel's vxlan driver.",
    fix="Load the vxlan module, or install the kernel package that has it.",
    when=_offers_vxlan,
)
def iproute2_vxlan(host: CheckedHost) -> str:
    """The kernel can make a VXLAN link."""
    with host.scratch.namespace():
        with iproute.request("make a veth pair") as kernel:
            kernel.add_link("neutop-under", "veth", peer="neutop-peer")
        under = socket.if_nametoindex("neutop-under")
        try:
            with iproute.request("make a VXLAN link") as kernel:
                kernel.add_link("neutop-vxlan", VXLAN, vxlan_id=7, vxlan_link=under)
        except OSError as error:
            raise Fail(f"the kernel refused VXLAN: {os.strerror(error.errno or 0)}") from None
    return "a vxlan link was made over a veth"


def _agent_user(host: CheckedHost) -> tuple[int, int, list[int]]:
    """The user and groups of a running agent, or else of the account that packages make."""
    for service in host.discovery.services():
        with debug_log.ignored(OSError):
            lines = Path(f"/proc/{service.pids[0]}/status").read_text().splitlines()
            status = {name: rest.split() for name, _, rest in (n.partition(":") for n in lines)}
            if service.is_agent:
                return int(status["Uid"][1]), int(status["Gid"][1]), [*map(int, status["Groups"])]
    with debug_log.ignored(KeyError):
        user = pwd.getpwnam("neutron")
        return user.pw_uid, user.pw_gid, os.getgrouplist(user.pw_name, user.pw_gid)
    return os.geteuid(), os.getegid(), os.getgroups()


@upstream_check(
    why="An agent that cannot list namespaces treats its routers and DHCP servers as missing.",
    fix="Set [agent] use_helper_for_ns_read = true, or make /run/netns readable to that user.",
    when=lambda config: not config.flag("agent", "use_helper_for_ns_read", True),
)
def read_netns(host: CheckedHost) -> str:
    """The agents' user can list namespaces, or is set to use the root helper for it."""
    uid, gid, groups = _agent_user(host)
    directory = namespaces.DIRECTORY
    directory = directory if os.path.isdir(directory) else os.path.dirname(directory)
    as_user = {} if uid == os.geteuid() else {"user": uid, "group": gid, "extra_groups": groups}
    # Root may read anything, so only a process of that user can test this.
    readable = not host.run("test", "-r", directory, "-a", "-x", directory, **as_user).status
    found = f"user {uid} {'can' if readable else 'cannot'} list {directory}"
    if host.config.flag("agent", "use_helper_for_ns_read", True):
        needed = "not needed" if readable else "needed"
        return f"{found}, so use_helper_for_ns_read is {needed}; it is on"
    if not readable:
        raise Fail(f"{found}, and use_helper_for_ns_read is off")
    return found


@upstream_probe(
    NAMESPACES,
    why="HA routers set it in their namespaces, and must not change each other's or the host's.",
    fix="Upgrade to Linux 3.19 or later.",
    when=lambda config: config.flag("DEFAULT", "l3_ha"),
)
def ip_nonlocal_bind(host: CheckedHost) -> str:
    """Each namespace has its own ip_nonlocal_bind."""
    setting = SYSCTL / "ipv4/ip_nonlocal_bind"
    on_host = setting.stat() if setting.exists() else None
    with host.scratch.namespace():
        # Where the setting is shared, writing it here would change the host's.
        if not setting.exists() or (on_host and os.path.samestat(on_host, setting.stat())):
            raise Fail("a new namespace has no ip_nonlocal_bind of its own")
        setting.write_text("0")
        with host.scratch.namespace():
            setting.write_text("1")
        if setting.read_text().strip() != "0":
            raise Fail("setting it in one namespace changed it in another")
    return "setting it in one namespace did not change another"


@upstream_check(
    why="Otherwise the iptables firewall never sees VM traffic, and security groups do nothing.",
    fix="Load br_netfilter, and set net.bridge.bridge-nf-call-{arp,ip,ip6}tables to 1.",
    when=lambda config: config.get("securitygroup", "firewall_driver") in _IPTABLES_DRIVERS,
)
def bridge_firewalling(host: CheckedHost) -> str:
    """Bridged traffic passes through arptables, iptables and ip6tables."""
    settings = [SYSCTL / f"bridge/bridge-nf-call-{kind}tables" for kind in ("arp", "ip", "ip6")]
    if not all(setting.exists() for setting in settings):
        raise Fail("br_netfilter is not loaded")
    if off := [each.name for each in settings if each.read_text().strip() == "0"]:
        raise Fail(f"set to 0: {', '.join(off)}")
    return "bridge-nf-call is on for arptables, iptables and ip6tables"


@upstream_check(
    why="Without it, the openvswitch firewall drops GRE between VMs.",
    fix="Install a kernel built with CONFIG_NF_CT_PROTO_GRE.",
    when=on_request,
)
def gre_conntrack(host: CheckedHost) -> str:
    """The kernel can track GRE connections."""
    module = "nf_conntrack_proto_gre"
    # Newer kernels have it inside nf_conntrack, where only its sysctls show it.
    if (SYSCTL / "netfilter/nf_conntrack_gre_timeout").exists():
        return "nf_conntrack has its GRE tracker"
    if (MODULES / module).exists():
        return f"{module} is loaded"
    with debug_log.ignored(MissingProgram):
        if not host.run("modinfo", module).status:
            return f"{module} is installed"
    if not (SYSCTL / "netfilter/nf_conntrack_max").exists():
        raise Unavailable("nf_conntrack is not loaded, so this is unknown", "Load nf_conntrack.")
    raise Fail(f"nf_conntrack has no GRE tracker, and {module} was not found")
