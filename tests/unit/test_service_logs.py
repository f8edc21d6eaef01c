"""What the logs of DHCP servers and metadata agents show."""

import pytest

from neutop.node.clients.journald import JournalEntry
from neutop.node.common.clock import HOST_CLOCK
from neutop.node.diagnosis.findings import network
from neutop.node.engine.tables import Engine
from neutop.node.model.status import Clock
from neutop.node.model.timeline import NamedLogs
from neutop.node.sources.logs.scan import Scanners

MAC, IP = "fa:16:3e:00:00:11", "192.0.2.11"
DHCP = {
    "ovn-controller": "2026-03-04T10:00:0{n}.000Z|00130|pinctrl(ovn_pinctrl0)|INFO|"
    "DHCP{kind} {mac} {ip}",
    "dnsmasq": "Mar  4 10:00:0{n} dnsmasq-dhcp[7]: 12345 DHCP{kind}(tap0d0d0d0d-11) {ip} {mac} ",
    "syslog": "Mar  4 10:00:0{n} net-1 dnsmasq-dhcp[7]: DHCP{kind}(tap0d0d0d0d-11) {ip} {mac} vm",
}
AGENT = "2026-03-04 10:00:0{n}.000 7 {level} neutron.agent.metadata [-] {text}"
REQUEST = IP + ',<local> "GET /latest/user-data HTTP/1.1" status: {}  len: 362 time: 0.01'


def symptoms(rule, origin, lines):
    engine, scanner = Engine(), Scanners(HOST_CLOCK)[origin]
    engine.apply([NamedLogs(), *scanner.scan("".join(f"{each}\n" for each in lines).encode())])
    assert scanner.skipped == 0
    return [f"{it.subject} {it.summary}" for it in rule.look(engine)]


@pytest.mark.parametrize("origin", DHCP)
def test_only_repeated_offers_without_an_acknowledgement_are_a_fault(origin):
    def seen(*kinds):
        lines = [DHCP[origin].format(n=n, kind=k, mac=MAC, ip=IP) for n, k in enumerate(kinds)]
        return symptoms(network.dhcp_no_lease, origin, lines)

    assert seen("OFFER", "OFFER") == seen(*["OFFER"] * 4, "ACK") == []
    assert seen("OFFER", "ACK", *["OFFER"] * 3) == [
        f"the client {MAC} got 3 DHCP offers of {IP} and took no lease"
    ]


def test_a_stranger_that_dnsmasq_has_no_address_for_is_no_fault():
    line = f"Mar  4 10:00:00 dnsmasq-dhcp[7]: DHCPDISCOVER(tap1) {MAC} no address available"
    assert symptoms(network.dhcp_no_lease, "dnsmasq", [line] * 5) == []


def test_offers_from_the_journal_become_information_when_they_stop():
    engine, text = Engine(), f"DHCPOFFER(tap1) {IP} {MAC}"
    entries = [JournalEntry("dnsmasq-dhcp", 1000.0 + n, 7, text, None, "", "") for n in range(3)]
    engine.apply(Scanners(HOST_CLOCK).read_journal(entries))
    seen = []
    for now in 1010, 2000, 9000:
        engine.apply([Clock(now)])
        seen.append([(it.since, it.past) for it in network.dhcp_no_lease.look(engine)])
    assert seen == [[(1000, False)], [(1000, True)], []]


def metadata(*texts, level="INFO"):
    lines = [AGENT.format(n=n, level=level, text=text) for n, text in enumerate(texts)]
    return symptoms(network.metadata_failing, "metadata-agent", lines)


def test_missing_user_data_and_failures_that_ended_are_no_fault():
    assert metadata(*[REQUEST.format(404)] * 5) == []
    assert metadata(*map(REQUEST.format, (500, 500, 500, 200))) == []


def test_failing_metadata_requests_name_their_reason():
    error = (
        "Unexpected error.: ConnectionError: HTTPConnectionPool(host='nova.test', port=8775): Max"
    )
    (said,) = metadata(*[error, REQUEST.format(500)] * 3)
    assert "3 requests with status 500" in said and "nova.test:8775" in said
    (said,) = metadata(
        *["The remote metadata server responded with Forbidden."] * 3, level="WARNING"
    )
    assert "shared secret" in said
