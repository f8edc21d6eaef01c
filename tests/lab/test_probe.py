"""``probe`` through Neutron's API, with the real OVS agent wiring the ports."""

import json
import socket
import subprocess

import pytest

from tests.lab.accounts import member
from tests.lab.proxy import proxy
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


def test_a_killed_probe_is_undone_only_with_credentials_that_see_what_it_left(cloud, tmp_path):
    with subprocess.Popen([NEUTOP, "probe", "--yes"], stdout=subprocess.DEVNULL) as killed:
        wait_for(lambda: "npr" in sh("ovs-vsctl list-ports br-int"), 100)
        killed.kill()
    with proxy(tmp_path / "clouds.yaml"), pytest.MonkeyPatch.context() as patch:
        patch.setenv("OS_CLIENT_CONFIG_FILE", str(tmp_path / "clouds.yaml"))
        assert "see --os-cloud" in neutop("jobs", "undo", "--yes", expect=2).stderr
    project = cloud.connection.identity.create_project(name=tmp_path.name, domain_id="default")
    with member(cloud, tmp_path, project.id):
        assert "cannot see" in neutop("jobs", "undo", "--yes", expect=2).stderr
    cloud.connection.identity.delete_project(project)
    neutop("jobs", "undo", "--yes")
    wait_for(lambda: traces(cloud) == [])
