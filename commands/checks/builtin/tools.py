"""The programs that the agents run."""

import re
from dataclasses import replace

from neutop.commands.checks.builtin import upstream_check
from neutop.commands.checks.check import Check, Condition, Fail, on_request
from neutop.commands.checks.host import CheckedHost
from neutop.node.clients.oslo import Config
from neutop.node.common.errors import Unavailable

_DNSMASQ = "neutron.agent.linux.dhcp.Dnsmasq"
_DHCP, _FIREWALL = ("dhcp-agent",), ("openvswitch-agent", "linuxbridge-agent")


def _uses_dnsmasq(config: Config) -> bool:
    return config.get("DEFAULT", "dhcp_driver") in (None, _DNSMASQ)


def _installed(
    program: str, agents: tuple[str, ...], *, why: str, fix: str, when: Condition = on_request
) -> Check:
    declare = upstream_check(why=why, fix=fix, when=when)
    declared = declare(lambda host: _first_line(host, agents, program, "--version"))
    return replace(declared, name=f"{program}_installed", about=f"{program} runs.", agents=agents)


def _for_dhcp(declared: Check) -> Check:
    return replace(declared, agents=_DHCP)


def _first_line(host: CheckedHost, agents: tuple[str, ...], program: str, *arguments: str) -> str:
    result = host.run_as(agents, program, *arguments)
    if result.status:
        raise Fail(f"{program} {arguments[-1]} failed: {result.line}")
    return result.line


@_for_dhcp
@upstream_check(
    why="The DHCP agent starts dnsmasq with it, so that it answers only its own subnets.",
    fix="Upgrade dnsmasq to 2.69 or later.",
    when=_uses_dnsmasq,
)
def dnsmasq_local_service_supported(host: CheckedHost) -> str:
    """dnsmasq accepts --local-service."""
    _first_line(host, _DHCP, "dnsmasq", "--test", "--conf-file=/dev/null", "--local-service")
    return "dnsmasq accepts --local-service"


@_for_dhcp
@upstream_check(
    why="An older version cannot match DHCPv6 clients by MAC address.",
    fix="Upgrade dnsmasq.",
    when=_uses_dnsmasq,
)
def dnsmasq_version(host: CheckedHost) -> str:
    """dnsmasq is 2.67 or later."""
    line = _first_line(host, _DHCP, "dnsmasq", "--version")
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


@_for_dhcp
@upstream_check(
    why="Without it, a deleted port's DHCPv6 lease stays until it expires.",
    fix="Install dnsmasq's utilities, 2.76 or later.",
    when=on_request,
)
def dhcp_release6(host: CheckedHost) -> str:
    """dhcp_release6 runs."""
    _first_line(host, _DHCP, "dhcp_release6", "--help")
    return "dhcp_release6 runs"


ipset_installed = _installed(
    "ipset",
    _FIREWALL,
    why="The iptables firewall keeps the members of remote security groups in ipsets.",
    fix="Install ipset again, or turn [securitygroup] enable_ipset off.",
    when=lambda config: config.flag("securitygroup", "enable_ipset", True),
)
ip6tables_installed = _installed(
    "ip6tables",
    (*_FIREWALL, "l3-agent", *_DHCP),
    why="The agents filter IPv6 with it.",
    fix="Install iptables again.",
    when=lambda config: config.flag("securitygroup", "enable_security_group", True),
)
ebtables_installed = _installed(
    "ebtables",
    _FIREWALL,
    why="It stops ARP spoofing on Linux bridges.",
    fix="Install ebtables again.",
)
conntrack_installed = _installed(
    "conntrack",
    (*_FIREWALL, "l3-agent"),
    why="Without it, connections stay open after their rule or floating IP is deleted.",
    fix="Install conntrack again.",
)
