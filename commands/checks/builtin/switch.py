"""What Open vSwitch can do, tried on the scratch bridge."""

import os
import shutil
from functools import partial

from neutop.commands.checks.builtin import upstream_check, upstream_probe
from neutop.commands.checks.check import Condition, Fail, on_request
from neutop.commands.checks.database import Database
from neutop.commands.checks.host import CheckedHost, MissingProgram
from neutop.commands.checks.scratch import BRIDGE
from neutop.node.clients.ovsdb.connection import switch_keys
from neutop.node.common import units
from neutop.node.common.errors import Unavailable

_UPGRADE = "Upgrade Open vSwitch and its kernel module; ovs-vswitchd.log gives the cause."
_probe = partial(upstream_probe, BRIDGE, fix=_UPGRADE)
# From the range reserved for documentation. The bridge has no flow that would send to them.
TUNNEL_ENDS = {"local_ip": "192.0.2.1", "remote_ip": "192.0.2.2"}
PATCH = "patch"


def _tunnels_with(kind: str) -> Condition:
    return lambda config: kind in config.items("agent", "tunnel_types")


def _add_ports(host: CheckedHost, kind: str, options: dict[str, dict[str, str]]) -> None:
    for row in host.scratch.ports(host.ovsdb, kind, options):
        if (row["ofport"] or -1) < 0:
            raise Fail(f"ovs-vswitchd refused a {kind} port: {row['error'] or 'it has no ofport'}")


def _tunnel(host: CheckedHost, kind: str) -> str:
    # OVS refuses two tunnels with the same addresses and key, so parallel runs use different keys.
    key = str(int.from_bytes(os.urandom(3), "big"))
    name = f"nt{kind[:2]}-{host.scratch.owner}"
    _add_ports(host, kind, {name: TUNNEL_ENDS | {"key": key}})
    return f"a {kind} port came up"


def _install(
    host: CheckedHost, what: str, command: str, text: str, version: str = "OpenFlow10"
) -> str:
    socket = f"{host.ovsdb.run_directory}/{host.scratch.bridge(host.ovsdb)}.mgmt"
    if not os.path.exists(socket):
        raise Unavailable(f"{socket} does not exist", "Give the switch's unix socket with --ovsdb.")
    try:
        if shutil.which("ovs-ofctl") is None and host.container_of("ovs-vswitchd"):
            bridge = host.scratch.bridge(host.ovsdb)  # Its socket has another path in there.
            result = host.run_as(
                ["ovs-vswitchd"], "ovs-ofctl", "-O", version, command, bridge, text
            )
        else:
            result = host.run("ovs-ofctl", "-O", version, command, f"unix:{socket}", text)
    except MissingProgram as missing:  # This is not a fault of the switch.
        raise Unavailable(str(missing), missing.fix) from None
    if result.status < 0 or (result.status and "failed to connect" in result.output):
        raise Unavailable(f"ovs-ofctl did not reach the switch: {result.line}")
    if result.status:
        raise Fail(f"{what} was refused: {result.line}")
    return f"the switch accepted {what}"


@_probe(why="Patch ports connect br-int to the tunnel, provider and trunk bridges.")
def ovs_patch(host: CheckedHost) -> str:
    """Open vSwitch can make patch ports."""
    one, other = (f"ntp{end}-{host.scratch.owner}" for end in "ab")
    _add_ports(host, PATCH, {one: {"peer": other}, other: {"peer": one}})
    return "a pair of patch ports came up"


@_probe(why="Without them, VXLAN networks do not reach other nodes.", when=_tunnels_with("vxlan"))
def ovs_vxlan(host: CheckedHost) -> str:
    """Open vSwitch can make VXLAN ports."""
    return _tunnel(host, "vxlan")


@_probe(why="Without them, Geneve networks do not reach other nodes.", when=_tunnels_with("geneve"))
def ovs_geneve(host: CheckedHost) -> str:
    """Open vSwitch can make Geneve ports."""
    return _tunnel(host, "geneve")


@_probe(
    why="With arp_responder on, the agent answers for remote VMs with these flows.",
    fix="Upgrade Open vSwitch, or turn [agent] arp_responder off.",
    when=lambda config: config.flag("agent", "arp_responder"),
)
def arp_responder(host: CheckedHost) -> str:
    """A flow can turn an ARP request into its reply."""
    actions = (
        "move:eth_src->eth_dst,move:arp_sha->arp_tha,move:arp_spa->arp_tpa,load:2->arp_op,"
        "mod_dl_src:02:00:00:00:00:01,load:0x020000000001->arp_sha,load:0xc0000201->arp_spa,in_port"
    )
    flow = f"table=1,arp,dl_vlan=7,arp_tpa=192.0.2.1,actions={actions}"
    return _install(host, "a flow that answers ARP", "add-flow", flow)


@_probe(why="The agent stops ARP spoofing with these flows.")
def arp_header_match(host: CheckedHost) -> str:
    """A flow can match ARP's operation and sender."""
    flow = "table=2,arp,arp_op=2,arp_spa=192.0.2.1,actions=drop"
    return _install(host, "a flow that matches ARP fields", "add-flow", flow)


@_probe(why="The agent stops forged neighbour advertisements with these flows.")
def icmpv6_header_match(host: CheckedHost) -> str:
    """A flow can match the target of an IPv6 neighbour advertisement."""
    flow = "table=3,icmp6,icmp_type=136,nd_target=2001:db8::1,actions=drop"
    return _install(host, "a flow that matches ICMPv6 fields", "add-flow", flow)


@_probe(
    why="The openvswitch firewall driver needs it.",
    fix="Load nf_conntrack, or upgrade Open vSwitch and the kernel.",
    when=on_request,
)
def ovs_conntrack(host: CheckedHost) -> str:
    """A flow can match connection tracking state."""
    flow = "table=4,ct_state=+trk+est,actions=drop"
    return _install(host, "a flow that matches ct_state", "add-flow", flow, "OpenFlow13")


@_probe(why="Bandwidth limits on offloaded direct ports are OpenFlow meters.", when=on_request)
def ovs_qos_direct_port_supported(host: CheckedHost) -> str:
    """Open vSwitch can meter traffic."""
    meter = "meter=1,kbps,burst,band=type=drop,rate=1000,burst_size=800"
    return _install(host, "a bandwidth meter", "add-meter", meter, "OpenFlow13")


@upstream_check(
    why="The agents make every port through this connection.",
    fix="Start ovsdb-server with a listener at [ovs] ovsdb_connection, or fix that option.",
    when=on_request,
)
def ovsdb_native(host: CheckedHost) -> str:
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
    return f"{database.remote} lists {units.plural(len(database.rows('Bridge', 'name')), 'bridge')}"
