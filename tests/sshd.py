"""Nodes for the tests of --host: a real sshd in namespaces of its own, inside the sandbox."""

import os
import shlex
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.system import NEUTOP, sh, wait_for

USER = "operator7"
"""Not root, and may use sudo without a password. ``guest7`` may not."""
_START = """
mount -t tmpfs tmpfs /run; mount -t tmpfs tmpfs /var/cache; mount -t tmpfs tmpfs /var/log
mount -t sysfs sysfs /sys; mkdir -p /run/sshd /run/netns /run/openvswitch
hostname {name}; ip link set lo up
for file in passwd shadow sudoers hosts; do mount --bind {common}/$file /etc/$file; done
mount -t tmpfs tmpfs /var/lib
exec tini -- /usr/sbin/sshd -D -e -f {directory}/sshd_config
"""
_SSHD = """
HostKey {common}/key
AuthorizedKeysFile /run/authorized_keys
AuthorizedKeysCommand /bin/cat {common}/key.pub
AuthorizedKeysCommandUser root
PasswordAuthentication no
KbdInteractiveAuthentication no
KexAlgorithms curve25519-sha256
MaxStartups 200
AcceptEnv OS_*
Port 22
Port 2222
SetEnv PATH={directory}/bin:/usr/sbin:/usr/bin NEUTOP_STATE_DIR=/var/lib/neutop
"""


class SshNode:
    def __init__(self, network, name, number):
        self.name, self.address, self.link = name, f"192.0.2.{number}", f"to-{number}"
        self.directory = network.directory / name
        (self.directory / "bin").mkdir(parents=True)
        self.program = self.directory / "bin/neutop"
        self.install()
        places = {"name": name, "directory": self.directory, "common": network.directory}
        (self.directory / "sshd_config").write_text(_SSHD.format(**places))
        unshare = "unshare --net --mount --uts --pid --fork --kill-child --mount-proc sh -ec"
        with (self.directory / "sshd.log").open("w") as log:
            self._process = subprocess.Popen(
                [*unshare.split(), _START.format(**places)], stderr=log
            )
        wait_for(lambda: "listening" in (self.directory / "sshd.log").read_text())
        self.pid = sh("pgrep --parent", self._process.pid).strip()
        self.prefix = ["nsenter", "-t", self.pid, "--net", "--mount", "--uts", "--pid"]
        sh(f"ip link add {self.link} up master nodes type veth peer name eth0 netns {self.pid}")
        self.sh(f"ip addr add {self.address}/24 dev eth0")
        self.sh("ip link set eth0 up")

    def install(self, *options, before=""):
        """The neutop on its PATH, which always gets these options."""
        added = shlex.join(map(str, options))
        self.program.write_text(f'#!/bin/sh\n{before}\nexec {NEUTOP} {added} "$@"\n')
        self.program.chmod(0o755)

    def sh(self, command, *arguments, **options):
        return sh(*self.prefix, *command.split(), *arguments, **options)

    def path(self, path):
        return Path(f"/proc/{self.pid}/root{path}")

    def neutops(self):
        """The pids of those that ssh started, as the test numbers them."""
        command = ["pgrep", "--ns", self.pid, "--nslist", "pid", "-f", "python.* serve-stdio"]
        return list(map(int, subprocess.run(command, capture_output=True).stdout.split()))

    def close(self):
        sh("ip link del", self.link)
        self._process.kill()
        self._process.wait()


class Network:
    """The test is at 192.0.2.1. Its ssh knows each node's name and key, through /etc/ssh."""

    def __init__(self, directory, stack):
        self.directory, self._stack, self.nodes, self._config = directory, stack, {}, ""
        sh("ssh-keygen -q -t ed25519 -N", "", "-f", directory / "key")
        key = (directory / "key.pub").read_text()
        users = {"root": 0, USER: 7007, "guest7": 7008}
        passwd = [f"{name}:x:{id}:{id}::/run:/bin/sh" for name, id in users.items()]
        files = {
            "passwd": "\n".join([*passwd, "sshd:x:7009:7009::/run/sshd:/bin/false"]),
            "shadow": "\n".join(f"{name}:*:20000:0:99999:7:::" for name in users),
            "sudoers": f"Defaults !fqdn\n{USER} ALL=(ALL) NOPASSWD: ALL",
            "hosts": "127.0.0.1 localhost",
            "ssh/ssh_known_hosts": f"192.0.2.*,[192.0.2.*]:2222 {key}",
            "ssh/ssh_config": "",
        }
        (directory / "ssh").mkdir()
        for name, text in files.items():
            (directory / name).write_text(f"{text}\n")
        (directory / "sudoers").chmod(0o440)
        self.configure(f"Host *\nIdentityFile {directory}/key\n")
        # ssh takes the home directory from /etc/passwd, and must not read the real one.
        for name in "ssh", "passwd":
            sh("mount --bind", directory / name, f"/etc/{name}")
            stack.callback(sh, "umount --lazy", f"/etc/{name}")
        sh("ip link add nodes up type bridge")
        stack.callback(sh, "ip link del nodes")
        sh("ip addr add 192.0.2.1/24 dev nodes")

    def configure(self, text):
        self._config = text + self._config
        (self.directory / "ssh/ssh_config").write_text(f"{self._config}\n")

    def add(self, name):
        node = self.nodes[name] = SshNode(self, name, 11 + len(self.nodes))
        self._stack.callback(node.close)
        self.configure(f"Host {name}\nHostName {node.address}\n")
        return node


@contextmanager
def network():
    assert os.path.exists("/run/neutop-sandbox"), "this changes /etc, so it needs the sandbox"
    with tempfile.TemporaryDirectory() as directory, ExitStack() as stack:
        os.chmod(directory, 0o755)
        yield Network(Path(directory), stack)
