import shutil
from dataclasses import replace
from ipaddress import ip_network
from pathlib import Path

import pytest

from neutop.commands.input.faults import Faults
from neutop.commands.jobs import journal, state
from neutop.commands.subports import forecast, health, remove, request, resume
from neutop.commands.subports.choice import CloudState, choose, free_subnets
from neutop.commands.subports.cloud import Network
from neutop.commands.subports.request import Addition, Pace, Row
from neutop.commands.subports.work import Entry, Work
from neutop.node.backends.pacing import Placement
from neutop.node.backends.trunks import SubportRow
from neutop.node.common.errors import BadInput
from neutop.node.model.cloud import NeutronPort, Subport, Trunk

PARENT = NeutronPort("p0", "n0", "fa:16:3e:00:00:01", "parent", host="here", vif_type="ovs")
OLD = NeutronPort("p1", "n1", "", "old", vif_type="unbound")
FREE = NeutronPort("p2", "n2", "fa:16:3e:00:00:02", "free", vif_type="unbound")
TRUNK = Trunk("t1", "p0", "gw", subports=(Subport("p1", 1),))
NETWORKS = [Network("n0", "home", 1450), Network("n1", "a", 1450), Network("n2", "b", 1400)]
STATE = CloudState(trunk=TRUNK, parent=PARENT, ports=[PARENT, OLD, FREE], networks=NETWORKS)


def chosen(*rows, state=STATE, file="f", **options):
    rows = [replace(row, where=f"f, line {n}") for n, row in enumerate(rows, 1)]
    return choose(Addition(trunk="gw", file=file, **options), rows, state, Faults())


def test_a_row_with_no_vlan_gets_the_lowest_free_one():
    entries = chosen(Row(port="free"), Row(network="b", vlan=2), Row(network="b")).entries
    assert [(e.vlan, e.name) for e in entries] == [(3, "free"), (2, "gw-2"), (4, "gw-4")]


def test_ranges_are_used_in_the_order_given():
    entries = chosen(*[Row(network="b")] * 3, vlans=request.parse_vlans("300, 1 - 9")).entries
    assert [entry.vlan for entry in entries] == [300, 2, 3]


@pytest.mark.parametrize(
    "row", [Row(port="old"), Row(network="a"), Row(network="a", vlan=1), Row("", "", "a", "old")]
)
def test_a_row_that_is_already_on_the_trunk_adds_nothing(row):
    choice = chosen(row)
    assert (choice.entries, choice.present) == ((), (OLD,))


def test_one_subport_matches_only_one_row_and_never_a_count():
    assert [e.vlan for e in chosen(Row(network="a"), Row(network="a", vlan=1)).entries] == [2]
    assert len(chosen(Row(network="a"), file="").entries) == 1


def with_port(**changes):
    return replace(STATE, ports=[PARENT, OLD, replace(FREE, **changes)])


@pytest.mark.parametrize(
    ("rows", "state", "fault"),
    [
        ([Row(port="free", vlan=1)], STATE, "line 1: VLAN 1 is taken on this trunk by old"),
        ([Row(port="old", vlan=9)], STATE, "is on this trunk as VLAN 1"),
        ([Row(port="free"), Row(port="p2")], STATE, "line 2: port free is also on line 1"),
        ([Row(port="parent")], STATE, "is this trunk's parent"),
        ([Row(port="free", network="a")], STATE, "is not on network a"),
        ([Row(port="free")], with_port(host="far"), "is bound to far"),
        ([Row(port="old")], with_port(name="old"), "old names 2 ports"),
        ([Row(network="c")], STATE, "there is no network c"),
        ([Row(network="b", name="x")] * 2, STATE, "2 new ports would be named x"),
        ([Row(network="b")] * 2, replace(STATE, quota_left={"port": 1}), "quota leaves 1"),
        ([Row(network="b")] * 4094, STATE, "4,094 VLANs needed, and 4,093 free"),
        ([], replace(STATE, trunk=replace(TRUNK, status="ERROR")), "subports recover t1"),
    ],
)
def test_what_neutron_would_refuse_is_found_first(rows, state, fault):
    with pytest.raises(BadInput) as refusal:
        chosen(*rows, state=state)
    assert fault in str(refusal.value)


def test_a_port_that_was_once_a_subport_may_be_one_again():
    state = with_port(host="far", owner="trunk:subport")
    assert chosen(Row(port="free"), state=state).entries[0].old_host == "far"


def test_the_parents_mac_goes_once_to_each_other_network():
    rows = Row(network="home"), Row(port="free"), Row(network="b"), Row(network="a", vlan=9)
    choice = chosen(*rows, inherit_mac=True)
    assert [entry.mac for entry in choice.entries] == ["", PARENT.mac, "", PARENT.mac]
    assert choice.entries[1].old_mac == FREE.mac
    assert "2 of 4" in choice.notes[0]


def test_subnets_avoid_those_in_use():
    used = ["10.0.0.16/30", "10.0.0.32/27", "fd00::/8", "9.0.0.0/8", "11.0.0.0/8"]
    block = ip_network("10.0.0.0/25")
    assert free_subnets(block, 28, 3, used) == ["10.0.0.0/28", "10.0.0.64/28", "10.0.0.80/28"]
    assert free_subnets(ip_network("fd00::/16"), 64, 1, ["fd00::/32"]) == ["fd00:1::/64"]
    with pytest.raises(ValueError, match="room for 5 more /28 subnets, not 6"):
        free_subnets(block, 28, 6, used)


def test_removal_takes_only_what_the_rows_name():
    twin = replace(OLD, id="p9")
    known = TRUNK, [OLD, FREE, twin], NETWORKS
    assert remove.select([Row(port="old"), Row(port="free")], *known, Faults()) == {"p1"}
    assert remove.select([Row(network="b", vlan=1)], *known, Faults()) == set()
    faults = Faults()
    assert remove.select([Row(network="a"), Row(port="old", vlan=2)], *known, faults) == set()
    with pytest.raises(BadInput, match=r"add its VLAN\n.*is VLAN 1, not 2"):
        faults.check()


def wiring(vlan=1, wired=True, problem=None):
    return {"p1": SubportRow(vlan, "", None, wired, 5, None, "tbr-t1", problem, "t1", "p1")}


@pytest.mark.parametrize(
    ("changes", "seen", "problem"),
    [
        ({}, wiring(), None),
        ({}, None, None),
        ({}, {}, "not wired"),
        ({}, wiring(vlan=2), "wired to VLAN 2"),
        ({}, wiring(problem="on the dead VLAN"), "on the dead VLAN"),
        ({"admin_up": False, "status": "DOWN"}, wiring(problem="on the dead VLAN"), None),
        ({"status": "DOWN"}, None, "not ACTIVE"),
        ({"host": "far"}, None, "bound to far, not here"),
    ],
)
def test_each_subport_is_checked_separately(changes, seen, problem):
    assert health.problem(replace(OLD, **changes), 1, PARENT, seen) == problem


@pytest.mark.parametrize(
    ("count", "verdict"), [(50, "should not time out"), (200, "may time out"), (400, "= 240")]
)
def test_the_boot_is_predicted_from_the_measured_cost(count, verdict):
    assert verdict in forecast.boot(
        count, forecast.Cost(0.2, "7"), Placement(False, False, 60, "given")
    )


def test_a_journal_of_the_first_release_is_still_read():
    sample = Path(__file__).parents[1] / "samples" / "subports-journal.jsonl"
    shutil.copy(sample, state.subdirectory("jobs", create=True) / "1.jsonl")
    history = journal.read("1")
    work = Work.load(history.work)
    assert (history.job.operation, history.job.state) == ("subports-add", "done")
    assert work.pace == Pace(2, 30) and work.mark.startswith("Made by neutop")
    assert [replace(entry, mac="") for entry in work.entries] == [
        Entry(100 + n, f"try-{100 + n}", cidr=f"10.8.0.{16 * n}/28") for n in range(3)
    ]
    assert Work.load(work.stored()) == work
    assert len(resume.touched(history, "attach")) == 3
    assert forecast.measured(work.endpoint).job_id == "1"
    assert forecast.measured("https://another.cloud") is None
