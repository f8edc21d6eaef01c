"""The programs that the agents run."""

import re

from neutop.commands.checks.check import Fail, check, on_request
from neutop.commands.checks.host import Host
from neutop.node.clients.oslo import Config
from neutop.node.common.errors import Unavailable

_DNSMASQ = "neutron.agent.linux.dhcp.Dnsmasq"


def _uses_dnsmasq(config: Config) -> bool:
    return config.get("DEFAULT", "dhcp_driver") in (None, _DNSMASQ)


def _runs(host: Host, program: str, *arguments: str) -> str:
    ran = host.run(program, *arguments)
    if ran.status:
        raise Fail(f"{program} {arguments[-1]} failed: {ran.line}")
    return ran.line


@check(
    why="The DHCP agent starts dnsmasq with it, so that it answers only its own subnets.",
    fix="Upgrade dnsmasq to 2.69 or later.",
    when=_uses_dnsmasq,
    upstream=True,
)
def dnsmasq_local_service_supported(host: Host) -> str:
    """dnsmasq accepts --local-service."""
    _runs(host, "dnsmasq", "--test", "--conf-file=/dev/null", "--local-service")
    return "dnsmasq accepts --local-service"


@check(
    why="An older one cannot match DHCPv6 clients by MAC address.",
    fix="Upgrade dnsmasq.",
    when=_uses_dnsmasq,
    upstream=True,
)
def dnsmasq_version(host: Host) -> str:
    """dnsmasq is 2.67 or later."""
    line = _runs(host, "dnsmasq", "--version")
    if not (found := re.search(r"version (\d+)\.(\d+)", line)):
        raise Unavailable(f"dnsmasq gave no version: {line}")
    version, observed = (int(found[1]), int(found[2])), f"dnsmasq {found[1]}.{found[2]}"
    if version < (2, 67):
        raise Fail(f"{observed} is older than 2.67")
    if version == (2, 86):
        return f"{observed}, a release known to crash (Launchpad bug 2026757)"
    if version < (2, 81) and host.config.flag("DEFAULT", "dnsmasq_enable_addr6_list"):
        return f"{observed}; dnsmasq_enable_addr6_list needs 2.81, or a backport"
    return observed


@check(
    why="Without it, a deleted port's DHCPv6 lease stays until it expires.",
    fix="Install dnsmasq's utilities, 2.76 or later.",
    when=on_request,
    upstream=True,
)
def dhcp_release6(host: Host) -> str:
    """dhcp_release6 runs."""
    _runs(host, "dhcp_release6", "--help")
    return "dhcp_release6 runs"


@check(
    why="The iptables firewall keeps the members of remote security groups in ipsets.",
    fix="Install ipset again, or turn [securitygroup] enable_ipset off.",
    when=lambda config: config.flag("securitygroup", "enable_ipset", True),
    upstream=True,
)
def ipset_installed(host: Host) -> str:
    """ipset runs."""
    return _runs(host, "ipset", "--version")


@check(
    why="The agents filter IPv6 with it.",
    fix="Install iptables again.",
    when=lambda config: config.flag("securitygroup", "enable_security_group", True),
    upstream=True,
)
def ip6tables_installed(host: Host) -> str:
    """ip6tables runs."""
    return _runs(host, "ip6tables", "--version")


@check(
    why="ARP spoofing on Linux bridges is stopped with it.",
    fix="Install ebtables again.",
    when=on_request,
    upstream=True,
)
def ebtables_installed(host: Host) -> str:
    """ebtables runs."""
    return _runs(host, "ebtables", "--version")


@check(
    why="Without it, connections outlive the rule or floating IP that allowed them.",
    fix="Install conntrack again.",
    when=on_request,
    upstream=True,
)
def conntrack_installed(host: Host) -> str:
    """conntrack runs."""
    return _runs(host, "conntrack", "--version")
