"""Subport jobs in a cloud that others change, and under accounts that do not see all of it."""

import pytest

from neutop.commands.jobs import journal
from neutop.commands.jobs import resume as jobs
from neutop.commands.jobs.runner import Runner
from neutop.commands.subports import recover
from neutop.commands.subports.request import Pace
from neutop.node.common.options import Options
from tests.lab.accounts import member
from tests.lab.subports_yard import yard_in
from tests.system import neutop, sh


@pytest.fixture
def yard(cloud):
    with yard_in(cloud) as made:
        yield made


def add_one(yard, trunk):
    """As job 1, killed just before its end. Gives the port."""
    neutop("subports", "add", trunk.id, "--count", 1, "--network", yard.net.id, "--yes")
    path = journal.path_of("1")
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))
    return yard.api.get_port(yard.vlans(trunk)[1])


def twin_of(yard, port):
    same = {"name": port.name, "description": port.description, "network_id": port.network_id}
    return yard.api.create_port(**same)


def test_recover_detaches_nothing_that_neutron_would_not_take_back(yard):
    yard.api.update_network(yard.net, mtu=1400)
    yard.api.update_network(yard.home, mtu=1400)
    grown = yard.network("grown", "10.74.0.0/24", mtu=1400)
    used, large, plain = yard.port("used"), yard.port("large", grown), yard.port("plain")
    trunk = yard.trunk(subports=[used, large, plain])
    for port in used, large, plain:
        yard.cloud.wait_active(port)
    vlans = yard.vlans(trunk)
    for port in used, large, plain:
        sh("ovs-vsctl del-port", f"spt-{port.id[:11]}")
    early = recover.plan(Options(), trunk.id, Pace())
    yard.api.update_port(used, device_id="a-pod")
    yard.api.update_network(grown, mtu=1450)
    assert "could not be added again" in Runner().run(early).text
    assert yard.vlans(trunk) == vlans
    assert neutop("jobs", "resume", "--dry-run").stdout.count("stays broken") == 2

    said = neutop("subports", "recover", trunk.id, "--yes").stdout
    assert "in use by a-pod" in said and "MTU of 1450" in said and "1 subport wired" in said
    assert "stays broken" in neutop("subports", "recover", trunk.id, "--yes", expect=2).stderr
    assert yard.vlans(trunk) == vlans


def test_a_resume_lists_the_spares_that_it_deletes_and_keeps_one_in_use(yard):
    port = add_one(yard, yard.trunk(boot=False))
    spare, used = twin_of(yard, port), twin_of(yard, port)
    yard.api.update_port(used, device_id="a-server")
    asked = neutop("jobs", "resume", expect=2)
    assert f"delete port {spare.id}" in asked.stdout and used.id not in asked.stdout
    neutop("jobs", "resume", "--yes")
    assert {each.id for each in yard.api.ports(name=port.name)} == {port.id, used.id}


@pytest.mark.parametrize("mode", ["resume", "undo"])
def test_what_appears_after_the_plan_is_not_deleted(yard, mode):
    port = add_one(yard, yard.trunk(boot=False))
    plan = jobs.plan(mode, "1", Options())
    late = twin_of(yard, port)
    assert Runner().run(plan).state == {"resume": "done", "undo": "failed"}[mode]
    assert yard.api.find_port(late.id)


def test_an_empty_resume_attaches_nothing_and_the_next_says_that_it_makes_a_port(yard):
    trunk = yard.trunk(boot=False)
    port = add_one(yard, trunk)
    plan = jobs.plan("resume", "1", Options())
    yard.api.delete_trunk_subports(trunk, [{"port_id": port.id}])
    assert (plan.total, Runner().run(plan).state, yard.vlans(trunk)) == (0, "failed", {})
    yard.api.delete_port(port)
    assert "after making its port" in neutop("jobs", "resume", "--yes").stdout
    assert list(yard.vlans(trunk)) == [1]


def test_undoing_a_removal_leaves_out_ports_that_are_now_in_other_use(yard):
    served, bound, moved, free = ports = [yard.port(name) for name in "abcd"]
    trunk = yard.trunk(subports=ports, boot=False)
    neutop("subports", "remove", trunk.id, "--all", "--yes")
    yard.api.update_port(served, device_id="a-server")
    yard.api.update_port(bound, binding_host_id="far", device_owner="somebody")
    yard.trunk("other", [moved], boot=False)
    assert neutop("jobs", "undo", "--yes").stdout.count("is left out") == 3
    assert list(yard.vlans(trunk).values()) == [free.id]


def test_an_undo_that_can_do_nothing_yet_leaves_the_job_open(yard):
    port = yard.port("a")
    trunk = yard.trunk(subports=[port], boot=False)
    neutop("subports", "remove", trunk.id, "--all", "--yes")
    yard.api.update_port(port, device_id="a-server")
    assert "in use by a-server" in neutop("jobs", "undo", "--yes", expect=2).stderr
    yard.api.update_port(port, device_id="")
    neutop("jobs", "undo", "--yes")
    assert list(yard.vlans(trunk).values()) == [port.id]


def test_a_member_is_told_what_it_cannot_restore(yard, tmp_path):
    trunk, port = yard.trunk(), yard.port("a")
    add = "subports", "add", trunk.id, "--file", "-"
    with member(yard.cloud, tmp_path, trunk.project_id):
        planned = neutop(*add, "--inherit-mac", "--dry-run", stdin=f"port\n{port.id}").stdout
        assert "may refuse to change the MAC of 1 existing port" in planned
        neutop(*add, "--yes", stdin=f"port\n{port.id}")
        said = neutop("jobs", "undo", "--yes").stdout
    assert f"restore port {port.name}: its owner\n" in said and "1 port may still be bound" in said
    assert yard.api.get_port(port.id).binding_host_id


def test_an_admin_finishes_the_undo_that_a_member_could_not(yard, tmp_path):
    trunk, port = yard.trunk(), yard.port("a")
    add = "subports", "add", trunk.id, "--file", "-", "--inherit-mac", "--yes"
    neutop(*add, stdin=f"port\n{port.id}")
    with member(yard.cloud, tmp_path, trunk.project_id):
        assert "undo it as an admin" in neutop("jobs", "undo", "--yes", expect=1).stderr
    neutop("jobs", "undo", "--yes")
    now = yard.api.get_port(port.id)
    assert (now.mac_address, now.device_owner, now.binding_host_id) == (port.mac_address, "", "")


def test_another_projects_account_cannot_call_a_job_undone(yard, tmp_path):
    add_one(yard, yard.trunk(boot=False))
    project = yard.cloud.connection.identity.create_project(name=yard.name, domain_id="default")
    with member(yard.cloud, tmp_path, project.id):
        assert "ran in project" in neutop("jobs", "undo", "--yes", expect=2).stderr
