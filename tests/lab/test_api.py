"""The API client on real Neutron: pages, new resources, logging, and a user who is not an admin."""

import json
import re
from dataclasses import dataclass

import pytest

from neutop.commands.subports.cloud import ports_named
from neutop.node import sources
from neutop.node.clients.discovery import Discovery
from neutop.node.clients.neutron.client import Neutron
from neutop.node.common.options import Options
from neutop.node.feed.live import LiveFeed
from neutop.node.model import indexes
from neutop.node.model.cloud import NeutronPort, Reading
from neutop.node.model.switch import Port
from neutop.node.sources.api.resources import RESOURCES, Answer, Resource
from neutop.node.sources.api.source import ApiSource
from tests.driver import Live
from tests.lab.trunks import trunk_lab
from tests.system import neutop, sh, show


@pytest.fixture
def lab(cloud):
    with trunk_lab(cloud) as made:
        yield made


def test_all_pages_are_read_whether_or_not_the_last_is_full(cloud, lab):
    made = sorted(port.id for port in cloud.ports(lab.name, lab.net, 4))
    api = Neutron(Options())
    for limit in 2, 3:
        listed = api.list("ports", ["id"], network_id=lab.net.id, limit=limit)
        assert sorted(port["id"] for port in listed) == made


def test_a_port_that_is_deleted_between_two_pages_hides_no_other(cloud, lab):
    made = sorted(port.id for port in cloud.ports(lab.name, lab.net, 4))
    listed = Neutron(Options()).list("ports", ["name"], network_id=lab.net.id, limit=2)
    first = [next(listed)["id"], next(listed)["id"]]
    cloud.api.delete_port(first[-1])
    assert sorted(first + [port["id"] for port in listed]) == made


def test_long_names_in_any_script_fit_in_the_url(lab):
    names = {lab.port("港" * 240 + str(n)).name for n in range(3)}
    assert {port.name for port in ports_named(Neutron(Options()), names)} == names


@dataclass(frozen=True)
class PortGroups:
    key: str
    names: tuple[str, ...]


def fetch_groups(api, port_ids):
    ports = list(api.list_by("ports", ["security_groups"], "id", port_ids))
    ids = [id for port in ports for id in port["security_groups"]]
    groups = api.request("GET", "/security-groups", params={"id": ids})["security_groups"]
    names = {group["id"]: group["name"] for group in groups}
    return Answer([PortGroups(p["id"], tuple(map(names.get, p["security_groups"]))) for p in ports])


SECURITY_GROUPS = Resource(
    name="security groups",
    fact=PortGroups,
    on={Port: lambda node, ports: (port.iface_id for port in ports)},
    is_wanted=lambda node, id: bool(node.find(indexes.PORTS_BY_IFACE_ID, id)),
    fetch=fetch_groups,
)


def test_one_declaration_makes_the_source_read_and_forget_a_new_resource(cloud, lab):
    group = cloud.api.create_security_group(name=lab.name)
    port = lab.port("a", is_port_security_enabled=True, security_group_ids=[group.id])
    discovery = Discovery(Options())
    source = ApiSource(discovery, [*RESOURCES, SECURITY_GROUPS])
    with LiveFeed([sources.create("ovsdb", discovery), source]) as feed:
        assert feed.settle(60) == [] and feed.node.get(PortGroups, port.id) is None
        node, until = feed.node, Live(feed).until
        sh(f"ovs-vsctl add-br {lab.name} -- set bridge {lab.name} datapath_type=netdev")
        try:
            sh(f"ovs-vsctl set interface {lab.name} external_ids:iface-id={port.id}")
            assert until(lambda: node.get(PortGroups, port.id)).names == (lab.name,)
            until(lambda: node.get(NeutronPort, port.id))
        finally:
            sh("ovs-vsctl del-br", lab.name)
        until(lambda: not (node.get(PortGroups, port.id) or node.get(NeutronPort, port.id)))
        assert node.get(Reading, (SECURITY_GROUPS.name, port.id)) is None
    cloud.api.delete_port(port)
    cloud.api.delete_security_group(group)


def test_a_cloud_with_no_nova_has_no_servers(cloud):
    assert cloud.connection.endpoint_for("compute") is None
    assert Neutron(Options()).servers("web-0") == {}


def test_the_debug_log_has_each_request_and_no_secret_or_body(lab, tmp_path):
    trunk, path = lab.trunk(boot=False), tmp_path / "debug.log"
    adding = "subports", "add", trunk.id, "--count", 1, "--network", lab.net.id, "--yes"
    neutop(*adding, "--debug-log", path)
    text = path.read_text()
    for request in "POST /v3/auth/tokens", "GET /v2.0/trunks", "POST /v2.0/ports":
        assert re.search(rf"{request} answered 20[01] in [\d.]+ ms", text)
    assert not re.search("lab-secret|gAAAAA|X-Auth|Made by neutop|segmentation_id", text)


def test_a_member_of_the_project_adds_subports_and_undoes_that(cloud, lab, tmp_path, monkeypatch):
    identity = cloud.connection.identity
    user = identity.create_user(name=lab.name, password="member-secret", domain_id="default")
    role = identity.find_role("member")
    identity.assign_project_role_to_user(cloud.connection.current_project_id, user, role)
    auth = cloud.connection.config.auth | {"username": user.name, "password": "member-secret"}
    (tmp_path / "clouds.yaml").write_text(json.dumps({"clouds": {"lab": {"auth": auth}}}))
    trunk = lab.trunk()
    before = lab.inventory()
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(tmp_path / "clouds.yaml"))
    neutop("subports", "add", trunk.id, "--count", 2, "--network", lab.net.id, "--yes")
    assert len(lab.wired(trunk)) == 2
    (row,) = show("trunks", "--filter", trunk.id)
    assert (row["active"], row["problem"]) == (2, None)
    neutop("jobs", "undo", show("jobs")[0]["id"], "--yes")
    assert (lab.wired(trunk), lab.inventory()) == ({}, before)
