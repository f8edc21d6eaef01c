"""What Open vSwitch can do, tried on the scratch bridge."""

import os

from neutop.commands.checks.check import Condition, Fail, always, check, on_request
from neutop.commands.checks.database import Database
from neutop.commands.checks.host import Host, Missing
from neutop.node.clients.ovsdb.connection import switch_keys
from neutop.node.common.errors import Unavailable

_UPGRADE = "Upgrade Open vSwitch and its kernel module; ovs-vswitchd.log gives the cause."
# From the range kept for documentation. The bridge has no flow that would send to them.
TUNNEL_ENDS = {"local_ip": "192.0.2.1", "remote_ip": "192.0.2.2"}
PATCH = "patch"


def _tunnels_with(kind: str) -> Condition:
    return lambda config: kind in config.items("agent", "tunnel_types")


def _add_ports(host: Host, kind: str, options: dict[str, dict[str, str]]) -> None:
    for row in host.scratch.ports(host.ovsdb, kind, options):
        if (row["ofport"] or -1) < 0:
            raise Fail(f"ovs-vswitchd refused a {kind} port: {row['error'] or 'it has no ofport'}")


def _tunnel(host: Host, kind: str) -> str:
    # OVS refuses a tunnel that another has the ends and key of, such as that of a second run.
    key = str(int.from_bytes(os.urandom(3), "big"))
    name = f"nt{kind[:2]}-{host.scratch.owner}"
    _add_ports(host, kind, {name: TUNNEL_ENDS | {"key": key}})
    return f"a {kind} port came up"


def _install(host: Host, what: str, command: str, text: str, version: str = "OpenFlow10") -> str:
    socket = f"{host.ovsdb.run_directory}/{host.scratch.bridge(host.ovsdb)}.mgmt"
    if not os.path.exists(socket):
        raise Unavailable(f"{socket} does not exist", "Give --ovsdb the switch's own unix socket.")
    try:
        ran = host.run("ovs-ofctl", "-O", version, command, f"unix:{socket}", text)
    except Missing as missing:  # That says nothing about the switch.
        raise Unavailable(str(missing), missing.fix) from None
    if ran.status < 0 or (ran.status and "failed to connect" in ran.output):
        raise Unavailable(f"ovs-ofctl did not reach the switch: {ran.line}")
    if ran.status:
        raise Fail(f"{what} was refused: {ran.line}")
    return f"the switch took {what}"


@check(
    why="Patch ports join br-int to the tunnel, provider and trunk bridges.",
    fix=_UPGRADE,
    when=always,
    probes=True,
    upstream=True,
)
def ovs_patch(host: Host) -> str:
    """Open vSwitch can make patch ports."""
    one, other = (f"ntp{end}-{host.scratch.owner}" for end in "ab")
    _add_ports(host, PATCH, {one: {"peer": other}, other: {"peer": one}})
    return "a pair of patch ports came up"


@check(
    why="Without them, VXLAN networks do not reach other nodes.",
    fix=_UPGRADE,
    when=_tunnels_with("vxlan"),
    probes=True,
    upstream=True,
)
def ovs_vxlan(host: Host) -> str:
    """Open vSwitch can make VXLAN ports."""
    return _tunnel(host, "vxlan")


@check(
    why="Without them, Geneve networks do not reach other nodes.",
    fix=_UPGRADE,
    when=_tunnels_with("geneve"),
    probes=True,
    upstream=True,
)
def ovs_geneve(host: Host) -> str:
    """Open vSwitch can make Geneve ports."""
    return _tunnel(host, "geneve")


@check(
    why="With arp_responder on, the agent answers for remote VMs by such flows.",
    fix="Upgrade Open vSwitch, or turn [agent] arp_responder off.",
    when=lambda config: config.flag("agent", "arp_responder"),
    probes=True,
    upstream=True,
)
def arp_responder(host: Host) -> str:
    """A flow can turn an ARP request into its reply."""
    actions = (
        "move:eth_src->eth_dst,move:arp_sha->arp_tha,move:arp_spa->arp_tpa,load:2->arp_op,"
        "mod_dl_src:02:00:00:00:00:01,load:0x020000000001->arp_sha,load:0xc0000201->arp_spa,in_port"
    )
    flow = f"table=1,arp,dl_vlan=7,arp_tpa=192.0.2.1,actions={actions}"
    return _install(host, "a flow that answers ARP", "add-flow", flow)


@check(
    why="The agent stops ARP spoofing by such flows.",
    fix=_UPGRADE,
    when=always,
    probes=True,
    upstream=True,
)
def arp_header_match(host: Host) -> str:
    """A flow can match ARP's operation and sender."""
    flow = "table=2,arp,arp_op=2,arp_spa=192.0.2.1,actions=drop"
    return _install(host, "a flow that matches ARP fields", "add-flow", flow)


@check(
    why="The agent stops forged neighbour advertisements by such flows.",
    fix=_UPGRADE,
    when=always,
    probes=True,
    upstream=True,
)
def icmpv6_header_match(host: Host) -> str:
    """A flow can match the target of an IPv6 neighbour advertisement."""
    flow = "table=3,icmp6,icmp_type=136,nd_target=2001:db8::1,actions=drop"
    return _install(host, "a flow that matches ICMPv6 fields", "add-flow", flow)


@check(
    why="The openvswitch firewall driver is built on it.",
    fix="Load nf_conntrack, or upgrade Open vSwitch and the kernel.",
    when=on_request,
    probes=True,
    upstream=True,
)
def ovs_conntrack(host: Host) -> str:
    """A flow can match connection tracking state."""
    flow = "table=4,ct_state=+trk+est,actions=drop"
    return _install(host, "a flow that matches ct_state", "add-flow", flow, "OpenFlow13")


@check(
    why="Bandwidth limits on offloaded direct ports are OpenFlow meters.",
    fix=_UPGRADE,
    when=on_request,
    probes=True,
    upstream=True,
)
def ovs_qos_direct_port_supported(host: Host) -> str:
    """Open vSwitch can meter traffic."""
    meter = "meter=1,kbps,burst,band=type=drop,rate=1000,burst_size=800"
    return _install(host, "a bandwidth meter", "add-meter", meter, "OpenFlow13")


@check(
    why="The agents make every port through this connection.",
    fix="Start ovsdb-server with a listener at [ovs] ovsdb_connection, or mend that option.",
    when=on_request,
    upstream=True,
)
def ovsdb_native(host: Host) -> str:
    """OVSDB answers at the address that the agents use."""
    remote = host.discovery.options.ovsdb or host.config.get("ovs", "ovsdb_connection")
    try:
        keys = switch_keys(host.discovery)
        database = Database(remote, host.deadline, keys) if remote else host.ovsdb
        database.connect().close()
    except Unavailable as problem:
        if problem.denied:
            raise
        raise Fail(problem.reason) from None
    return f"{database.remote} lists {len(database.rows('Bridge', 'name'))} bridge(s)"
