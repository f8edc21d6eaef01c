"""Boots of which only Nova or the Neutron server has evidence. The lines follow their source."""

import itertools
import time

import pytest

from neutop.node.common.clock import HOST_CLOCK
from neutop.node.diagnosis.findings import Watch
from neutop.node.engine.tables import Engine
from neutop.node.model.status import Clock, Finding, Health
from neutop.node.model.timeline import Mark, NamedLogs
from neutop.node.queries import why
from neutop.node.sources.logs.scan import Scanners
from neutop.node.views.boots import BOOTS
from tests.loads import id_of, stamp

START = time.time() // 1 - 86400
ONE, TWO, SERVER = map(id_of, ("one", "two", "server"))
BINDING_FAILED = f"nova.exception.PortBindingFailed: Binding failed for port {ONE}, please check"
_SERIALS = itertools.count()


def oslo(second, text, level="INFO", logger="a.b"):
    return f"{stamp(START + second)} 7 {level} {logger} [None req-1 u p - - d d] {text}"


def nova(second, text, level="INFO"):
    return oslo(second, f"[instance: {SERVER}] {text}", level, "nova.compute.manager")


def vif(port):
    return f"VIFOpenVSwitch(active=False,id={port},network=Network({id_of('net')}),plugin='ovs')"


def plugged(second, port):
    return oslo(second, f"Successfully plugged vif {vif(port)}", logger="os_vif")


def added(second, port):
    when = stamp(START + second, 0).replace(" ", "T")
    text = f"bridge br-int: added interface tap{port[:11]} on port 5"
    return f"{when}Z|{next(_SERIALS):05}|bridge|INFO|{text}"


def wired(second, port):
    return [
        oslo(second, f"Port {port} updated. Details: {{'device_owner': 'compute:nova'}}"),
        oslo(second + 1, f"Configuration for devices up ['{port}'] and devices down [] completed."),
    ]


def timeout(second, states, task="spawning", *, old=False):
    events = [f"network-vif-plugged-{port}" for port in states]
    text = f"Timeout waiting for {events} for instance with vm_state building and task_state {task}"
    listed = ", ".join(f"network-vif-plugged-{port}: {state}" for port, state in states.items())
    return nova(second, text if old else f"{text}. Event states are: {listed}", "WARNING")


class Read:
    def __init__(self, **logs):
        self.engine, scanners = Engine(), Scanners(HOST_CLOCK)
        self.engine.apply([Clock(time.time()), Health("logs", "live", 0), NamedLogs()])
        for name, lines in logs.items():
            text = "".join(f"{line}\n" for line in lines).encode()
            self.engine.apply(scanners[name.replace("_", "-")].scan(text))
        self.engine.apply(Watch().changes(self.engine))
        assert scanners.skipped == 0

    @property
    def faults(self):
        found = self.engine.node.all(Finding).values()
        return {each.code: each.subject for each in found if each.severity != "info"}

    def verdicts(self, word):
        return {it.port_id: it.verdict for it in why.from_facts(self.engine.node, word)}

    def causes(self, word):
        return {port: verdict.cause for port, verdict in self.verdicts(word).items()}


@pytest.mark.parametrize("old", [False, True], ids=["yoga", "older"])
def test_of_two_ports_only_the_late_one_is_at_fault(old):
    states = {ONE: "received after waiting 1.90 seconds", TWO: "timed out after 300.00 seconds"}
    logs = Read(
        nova_compute=[plugged(0, ONE), plugged(1, TWO), timeout(301, states, old=old)],
        ovs_vswitchd=[added(0.5, ONE), added(1.5, TWO)],
        openvswitch_agent=wired(1, ONE),
    )
    assert logs.faults == {"boot-timeout": f"port {TWO[:8]}"}
    assert logs.causes(SERVER) == {ONE: "fine", TWO: "undecided"}


def test_a_timeout_on_the_source_of_a_migration_is_not_the_old_boots():
    logs = Read(
        nova_compute=[plugged(0, ONE), timeout(7200, {ONE: "timed out"}, "migrating")],
        ovs_vswitchd=[added(0.5, ONE)],
        openvswitch_agent=wired(1, ONE),
    )
    assert logs.faults.keys() == {"migration-timeout"}
    assert logs.causes(ONE) == {ONE: "migration-timeout"}


def test_a_port_that_never_reaches_the_switch_is_up_when_nova_is_told():
    event = f"network-vif-plugged-{ONE}"
    lines = [
        nova(0, f"Preparing to wait for external event {event}", "DEBUG"),
        nova(4, f"Received event {event}", "DEBUG"),
    ]
    logs = Read(nova_compute=lines)
    assert (logs.faults, logs.causes(ONE)) == ({}, {ONE: "fine"})


def test_novas_timeout_alone_is_a_failed_boot():
    logs = Read(nova_compute=[plugged(0, ONE), timeout(301, {ONE: "timed out"})])
    assert logs.faults.keys() == {"boot-timeout"}
    assert logs.causes(SERVER[:8]) == logs.causes(ONE) == {ONE: "undecided"}


NOVA_FAILED = [nova(1, f"Instance failed to spawn: {BINDING_FAILED}", "ERROR")]
NO_CHASSIS = f"Refusing to bind port {ONE} due to no OVN chassis for host: cmp-1.example.test"
SERVER_FAILED = [
    oslo(0, NO_CHASSIS, "WARNING", "neutron.plugins.ml2.drivers.ovn.mech_driver.mech_driver"),
    oslo(0.1, f"Failed to bind port {ONE} on host cmp-1 for vnic_type normal", "ERROR"),
]


@pytest.mark.parametrize(
    ("logs", "said"),
    [
        ({"nova_compute": NOVA_FAILED}, "Binding failed for port"),
        ({"server": SERVER_FAILED[1:]}, "on host cmp-1"),
        ({"nova_compute": NOVA_FAILED, "server": SERVER_FAILED}, "no OVN chassis"),
    ],
)
def test_a_failed_binding_is_a_boot_with_the_best_reason_that_was_logged(logs, said):
    read = Read(**logs)
    verdict = read.verdicts(ONE)[ONE]
    assert (read.faults.keys(), verdict.cause) == ({"binding-failed"}, "binding-failed")
    assert said in verdict.text


@pytest.mark.parametrize(("minutes", "severity"), [(14, "critical"), (16, "info")])
def test_a_failed_binding_whose_port_is_gone_is_info_after_15_minutes(minutes, severity):
    engine = Engine()
    text = "".join(f"{line}\n" for line in SERVER_FAILED).encode()
    engine.apply(Scanners(HOST_CLOCK)["server"].scan(text))
    failed_at = max(mark.time for mark in engine.node.all(Mark).values())
    engine.apply([Clock(failed_at + minutes * 60), Health("logs", "live", 0)])
    engine.apply(Watch().changes(engine))
    found = engine.node.all(Finding).values()
    assert [each.severity for each in found if each.code == "binding-failed"] == [severity]


@pytest.mark.parametrize("word", [ONE, SERVER], ids=["port", "server"])
@pytest.mark.parametrize("request_line", [[], ["Rebuilding instance"]], ids=["resize", "rebuild"])
def test_a_server_that_nova_later_puts_in_error_is_not_fine(word, request_line):
    error = "Setting instance vm_state to ERROR: nova.exception.ImageNotFound"
    booted = [
        nova(0, "Claim successful"),
        plugged(1, ONE),
        nova(4, "Instance spawned successfully"),
    ]
    failed = [*(nova(900, text) for text in request_line), nova(905, error, "ERROR")]
    logs = Read(
        nova_compute=booted + failed,
        ovs_vswitchd=[added(1.5, ONE)],
        openvswitch_agent=wired(2, ONE),
    )
    assert (logs.faults.keys(), logs.causes(word)[""]) == ({"nova-failed"}, "nova-failed")
    assert f"Nova put the server in ERROR (nova-compute: {error})" in logs.verdicts(word)[""].text


@pytest.mark.parametrize(("in_nova", "in_agent"), [(0, 9 * 3600), (-5 * 3600, 0)])
def test_one_service_in_another_zone_is_noticed(in_nova, in_agent):
    logs = Read(
        nova_compute=[nova(in_nova, "Claim successful"), plugged(in_nova + 1, ONE)],
        ovs_vswitchd=[added(1.5, ONE)],
        openvswitch_agent=wired(in_agent + 2, ONE),
    )
    assert "log-zones" in logs.faults
    assert logs.causes(ONE) == {ONE: "log-zones"}
    assert "time zone" in BOOTS.incomplete(logs.engine.node)[0]


def test_a_binding_that_succeeds_at_a_later_attempt_is_no_fault():
    assert Read(server=[*SERVER_FAILED, oslo(9, f"Attempt 1 to provision port {ONE}")]).faults == {}


def test_a_failure_of_os_vif_is_named_with_its_error():
    error = "Could not retrieve schema from tcp:127.0.0.1:6640"
    logs = Read(nova_compute=[oslo(0, f"Failed to plug vif {vif(ONE)}: {error}", "ERROR")])
    assert logs.faults.keys() == {"plug-failed"} and error in logs.verdicts(ONE)[ONE].text


def test_time_for_the_image_is_novas():
    lines = [nova(0, "Claim successful on node cmp-1"), nova(1, "Creating image(s)")]
    lines += [plugged(200, ONE), nova(202, "VM Started (Lifecycle Event)")]
    lines += [nova(202, "VM Paused (Lifecycle Event)"), nova(205, "VM Resumed (Lifecycle Event)")]
    logs = Read(
        nova_compute=lines, ovs_vswitchd=[added(201, ONE)], openvswitch_agent=wired(202, ONE)
    )
    verdict = logs.verdicts(SERVER)[ONE]
    assert verdict.cause == "nova-slow" and "Nova to make the disks" in verdict.text


def test_a_failure_before_any_port_is_novas_and_names_the_server():
    failure = nova(5, "Instance failed to spawn: ImageNotFound: no such image", "ERROR")
    logs = Read(nova_compute=[nova(0, "Claim successful on node cmp-1"), failure])
    assert logs.faults == {"nova-failed": f"server {SERVER[:8]}"}
    assert "ImageNotFound" in logs.verdicts(SERVER)[""].text


def test_a_server_that_left_is_followed_although_its_boot_is_in_no_log():
    logs = Read(nova_compute=[nova(0, "Migrating instance to cmp-2 finished successfully.")])
    assert logs.verdicts(SERVER)[""].text.startswith("The VM moved to cmp-2")


def test_an_arrival_is_taken_from_the_agents_monitor_of_ovsdb():
    ids = f'["map",[["attached-mac","fa:16:3e:00:00:01"],["iface-id","{ONE}"]]]'
    row = f'["{id_of("row")}","insert","tap{ONE[:11]}",5,{ids}]'
    seen = (
        f'Output received from [ovsdb-client monitor Interface --format=json]: {{"data":[{row}]}}'
    )
    logs = Read(openvswitch_agent=[oslo(0, seen, "DEBUG"), *wired(27, ONE)])
    assert why.from_facts(logs.engine.node, ONE)[0].boot.timeline.seconds == 28
