"""Adding, removing and recovering subports on a real Neutron."""

import json
import re
import sys

import pytest

from tests.driver import console
from tests.lab.cloud import guest_of
from tests.lab.subports_yard import slowed, started, yard_in
from tests.system import neutop, sh, wait_for

AWAY = "--ovsdb", "unix:/run/no-switch-here.sock"
ASK_TAGGED = """
import socket, sys
vlan, mac, ip, target = sys.argv[1:]
mac = bytes.fromhex(mac.replace(":", ""))
arp = bytes.fromhex("0806 0001 0800 0604 0001") + mac + socket.inet_aton(ip)
frame = b"\\xff" * 6 + mac + b"\\x81\\0" + int(vlan).to_bytes(2, "big") + arp
wire = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
wire.bind(("eth0", 0))
wire.send(frame + bytes(6) + socket.inet_aton(target))
"""


@pytest.fixture
def yard(cloud):
    with yard_in(cloud) as made:
        yield made


def test_a_file_is_added_once_removed_and_put_back(yard, tmp_path):
    trunk, by_name, by_id = yard.trunk(), yard.port("a"), yard.port("b")
    before, listing = yard.inventory(), tmp_path / "subports.csv"
    listing.write_text(
        f"Port,Network,VLAN\n{by_name.name},,200\n{by_id.id},,\n,{yard.net.name},300\n,{yard.net.id},"
    )
    add = "subports", "add", trunk.name, "--file", listing, "--vlans", "10-19", "--inherit-mac"
    assert "Dry run" in neutop(*add, "--dry-run").stdout
    assert "--read-only forbids" in neutop(*add, "--read-only", expect=2).stderr
    assert yard.inventory() == before

    done = neutop(*add, "--yes")
    assert "4 subports wired and ACTIVE" in done.stdout
    assert "batch of 4 (the rest): bound in" in done.stderr
    assert "created 2, attached 4, active 4; batch 4; headroom" in done.stderr
    yard.assert_up(trunk, [10, 11, 200, 300])
    vlans = yard.vlans(trunk)
    assert (vlans[200], vlans[10]) == (by_name.id, by_id.id)
    assert yard.api.get_port(by_name.id).mac_address == yard.api.get_port(trunk.port_id).mac_address
    assert "Nothing to change" in neutop(*add, "--yes").stdout

    neutop("subports", "remove", trunk.id, "--vlans", "10-200", "--batch-size", 2, "--yes")
    assert list(yard.vlans(trunk)) == list(yard.wired(trunk)) == [300]
    neutop("jobs", "undo", 2, "--yes")
    yard.assert_up(trunk, vlans)
    assert yard.vlans(trunk) == vlans

    neutop("jobs", "undo", 1, "--yes")
    assert (yard.vlans(trunk), yard.wired(trunk), yard.inventory()) == ({}, {}, before)
    port = yard.api.get_port(by_name.id)
    assert (port.mac_address, port.device_owner, port.binding_host_id) == (
        by_name.mac_address,
        "",
        "",
    )


def test_the_batch_shrinks_when_the_server_slows_midway(yard):
    trunk = yard.trunk()
    arguments = "--count", 24, "--network", yard.net.name, "--rpc-timeout", 15
    with started("subports", "add", trunk.name, *arguments) as process:
        found = (re.match(r"batch of (\d+) \((\w+)", line) for line in process.stdout)
        batches = ((int(each[1]), each[2]) for each in found if each)
        assert next(batches) == (5, "starting")
        with slowed("rpc", 4):
            size, _ = next(batches)
        smaller, why = next(batches)
    assert (smaller < size and why == "shrunk") or size == smaller == 1


def test_a_tagged_frame_sent_into_the_parent_comes_out_on_the_subports_network(yard):
    listener = yard.port("listener")
    yard.plug(listener, guest=True, wait=False)
    trunk = yard.trunk(guest=True)
    arguments = "--count", 1, "--network", yard.net.name, "--vlans", 77, "--yes"
    neutop("subports", "add", trunk.name, *arguments)
    subport, parent = yard.api.get_port(yard.vlans(trunk)[77]), yard.api.get_port(trunk.port_id)
    ip, target = (port.fixed_ips[0]["ip_address"] for port in (subport, listener))

    def heard():
        sender = f"ip netns exec {guest_of(parent)} {sys.executable} -c"
        sh(sender, ASK_TAGGED, 77, subport.mac_address, ip, target)
        return subport.mac_address in sh(f"ip -n {guest_of(listener)} neigh show {ip}")

    assert wait_for(heard, 60, 0.3)


def test_the_plan_reports_every_fault_at_once_and_makes_nothing(yard, tmp_path):
    yard.api.update_network(yard.home, mtu=1400)
    small = yard.network("small", "10.72.0.0/24", mtu=1300)
    held, taken = yard.port("held", small), yard.port("taken", small)
    trunk, other = yard.trunk("t", [held], boot=False), yard.trunk("u", [taken], boot=False)
    used, twin, _ = yard.port("used", device_id="a-server"), yard.port("twin"), yard.port("twin")
    yard.api.update_trunk(trunk, is_admin_state_up=False)
    rows = [f"{taken.name},,5", f"{used.name},,6", f"{twin.name},,7", "nope,,8"]
    rows += [f",{yard.net.name},9", f",{small.name},4095", f",{small.name},20", f",{small.name},20"]
    listing = tmp_path / "bad.csv"
    listing.write_text("\n".join(["port,network,vlan,colour", *rows]))
    before = yard.inventory()
    try:
        quota = {"quota": {"port": 1, "force": True}}
        yard.api.put(f"/quotas/{trunk.project_id}", json=quota, raise_exc=True)
        said = neutop("subports", "add", trunk.id, "--file", listing, "--yes", expect=2).stderr
    finally:
        yard.api.update_trunk(trunk, is_admin_state_up=True)
        yard.api.delete_quota(trunk.project_id)
    for fault in (
        "is administratively down",
        "quota leaves 0",
        "line 1: unknown column 'colour'",
        f"line 2: port {taken.name} is a subport of trunk {other.name}",
        f"line 3: port {used.name} is in use by a-server",
        f"line 4: {twin.name} names 2 ports",
        "line 5: there is no port nope",
        "MTU of 1450, over the parent's 1400",
        "line 7: VLAN 4095 is out of range",
        "line 9: VLAN 20 is also on line 8",
    ):
        assert fault in said
    assert yard.inventory() == before
    assert not (tmp_path / "state" / "jobs").exists()


def test_after_boot_waits_and_through_the_api_alone_measures_a_cost_for_the_next_plan(yard):
    trunk, later = yard.trunk(boot=False), yard.trunk("later", boot=False)
    plan = "subports", "add", later.name, "--network", yard.net.name, "--dry-run", "--count"
    assert "so there is no prediction" in neutop(*plan, 4000).stdout
    before = yard.inventory()
    arguments = "--count", 4, "--network", yard.net.id, "--batch-size", 2, "--after-boot", *AWAY
    with started("subports", "add", trunk.name, *arguments) as process:
        assert any("waiting for the parent" in line for line in process.stdout)
        assert yard.inventory() == before
        yard.boot(trunk)
        said = process.stdout.read()
        assert process.wait() == 0, said
    assert said.count("batch of 2 (as asked): bound within") == 2
    assert "4 subports ACTIVE" in said
    yard.assert_up(trunk, [1, 2, 3, 4])
    warning = neutop(*plan, 4000).stdout
    assert "the boot would time out" in warning and "--after-boot" in warning
    assert "the boot should not time out" in neutop(*plan, 1).stdout


async def test_the_console_adds_from_a_form_and_recovers_only_what_is_broken(yard):
    trunk = yard.trunk()
    async with console() as screen:
        await screen.press("4")
        await screen.find(trunk.name, trunk.name)
        await screen.until(lambda: getattr(screen.row, "trunk_id", None) == trunk.id)
        await screen.press("n")
        await screen.sees("Add subports", trunk.id)
        await screen.press("3", "enter")
        await screen.sees("give one of")
        await screen.press("escape")
        await screen.sees("On network")
        await screen.press("down", *yard.net.name, "enter")
        await screen.sees("Make 3 changes?", f"new port {trunk.name}-1")
        await screen.press("y")
        await screen.sees("3 subports wired and ACTIVE", timeout=120)
        await screen.press("escape")
        vlans, rows = yard.vlans(trunk), yard.wired(trunk)

        # The API goes on saying ACTIVE, of the trunk and of the subport.
        sh("ovs-vsctl del-port", f"spt-{vlans[2][:11]}")
        await screen.press("v")
        await screen.sees("1 of 3 subports broken", "Make 1 change?")
        await screen.press("y")
        await screen.sees("1 subport wired and ACTIVE", timeout=120)
        await screen.press("escape")
        yard.assert_up(trunk, [1, 2, 3])
        assert yard.vlans(trunk) == vlans
        assert [yard.wired(trunk)[vlan] for vlan in (1, 3)] == [rows[1], rows[3]]

        await screen.press("m")
        await screen.sees("Remove subports")
        await screen.press(*"1-2", "enter")
        await screen.sees("Make 2 changes?")
        await screen.press("y")
        await screen.sees("2 subports detached", timeout=120)
    assert list(yard.wired(trunk)) == [3]

    sh("ovs-vsctl del-port", f"tpt-{trunk.port_id[:11]}")
    said = neutop("subports", "recover", trunk.name, "--rpc-timeout", 1, "--yes", expect=3).stderr
    assert "only a restart" in said and "set rpc_response_timeout = " in said


def test_a_subport_that_cannot_bind_is_named_and_the_trunk_is_recovered_from_error(yard, tmp_path):
    nowhere = yard.network(
        "nowhere",
        "10.73.0.0/24",
        provider_network_type="flat",
        provider_physical_network=yard.name,
        mtu=1400,
    )
    trunk, bad, good = yard.trunk(), yard.port("bad", nowhere), yard.port("good")
    listing = tmp_path / "subports.json"
    listing.write_text(json.dumps([{"port_id": bad.id}, {"port_id": good.id}]))
    said = neutop("subports", "add", trunk.id, "--file", listing, "--yes", expect=1).stderr
    assert f"{bad.id} (its binding failed)" in said
    assert yard.api.get_trunk(trunk.id).status == "ERROR"
    neutop("subports", "remove", trunk.id, bad.name, "--yes")
    assert "1 of 1 subports broken" in neutop("subports", "recover", trunk.id, "--yes").stdout
    yard.assert_up(trunk, [2])
