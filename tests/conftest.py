import itertools
import os

import pytest
from hypothesis import HealthCheck, settings

from tests.ovn import RELEASES, Ovn
from tests.switch import Switch
from tests.system import sh

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
# For ./dev fuzz: other examples at each run, and a limit of time for each of them.
settings.register_profile(
    "fuzz",
    settings.get_profile("seeded"),
    derandomize=False,
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", "2000")),
    deadline=10_000,
    print_blob=True,
)
settings.load_profile("fuzz" if "FUZZ_EXAMPLES" in os.environ else "seeded")


@pytest.fixture(autouse=True)
def isolated(request, tmp_path, monkeypatch):
    """Tests make namespaces and start servers, which must happen only in a sandbox or a lab."""
    needs_no_sandbox = request.path.parent.name in ("unit", "packaging")
    if not (
        needs_no_sandbox
        or os.path.exists("/run/neutop-sandbox")
        or os.path.exists("/run/neutop-lab")
    ):
        pytest.fail("run this through ./dev test, which gives it a sandbox")
    monkeypatch.setenv("NEUTOP_STATE_DIR", str(tmp_path / "state"))


@pytest.fixture
def ovsdb():
    """Only ovsdb-server, at the default socket path."""
    switch = Switch("/run/openvswitch").start()
    switch.vsctl("init")
    yield switch
    switch.close()


@pytest.fixture
def ovs(ovsdb):
    """ovsdb-server and ovs-vswitchd, with br-int."""
    ovsdb.start_vswitchd().add_bridge("br-int")
    return ovsdb


@pytest.fixture(params=RELEASES)
def ovn(request):
    """OVN's databases and northd. To test one release only, parametrize this indirectly."""
    central = Ovn(request.param)
    try:
        yield central.start()
    finally:
        central.close()


@pytest.fixture
def netns():
    """Makes a namespace with an Ethernet device that is up."""
    made, numbers = [], itertools.count()

    def make(name=None, device="eth0"):
        name = name or f"test-{next(numbers)}"
        sh("ip netns add", name)
        made.append(name)
        sh(f"ip -n {name} link add {device} up type veth peer name peer0")
        sh(f"ip -n {name} link set peer0 up")
        return name

    yield make
    for name in made:
        if os.path.exists(f"/run/netns/{name}"):
            sh("ip netns del", name)
