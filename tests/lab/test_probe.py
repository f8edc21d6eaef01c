"""``probe`` through Neutron's API, with the real OVS agent wiring the ports."""

import json
import socket
import subprocess

from tests.system import NEUTOP, neutop, sh, wait_for


def traces(cloud):
    api = cloud.api
    named = (each.name for each in (*api.networks(), *api.ports(), *api.security_groups()))
    links = (name for _, name in socket.if_nameindex())
    names = (*named, *links, *sh("ovs-vsctl list-ports br-int").split())
    return [name for name in names if name.startswith(("neutop-probe", "npr"))]


def test_a_probe_measures_through_the_api_and_removes_what_a_killed_one_left(cloud):
    with subprocess.Popen([NEUTOP, "probe", "--yes"], stdout=subprocess.DEVNULL) as killed:
        wait_for(lambda: "npr" in sh("ovs-vsctl list-ports br-int"), 100)
        killed.kill()
    assert "neutop-probe-lab" in traces(cloud)
    done = neutop("probe", "--yes", "--json", "--iterations", 1, "--ports", 2, "--timeout", 120)
    assert "remove Neutron's network" in done.stderr
    result = json.loads(done.stdout)
    assert result["through"] == "api"
    assert [(row["count"], row["failed"]) for row in result["table"]] == [(1, 0)] * 5
    assert traces(cloud) == []
