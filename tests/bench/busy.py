"""What a busy node does in each second of a day, the same for the real parts and a simulation."""

import hashlib
import time
import uuid

from neutop.node.model.switch import Port

PORTS = NEIGHBOURS = 10_000
BOOT_EVERY, CALLS, NEIGHBOUR_CHANGES = 5, 2, 5
ABOUT = (
    f"{PORTS:,} ports and {NEIGHBOURS:,} neighbours; a VM comes and one goes every {BOOT_EVERY} s;"
    f" {CALLS} RPC calls and {NEIGHBOUR_CHANGES} neighbour changes a second"
)
_AGENT = "INFO neutron.plugins.ml2.drivers.openvswitch.agent.ovs_neutron_agent [-]"
_DRIVER = "DEBUG oslo_messaging._drivers.amqpdriver [-]"


def port(n):
    """As ``Switch.add_vm_ports`` makes it."""
    port_id, vm = (str(uuid.uuid5(uuid.NAMESPACE_OID, f"{kind} {n}")) for kind in ("port", "vm"))
    return Port(
        f"tap{port_id[:11]}", "br-int", tag=n % 4000 + 1, ofport=n + 1, link_state="up",
        iface_id=port_id, mac=_mac(n), vm_id=vm,
    )  # fmt: skip


def _mac(n):
    return "fa:16:3e:" + n.to_bytes(3, "big").hex(":")


def booting(second):
    """The number of the port that comes. The one that goes is PORTS less."""
    return None if second % BOOT_EVERY else PORTS + second // BOOT_EVERY


def neighbour(n):
    return f"10.1.{n % NEIGHBOURS >> 8}.{n % NEIGHBOURS & 255}", _mac(n)


def neighbours(second):
    first = NEIGHBOURS + second * NEIGHBOUR_CHANGES
    return [neighbour(n) for n in range(first, first + NEIGHBOUR_CHANGES)]


def log(second, now):
    lines = []
    for call in range(CALLS):
        message_id = hashlib.sha256(b"%d %d" % (second, call)).hexdigest()[:32]
        lines += [
            f"{_DRIVER} Calling RPC method update_device_list on target q-plugin",
            f"{_DRIVER} CALL msg_id: {message_id} exchange 'neutron' topic 'q-plugin'",
            f"{_DRIVER} received reply msg_id: {message_id}",
        ]
    if (n := booting(second)) is not None:
        it = port(n)
        details = {"device": it.iface_id, "device_id": it.vm_id, "mac_address": it.mac}
        details |= {"network_type": "vxlan", "device_owner": "compute:nova", "admin_state_up": True}
        lines += [
            f"{_AGENT} Port {it.iface_id} updated. Details: {details}",
            f"{_AGENT} Configuration for devices up ['{it.iface_id}']"
            " and devices down [] completed.",
        ]
    if second % 2 == 0:
        loop = f"{_AGENT} Agent rpc_loop - iteration:{second // 2}"
        lines = [f"{loop} started", *lines, f"{loop} completed. Processed ports. Elapsed:0.213"]
    stamp = time.strftime("%F %T", time.localtime(now))
    return "".join(
        f"{stamp}.{n * 40 + second * 7 % 37:03} 677 {line}\n" for n, line in enumerate(lines)
    ).encode()
