"""Past boots, rebuilt from logs alone."""

import gzip
import json
import socket
import time
from pathlib import Path

import pytest

from neutop.node.clients.netlink.namespaces import entered
from neutop.node.diagnosis.findings import RULES
from neutop.node.sources.logs import catalogue
from tests.driver import live
from tests.system import neutop, sh, show
from tests.unit.test_nova_logs import SERVER as SERVER_IN_NOVA
from tests.unit.test_nova_logs import nova

PORT, VM = "3f9d04b1-6e21-4c55-9a10-7d2f0c6b8e01", "9c1e52aa-90aa-4bbb-8ccc-0123456789ab"
TAP, CALL = "tap3f9d04b1-6e", "c" * 32
START = int(time.time()) - 7200


def oslo(second, message, level="INFO"):
    stamp = time.strftime("%F %T", time.localtime(START + second))
    return f"{stamp}.000 41 {level} some.logger [None req-1 - - - - - -] {message}\n"


def ovs(second, message, module="bridge", level="INFO"):
    stamp = time.strftime("%FT%T", time.gmtime(START + second))
    return f"{stamp}.000Z|00042|{module}|{level}|{message}\n"


def wiring(picked, details, up, u=""):
    """Python 2, which Queens runs on, puts a u before each string."""
    added = "{'regular': {'added': 1, 'updated': 0, 'removed': 0}}"
    facts = f"{u}'mac_address': {u}'fa:16:3e:00:00:01', {u}'device_owner': {u}'compute:nova'"
    level = "DEBUG" if u else "INFO"
    return [
        oslo(picked, "Agent rpc_loop - iteration:7 started", level),
        oslo(details, f"Port {PORT} updated. Details: {{{facts}}}"),
        oslo(up, f"Configuration for devices up [{u}'{PORT}'] and devices down [] completed."),
        oslo(
            up,
            f"Agent rpc_loop - iteration:7 completed. {added}. Elapsed:{up - picked}.000",
            level,
        ),
    ]


ADDED = ovs(0, f"bridge br-int: added interface {TAP} on port 5")


@pytest.fixture
def logs(tmp_path, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Kolkata")  # oslo's stamps are local, and OVS's are UTC.
    time.tzset()

    def write(**services):
        for name, lines in services.items():
            (tmp_path / f"{name}.log").write_text("".join(lines))
        return [word for name in services for word in ("--log", tmp_path / f"{name}.log")]

    yield write
    monkeypatch.undo()
    time.tzset()


def why(word, arguments, expect=1):
    (row,) = json.loads(neutop("why", word, "--json", *arguments, expect=expect).stdout)["rows"]
    return row | {"stages": {stage["stage"]: stage["seconds"] for stage in row["stages"]}}


@pytest.mark.parametrize("u", ["", "u"], ids=["current", "queens"])
def test_each_stage_is_timed_and_one_that_is_not_seen_is_null(logs, u):
    row = why("FA:16:3E:00:00:01", logs(ovs_agent=wiring(1, 2, 4, u), vswitchd=[ADDED]), expect=0)
    assert (row["port_id"], row["outcome"], row["seconds"], row["cause"]) == (PORT, "up", 4, "fine")
    assert [row["stages"][name] for name in ("picked", "details", "up", "told", "dhcp")] == [
        1,
        1,
        2,
        None,
        None,
    ]


def test_without_the_switchs_log_a_boot_has_no_length_and_says_what_is_missing(logs):
    row = why(PORT, logs(ovs_agent=wiring(1, 2, 4)))
    assert (row["outcome"], row["seconds"]) == ("up", None)
    assert "ovs-vswitchd" in row["missing"]


def test_a_slow_call_is_named_and_joined_with_the_servers_side_by_message_id(logs):
    agent = wiring(1, 21, 22)
    plain = why(TAP, logs(ovs_agent=agent, vswitchd=[ADDED]))
    assert (plain["cause"], plain["slowest_stage"]) == ("undecided", "details")
    assert "DEBUG" in plain["missing"]
    agent[1:1] = [
        oslo(2, "Calling RPC method bulk_pull on target q-plugin", "DEBUG"),
        oslo(2, f"Expecting reply to msg {CALL} in queue q", "DEBUG"),
        oslo(20, f"received reply msg_id: {CALL}", "DEBUG"),
    ]
    server = [
        oslo(
            20,
            f"Replied success message with id {CALL} and method: bulk_pull. Time elapsed: 17.0",
            "DEBUG",
        ),
        oslo(22, f"Attempt 1 to provision port {PORT}"),
    ]
    row = why(TAP, logs(ovs_agent=agent, vswitchd=[ADDED], server=server))
    assert row["verdict"] == (
        "20 s of 22 s was spent waiting for the server to send its details,"
        " because of one bulk_pull call;"
        " the server worked on it for 17 s."
    )
    assert row["stages"]["provisioned"] == 22


ON_TRUNK = ovs(0, f"bridge tbr-7c1e52aa-9: added interface {TAP} on port 1")


def test_a_trunks_boot_lasts_until_its_subports_are_wired(logs):
    subports = [
        ovs(s, f"bridge tbr-7c1e52aa-9: added interface spt-{s:08}-00 on port 3")
        for s in (30, 33, 200)
    ]
    (row,) = show("boots", *logs(ovs_agent=wiring(1, 2, 4), vswitchd=[ON_TRUNK, *subports]))
    assert (row["seconds"], row["slowest_stage"]) == (33, "wired")


def test_a_trunk_that_timed_out_gets_the_cure(logs):
    timed_out = f"Timed out waiting for a reply to message ID {CALL}"
    agent = [
        oslo(3, "Calling RPC method update_subport_bindings on target trunk", "DEBUG"),
        oslo(3, f"Expecting reply to msg {CALL} in queue q", "DEBUG"),
        *wiring(3, 4, 5),
        oslo(
            93,
            f"Timeout in RPC method trunk.update_subport_bindings. Waiting: {timed_out}",
            "ERROR",
        ),
        oslo(
            95,
            f"Got messaging error while processing trunk bridge tbr-7c1e52aa-9: {timed_out}",
            "ERROR",
        ),
    ]
    arguments = logs(ovs_agent=agent, vswitchd=[ON_TRUNK])
    said = " ".join(neutop("why", PORT[:8], *arguments, expect=1).stdout.split())
    assert (
        "90 s of 95 s was spent on one update_subport_bindings call, which timed out at 90 s."
        in said
    )
    assert said.endswith("Run: neutop subports recover tbr-7c1e52aa-9")
    assert [
        row["code"] for row in show("findings", "--filter", "severity=critical", *arguments)
    ] == ["trunk-half-wired"]


def test_wired_but_nova_never_told(logs):
    nova = [
        oslo(
            -2,
            f"[instance: {VM}] Preparing to wait for external event network-vif-plugged-{PORT}",
            "DEBUG",
        ),
        oslo(
            298,
            f"[instance: {VM}] Timeout waiting for [('network-vif-plugged', u'{PORT}')] for",
            "WARNING",
        ),
    ]
    arguments = logs(ovs_agent=wiring(1, 2, 4), vswitchd=[ADDED], nova=nova)
    row = why(VM, arguments)
    assert (row["outcome"], row["cause"], row["stages"]["added"]) == ("timeout", "nova-not-told", 2)
    assert show("findings", "--filter", "code=nova-not-told", *arguments)


def test_nova_plugging_a_running_vm_again_is_no_boot(logs):
    nova = [
        oslo(
            0, f"Successfully plugged vif VIFOpenVSwitch(active=True,id={PORT},network=Network(x))"
        )
    ]
    assert show("boots", *logs(nova=nova)) == []
    switch = [ovs(3, f"bridge br-int: added interface {TAP} on port 5")]
    assert (
        show("boots", *logs(nova=nova, vswitchd=switch, ovs_agent=wiring(4, 5, 6)))[0]["seconds"]
        == 6
    )


def test_an_ovn_boot_ends_at_ovn_installed(logs):
    controller = [
        ovs(1, f"Claiming lport {PORT} for this chassis.", "binding"),
        ovs(6, f"Setting lport {PORT} ovn-installed in OVS", "binding"),
    ]
    (row,) = show("boots", *logs(ovn_controller=controller, vswitchd=[ADDED]))
    assert (row["seconds"], row["slowest_stage"]) == (6, "installed")


def test_a_reboot_is_a_second_boot_and_a_restart_of_the_switch_is_none(logs):
    switch = [
        ADDED,
        ovs(50, f"bridge br-int: deleted interface {TAP} on port 5"),
        ovs(60, f"bridge br-int: added interface {TAP} on port 6"),
        ovs(900, "bridge br-int: added interface tap00000000-00 on port 7"),
        ovs(901, "ovs-vswitchd (Open vSwitch) 3.1.0"),
    ]
    rows = show("boots", *logs(ovs_agent=wiring(1, 2, 4) + wiring(61, 62, 69), vswitchd=switch))
    assert [row["seconds"] for row in rows] == [9, 4]


def test_past_boots_are_rebuilt_from_rotated_logs_that_nobody_named(tmp_path):
    files = {
        "neutron/openvswitch-agent.log": wiring(1, 2, 4),
        "openvswitch/ovs-vswitchd.log": [ADDED],
    }
    sh("mount -t tmpfs tmpfs /var/log")
    try:
        for name, lines in files.items():
            path = Path("/var/log", name)
            path.parent.mkdir()
            path.touch()
            Path(f"{path}.1").write_text(oslo(5000, "nothing of note"))
            Path(f"{path}.2.gz").write_bytes(gzip.compress("".join(lines).encode()))
        assert [row["seconds"] for row in show("boots")] == [4]
        assert {row["window"] for row in show("boot-stages")} == {"day"}
    finally:
        sh("umount /var/log")


def test_an_unknown_port_is_bad_input(logs):
    said = neutop("why", "tap3f9d04b1-6f", *logs(vswitchd=[ADDED]), expect=2).stderr
    assert f"did you mean {TAP}" in said


PROBE = "no response to inactivity probe after 5 seconds, disconnecting"
LOGGED = {
    "broker-lost": lambda s: oslo(
        s, "[c1] AMQP server on mq:5672 is unreachable: x. Trying again", "ERROR"
    ),
    "reply-queue-lost": lambda s: oslo(
        s, f"reply_1 doesn't exist, drop reply to {CALL}", "WARNING"
    ),
    "rpc-timeout": lambda s: oslo(
        s, f"x: Timed out waiting for a reply to message ID {s:032}", "ERROR"
    ),
    "agent-resync": lambda s: oslo(s, "Agent out of sync with plugin!"),
    "agent-loop-slow": lambda s: oslo(
        s, "Agent rpc_loop - iteration:9 completed. {}. Elapsed:45.000"
    ),
    "router-slow": lambda s: oslo(
        s, "Finished a router update for r, update_id 1. Time elapsed: 99.000"
    ),
    "ovsdb-dropped": lambda s: ovs(s, f"tcp:127.0.0.1:6640: {PROBE}", "reconnect", "ERR"),
    "openflow-dropped": lambda s: ovs(s, f"br-int<->tcp:127.0.0.1:6633: {PROBE}", "rconn", "ERR"),
    "vswitchd-stall": lambda s: ovs(s, "Unreasonably long 4500ms poll interval", "timeval", "WARN"),
    "vswitchd-dead": lambda s: oslo(s, "OVS is dead. It will keep checking", "WARNING"),
    "ovn-slow": lambda s: ovs(s, "node: northd, recompute (forced) took 8000ms", "inc_proc_eng"),
    "hash-ring-empty": lambda s: oslo(s, "HashRing is empty, error: x", "ERROR"),
    "provisioning-retried": lambda s: oslo(s, f"Attempt 4 to provision port {PORT}"),
}


@pytest.mark.parametrize("code", LOGGED)
def test_a_hundred_lines_of_one_cause_make_one_finding_that_says_when(logs, code):
    path = logs(service=map(LOGGED[code], range(100)))[1]
    with live("logs", logs=(str(path),)) as node:
        (finding,) = node.rows("findings")
    assert finding.code == code
    assert time.strftime("%T", time.localtime(START + 99)) in finding.summary


def test_every_code_has_a_runbook_entry():
    assert all(len(rule.runbook) > 80 for rule in RULES)
    codes = {rule.code for rule in RULES} | {it.known.code for it in catalogue.load().entries}
    assert {code for rule in RULES for code in rule.explains} <= codes


def test_a_router_without_a_listener_is_a_symptom_until_it_has_one(netns, tmp_path):
    (tmp_path / "neutron.conf").write_text("[DEFAULT]\nmetadata_port = 9700\n")
    name = netns("qrouter-1", "qr-1")
    sh(f"ip -n {name} addr add 10.0.0.1/24 dev qr-1")
    (rule,) = [each for each in RULES if each.code == "metadata-missing"]
    with live("netlink", "config", config_files=(str(tmp_path / "neutron.conf"),)) as node:
        assert len(list(rule.look(node.feed.engine))) == 1
        with entered(name):
            listener = socket.create_server(("::", 9700), family=socket.AF_INET6)
        with listener:
            node.until(lambda: not list(rule.look(node.feed.engine)))


def test_wait_says_what_is_lacking_and_its_unit_lets_nova_start(tmp_path):
    assert (
        "no OpenStack credentials" in neutop("wait", "metadata", "--timeout", "0", expect=1).stderr
    )
    unit = tmp_path / "neutop-wait-metadata.service"
    unit.write_text(neutop("wait", "metadata", "--print-unit").stdout)
    sh("systemd-analyze verify", unit)
    for line in "Before=nova-compute.service", "WantedBy=nova-compute.service", "ExecStart=-/":
        assert line in unit.read_text()


def test_a_failure_in_nova_with_no_stage_before_it_is_printed(tmp_path):
    log = tmp_path / "nova-compute.log"
    log.write_text(nova(0, "Setting instance vm_state to ERROR: ResizeError", "ERROR") + "\n")
    said = neutop("why", SERVER_IN_NOVA, "--log", log, expect=1).stdout
    assert "failed, operation began" in said and "Nova put the server in ERROR" in said
