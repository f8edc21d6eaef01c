"""The state machine that attaches subports, with each backend's pacing."""

import pytest

from neutop.commands.jobs.runner import Cancelled, Failed
from neutop.commands.subports.work import Entry
from neutop.node.backends.ml2_ovn.pacing import PACING as OVN
from neutop.node.backends.ml2_ovs.pacing import PACING as OVS
from neutop.node.clients.neutron.client import Refused
from neutop.node.common.errors import Unavailable
from tests.unit.subports_simulation import Simulation, refusal

each_backend = pytest.mark.parametrize("pacing", [OVS, OVN], ids=["ovs", "ovn"])


@pytest.fixture
def sim(monkeypatch):
    return Simulation(monkeypatch)


def lose_reply(write):
    write()
    raise Unavailable("the connection was closed")


def refuse(status):
    def fault(write):
        raise refusal(status)

    return fault


def test_batches_grow_and_every_subport_ends_wired(sim):
    outcome = sim.attach(OVS, sim.entries(200))
    assert outcome.startswith("200 subports wired and ACTIVE; the longest binding call took")
    assert sim.sizes("add")[:2] == [8, 24] and sim.sizes("remove") == []
    assert sim.wired == {f"p{n}": n for n in range(1, 201)} and sim.done == 200


def test_a_batch_that_times_out_is_removed_and_added_in_smaller_ones(sim):
    sim.call_seconds = lambda size: 2.0 * size
    sim.attach(OVS, sim.entries(40), batch_size=40)
    first, *later = sim.sizes("add")
    assert first == sum(later) == sum(sim.sizes("remove")) == len(sim.wired) == 40
    assert max(later) <= 10
    assert "the binding call timed out on the agent; 40 subports will be added again" in sim.logged


def test_after_four_timeouts_the_job_fails_with_the_timeout_to_set(sim):
    sim.call_seconds = lambda size: 70
    with pytest.raises(Failed, match="4 tries; set rpc_response_timeout = 210 and restart neutron"):
        sim.attach(OVS, sim.entries(1))
    assert sim.sizes("add") == [1] * 4


@pytest.mark.parametrize("local", [True, False])
def test_a_lost_binding_call_is_noticed_without_seeing_the_calls(sim, local):
    sim.sees_calls = False
    sim.call_seconds = lambda size: 61 if size == 8 else 1
    assert sim.attach(OVS, sim.entries(8), local=local).startswith("8 subports")
    assert sim.sizes("add")[0] == sum(sim.sizes("remove")) == len(sim.wired) == 8


def test_a_call_that_is_never_answered_fails_the_job(sim):
    sim.call_seconds = lambda size: 1e6
    with pytest.raises(Failed, match=r"not bound in .* runs on compute-1, .* RPC workers answer"):
        sim.attach(OVS, sim.entries(2))
    assert sim.writes == [("add", 2)]


def test_a_subport_that_comes_up_during_the_last_check_is_not_added_again(sim):
    sim.wires = lambda id: len(sim.writes) > 1
    list_all = sim.listing

    def wire_when_checked(resource, params):
        if resource == "ports" and params.get("id") == ["p1", "p2"] and "status" not in params:
            sim.wire("p1")
        return list_all(resource, params)

    sim.listing = wire_when_checked
    sim.attach(OVS, sim.entries(2))
    assert sim.writes == [("add", 2), ("remove", 1), ("add", 1)]


@each_backend
def test_a_write_in_doubt_is_read_back_and_not_sent_twice(sim, pacing):
    sim.faults = [lose_reply, lose_reply]
    sim.attach(pacing, [Entry(n, f"port-{n}", network_id="net") for n in (1, 2, 3)])
    assert sim.writes == [("create", 3), ("add", 3)] and len(sim.wired) == 3
    in_doubt = [action for action, result in sim.steps if "in_doubt" in result]
    assert in_doubt == ["make ports", "attach"]


@each_backend
def test_a_write_that_did_not_happen_is_sent_again(sim, pacing):
    sim.faults = [refuse(503)]
    sim.attach(pacing, sim.entries(2))
    assert sim.writes == [("add", 2)] * 2 and len(sim.wired) == 2


def test_a_refused_write_is_not_sent_again(sim):
    sim.faults = [refuse(409)]
    with pytest.raises(Refused):
        sim.attach(OVS, sim.entries(2))
    assert sim.steps == [("attach", {"refused": "the API answered 409: simulated"})]


def test_an_api_that_stays_down_is_tried_for_two_minutes(sim):
    sim.faults, began = [refuse(503)] * 1000, sim.now
    with pytest.raises(Refused):
        sim.attach(OVS, sim.entries(2))
    assert 120 < sim.now - began <= 125


@each_backend
def test_cancelling_sends_no_more_batches_and_a_second_run_sends_the_rest(sim, pacing):
    entries = sim.entries(12)
    sim.cancel_when = lambda: len(sim.writes) == 2
    with pytest.raises(Cancelled):
        sim.attach(pacing, entries, batch_size=4)
    assert sim.writes == [("add", 4)] * 2
    sim.cancel_when = lambda: False
    sim.attach(pacing, entries, batch_size=4)
    assert sim.writes == [("add", 4)] * 3 and len(sim.wired) == 12


@each_backend
def test_a_failed_binding_is_named_and_not_tried_again(sim, pacing):
    entries = sim.entries(2)
    sim.ports["p2"]["binding:vif_type"], sim.wires = "binding_failed", lambda id: id != "p2"
    with pytest.raises(Failed, match=r"such as p2 \(its binding failed\); check that the host"):
        sim.attach(pacing, entries)
    assert sim.writes == [("add", 2)]


@each_backend
def test_a_disabled_subport_does_not_have_to_be_active(sim, pacing):
    entries = sim.entries(2)
    sim.ports["p1"]["admin_state_up"] = False
    assert "except 1 administratively down" in sim.attach(pacing, entries)


def test_a_subport_that_neutron_would_not_accept_again_is_not_removed(sim):
    entries = sim.entries(1)
    sim.vlans["p1"], sim.ports["p1"]["device_id"] = 1, "a-pod"
    with pytest.raises(Failed, match=r"p1 stays on the trunk.*in use by a-pod"):
        sim.attach(OVS, entries)
    assert sim.writes == []


@pytest.mark.parametrize(("pacing", "first"), [(OVS, 128), (OVN, 8)], ids=["ovs", "ovn"])
def test_before_the_boot_only_a_timed_request_limits_a_batch(sim, pacing, first):
    sim.running = False
    assert "to be bound when the trunk boots" in sim.attach(pacing, sim.entries(200))
    assert sim.sizes("add")[0] == first and len(sim.vlans) == 200


def test_on_ovn_the_time_of_the_request_limits_a_batch(sim):
    sim.request_seconds, sim.call_seconds = lambda size: 2.0 * size, lambda size: 0
    assert "the longest request took 20" in sim.attach(OVN, sim.entries(60))
    assert sim.sizes("add")[:3] == [8, 10, 10]


def test_on_ovn_a_stalled_job_stops_sending_and_fails_without_removing_anything(sim):
    sim.wires = lambda id: False
    with pytest.raises(Failed, match=r"10 subports did not come up.*where northd runs"):
        sim.attach(OVN, sim.entries(40), batch_size=2)
    assert sim.writes == [("add", 2)] * 5


@each_backend
def test_a_subport_that_goes_down_again_is_waited_for_only_on_ovn(sim, pacing):
    def go_down_for_a_while():
        sim.ports["p1"]["status"] = "DOWN"
        sim.after(30, lambda: sim.wire("p1"))

    sim.call_seconds = lambda size: 5 if len(sim.writes) == 2 else 0.1
    sim.after(4, go_down_for_a_while)
    if pacing is OVN:
        assert sim.attach(pacing, sim.entries(2), batch_size=1).startswith("2 subports wired")
    else:
        with pytest.raises(Failed, match=r"p1 \(not ACTIVE\); something else may be changing"):
            sim.attach(pacing, sim.entries(2), batch_size=1)


def test_a_job_that_is_cancelled_can_say_what_exists(sim):
    def cancel(size):
        if len(sim.sizes("add")) > 1:
            raise Cancelled
        return 1

    sim.call_seconds = cancel
    with pytest.raises(Cancelled):
        sim.attach(OVS, [Entry(n, f"new-{n}", network_id="net") for n in range(1, 41)])
    made = sum(name != "parent" for name in sim.ports)
    assert 8 < made <= 40
    assert sim.describe().startswith(f"{made} ports created, 8 of 40 subports attached")
