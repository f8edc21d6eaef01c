"""Which neighbours a DVR router should hold, and what a repopulation does about each."""

from neutop.commands.arp.dvr_edits import against_neutron
from neutop.node.engine.tables import Engine
from neutop.node.model.cloud import (
    AddressPair,
    FixedIp,
    NeutronPort,
    Router,
    RouterInterface,
    Subnet,
)
from neutop.node.model.kernel import Link, Namespace, Neighbour
from neutop.node.model.status import Health
from neutop.node.views.namespaces import NAMESPACES

ROUTER = Router("r", "edge", True, (RouterInterface("qr-1", "net", (Subnet("s", "10.0.0.0/24"),)),))


def port(name, ip, *pairs, subnet="s", vif_type="ovs", **fields):
    return NeutronPort(
        name,
        "net",
        f"mac-{name}",
        vif_type=vif_type,
        fixed_ips=(FixedIp(subnet, ip),),
        pairs=tuple(AddressPair(*pair) for pair in pairs),
        **fields,
    )


def plan(*ports, held=None, prune=False):
    held = {("qr-1", ip): value for ip, value in (held or {}).items()}
    difference = against_neutron(held, ROUTER, ports, prune)
    return {edit.ip: edit.mac for edit in difference.edits}, difference.notes


def test_bound_ports_count_whatever_their_status_or_owner():
    down = port("a", "10.0.0.5", status="DOWN", admin_up=False)
    dhcp = port("b", "10.0.0.2", owner="network:dhcp")
    assert plan(down, dhcp)[0] == {"10.0.0.5": "mac-a", "10.0.0.2": "mac-b"}


def test_unbound_ports_router_interfaces_and_other_subnets_do_not():
    assert plan(
        port("a", "10.0.0.5", vif_type="unbound"),
        port("b", "10.0.0.6", vif_type="binding_failed"),
        port("c", "10.0.0.1", owner="network:router_interface_distributed", vif_type="distributed"),
        port("d", "10.0.9.7", subnet="other"),
    ) == ({}, [])


def test_the_routers_own_snat_port_counts_while_unbound():
    snat = {"owner": "network:router_centralized_snat", "vif_type": "unbound"}
    ours, theirs = (
        port("a", "10.0.0.5", device_id="r", **snat),
        port("b", "10.0.0.6", device_id="x", **snat),
    )
    assert plan(ours, theirs)[0] == {"10.0.0.5": "mac-a"}


def test_a_virtual_ip_gets_the_pairs_mac_and_never_that_of_the_port_that_reserves_it():
    reserving = port("vip", "10.0.0.99", vif_type="unbound")
    assert plan(reserving, port("a", "10.0.0.5", ("10.0.0.99", "mac-v")))[0]["10.0.0.99"] == "mac-v"


def test_a_virtual_ip_with_two_macs_is_reported_and_never_chosen():
    ports = (
        port("a", "10.0.0.5", ("10.0.0.99", "mac-a")),
        port("b", "10.0.0.6", ("10.0.0.99", "mac-b")),
    )
    for held in {}, {"10.0.0.99": ("mac-z", "PERMANENT")}:
        edits, notes = plan(*ports, held=held, prune=True)
        assert "10.0.0.99" not in edits
        assert "mac-a, mac-b" in notes[0]
    assert plan(*ports, held={"10.0.0.99": ("mac-b", "PERMANENT")})[1] == []


def test_a_pair_outside_the_subnet_is_allowed_but_not_required():
    owner = port("a", "10.0.0.5", ("192.0.2.1", "mac-a"))
    for held in {}, {"192.0.2.1": ("mac-a", "PERMANENT")}:
        assert plan(owner, held=held, prune=True) == ({"10.0.0.5": "mac-a"}, [])


def test_a_learned_or_wrong_entry_is_replaced():
    held = {"10.0.0.5": ("mac-a", "STALE"), "10.0.0.6": ("mac-z", "PERMANENT")}
    edits, _ = plan(port("a", "10.0.0.5"), port("b", "10.0.0.6"), held=held)
    assert edits == {"10.0.0.5": "mac-a", "10.0.0.6": "mac-b"}


def test_only_prune_removes_and_it_spares_learned_entries():
    held = {"10.0.0.7": ("mac-z", "PERMANENT"), "10.0.0.8": ("mac-y", "REACHABLE")}
    assert plan(held=held) == ({}, ["1 extra entry kept; --prune removes them"])
    assert plan(held=held, prune=True) == ({"10.0.0.7": None}, [])


def test_a_disabled_ports_pair_is_never_written():
    disabled = port("a", "10.0.0.5", ("10.0.0.99", "mac-a"), admin_up=False)
    assert plan(disabled, held={"10.0.0.99": ("mac-b", "REACHABLE")})[0] == {"10.0.0.5": "mac-a"}


def namespace_row(*facts):
    engine = Engine()
    link = Link("qrouter-r", "qr-1")
    engine.apply([Health("api", "live", 0), Namespace("qrouter-r"), link, *facts])
    return engine.table(NAMESPACES).rows["qrouter-r"]


def test_an_empty_table_is_not_ok_while_its_interface_is_unknown():
    assert namespace_row(ROUTER).summary == "ok"
    row = namespace_row(Router("r", "edge", True))
    assert row.summary.startswith("unknown") and row.missing is None


def test_a_wrong_mac_that_cannot_be_repaired_is_still_a_warning():
    pairs = [port(name, "10.0.0.5", ("10.0.0.99", f"mac-{name}")) for name in "ab"]
    held = {"10.0.0.5": "mac-a", "10.0.0.99": "mac-z"}
    entries = [Neighbour("qrouter-r", "qr-1", ip, mac, "PERMANENT") for ip, mac in held.items()]
    row = namespace_row(ROUTER, *pairs, *entries)
    assert (row.summary, NAMESPACES.tone(row)) == ("1 wrong-mac", "warn")
