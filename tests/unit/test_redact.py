"""Redaction hides who and where, and the views give the same results."""

from ipaddress import ip_address, ip_network
from types import SimpleNamespace
from typing import NamedTuple

import pytest
from hypothesis import given
from hypothesis import strategies as st

from neutop.node import redact
from neutop.node.engine.tables import Engine
from neutop.node.model import Delete
from neutop.node.model.agents import LogLine, Settings
from neutop.node.model.balancers import Balancer, Member, Service, Vip
from neutop.node.model.cloud import (
    AddressPair,
    FixedIp,
    NeutronPort,
    Router,
    RouterInterface,
    Subnet,
    Trunk,
)
from neutop.node.model.kernel import Link, Namespace, Neighbour
from neutop.node.model.status import Finding, Health
from neutop.node.model.switch import Bridge, Port
from neutop.node.recording import codec
from neutop.node.redact import Redactor, addresses
from neutop.node.views.arp import ARP

ROUTER, NETWORK, SUBNET = (f"{n * 8}-0000-4000-8000-000000000000" for n in "abc")
NAMESPACE, DEVICE = f"qrouter-{ROUTER}", "qr-1234abcd-56"


@pytest.fixture(autouse=True)
def fixed_key(monkeypatch):
    """With a random key, a replacement contains a part of the original now and then."""
    monkeypatch.setattr(addresses, "os", SimpleNamespace(urandom=bytes))


def test_two_redactors_use_different_keys(monkeypatch):
    monkeypatch.undo()
    assert Redactor().text("2001:db8:1:2:3:4:5:6") != Redactor().text("2001:db8:1:2:3:4:5:6")


def test_every_text_field_of_every_fact_is_classified():
    kinds = codec.kinds().values()
    assert Port in kinds
    missing = [
        f"{kind.__name__}.{field}"
        for kind in kinds
        for field, role in redact.roles(kind).items()
        if role == redact.UNCLASSIFIED
    ]
    assert not missing, "say what these contain, in node/redact/fields.py"


def test_a_field_that_nobody_classified_is_hidden_completely():
    class Later(NamedTuple):
        key: str
        notes: tuple[str, ...]
        count: int

    assert Redactor().changes([Later("acme", ("for acme corp",), 3)]) == [
        Later("hidden-1", ("hidden-2",), 3)
    ]


def dvr_node():
    def port(n, ip, **more):
        identifier, mac = f"{n:08x}-0000-4000-8000-000000000000", f"fa:16:3e:00:00:0{n}"
        fixed = (FixedIp(SUBNET, ip),)
        return NeutronPort(
            identifier, NETWORK, mac, f"payroll-{n}", vif_type="ovs", fixed_ips=fixed, **more
        )

    pairs = (
        AddressPair("10.8.200.9", "fa:16:3e:00:00:01"),
        AddressPair("10.9.0.9", "fa:16:3e:00:00:01"),
    )
    interface = RouterInterface(DEVICE, NETWORK, (Subnet(SUBNET, "10.8.0.0/16"),))
    return [
        Health("api", "live", 0),
        Namespace(NAMESPACE),
        Link(NAMESPACE, DEVICE, "fa:16:3e:00:00:09", addresses=("10.8.0.1/16",)),
        Router(ROUTER, "acme-edge", True, (interface,)),
        port(1, "10.8.1.1", pairs=pairs),
        port(2, "10.8.2.2"),
        port(3, "10.8.3.3"),
        Neighbour(NAMESPACE, DEVICE, "10.8.1.1", "fa:16:3e:00:00:01", "PERMANENT"),
        Neighbour(NAMESPACE, DEVICE, "10.8.2.2", "fa:16:3e:00:00:03", "PERMANENT"),
        Neighbour(NAMESPACE, DEVICE, "10.8.4.4", "fa:16:3e:00:00:04", "PERMANENT"),
    ]


def test_arp_verdicts_are_the_same_and_nothing_of_the_cloud_is_left():
    def verdicts(changes):
        engine = Engine()
        engine.apply(changes)
        return {row.ip: row.verdict for row in engine.table(ARP).rows.values()}

    redactor, before = Redactor(), verdicts(dvr_node())
    redacted = redactor.changes(dvr_node())
    assert sorted(before.values()) == ["extra", "missing", "missing", "ok", "wrong-mac"]
    assert verdicts(redacted) == {redactor.text(ip): verdict for ip, verdict in before.items()}
    for secret in "payroll", "acme", "'10.8.", "fa:16:3e:00":
        assert secret not in repr(redacted)


@given(st.ip_addresses(), st.data())
def test_an_address_stays_in_its_subnet_and_no_other_joins_it(address, data):
    width, redactor = address.max_prefixlen, Redactor()
    length = data.draw(st.integers(1, width))
    subnet = ip_network((address, length), strict=False)
    outsider = type(address)(int(address) ^ 1 << width - length)
    if not any("." in str(each) and each.version == 6 for each in (address, outsider)):
        new = ip_network(redactor.text(str(subnet)))
        assert ip_address(redactor.text(str(address))) in new
        assert ip_address(redactor.text(str(outsider))) not in new


@pytest.mark.parametrize(
    "text",
    [
        "0.0.0.0/0 127.0.0.1:6640 169.254.169.254 255.255.255.255 224.0.0.18 ::1 ff02::1",
        "ff:ff:ff:ff:ff:ff 00:00:00:00:00:00 fe80::a9fe:a9fe",
        f"bridge br-int: added interface tap1234abcd-56 in {NAMESPACE} at 10:32:49.605",
        "neutron.agent.rpc in ovs_lib.py of 3.1.0 set net.ipv4.ip_forward for network:dhcp",
        "neutop arp repopulate; start neutron-l3-agent",
    ],
)
def test_what_is_the_same_in_every_cloud_stays(text):
    redactor = Redactor()
    redactor.changes(Router(name, name) for name in ("int", "arp", "l3", "4000", "dhcp"))
    assert redactor.text(text) == text


@pytest.mark.parametrize(
    ("text", "secrets"),
    [
        ("host-2001-db8-aa--7 > 2001:db8:aa::7.5672 eth0.10.20.30.40", "db8 10.20.30"),
        ("tap3f9d04b1-7c-10.20.30.40 3f9d04b1-7c-fa:16:3e:12:34:56", "10.20.30 12:34"),
        (f"name=db-primary trunk:db-primary {NAMESPACE}-db-primary", "primary"),
        ("AMQP server on mq-acme:5672 is unreachable", "acme"),
        ("rabbit://alice:hunter2@mq1:5673,bob:hunter2@mq2:5673/", "alice bob hunter2 mq1 mq2"),
        ("https://keystone.acme.fr:13000/v3 as cloud prod-eu", "acme prod"),
        ("Failed to bind port on host node7 for vnic_type normal", "node7"),
        (
            "{'name': 'pay roll', 'project_name': u'acme', \"user_name\": \"al\"}",
            'pay roll acme "al',
        ),
        ("Instance(display_name='billing',host=node7.dc2,x=1)", "billing node7 dc2"),
        ("ask ops@acme.com, or see db1.acme.internal.", "ops acme db1"),
        ("'device_owner': 'compute:zurich-a' in /home/alice/x.log", "zurich alice"),
        (
            "to 192.0.2.7:80, [2001:db8::7]:80, ::ffff:192.0.2.7 fe80::f816:3eff:fe12:3456%eth0.",
            "192.0.2. db8: fe12:34",
        ),
        (
            "FA:16:3E:12:34:56 fa-16-3e-12-34-56 enxfa163e123456 ff02::1:ff12:3456",
            "12:34 12-34 123456",
        ),
        ("vxlan-c0000207 host-192-0-2-7 ip_192.0.2.7 \\n192.0.2.7", "c0000207 192-0-2- 192.0.2."),
    ],
)
def test_names_that_the_text_introduces_are_replaced(text, secrets):
    redacted = Redactor().text(text)
    assert [each for each in secrets.split() if each in redacted] == []


def test_a_name_is_the_same_in_a_field_a_log_line_and_a_remedy():
    line, trunk, *_, finding = Redactor().changes(
        [
            LogLine(1, 0, "l3-agent", "ERROR", "[Bob's] db on NODE7, node7.acme.fr; not node70"),
            Trunk(ROUTER, NETWORK, "[Bob's] db"),
            Settings("", "node7.acme.fr"),
            Finding("c", "info", "trunk [Bob's] db", "", 0, cure="""recover '[Bob'"'"'s] db'"""),
        ]
    )
    assert trunk == Trunk(ROUTER, NETWORK, "trunk-1")
    assert line.text == "trunk-1 on host-1, host-1.domain-1; not node70"
    assert (finding.subject, finding.cure) == ("trunk trunk-1", "recover trunk-1")


def test_devices_keep_their_kind_and_their_joins():
    bridge, patch, tunnel, tap = Redactor().changes(
        [
            Bridge("br-acme", "system"),
            Port("phy-br-acme", "br-acme", "patch", peer="int-br-acme"),
            Port("vxlan-c0000207", "br-tun", "vxlan", peer="192.0.2.7"),
            Port("tap-acme", "br-int", iface_id=ROUTER),
        ]
    )
    assert (patch.name, patch.bridge, patch.peer) == (
        f"phy-{bridge.name}",
        bridge.name,
        f"int-{bridge.name}",
    )
    assert tunnel.name == f"vxlan-{ip_address(tunnel.peer).packed.hex()}"
    assert tap.is_vm
    assert "acme" not in bridge.name + tap.name


def test_a_stream_deletes_what_it_put_even_after_learning_a_name():
    redactor, engine = Redactor(), Engine()
    finding, entry = Finding("c", "info", "router acme", "", 0, view="arp"), dvr_node()[-1]
    for change in finding, entry, Router(ROUTER, "acme"), finding:
        engine.apply(redactor.changes([change]))
    assert [each.subject for each in engine.node.all(Finding).values()] == ["router router-1"]
    gone = redactor.changes([Delete(Finding, finding.key), *[Delete(Neighbour, entry.key)] * 2])
    engine.apply(gone)
    assert not engine.node.all(Finding) and not engine.node.all(Neighbour)
    assert gone[1] == gone[2]


AWKWARD = st.text("af01:./-_ @'\\İ\n[") | st.text()


@given(st.lists(AWKWARD, max_size=4), AWKWARD)
def test_any_names_and_text_can_be_redacted(names, text):
    redactor = Redactor()
    facts = [kind for name in names for kind in (Settings("", name), Bridge(name, ""))]
    assert len(redactor.changes(facts)) == len(facts)
    assert redactor.text(text) == redactor.text(text)


def test_a_balancer_keeps_its_backends_health():
    service = "acme-web", "10.8.0.5", 80, "tcp"
    vip = Vip("[2001:db8::1]:80", (Member("10.8.0.5:80", service),))
    balancer, monitor = Redactor().changes(
        [Balancer(ROUTER, "acme", vips=(vip,)), Service(service, "online")]
    )
    (backend,) = balancer.vips[0].backends
    assert backend == Member(f"{monitor.key[1]}:80", monitor.key)
    assert not any(word in repr(balancer) for word in ("acme", "10.8.0.", "db8:"))
