"""Subport jobs in a cloud that others change, and under accounts that do not see all of it."""

import pytest

from neutop.commands.jobs import journal
from neutop.commands.jobs import resume as jobs
from neutop.commands.jobs.runner import Runner
from neutop.commands.subports import recover
from neutop.commands.subports.request import Pace
from neutop.node.common.options import Options
from tests.lab.accounts import member
from tests.lab.trunks import trunk_lab
from tests.system import neutop, sh


@pytest.fixture
def lab(cloud):
    with trunk_lab(cloud) as made:
        yield made


def add_one(lab, trunk):
    """As job 1, killed just before its end. Gives the port."""
    neutop("subports", "add", trunk.id, "--count", 1, "--network", lab.net.id, "--yes")
    path = journal.path_of("1")
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))
    return lab.api.get_port(lab.vlans(trunk)[1])


def duplicate_of(lab, port):
    same = {"name": port.name, "description": port.description, "network_id": port.network_id}
    return lab.api.create_port(**same)


def test_recover_detaches_nothing_that_neutron_would_not_accept_again(lab):
    lab.api.update_network(lab.net, mtu=1400)
    lab.api.update_network(lab.home, mtu=1400)
    grown = lab.network("grown", "10.74.0.0/24", mtu=1400)
    used, large, plain = lab.port("used"), lab.port("large", grown), lab.port("plain")
    trunk = lab.trunk(subports=[used, large, plain])
    for port in used, large, plain:
        lab.cloud.wait_active(port)
    vlans = lab.vlans(trunk)
    for port in used, large, plain:
        sh("ovs-vsctl del-port", f"spt-{port.id[:11]}")
    early = recover.plan(Options(), trunk.id, Pace())
    lab.api.update_port(used, device_id="a-pod")
    lab.api.update_network(grown, mtu=1450)
    assert "could not be added again" in Runner().run(early).text
    assert lab.vlans(trunk) == vlans
    assert neutop("jobs", "resume", "--dry-run").stdout.count("stays broken") == 2

    output = neutop("subports", "recover", trunk.id, "--yes").stdout
    assert "in use by a-pod" in output and "MTU of 1450" in output and "1 subport wired" in output
    assert "stays broken" in neutop("subports", "recover", trunk.id, "--yes", expect=2).stderr
    assert lab.vlans(trunk) == vlans


def test_a_resume_lists_the_duplicates_that_it_deletes_and_keeps_one_in_use(lab):
    port = add_one(lab, lab.trunk(boot=False))
    duplicate, used = duplicate_of(lab, port), duplicate_of(lab, port)
    lab.api.update_port(used, device_id="a-server")
    asked = neutop("jobs", "resume", expect=2)
    assert f"delete port {duplicate.id}" in asked.stdout and used.id not in asked.stdout
    neutop("jobs", "resume", "--yes")
    assert {each.id for each in lab.api.ports(name=port.name)} == {port.id, used.id}


@pytest.mark.parametrize("mode", ["resume", "undo"])
def test_what_appears_after_the_plan_is_not_deleted(lab, mode):
    port = add_one(lab, lab.trunk(boot=False))
    plan = jobs.plan(mode, "1", Options())
    late = duplicate_of(lab, port)
    assert Runner().run(plan).state == {"resume": "done", "undo": "failed"}[mode]
    assert lab.api.find_port(late.id)


def test_an_empty_resume_attaches_nothing_and_the_next_says_that_it_makes_a_port(lab):
    trunk = lab.trunk(boot=False)
    port = add_one(lab, trunk)
    plan = jobs.plan("resume", "1", Options())
    lab.api.delete_trunk_subports(trunk, [{"port_id": port.id}])
    assert (plan.total, Runner().run(plan).state, lab.vlans(trunk)) == (0, "failed", {})
    lab.api.delete_port(port)
    assert "after making its port" in neutop("jobs", "resume", "--yes").stdout
    assert list(lab.vlans(trunk)) == [1]


def test_undoing_a_removal_leaves_out_ports_that_are_now_in_other_use(lab):
    served, bound, moved, free = ports = [lab.port(name) for name in "abcd"]
    trunk = lab.trunk(subports=ports, boot=False)
    neutop("subports", "remove", trunk.id, "--all", "--yes")
    lab.api.update_port(served, device_id="a-server")
    lab.api.update_port(bound, binding_host_id="far", device_owner="somebody")
    lab.trunk("other", [moved], boot=False)
    assert neutop("jobs", "undo", "--yes").stdout.count("is left out") == 3
    assert list(lab.vlans(trunk).values()) == [free.id]


def test_an_undo_that_can_do_nothing_yet_leaves_the_job_open(lab):
    port = lab.port("a")
    trunk = lab.trunk(subports=[port], boot=False)
    neutop("subports", "remove", trunk.id, "--all", "--yes")
    lab.api.update_port(port, device_id="a-server")
    assert "in use by a-server" in neutop("jobs", "undo", "--yes", expect=2).stderr
    lab.api.update_port(port, device_id="")
    neutop("jobs", "undo", "--yes")
    assert list(lab.vlans(trunk).values()) == [port.id]


def test_a_member_is_told_what_it_cannot_restore(lab, tmp_path):
    trunk, port = lab.trunk(), lab.port("a")
    add = "subports", "add", trunk.id, "--file", "-"
    with member(lab.cloud, tmp_path, trunk.project_id):
        planned = neutop(*add, "--inherit-mac", "--dry-run", stdin=f"port\n{port.id}").stdout
        assert "may refuse to change the MAC of 1 existing port" in planned
        neutop(*add, "--yes", stdin=f"port\n{port.id}")
        output = neutop("jobs", "undo", "--yes").stdout
    assert (
        f"restore port {port.name}: its owner\n" in output and "1 port may still be bound" in output
    )
    assert lab.api.get_port(port.id).binding_host_id


def test_an_admin_finishes_the_undo_that_a_member_could_not(lab, tmp_path):
    trunk, port = lab.trunk(), lab.port("a")
    add = "subports", "add", trunk.id, "--file", "-", "--inherit-mac", "--yes"
    neutop(*add, stdin=f"port\n{port.id}")
    with member(lab.cloud, tmp_path, trunk.project_id):
        assert "undo it as an admin" in neutop("jobs", "undo", "--yes", expect=1).stderr
    neutop("jobs", "undo", "--yes")
    now = lab.api.get_port(port.id)
    assert (now.mac_address, now.device_owner, now.binding_host_id) == (port.mac_address, "", "")


def test_another_projects_account_cannot_undo_a_job(lab, tmp_path):
    add_one(lab, lab.trunk(boot=False))
    project = lab.cloud.connection.identity.create_project(name=lab.name, domain_id="default")
    with member(lab.cloud, tmp_path, project.id):
        assert "ran in project" in neutop("jobs", "undo", "--yes", expect=2).stderr
