"""netem, which not every kernel has."""

import pytest

from neutop.node.clients.netlink.qdiscs import Loss, losses
from tests.switch import DATAPATH
from tests.system import sh


@pytest.mark.skipif(DATAPATH != "system", reason="./dev kernel runs it")
def test_a_loss_is_read_and_a_delay_is_none(netns):
    name = netns()
    for options, found in (
        ("loss 100%", {"eth0": Loss("netem loss 100%", True)}),
        ("delay 5ms loss 12.5%", {"eth0": Loss("netem loss 12.5%", False)}),
        ("delay 5ms", {}),
    ):
        sh(f"tc -n {name} qdisc replace dev eth0 root netem {options}")
        assert losses(name) == found
