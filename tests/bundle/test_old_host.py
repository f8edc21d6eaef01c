"""The bundle on the lab, in a chroot with glibc 2.28, busybox, a noexec /tmp and no Python."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.lab.cloud import Cloud, frozen
from tests.system import neighbours, sh, wait_for
from tests.terminal import terminal

ROOT = Path(__file__).parents[2]
FILE = "/usr/local/bin/neutop"
_ENTER = """
for each in proc sys dev run; do mount -n --rbind /$each $0/$each; done
mount -n -t tmpfs -o noexec tmpfs $0/tmp
exec chroot $0 /bin/env PATH=/usr/local/bin:/bin OS_CLIENT_CONFIG_FILE=/etc/clouds.yaml "$@"
"""
_LOAD_EVERYTHING = """
import ctypes, pathlib, sys
for library in pathlib.Path(sys.prefix).rglob("*.so"):
    ctypes.CDLL(library)
from keystoneauth1 import loading
print(*loading.get_available_plugin_names())
"""


class OldHost:
    def __init__(self, root):
        self.root = root
        # With no packet capture, as with TLS, only a stack shows a call that has no reply.
        self.prefix = ["setpriv", "--bounding-set=-net_raw"]
        self.prefix += ["unshare", "--mount", "sh", "-ec", _ENTER, str(root)]

    def run(self, *command, expect=(0,)):
        done = subprocess.run([*self.prefix, *command], capture_output=True, text=True, timeout=200)
        assert done.returncode in expect, done.stdout + done.stderr
        return done.stdout

    @property
    def unpacked(self):
        (found,) = self.root.glob("var/cache/neutop-bundle/*")
        return found


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    root = tmp_path_factory.mktemp("host") / "root"
    shutil.copytree(os.environ["OLD_HOST"], root, symlinks=True)
    for name in "proc", "sys", "dev", "run", "tmp", "etc", "usr/local/bin":
        (root / name).mkdir(parents=True)
    shutil.copy(ROOT / ".dev/bundle/neutop", f"{root}{FILE}")
    shutil.copy(os.environ["OS_CLIENT_CONFIG_FILE"], root / "etc/clouds.yaml")
    shutil.copy("/etc/hosts", root / "etc")
    assert not list(root.rglob("*python*"))
    it = OldHost(root)
    assert "version 2.28" in it.run("/lib64/libc.so.6")
    assert it.run("neutop", "--version").startswith("neutop ")
    return it


@pytest.fixture(scope="module")
def cloud():
    return Cloud()


@pytest.fixture(scope="module")
def network(cloud):
    return cloud.network("bundle")


def test_every_library_and_keystoneauths_plugins_load(host):
    python = f"/{host.unpacked.relative_to(host.root)}/bin/python"
    plugins = host.run(python, "-IBc", _LOAD_EVERYTHING).split()
    assert {"password", "v3applicationcredential"} <= set(plugins)


def test_it_has_every_file_of_the_package(host):
    (package,) = host.unpacked.glob("lib/*/site-packages/neutop")
    names = sh("git -C", ROOT, "ls-files", "node", "commands", "console", "widgets").split()
    assert [name for name in names if not (package / name).exists()] == []


def test_the_console_shows_the_node_and_the_demo(host, tmp_path):
    with terminal(tmp_path, *host.prefix, "neutop", size=(120, 40)) as screen:
        screen.sees("Needs attention")
        screen.press("3")
        screen.sees("br-int", "br-tun")
        screen.press("q")
        screen.sees("exit 0")
    with terminal(tmp_path, *host.prefix, "neutop", "demo") as screen:
        screen.sees("q quit")


def test_why_reads_the_stack_of_an_agent_that_waits(host, cloud, network):
    port = cloud.bind(cloud.port("bundle-slow", network))

    def evidence():
        said = host.run("neutop", "why", port.id, "--json", "--no-api", expect=(0, 1, 2))
        row = json.loads(said)["rows"][0] if said else {}
        return [line for line in row.get("evidence", ()) if line.startswith("stack of")]

    with frozen("rpc"):
        cloud.attach(port)
        assert "neutron-openvswitch-agent" in wait_for(evidence, 60, every=1)[0]
    cloud.wait_active(port)
    cloud.delete(port)


def test_an_arp_table_is_repaired(host, cloud, network):
    router = cloud.router("bundle-router", network)
    port, namespace = cloud.plug(cloud.port("bundle-vm", network)), f"qrouter-{router.id}"
    ip = port.fixed_ips[0]["ip_address"]

    def entries():
        return [(device, mac) for (device, it), mac in neighbours(namespace).items() if it == ip]

    ((device, _),) = wait_for(lambda: namespace in sh("ip netns") and entries(), 180, every=0.5)
    with frozen("l3-agent"):
        sh(f"ip -n {namespace} neigh flush dev {device} nud all")
        assert entries() == []
        host.run("neutop", "arp", "repopulate", router.id, "--yes")
        assert entries() == [(device, port.mac_address)]


def test_a_plugin_runs_and_its_child_gets_the_operators_environment(host):
    given = "env", "LD_LIBRARY_PATH=/site/lib", "PYTHONHOME=/nowhere"
    said = host.run(*given, "neutop", "check", "child_environment", "--json")
    for variable in f"NEUTOP_BUNDLE={FILE} ", "LD_LIBRARY_PATH=/site/lib ", "PYTHONHOME=/nowhere ":
        assert variable in said
    assert "/var/cache" not in said


def test_a_unit_names_the_file_and_not_the_unpacked_copy(host):
    host.run("cp", FILE, "/bin/renamed")
    assert "ExecStart=-/bin/renamed wait" in host.run("renamed", "wait", "metadata", "--print-unit")


def test_no_check_lacks_a_module(host):
    said = host.run("neutop", "check", expect=(0, 1))
    assert re.search(r"pass +iproute2_vxlan", said) and "No module named" not in said, said
