"""Daemons in containers, and the layouts of the deployment tools, on real OVS and OVN."""

import json
import shlex
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from tests import checking, sosreport
from tests.driver import live
from tests.loads import id_of, stamp
from tests.ovn import OLD, RUN
from tests.system import neutop, show, wait_for

report = sosreport.report
one_release = pytest.mark.parametrize("ovn", [OLD], indirect=True)
PORT, SERVER, NETWORK = map(id_of, ("port", "server", "network"))
TAP = f"tap{PORT[:11]}"
DOMAIN = f"""<domain type="qemu"><name>instance-00000001</name><uuid>{SERVER}</uuid><metadata>
<nova:instance xmlns:nova="http://openstack.org/xmlns/libvirt/nova/1.1"><nova:name>web-0</nova:name>
</nova:instance></metadata>
<devices><interface><target dev="{TAP}"/></interface></devices></domain>"""


@pytest.fixture
def container():
    """Starts a command in a mount namespace where each of ``mounts`` covers its target. With only
    a title, an idle process with that command line stands in for a daemon."""
    processes = []

    def start(title, *command, mounts=(), env=None):
        script = [
            f"mkdir -p {at} && mount -n --bind {source} {at}" for at, source in dict(mounts).items()
        ]
        script.append(
            f"exec -a {shlex.quote(title)} {shlex.join(map(str, command or ('sleep', 600)))}"
        )
        process = subprocess.Popen(["unshare", "-m", "bash", "-ec", "\n".join(script)], env=env)
        processes.append(process)
        wait_for(lambda: Path(f"/proc/{process.pid}/cmdline").read_text().startswith(title))
        return process

    yield start
    for process in processes:
        process.kill()
        process.wait()


def agent(name, config):
    program = f"neutron-{name}-agent"
    return f"{program} (/usr/bin/python3 /usr/bin/{program} --config-file {config})"


def faults():
    return [row for row in show("findings") if row["severity"] != "info"]


def test_each_service_has_its_own_log_and_its_own_zone(container, tmp_path):
    """As in kolla-ansible: nova-compute has no arguments, and the agent's config names its log."""
    now = time.time() // 1
    for name, offset in ("agent", 0), ("nova-compute", 9 * 3600):
        (tmp_path / f"{name}.log").write_text(f"{stamp(now, offset)} 7 WARNING a.b [-] of {name}\n")
    (tmp_path / "agent.ini").write_text("[DEFAULT]\nlog_dir = /run/own\nlog_file = agent.log\n")
    (tmp_path / "nova.conf").write_text("[DEFAULT]\nlog_dir = /run/own\n")
    own, path = {"/run/own": tmp_path}, {"PATH": "/usr/sbin:/usr/bin:/bin"}
    container(agent("ovn-metadata", "/run/own/agent.ini"), mounts=own, env=path | {"TZ": "UTC"})
    nova = "/var/lib/kolla/venv/bin/python3 /var/lib/kolla/venv/bin/nova-compute"
    container(nova, mounts=own, env=path | {"TZ": "Asia/Tokyo", "HOME": "/run/own"})
    lines = {(row["origin"], row["text"], row["time"]) for row in show("logs")}
    assert {
        ("ovn-metadata-agent", "of agent", now),
        ("nova-compute", "of nova-compute", now),
    } <= lines


@one_release
def test_keys_and_the_control_socket_are_found_in_ovn_controllers_container(
    ovn, ovs, container, tmp_path
):
    """As in RHOSO, where only its command line names the keys."""
    checking.certificate(tmp_path / "db.crt", 400)
    (tmp_path / "run").mkdir()
    ovn.stop("sb")
    keys = "-p", tmp_path / "db.key", "-c", tmp_path / "db.crt", "-C", tmp_path / "db.crt"
    ovn.start_database("sb", "--remote=pssl:16642:127.0.0.1", *keys)
    settings = "system-id=c1", "ovn-remote=ssl:127.0.0.1:16642", "ovn-encap-ip=127.0.0.1"
    ovs.vsctl("set open .", *(f"external_ids:{s}" for s in (*settings, "ovn-encap-type=geneve")))
    inside = [str(word).replace(str(tmp_path), "/run/pki") for word in keys]
    mounts = {"/run/pki": tmp_path, RUN: tmp_path / "run"}
    container(
        "ovn-controller", "ovn-controller", "-vconsole:off", ovs.remote, *inside, mounts=mounts
    )
    ovn.sbctl("wait-until Chassis c1")
    with live("ovsdb", "ovn-sb", "ovn-ctl") as node:
        assert node.health("ovn-sb").reason.startswith("ssl:127.0.0.1:16642")
        node.until_rows("ovn-daemons", "name=ovn-controller state=running")
    assert checking.rows("certificate_expiry")["certificate_expiry"]["result"] == "pass"


def test_a_check_runs_the_agents_own_program_and_only_for_an_agent_that_is_here(
    container, tmp_path
):
    (tmp_path / "neutron.conf").write_text("[DEFAULT]\n")
    (tmp_path / "ipset").write_text('#!/bin/sh\necho "ipset of the container"\n')
    (tmp_path / "ipset").chmod(0o755)
    title, path = agent("openvswitch", "/run/own/neutron.conf"), "/run/own:/usr/sbin:/usr/bin:/bin"
    container(title, mounts={"/run/own": tmp_path}, env={"PATH": path})
    rows = checking.rows("--read-only", expect=(0, 1, 3))
    assert rows["ipset_installed"]["reason"] == "ipset of the container"
    assert not [name for name in rows if name.startswith("dnsmasq")]
    container(
        agent("dhcp", "/run/own/neutron.conf"), mounts={"/usr/sbin": tmp_path, "/run/own": tmp_path}
    )
    (row,) = checking.rows("dnsmasq_version", expect=1).values()
    assert row["reason"] == "the container of neutron-dhcp-agent has no dnsmasq"


@one_release
def test_the_openflow_probe_interval_of_ovn_is_in_seconds(ovn, ovs):
    ovn.start_controller(ovs)
    ovs.vsctl("set open . external_ids:ovn-openflow-probe-interval=60")
    (row,) = checking.rows("openflow_controller").values()
    assert row["result"] == "skip" and row["reason"].endswith("60 s")


@one_release
def test_a_port_of_octavia_is_no_vm_and_needs_no_metadata(ovn, ovs):
    ovn.start_controller(ovs)
    owner, proxy = 'external_ids:"neutron:device_owner"=', id_of("proxy")
    ovn.nbctl(f"ls-add neutron-{NETWORK} -- lsp-add neutron-{NETWORK} {PORT}")
    ovn.nbctl(f"lsp-add neutron-{NETWORK} {proxy} -- lsp-set-type {proxy} localport")
    for number, (port, kind) in enumerate(((proxy, "network:distributed"), (PORT, "compute:a")), 1):
        ovn.nbctl(f"lsp-set-addresses {port}", f"fa:16:3e:00:00:0{number} 192.0.2.{number}")
        ovn.nbctl(f"set Logical_Switch_Port {port}", f'{owner}"{kind}"')
    ovs.vsctl(
        f"add-port br-int o-hm0 -- set Interface o-hm0 type=internal external_ids:iface-id={PORT}"
    )
    ovs.vsctl("wait-until Interface o-hm0 external_ids:ovn-installed=true")
    wait = "wait", "metadata", "--timeout", "0"
    assert "no namespace ovnmeta-" in neutop(*wait, expect=1).stderr
    ovn.nbctl(f"--wait=sb set Logical_Switch_Port {PORT}", f'{owner}"Octavia:health-mgr"')
    neutop(*wait)
    assert show("boots") == []


@pytest.fixture
def libvirt(container, tmp_path):
    """Its two directories exist only in its container. Returns that of the running domains."""
    for name in "etc/libvirt/qemu", "libvirt/qemu":
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "etc/libvirt/qemu/instance-00000001.xml").write_text(DOMAIN)
    container("libvirtd", mounts={"/etc": tmp_path / "etc", "/run/libvirt": tmp_path / "libvirt"})
    return tmp_path / "libvirt/qemu"


def plug_without_device(ovs, *columns):
    ids = f"external_ids:iface-id={PORT}", f"external_ids:vm-uuid={SERVER}"
    ovs.vsctl(f"add-port br-int {TAP}", *columns, "--", "set", "Interface", TAP, *ids)


def test_a_stopped_vm_is_no_fault_and_no_boot(ovs):
    plug_without_device(ovs, "tag=3")
    assert (faults(), show("boots")) == ([], [])
    said = neutop("why", PORT).stdout
    assert "its VM is stopped" in " ".join(said.split()) and "reboot" not in said


def test_libvirt_names_the_server_and_tells_a_stopped_vm_from_a_lost_device(ovs, libvirt):
    def cause(expect):
        return json.loads(neutop("why", "web-0", "--json", expect=expect).stdout)["rows"][0][
            "cause"
        ]

    plug_without_device(ovs, "tag=3")
    assert cause(0) == "stopped"
    (libvirt / "instance-00000001.xml").write_text(
        f'<domstatus state="running">{DOMAIN}</domstatus>'
    )
    assert cause(1) == "port-failed"


def test_a_single_run_sees_how_long_a_port_has_been_on_the_dead_vlan(ovs, tmp_path):
    plug_without_device(ovs, "tag=4095")
    ovs.vsctl(f"set Interface {TAP} type=internal")
    when = stamp(time.time() - 50, 0).replace(" ", "T")
    log = tmp_path / "ovs-vswitchd.log"
    log.write_text(f"{when}Z|00001|bridge|INFO|bridge br-int: added interface {TAP} on port 5\n")
    (row,) = show("findings", "--filter", "code=dead-vlan", "--log", log)
    assert row["severity"] == "warning"


def test_a_report_of_a_snap_has_its_bridges_and_its_daemons(ovs, report):
    dump = report.run("openvswitch", "ovsdb-client -f list dump")
    dump.rename(dump.with_name(f"openstack-hypervisor.{dump.name}"))
    heading = "USER PID %CPU %MEM VSZ RSS TTY STAT START TIME COMMAND"
    report.write(
        "ps", f"{heading}\nroot 20 0.0 0.0 1 1 ? S 04:22 0:05 ovn-controller unix:db.sock\n"
    )
    report.write("var/snap/openstack-hypervisor/common/etc/libvirt/qemu/a.xml", DOMAIN)
    assert [row["name"] for row in show("bridges", "--root", report.root)] == ["br-int"]
    (daemon,) = show("ovn-daemons", "--root", report.root, expect=3)
    assert (daemon["name"], daemon["state"]) == ("ovn-controller", "running")
    assert "with 1 server" in neutop("doctor", "--root", report.root, expect=1).stdout


def test_a_northbound_database_alone_gives_its_ports_and_trunks(ovn, tmp_path):
    child, ids = id_of("child"), 'external_ids:"neutron:port_name"='
    ovn.nbctl(f"ls-add a -- lsp-add a {PORT} -- lsp-add a {child} {PORT} 100")
    ovn.nbctl(f"lsp-set-addresses {PORT}", "fa:16:3e:00:00:01 192.0.2.1")
    ovn.nbctl(f"--wait=sb set Logical_Switch_Port {PORT} {ids}web options:requested-chassis=cmp-1")
    given = "--ovn-nb", shutil.copy(RUN / "ovnnb_db.db", tmp_path)
    for label in "nb", "sb", "ovn-northd":
        ovn.stop(label)
    ports = {row["iface_id"]: (row["neutron_port"], row["ips"]) for row in show("ports", *given)}
    assert ports == {PORT: ("web", "192.0.2.1"), child: (child[:8], None)}
    assert [(t["name"], t["vlans"]) for t in show("trunks", *given)] == [("web", "100")]
    said = " ".join(neutop("why", "192.0.2.1", *given, expect=1).stdout.split())
    assert "port web is not up, and requests the chassis cmp-1" in said
    neutop("why", "nothing", *given, expect=2)
