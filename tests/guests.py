"""VMs for a real switch: each is a veth pair, with its far end in a namespace."""

import subprocess
import sys
import uuid
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from tests.switch import vm_port
from tests.system import sh, wait_for

NOBODY_THERE = "10.0.255.254"
"""An address to which a VM can send, and get no answer."""
_DOMAIN = """<domstatus><domain><uuid>{vm.id}</uuid><metadata>
<nova:instance xmlns:nova="http://openstack.org/xmlns/libvirt/nova/1.1">
<nova:name>{vm.name}</nova:name><nova:owner><nova:project uuid="p">shop</nova:project></nova:owner>
<nova:ports><nova:port uuid="{vm.port_id}"><nova:ip type="fixed" address="{vm.ip}" ipVersion="4"/>
</nova:port></nova:ports></nova:instance></metadata></domain></domstatus>"""


class Vm:
    def __init__(self, number):
        self.port_id, self.tap, self.mac = vm_port(number)
        self.id = str(uuid.uuid5(uuid.NAMESPACE_OID, f"vm {number}"))
        self.name, self.ip = f"web-{number}", f"10.0.{number // 250}.{number % 250 + 1}"
        self.device = f"e{number}"

    def start(self, netns):
        """Gives it a network stack of its own."""
        self.namespace = netns()
        sh(f"ip -n guests link set {self.device} netns {self.namespace}")
        sh(f"ip netns exec {self.namespace} sysctl -qw net.ipv6.conf.all.disable_ipv6=1")
        commands = (
            f"link set {self.device} address {self.mac} gso_max_segs 1 up\n"
            f"addr add {self.ip}/16 dev {self.device}\n"
            f"neigh add {NOBODY_THERE} lladdr fa:16:3e:ff:ff:fe dev {self.device}\n"
        )
        sh(f"ip -n {self.namespace} -batch -", stdin=commands)
        sh(f"ip netns exec {self.namespace} ethtool -K {self.device} tx off")
        return self

    @contextmanager
    def sending(self, rate, size=18, ports=1, to=NOBODY_THERE):
        """Afterwards, the value has the ``rate`` at which it really sent."""
        script = Path(__file__).with_name("sender.py")
        command = ["ip", "netns", "exec", self.namespace, sys.executable, script, to]
        result, pipe = SimpleNamespace(), subprocess.PIPE
        with subprocess.Popen(
            [*command, *map(str, (rate, size, ports))], stdin=pipe, stdout=pipe
        ) as it:
            assert it.stdout.readline()
            try:
                yield result
            finally:
                it.stdin.close()
                result.rate = float(it.stdout.read())


@contextmanager
def plugged(switch, count, bridge="br-int", tag=5):
    vms = [Vm(number) for number in range(count)]
    sh("ip netns add guests")
    try:
        for prefix in "", "ip netns exec guests":
            sh(f"{prefix} sysctl -qw net.ipv6.conf.default.disable_ipv6=1")
        pairs = [f"link add {v.tap} up type veth peer name {v.device} netns guests\n" for v in vms]
        sh("ip -batch -", stdin="".join(pairs))
        sh("ip -n guests -batch -", stdin="".join(f"link set {vm.device} up\n" for vm in vms))
        for first in range(0, count, 250):
            switch.vsctl(" ".join(_plug(vm, bridge, tag) for vm in vms[first : first + 250]))
        yield vms
    finally:
        sh("sysctl -qw net.ipv6.conf.default.disable_ipv6=0")
        # Deleting a namespace deletes its devices only later, and the next test needs the names.
        group = "".join(f"link set {vm.tap} group 77\n" for vm in vms) + "link del group 77\n"
        subprocess.run(["ip", "-force", "-batch", "-"], input=group, text=True, capture_output=True)
        sh("ip netns del guests")


def _plug(vm, bridge, tag):
    ids = {"iface-id": vm.port_id, "attached-mac": f'"{vm.mac}"', "vm-uuid": vm.id}
    settings = " ".join(f"external_ids:{key}={value}" for key, value in ids.items())
    return f"-- add-port {bridge} {vm.tap} tag={tag} -- set Interface {vm.tap} {settings}"


@contextmanager
def libvirt(directory, vms):
    """An idle process stands in for libvirtd, in a container that has these running domains."""
    for name in "etc/libvirt/qemu", "run/libvirt/qemu":
        (directory / name).mkdir(parents=True)
    for vm in vms:
        (directory / f"run/libvirt/qemu/{vm.name}.xml").write_text(_DOMAIN.format(vm=vm))
    mounts = [f"mount -n --bind {directory / name} /{name}" for name in ("etc", "run")]
    script = "; ".join([*mounts, "exec -a libvirtd sleep 3600"])
    with subprocess.Popen(["unshare", "-m", "bash", "-ec", script]) as daemon:
        try:
            wait_for(lambda: Path(f"/proc/{daemon.pid}/cmdline").read_text().startswith("libvirtd"))
            yield
        finally:
            daemon.kill()
