"""The checks of the kernel and of programs."""

import os
import pwd
import socket
from dataclasses import replace
from pathlib import Path

import pytest

from neutop.commands.checks import sriov
from neutop.commands.checks.builtin import headroom, keepalived, kernel
from neutop.node.clients.netlink import tables
from neutop.node.clients.netlink.namespaces import entered
from tests import checking
from tests.checking import probe_daemons
from tests.system import sh, wait_for

checker = checking.checker
PROGRAMS = {
    "dnsmasq_local_service_supported": "dnsmasq",
    "dnsmasq_version": "dnsmasq",
    "dhcp_release6": "dhcp_release6",
    "ipset_installed": "ipset",
    "ip6tables_installed": "ip6tables",
    "ebtables_installed": "ebtables",
    "conntrack_installed": "conntrack",
    "keepalived_ipv6_support": "keepalived",
    "keepalived_garp_on_sighup_support": "keepalived",
}


@pytest.mark.parametrize(("name", "program"), PROGRAMS.items())
def test_a_program_passes_and_fails_when_broken_or_missing(checker, name, program):
    checker.expect(name, "pass")
    checker.wrap(program, 'echo "libx.so: cannot open shared object file" >&2; exit 127')
    checker.expect(name, "fail", "libx.so")
    (checker.programs / program).unlink()
    checker.hide_programs()
    checker.expect(name, "fail", f"{program} is not on the PATH")
    wait_for(lambda: not probe_daemons())


@pytest.mark.parametrize(
    ("version", "result", "words"),
    [
        ("2.66", "fail", "older"),
        ("2.86", "pass", "crash"),
        ("2.100", "pass", "2.100"),
        ("?", "error", "no version"),
    ],
)
def test_dnsmasq_versions_are_compared_as_numbers(checker, version, result, words):
    checker.wrap("dnsmasq", f"echo 'Dnsmasq version {version}'")
    checker.expect("dnsmasq_version", result, words)


def test_keepalived_fails_where_ipv6_is_off(checker, monkeypatch):
    monkeypatch.setattr(keepalived, "_STEP_SECONDS", 0.3)
    checker.wrap("keepalived", 'echo 1 >/proc/sys/net/ipv6/conf/all/disable_ipv6; exec $REAL "$@"')
    checker.expect("keepalived_ipv6_support", "fail", "no IPv6 address")


def test_keepalived_fails_when_its_announcement_never_comes(checker, monkeypatch):
    monkeypatch.setattr(keepalived, "_STEP_SECONDS", 0.3)
    checker.wrap("keepalived", 'ip link set neutop-ha arp off; exec $REAL "$@"')
    checker.expect("keepalived_garp_on_sighup_support", "fail", "no gratuitous ARP")


def test_a_vxlan_link_is_made_and_an_unknown_kind_fails(checker, monkeypatch):
    checker.expect("iproute2_vxlan", "pass", "vxlan link")
    monkeypatch.setattr(kernel, "VXLAN", "no-such-kind")
    checker.expect("iproute2_vxlan", "fail", "refused")
    assert "neutop" not in sh("ip link")


def test_namespaces_are_read_as_the_agents_user(checker, monkeypatch):
    nobody = pwd.getpwnam("nobody")
    monkeypatch.setattr(pwd, "getpwnam", lambda name: nobody)
    direct = "[agent]\nuse_helper_for_ns_read = false"
    checker.expect("read_netns", "pass", f"user {nobody.pw_uid} can list", direct)
    os.chmod("/run/netns", 0o700)
    try:
        checker.expect("read_netns", "fail", "cannot list", direct)
        checker.expect("read_netns", "pass", "is needed")
    finally:
        os.chmod("/run/netns", 0o755)


def test_a_shared_nonlocal_bind_fails_without_being_written(checker, monkeypatch, tmp_path):
    checker.expect("ip_nonlocal_bind", "pass")
    shared = tmp_path / "ipv4/ip_nonlocal_bind"
    shared.parent.mkdir()
    shared.write_text("as it was")
    monkeypatch.setattr(kernel, "SYSCTL", tmp_path)
    checker.expect("ip_nonlocal_bind", "fail", "of its own")
    assert shared.read_text() == "as it was"


def test_bridge_firewalling_names_the_setting_that_is_off(checker, monkeypatch, tmp_path):
    checker.expect("bridge_firewalling", "pass")
    setting = Path("/proc/sys/net/bridge/bridge-nf-call-ip6tables")  # The sandbox's own.
    setting.write_text("0")
    try:
        checker.expect("bridge_firewalling", "fail", setting.name)
    finally:
        setting.write_text("1")
    monkeypatch.setattr(kernel, "SYSCTL", tmp_path)
    checker.expect("bridge_firewalling", "fail", "not loaded")


def test_gre_tracking_is_unknown_until_conntrack_is_loaded(checker, monkeypatch, tmp_path):
    checker.expect("gre_conntrack", "pass")
    monkeypatch.setattr(kernel, "SYSCTL", tmp_path)
    monkeypatch.setattr(kernel, "MODULES", tmp_path)
    checker.hide_programs()
    checker.expect("gre_conntrack", "error", "not loaded")
    (tmp_path / "netfilter").mkdir()
    (tmp_path / "netfilter/nf_conntrack_max").touch()
    checker.expect("gre_conntrack", "fail", "no GRE tracker")


def test_permanent_neighbours_do_not_count_against_the_limit(checker, netns, monkeypatch):
    """The limit is shared by all namespaces, so it is lowered only in what the check reads."""
    read, namespace = headroom.neighbour_tables, netns()

    def sandboxed():
        entries = len(sh(f"ip -n {namespace} -4 neigh").splitlines())
        return [replace(next(read()), entries=entries, limit=100)]

    def fill(state):
        lines = (
            f"neigh replace 10.0.0.{n} lladdr 2:0:0:0:0:1 dev eth0 nud {state}\n" for n in range(90)
        )
        sh(f"ip -n {namespace} -batch -", stdin="".join(lines))

    checker.expect("neighbour_table_headroom", "pass", "IPv6")
    monkeypatch.setattr(headroom, "neighbour_tables", sandboxed)
    fill("permanent")
    checker.expect("neighbour_table_headroom", "pass", "IPv4 0 of 100")
    fill("reachable")
    checker.expect("neighbour_table_headroom", "fail", "IPv4 90 of 100")


def test_the_fullest_namespace_decides_conntrack_headroom(checker, netns, monkeypatch, tmp_path):
    namespace = netns()
    sh(f"ip -n {namespace} link set lo up")
    for port in range(1, 10):
        sh(f"ip netns exec {namespace} conntrack -I -p udp -s 127.0.0.1 -d 127.0.0.2 -t 600",
           "--sport", port, "--dport", 9)  # fmt: skip
    checker.expect("conntrack_headroom", "pass", f"connections in {namespace}")
    real = tables.NETFILTER / "nf_conntrack_count"
    monkeypatch.setattr(tables, "NETFILTER", tmp_path)
    checker.expect("conntrack_headroom", "skip", "not loaded")
    (tmp_path / "nf_conntrack_count").symlink_to(real)
    (tmp_path / "nf_conntrack_max").write_text("10")  # The real one is shared by all namespaces.
    checker.expect("conntrack_headroom", "fail", "9 of 10")


CARD = "[sriov_nic]\nphysical_device_mappings = physnet:"


def test_a_card_that_is_missing_or_has_no_functions_fails(checker):
    checker.expect("check_min_tx_rate_support", "skip")
    checker.expect("check_min_tx_rate_support", "fail", "no device", CARD + "absent0")
    checker.expect("check_min_tx_rate_support", "fail", "no virtual functions", CARD + "lo")


class Card:
    """No virtual machine has an SR-IOV card. Function 0 is idle, 1 is up, and a VM has 2."""

    def __init__(self, directory, monkeypatch):
        self.rates, self.written, self.able = dict.fromkeys(range(3), (0, 500)), [], True
        for number, flags in (0, "0x1002"), (1, "0x1003"):
            own = directory / f"pf/device/virtfn{number}/net/vf{number}"
            own.mkdir(parents=True)
            (own / "flags").write_text(flags)
        self.idle = directory / "pf/device/virtfn0/net/vf0"
        monkeypatch.setattr(sriov, "DEVICES", directory)
        monkeypatch.setattr(sriov, "rates", lambda device: dict(self.rates))
        monkeypatch.setattr(sriov, "set_minimum", self.set_minimum)

    def set_minimum(self, device, number, minimum):
        if not self.able:
            raise OSError(22, "Invalid argument")
        self.written.append((number, minimum))
        self.rates[number] = minimum, 500


def test_only_an_idle_function_is_tried_and_its_rate_is_restored(checker, monkeypatch, tmp_path):
    card = Card(tmp_path, monkeypatch)
    checker.expect("check_min_tx_rate_support", "pass", "pf", CARD + "pf")
    card.able = False
    checker.expect("check_min_tx_rate_support", "fail", "refused", CARD + "pf")
    (card.idle / "upper_macvtap0").touch()
    checker.expect("check_min_tx_rate_support", "skip", "idle", CARD + "pf")
    assert card.written == [(0, 1), (0, 0)]


def test_a_rate_that_a_killed_run_left_is_reset(checker, monkeypatch, tmp_path):
    card = Card(tmp_path, monkeypatch)
    card.rates[0] = 1, 500
    (tmp_path / "state/scratch/dead").mkdir(0o700, parents=True)
    (tmp_path / "state/scratch/dead/vf:0:pf").touch()
    assert checker.run() == []
    assert card.rates[0] == (0, 500)


def test_the_rate_request_is_one_that_the_kernel_understands(monkeypatch, netns):
    monkeypatch.setattr(sriov, "rates", lambda device: {0: (0, 0)})
    with entered(netns()), pytest.raises(OSError, match="not supported"):
        sriov.set_minimum("eth0", 0, 1)


def test_a_broker_that_is_down_or_does_not_answer_fails_and_no_password_is_shown(checker):
    def url(text):
        return f"[DEFAULT]\ntransport_url = {text}"

    checker.expect("broker_reachable", "skip")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        place = f"127.0.0.1:{silent.getsockname()[1]}"
        both = url(f"rabbit://u:hunter2@{place},u:hunter2@127.0.0.1:1/")
        found = checker.expect("broker_reachable", "fail", "2 of 2 down", both, timeout=0.5)
    assert "timed out" in found.reason and "hunter" not in repr(found)
    for password in "hunter,2", "hunter/2":
        broken = url(f"rabbit://u:{password}@127.0.0.1:1/")
        assert "hunter" not in repr(checker.expect("broker_reachable", "fail", "parsed", broken))


def test_without_credentials_the_api_checks_are_skipped(checker):
    checker.expect("agents_alive", "skip", "no OpenStack credentials")
    checker.expect("clock_skew", "skip", "--no-api", no_api=True)
