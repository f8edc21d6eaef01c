"""The API client on real Neutron: its pages, and a user who is no admin."""

import json

import pytest

from neutop.commands.subports.cloud import ports_named
from neutop.node.clients.neutron.client import Neutron
from neutop.node.common.options import Options
from tests.lab.subports_yard import yard_in
from tests.system import neutop, show


@pytest.fixture
def yard(cloud):
    with yard_in(cloud) as made:
        yield made


def test_pages_add_up_whether_or_not_the_last_is_full(cloud, yard):
    made = sorted(port.id for port in cloud.ports(yard.name, yard.net, 4))
    api = Neutron(Options())
    for limit in 2, 3:
        listed = api.list("ports", ["id"], network_id=yard.net.id, limit=limit)
        assert sorted(port["id"] for port in listed) == made


def test_a_port_that_is_deleted_between_two_pages_hides_no_other(cloud, yard):
    made = sorted(port.id for port in cloud.ports(yard.name, yard.net, 4))
    listed = Neutron(Options()).list("ports", ["name"], network_id=yard.net.id, limit=2)
    first = [next(listed)["id"], next(listed)["id"]]
    cloud.api.delete_port(first[-1])
    assert sorted(first + [port["id"] for port in listed]) == made


def test_long_names_in_any_script_fit_in_the_url(yard):
    names = {yard.port("港" * 240 + str(n)).name for n in range(3)}
    assert {port.name for port in ports_named(Neutron(Options()), names)} == names


def test_a_member_of_the_project_adds_subports_and_takes_them_back(
    cloud, yard, tmp_path, monkeypatch
):
    identity = cloud.connection.identity
    user = identity.create_user(name=yard.name, password="member-secret", domain_id="default")
    role = identity.find_role("member")
    identity.assign_project_role_to_user(cloud.connection.current_project_id, user, role)
    auth = cloud.connection.config.auth | {"username": user.name, "password": "member-secret"}
    (tmp_path / "clouds.yaml").write_text(json.dumps({"clouds": {"lab": {"auth": auth}}}))
    trunk = yard.trunk()
    before = yard.inventory()
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(tmp_path / "clouds.yaml"))
    neutop("subports", "add", trunk.id, "--count", 2, "--network", yard.net.id, "--yes")
    assert len(yard.wired(trunk)) == 2
    (row,) = show("trunks", "--filter", trunk.id)
    assert (row["active"], row["problem"]) == (2, None)
    neutop("jobs", "undo", show("jobs")[0]["id"], "--yes")
    assert (yard.wired(trunk), yard.inventory()) == ({}, before)
