"""Adding, removing and recovering subports on a real Neutron."""

import json
import re
import sys

import pytest

from tests.driver import console
from tests.lab.cloud import guest_of
from tests.lab.trunks import slowed, started, trunk_lab
from tests.system import neutop, sh, wait_for

NO_SWITCH = "--ovsdb", "unix:/run/no-switch-here.sock"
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
def lab(cloud):
    with trunk_lab(cloud) as made:
        yield made


def test_a_file_is_added_once_removed_and_put_back(lab, tmp_path):
    trunk, by_name, by_id = lab.trunk(), lab.port("a"), lab.port("b")
    before, listing = lab.inventory(), tmp_path / "subports.csv"
    listing.write_text(
        f"Port,Network,VLAN\n{by_name.name},,200\n{by_id.id},,\n,{lab.net.name},300\n,{lab.net.id},"
    )
    add = "subports", "add", trunk.name, "--file", listing, "--vlans", "10-19", "--inherit-mac"
    assert "Dry run" in neutop(*add, "--dry-run").stdout
    assert "--read-only forbids" in neutop(*add, "--read-only", expect=2).stderr
    assert lab.inventory() == before

    done = neutop(*add, "--yes")
    assert "4 subports wired and ACTIVE" in done.stdout
    assert "batch of 4 (the rest): bound in" in done.stderr
    assert "created 2, attached 4, active 4; batch 4; headroom" in done.stderr
    lab.assert_up(trunk, [10, 11, 200, 300])
    vlans = lab.vlans(trunk)
    assert (vlans[200], vlans[10]) == (by_name.id, by_id.id)
    assert lab.api.get_port(by_name.id).mac_address == lab.api.get_port(trunk.port_id).mac_address
    assert "Nothing to change" in neutop(*add, "--yes").stdout

    neutop("subports", "remove", trunk.id, "--vlans", "10-200", "--batch-size", 2, "--yes")
    assert list(lab.vlans(trunk)) == list(lab.wired(trunk)) == [300]
    neutop("jobs", "undo", 2, "--yes")
    lab.assert_up(trunk, vlans)
    assert lab.vlans(trunk) == vlans

    neutop("jobs", "undo", 1, "--yes")
    assert (lab.vlans(trunk), lab.wired(trunk), lab.inventory()) == ({}, {}, before)
    port = lab.api.get_port(by_name.id)
    assert (port.mac_address, port.device_owner, port.binding_host_id) == (
        by_name.mac_address,
        "",
        "",
    )


def test_the_batch_shrinks_when_the_server_slows_midway(lab):
    trunk = lab.trunk()
    arguments = "--count", 24, "--network", lab.net.name, "--rpc-timeout", 15
    with started("subports", "add", trunk.name, *arguments) as process:
        found = (re.match(r"batch of (\d+) \((\w+)", line) for line in process.stdout)
        batches = ((int(each[1]), each[2]) for each in found if each)
        assert next(batches) == (5, "starting")
        with slowed("rpc", 4):
            size, _ = next(batches)
        smaller, why = next(batches)
    assert (smaller < size and why == "shrunk") or size == smaller == 1


def test_a_tagged_frame_sent_into_the_parent_comes_out_on_the_subports_network(lab):
    listener = lab.port("listener")
    lab.plug(listener, guest=True, wait=False)
    trunk = lab.trunk(guest=True)
    arguments = "--count", 1, "--network", lab.net.name, "--vlans", 77, "--yes"
    neutop("subports", "add", trunk.name, *arguments)
    subport, parent = lab.api.get_port(lab.vlans(trunk)[77]), lab.api.get_port(trunk.port_id)
    ip, target = (port.fixed_ips[0]["ip_address"] for port in (subport, listener))

    def heard():
        sender = f"ip netns exec {guest_of(parent)} {sys.executable} -c"
        sh(sender, ASK_TAGGED, 77, subport.mac_address, ip, target)
        return subport.mac_address in sh(f"ip -n {guest_of(listener)} neigh show {ip}")

    assert wait_for(heard, 60, 0.3)


def test_the_plan_reports_every_fault_at_once_and_makes_nothing(lab, tmp_path):
    lab.api.update_network(lab.home, mtu=1400)
    small = lab.network("small", "10.72.0.0/24", mtu=1300)
    held, taken = lab.port("held", small), lab.port("taken", small)
    trunk, other = lab.trunk("t", [held], boot=False), lab.trunk("u", [taken], boot=False)
    used, twin, _ = lab.port("used", device_id="a-server"), lab.port("twin"), lab.port("twin")
    lab.api.update_trunk(trunk, is_admin_state_up=False)
    rows = [f"{taken.name},,5", f"{used.name},,6", f"{twin.name},,7", "nope,,8"]
    rows += [f",{lab.net.name},9", f",{small.name},4095", f",{small.name},20", f",{small.name},20"]
    listing = tmp_path / "bad.csv"
    listing.write_text("\n".join(["port,network,vlan,naame", *rows]))
    before = lab.inventory()
    try:
        quota = {"quota": {"port": 1, "force": True}}
        lab.api.put(f"/quotas/{trunk.project_id}", json=quota, raise_exc=True)
        output = neutop("subports", "add", trunk.id, "--file", listing, "--yes", expect=2).stderr
    finally:
        lab.api.update_trunk(trunk, is_admin_state_up=True)
        lab.api.delete_quota(trunk.project_id)
    for fault in (
        "is administratively down",
        "quota leaves 0",
        "line 1: unknown column 'naame' (did you mean name?)",
        f"line 2: port {taken.name} is a subport of trunk {other.name}",
        f"line 3: port {used.name} is in use by a-server",
        f"line 4: {twin.name} names 2 ports",
        "line 5: there is no port nope",
        "MTU of 1450, over the parent's 1400",
        "line 7: VLAN 4095 is out of range",
        "line 9: VLAN 20 is also on line 8",
    ):
        assert fault in output
    assert lab.inventory() == before
    assert not (tmp_path / "state" / "jobs").exists()


def test_after_boot_waits_and_through_the_api_alone_measures_a_cost_for_the_next_plan(lab):
    trunk, later = lab.trunk(boot=False), lab.trunk("later", boot=False)
    plan = "subports", "add", later.name, "--network", lab.net.name, "--dry-run", "--count"
    assert "so there is no prediction" in neutop(*plan, 4000).stdout
    before = lab.inventory()
    arguments = "--count", 4, "--network", lab.net.id, "--batch-size", 2, "--after-boot", *NO_SWITCH
    with started("subports", "add", trunk.name, *arguments) as process:
        assert any("waiting for the parent" in line for line in process.stdout)
        assert lab.inventory() == before
        lab.boot(trunk)
        output = process.stdout.read()
        assert process.wait() == 0, output
    assert output.count("batch of 2 (as asked): bound within") == 2
    assert "4 subports ACTIVE" in output
    lab.assert_up(trunk, [1, 2, 3, 4])
    warning = neutop(*plan, 4000).stdout
    assert "the boot would time out" in warning and "--after-boot" in warning
    assert "the boot should not time out" in neutop(*plan, 1).stdout


async def test_the_console_adds_from_a_form_and_recovers_only_what_is_broken(lab):
    trunk = lab.trunk()
    async with console() as screen:
        await screen.press("4")
        await screen.find(trunk.name, trunk.name)
        await screen.until(lambda: getattr(screen.row, "trunk_id", None) == trunk.id)
        await screen.press("n")
        await screen.sees("Add subports", trunk.name)
        await screen.press("3", "enter")
        await screen.sees("give one of")
        await screen.press("escape")
        await screen.sees("On network")
        await screen.press("down", *lab.net.name, "enter")
        await screen.sees("Make 3 changes?", f"new port {trunk.name}-1")
        await screen.press("y")
        await screen.sees("3 subports wired and ACTIVE", timeout=120)
        await screen.press("escape")
        vlans, rows = lab.vlans(trunk), lab.wired(trunk)

        # The API goes on saying ACTIVE, of the trunk and of the subport.
        sh("ovs-vsctl del-port", f"spt-{vlans[2][:11]}")
        await screen.press("v")
        await screen.sees("1 of 3 subports broken", "Make 1 change?")
        await screen.press("y")
        await screen.sees("1 subport wired and ACTIVE", timeout=120)
        await screen.press("escape")
        lab.assert_up(trunk, [1, 2, 3])
        assert lab.vlans(trunk) == vlans
        assert [lab.wired(trunk)[vlan] for vlan in (1, 3)] == [rows[1], rows[3]]

        await screen.press("m")
        await screen.sees("Remove subports")
        await screen.press(*"1-2", "enter")
        await screen.sees("Make 2 changes?")
        await screen.press("y")
        await screen.sees("2 subports detached", timeout=120)
    assert list(lab.wired(trunk)) == [3]

    sh("ovs-vsctl del-port", f"tpt-{trunk.port_id[:11]}")
    output = neutop("subports", "recover", trunk.name, "--rpc-timeout", 1, "--yes", expect=3).stderr
    assert "only a restart" in output and "set rpc_response_timeout = " in output


def test_a_subport_that_cannot_bind_is_named_and_the_trunk_is_recovered_from_error(lab, tmp_path):
    nowhere = lab.network(
        "nowhere",
        "10.73.0.0/24",
        provider_network_type="flat",
        provider_physical_network=lab.name,
        mtu=1400,
    )
    trunk, bad, good = lab.trunk(), lab.port("bad", nowhere), lab.port("good")
    listing = tmp_path / "subports.json"
    listing.write_text(json.dumps([{"port_id": bad.id}, {"port_id": good.id}]))
    output = neutop("subports", "add", trunk.id, "--file", listing, "--yes", expect=1).stderr
    assert f"{bad.id} (its binding failed)" in output
    assert lab.api.get_trunk(trunk.id).status == "ERROR"
    neutop("subports", "remove", trunk.id, bad.name, "--yes")
    assert "1 of 1 subports broken" in neutop("subports", "recover", trunk.id, "--yes").stdout
    lab.assert_up(trunk, [2])
