import pytest

from tests import sshd


@pytest.fixture(scope="module")
def network():
    with sshd.network() as network:
        for name in "cmp-1", "cmp-2", "ctl-1":
            network.add(name)
        yield network


@pytest.fixture
def nodes(network):
    """cmp-1, cmp-2 and ctl-1, each with the usual neutop."""
    for node in network.nodes.values():
        node.install()
    return list(network.nodes.values())
