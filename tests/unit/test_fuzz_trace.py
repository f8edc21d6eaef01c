"""The parsers of a trace read real answers rightly, and survive any text."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from neutop.node.clients.tracing import actions, dnsmasq, ofproto, switch
from neutop.node.diagnosis.trace.netfilter import Rules, State, Undecided
from neutop.node.model.packet import Packet

PACKET = Packet("tcp", "10.0.1.4", "10.0.2.7", 49152, 80, source_mac="fa:16:3e:00:00:01")
ANSWER = """\
Flow: tcp,in_port=4,nw_src=10.0.1.4,nw_dst=10.0.2.7

bridge("br-ex")
---------------
 0. priority 0
    NORMAL
     -> no learned MAC for destination, flooding

    bridge("br-int")
    ----------------
         0. in_port=2, priority 2, cookie 0xcf9fa88256ca4561
            resubmit(,73)
            73. No match.
                    drop
            ct(table=72,zone=NXM_NX_REG6[0..15])
            drop
             -> A clone of the packet is forked to recirculate.

Final flow: unchanged
Datapath actions: ct(zone=1),recirc(0x1)

===============================================================================
recirc(0x1) - resume conntrack with ct_state=new|trk
===============================================================================

Flow: recirc_id=0x1,ct_state=new|trk,eth,tcp,nw_src=10.0.1.4

bridge("br-ex")
---------------
    thaw
        Resuming from table 72
72. ct_state=-est,reg5=0x5, priority 40, cookie 0xc7
    drop

Final flow: unchanged
Datapath actions: drop
"""
KERNEL_ACTIONS = (
    "push_vlan(vid=2,pcp=0),5,pop_vlan,"
    "set(tunnel(tun_id=0x78,src=198.51.100.11,dst=198.51.100.12,ttl=64,tp_dst=4789,"
    "geneve({class=0x102,type=0x80,len=4,0x40005}),flags(df|key))),3,"
    "check_pkt_len(size=1456,gt(userspace(pid=0,controller(reason=1,rule_cookie=0x39))),"
    "le(set(ipv4(src=203.0.113.5,ttl=63)),ct(commit,zone=3,nat(dst=10.0.2.9:8080)),recirc(0x25)))"
)
RULES = """\
*mangle
:PREROUTING ACCEPT [0:0]
-A PREROUTING -i qr-+ -j MARK --set-xmark 0x4000000/0xffff0000
COMMIT
*filter
:FORWARD ACCEPT [0:0]
:scope - [0:0]
-A FORWARD -m comment --comment "-j DROP" -j scope
-A FORWARD -p udp -m set --match-set blocked src -j DROP
-A scope -o qr-2 -m mark ! --mark 0x4000000/0xffff0000 -j DROP
COMMIT
*nat
:POSTROUTING ACCEPT [0:0]
-A POSTROUTING ! -o qg-1 -m conntrack ! --ctstate DNAT -j ACCEPT
-A POSTROUTING -s 10.0.1.4/32 -j SNAT --to-source 203.0.113.5 --random-fully
COMMIT
"""


@st.composite
def damaged(draw, text):
    for _ in range(draw(st.integers(0, 6))):
        start, other = draw(st.integers(0, len(text))), draw(st.integers(0, len(text)))
        piece = st.text(max_size=8) | st.sampled_from(
            [text[other : other + 40], "9" * 5000, "(" * 99]
        )
        text = text[:start] + draw(piece) + text[start + draw(st.integers(0, 30)) :]
    return text


def test_each_step_has_its_own_bridge_and_actions():
    first, second = ofproto.parse(ANSWER)
    assert [(s.bridge, s.table, s.priority) for s in first.steps] == [
        ("br-ex", 0, 0),
        ("br-int", 0, 2),
        ("br-int", 73, None),
    ]
    assert first.steps[1].cookie == 0xCF9FA88256CA4561
    assert first.steps[1].has("ct(table=72") and first.steps[2].actions == ["drop"]
    assert (second.recirculation, second.actions) == (1, "drop")
    assert (second.steps[0].bridge, second.steps[0].number("reg5")) == ("", 5)


def test_the_actions_of_the_kernels_datapath():
    tagged, tunnelled, resumed = actions.effects(KERNEL_ACTIONS, PACKET)
    assert (tagged.number, tagged.packet.vlans, tagged.tunnel) == (5, (2,), None)
    assert tunnelled.packet.vlans == ()
    assert tunnelled.tunnel == ("198.51.100.11", "198.51.100.12", 0x78, 0, 0x40005)
    after = actions.translated(resumed.packet, resumed.conntrack)
    assert (resumed.number, after.connection) == (
        0x25,
        ("tcp", "203.0.113.5", 49152, "10.0.2.9", 8080),
    )
    assert [*actions.effects(KERNEL_ACTIONS, PACKET._replace(size=1443))][-1].kind == "controller"
    assert [each.kind for each in actions.effects("push_mpls(label=1),2", PACKET)] == [
        "unknown",
        "output",
    ]


@pytest.mark.parametrize(("device", "passes"), [("qr-1", True), ("rfp-1", False)])
def test_marks_decide_between_address_scopes(device, passes):
    rules, state = Rules(RULES), State(PACKET, device, {"NEW"}, leaves_by="qr-2")
    assert rules.passes(state, "PREROUTING", "mangle")
    assert rules.passes(state, "FORWARD", "filter") == passes


@pytest.mark.parametrize(("device", "source"), [("qg-1", "203.0.113.5"), ("qr-2", "10.0.1.4")])
def test_snat_applies_only_towards_the_gateway(device, source):
    state = State(PACKET, "qr-1", {"NEW"}, leaves_by=device)
    assert Rules(RULES).passes(state, "POSTROUTING", "nat")
    assert state.packet.source == source


def test_a_rule_that_cannot_be_evaluated_is_not_skipped():
    with pytest.raises(Undecided, match="match-set"):
        Rules(RULES).passes(State(PACKET._replace(protocol="udp"), "", set()), "FORWARD", "filter")


@given(damaged(ANSWER) | st.text())
def test_any_answer_of_the_switch(text):
    for each in ofproto.parse(text):
        for step in each.steps:
            assert str(step) and 0 <= step.table < 1000
            step.number("reg5")
    switch.parse_listing(text)
    dnsmasq.parse(text, text)


@given(damaged(KERNEL_ACTIONS) | st.text())
def test_any_datapath_actions(text):
    for effect in actions.effects(text, PACKET):
        assert ofproto.fields_of(actions.translated(effect.packet, effect.conntrack))


@given(damaged(RULES))
def test_any_iptables_rules(text):
    state = State(PACKET, "qr-1", {"NEW"}, leaves_by="qg-1")
    try:
        for chain in "PREROUTING", "FORWARD", "POSTROUTING":
            assert Rules(text).passes(state, chain, "mangle", "filter", "nat") or state.used
    except Undecided as rule:
        assert str(rule).startswith("-A ")
