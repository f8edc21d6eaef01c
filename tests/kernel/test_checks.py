"""The checks that depend on the kernel's datapath, as a user runs them."""

import json

import pytest

from tests.checking import footprint
from tests.switch import DATAPATH
from tests.system import neutop

CHECKS = (
    *("ovs_patch", "ovs_vxlan", "ovs_geneve", "ovs_conntrack", "ovs_qos_direct_port_supported"),
    *("arp_responder", "arp_header_match", "icmpv6_header_match", "ovs_vswitchd_answers"),
    *("gre_conntrack", "conntrack_headroom"),
)


@pytest.mark.skipif(DATAPATH != "system", reason="./dev kernel runs it")
def test_they_pass_and_leave_nothing_behind(ovs):
    before = footprint(), ovs.appctl("dpif/show")
    assert "system@ovs-system" in before[1]
    rows = json.loads(neutop("check", *CHECKS, "--timeout", "150", "--json", expect=(0, 1)).stdout)[
        "rows"
    ]
    assert {row["name"]: row["result"] for row in rows} == dict.fromkeys(CHECKS, "pass"), rows
    assert (footprint(), ovs.appctl("dpif/show")) == before
