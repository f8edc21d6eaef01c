"""The tests of ``neutop trace`` that both one-node labs run. tests/cloud has the others."""

import json
import re
from contextlib import nullcontext

import pytest

from neutop.node.clients.discovery import Discovery
from neutop.node.common.options import Options
from neutop.node.feed.live import LiveFeed
from neutop.node.model.cloud import NeutronPort
from neutop.node.model.trace import Trace
from neutop.node.queries import reach
from tests.driver import console
from tests.lab.cloud import frozen
from tests.lab.proxy import proxy, refuse
from tests.packets import judge, paths, probes
from tests.packets.faults import FAULTS
from tests.packets.guests import OnlyNode, unplug
from tests.packets.site import OVN, Site, trace, until
from tests.recordings import recorded, whole_text
from tests.system import neutop

_FAULTS = (
    "no_ingress_rule",
    "tap_down",
    "foreign_flow",
    "tag_wrong",
    "forwarding_off",
    "foreign_acl",
    "stateless_group",
    "route_to_another_vm",
    "route_to_an_unused_address",
    "discard_route",
    "router_policy",
    "router_port_disabled",
    "router_has_another_address",
    "port_not_in_its_group",
    "mac_differs",
    "port_does_not_forward",
    "zone_limit_reached",
    "tap_queue_holds_nothing",
    "router_queue_drops_all",
    "dnsmasq_stopped",
    "dhcp_address_deleted",
    "dhcp_requests_filtered",
    "legacy_iptables_policy",
    "router_arp_off",
)


@pytest.fixture(scope="module")
def site(cloud):
    made = Site(cloud, [OnlyNode()], "trace", 41)
    try:
        yield made.build()
    finally:
        made.remove()


def test_paths_that_work_are_delivered(site):
    for path in paths.ping(site.web, site.db.ip6), paths.dhcp(site.web):
        assert judge.assert_works(path)["result"] == "delivered"


@pytest.mark.parametrize("by_name", [False, True])
def test_the_names_cost_few_requests(site, tmp_path, by_name):
    log = tmp_path / "debug.log"
    ends = ("trace-web", "trace-db") if by_name else (site.web.id, site.db.id)
    text = neutop("trace", *ends, "--tcp", 80, "--debug-log", log).stdout
    assert all(name in text for name in ("trace-web", "trace-db", "trace-edge"))
    asked = re.findall(r"GET /v2.0/(\S+)", log.read_text())
    assert 0 < len(asked) == len(set(asked)) <= 4


@pytest.mark.parametrize("name", [name for name in _FAULTS if name in FAULTS])
def test_a_fault_is_named_until_it_is_cured(site, name):
    judge.assert_fault_is_named(site, name)


def test_a_vm_is_cut_off_only_while_it_has_a_fault(site):
    discovery = Discovery(Options())

    def results():
        return [each.result for each in reach.check(LiveFeed([]), discovery, site.peer.id)]

    until(lambda: results() == ["delivered"] * 3 + ["not applicable"] * 2)
    with FAULTS["tap_down"].present(site):
        until(lambda: results()[:3] == ["dropped"] * 3)


def why(word, expect, *options):
    (row,) = json.loads(neutop("why", word, "--json", *options, expect=expect).stdout)["rows"]
    return row, {each["check"]: each["result"] for each in row["now"]}


def until_why_says(word, *options, **expected):
    """On a busy machine the API can be too slow for one run, which then exits with 3."""

    def says():
        done = neutop("why", word, "--json", *options, expect=(0, 1, 3))
        rows = json.loads(done.stdout)["rows"] if done.returncode < 3 else []
        return any(expected.items() <= row.items() for row in rows) and done

    assert until(says).returncode == (expected["cause"] != "fine")


def test_why_says_what_a_vm_reaches_now_and_a_fault_of_today_comes_first(site):
    def now():
        return why(site.web.id, (0, 1), "--no-api")[1]

    until(lambda: now()["metadata"] == "delivered")
    assert now()["gateway"] == now()["DHCP"] == "delivered"
    with FAULTS["no_egress_rule"].present(site):
        until(lambda: now()["gateway"] == "dropped")
        row, _ = why(site.web.id, 1, "--no-api")
        assert row["cause"] == "security-group" and "egress rule" in row["verdict"]
        assert "openstack security group rule create" in row["cure"]
        web = {"direction": "egress", "protocol": "tcp", "port_range_min": 80, "port_range_max": 80}
        (rule,) = site.add_rules(site.web.port, [web])
        until(lambda: now()["metadata"] == "delivered")
        assert now()["gateway"] == "not allowed"
        assert why(site.web.id, (0, 1), "--no-api")[0]["cause"] != "security-group"
        site.api.delete_security_group_rule(rule)
    until(lambda: now()["gateway"] == "delivered")


def test_why_takes_a_router_and_a_network(site):
    for word in site.edge.name, site.edge.id[:8], site.back.name:
        until_why_says(word, cause="fine")
    with FAULTS["tap_down"].present(site):
        until_why_says(site.front.name, cause="link-down")


def test_a_router_is_not_denied_because_the_api_failed(site, tmp_path, monkeypatch):
    with proxy(tmp_path / "clouds.yaml") as api:
        monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(tmp_path / "clouds.yaml"))
        api.faults += [("name=no-such-router", refuse(500))]
        said = neutop("why", "no-such-router", expect=3).stderr
    assert "routers and networks were not searched" in said and "500" in said
    until(lambda: neutop("why", "no-such-router", expect=(2, 3)).returncode == 2)


def test_why_takes_the_address_of_a_router(site):
    for options in (), ("--no-api",):
        until_why_says("10.41.1.1", *options, cause="fine")


def test_a_router_that_is_disabled_is_named(site):
    site.api.update_router(site.edge, is_admin_state_up=False)
    try:
        until(lambda: not probes.ping(site.web.path, site.db.ip))
        cure = f"openstack router set --enable {site.edge.id}"
        for word in site.edge.name, site.web.id:
            until_why_says(word, cause="router-missing", cure=cure)
    finally:
        site.api.update_router(site.edge, is_admin_state_up=True)
    until(lambda: probes.ping(site.web.path, site.db.ip))


def test_dhcp_that_is_on_and_not_served_is_a_fault(site):
    guest = site.alone
    path = paths.dhcp(guest)
    judge.assert_works(path)
    change = f"ovn-nbctl lsp-set-dhcpv4-options {guest.id}"
    if not OVN:
        (server,) = site.api.ports(network_id=guest.port.network_id, device_owner="network:dhcp")
        change = f"ovs-vsctl del-port tap{server.id[:11]}"
    with nullcontext() if OVN else frozen("dhcp-agent"):  # A resync would plug the port again.
        site.node.sh(change)
        until(lambda: not path.works())
        until(lambda: "has DHCP on" in why(guest.id, (0, 1))[0]["verdict"], 30)
        assert why(guest.id, 1)[0]["cause"] == "no-dhcp-server"


def test_a_port_that_was_taken_off_the_switch_is_named(site):
    guest = site.guest("lost", site.front)
    site.wait()
    until(lambda: why(guest.id, (0, 1))[0]["outcome"] == "up")
    site.node.sh(f"ovs-vsctl del-port {guest.tap}")
    try:
        until(lambda: "no longer on the switch" in why(guest.id, (0, 1))[0]["verdict"])
        found = trace(site.node, site.web.id, guest.ip, api=True)
        assert found["cause"] == "link-down" and "bound to this node" in found["verdict"]
    finally:
        site.guests.remove(guest)
        unplug(guest)


async def test_the_console_says_what_a_vm_reaches_now(site):
    async with console() as screen:
        await screen.find(site.web.tap, site.web.tap)
        await screen.press("W")
        await screen.sees("gateway", "delivered", "its proxy listens")


def test_a_next_hop_that_no_port_has_is_named(site):
    assert "fd00:41:2::ffff" in trace(site.node, site.web.id, "fd00:41:2::ffff")["verdict"]


def test_each_kind_of_name_finds_the_port(site):
    web = site.web
    for word in (
        web.id[:8],
        web.id.upper(),
        web.tap,
        web.ip,
        web.port.mac_address,
        web.port.device_id,
    ):
        assert web.ip in trace(site.node, word, "gateway")["source"]


def test_outside_has_an_ipv6_address_too(site):
    assert trace(site.node, site.web.id, "outside", "--ipv6")["cause"] == "no-route"


def test_a_metadata_agent_that_is_stopped_is_named(site):
    """Nothing is sent to the metadata address."""
    until(lambda: trace(site.node, site.web.id, "metadata")["result"] == "delivered")
    with frozen("ovn-metadata-agent" if OVN else "metadata-agent"):
        found = trace(site.node, site.web.id, "metadata")
    assert found["cause"] == "metadata-missing"
    assert "metadata-agent is stopped" in found["verdict"]


def test_a_silent_api_leaves_time_for_the_trace(site):
    with frozen("api"):
        found = trace(site.node, site.web.id, "gateway", "--timeout", 3, api=True)
    assert found["result"] == "delivered"
    assert any("names in the API" in note for note in found["incomplete"])


@pytest.mark.parametrize("remote", ["remote_ip_prefix", "remote_group_id"])
def test_a_rule_that_is_not_installed_is_not_called_missing(site, remote):
    path = paths.connect(site.web, site.peer, site.peer.ip, 5432)
    other = paths.connect(site.web, site.peer, site.peer.ip, 5433)
    source = f"{site.web.ip}/32" if remote == "remote_ip_prefix" else site.groups[site.web.id].id
    ports = {"protocol": "tcp", "port_range_min": 5430, "port_range_max": 5432}
    until(lambda: not path.works())
    with frozen("ovn-controller" if OVN else "ovs-agent"):
        (rule,) = site.add_rules(site.peer.port, [{"direction": "ingress", remote: source} | ports])
        found = until(lambda: "no flow" in (it := path.trace(api=True))["verdict"] and it, 30)
        without_api = path.trace()
        assert not path.works() and other.trace(api=True)["cause"] == "security-group"
    try:
        assert found["cause"] == "rule-not-installed" and "rule create" not in found["cure"]
        assert "is stopped" in found["verdict"] and "is stopped" in without_api["verdict"]
        judge.assert_works(path)
    finally:
        site.api.delete_security_group_rule(rule)


def test_a_port_with_no_security_group_is_told_to_get_one(site):
    groups = site.api.get_port(site.peer.id).security_group_ids
    asked = site.node, site.web.id, site.peer.id
    site.api.update_port(site.peer.id, security_groups=[])
    try:
        until(lambda: "it has no security group" in trace(*asked, api=True)["verdict"])
        assert "port set --security-group" in trace(*asked, api=True)["cure"]
    finally:
        site.api.update_port(site.peer.id, security_groups=groups)
        until(lambda: trace(site.node, site.peer.id, "gateway")["result"] == "delivered")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("nothing", "gateway"), "nothing is not a port or a server"),
        (("10.41.0.1",), "give a source and a destination"),
        (("192.0.2.9", "--dhcp"), "not on this node"),
        (("10.41.0.1", "224.0.0.18"), "224.0.0.18 is a multicast address"),
        (("10.41.0.1", "--dhcp", "--ipv6"), "DHCPv6 is not traced"),
        (("a", "b", "--tcp", "70000"), "from 1 to 65535"),
    ],
)
def test_bad_input_is_explained(arguments, said):
    assert said in neutop("trace", "--no-api", *arguments, expect=2).stderr


async def test_the_console_traces_and_a_recording_holds_the_result(site, tmp_path):
    async with console() as screen:
        await screen.until(lambda: screen.app.main.feed.node.get(NeutronPort, site.web.id), 60)
        await screen.find(site.web.tap, site.web.tap)
        await screen.press("t")
        await screen.sees("gateway (10.41.0.1), ICMP: delivered")
        await screen.press("t")
        await screen.until(lambda: "trace-web" in screen.line("From "))
        await screen.press("ctrl+u", *site.db.ip, "down", "ctrl+u", *"tcp 81", "enter")
        await screen.sees("TCP 81: dropped", "security group trace-db-group has no")
        assert "cookie" not in screen.text
        await screen.press("f")
        await screen.sees("cookie")
        made = list(screen.app.main.feed.node.all(Trace).values())
    path, shared = tmp_path / "traces.neutop", tmp_path / "shared.neutop"
    with recorded(path) as step:
        step(1, *made)
    asked = "trace", "trace-web", site.db.ip, "--tcp", 81, "--json", "--replay", path
    assert json.loads(neutop(*asked, expect=1).stdout)["cause"] == "security-group"
    neutop("replay", path, "--redact", "--save", shared)
    for private in "trace-web", "trace-edge", "trace-db-group", site.db.ip:
        assert private in whole_text(path) and private not in whole_text(shared)
