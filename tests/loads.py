"""Large logs, switches and namespaces, for the tests of limits and for the benchmarks."""

import json
import time
import uuid

from tests.system import sh

_AGENT = "677 INFO neutron.plugins.ml2.drivers.openvswitch.agent.ovs_neutron_agent [-]"


def id_of(name):
    return str(uuid.uuid5(uuid.NAMESPACE_OID, str(name)))


def mac(number):
    return "fa:16:3e:" + number.to_bytes(3, "big").hex(":")


def ip(number):
    return f"10.{1 + (number >> 16)}.{number >> 8 & 255}.{number & 255}"


def stamp(when, offset=None):
    """As oslo.log writes it: in the local zone, or in the one ``offset`` seconds east of UTC."""
    parts = time.localtime(when) if offset is None else time.gmtime(when + offset)
    return f"{time.strftime('%F %T', parts)}.{int(when % 1 * 1000):03}"


def boots(directory, count, *, end=None, offset=None):
    """One every 4 s, which takes 2 s. Port ``n`` is ``id_of(n)``."""
    start = int(end or time.time() - 60) - 4 * count
    directory.mkdir(parents=True, exist_ok=True)
    with (
        open(directory / "openvswitch-agent.log", "w") as agent,
        open(directory / "ovs-vswitchd.log", "w") as switch,
    ):
        for n in range(count):
            when, port = start + 4 * n, id_of(n)
            added = f"bridge br-int: added interface tap{port[:11]} on port {n + 1}"
            switch.write(f"{stamp(when, 0).replace(' ', 'T')}Z|{n:05}|bridge|INFO|{added}\n")
            details = {"device_id": id_of(f"vm {n}"), "mac_address": mac(n)}
            details |= {"fixed_ips": [{"ip_address": ip(n)}], "device_owner": "compute:nova"}
            loop, counts = f"Agent rpc_loop - iteration:{n + 1}", {"regular": {"added": 1}}
            for after, text in (
                (0.5, f"{loop} started"),
                (1, f"Port {port} updated. Details: {details}"),
                (2, f"Configuration for devices up ['{port}'] and devices down [] completed."),
                (2.5, f"{loop} completed. Processed ports statistics: {counts}. Elapsed:2.000"),
            ):
                agent.write(f"{stamp(when + after, offset)} {_AGENT} {text}\n")
    return directory


def timeouts(path, count, methods=("get_device_details", "update_device_list")):
    """Spread over the last 50 minutes."""
    start = time.time() - 3000
    with open(path, "w") as log:
        for n in range(count):
            log.write(
                f"{stamp(start + n * 2900 / count)} 677 ERROR neutron_lib.rpc [-] Timeout in RPC"
                f" method {methods[n % len(methods)]}. Waiting for 5 seconds before next attempt.:"
                f" Timed out waiting for a reply to message ID {id_of(n).replace('-', '')}\n"
            )
    return path


def namespaces(numbers, neighbours):
    """Router namespaces with that many neighbours each. Returns their names."""
    names = [f"qrouter-{id_of(f'router {n}')}" for n in numbers]
    sh("ip -batch -", stdin="".join(f"netns add {name}\n" for name in names))
    for number, name in zip(numbers, names, strict=True):
        lines = ["link add qr-1 type veth peer name p1"]
        for device in "qr-1", "p1":
            lines += [f"link set {device} addrgenmode none", f"link set {device} up"]
        own = range(number * neighbours, (number + 1) * neighbours)
        lines += [f"neigh add {ip(n)} dev qr-1 lladdr {mac(n)}" for n in own]
        sh(f"ip -n {name} -batch -", stdin="\n".join(lines) + "\n")
    return names


def remove_namespaces(names):
    sh("ip -batch -", stdin="".join(f"netns del {name}\n" for name in names))


def half_wired_trunks(switch, numbers, subports=16):
    """The agent has recorded each subport, and none of them has its patch ports."""
    operations = []
    for n in numbers:
        trunk, parent = id_of(f"trunk {n}"), id_of(f"parent {n}")
        ids = {"iface-id": parent, "vm-uuid": id_of(f"vm {n}"), "trunk_id": trunk}
        ids["subport_ids"] = json.dumps([id_of(f"subport {n} {k}") for k in range(subports)])
        name = f"tap{parent[:11]}"
        interface = {"name": name, "ofport": 1, "external_ids": ["map", list(ids.items())]}
        rows = {
            "Interface": interface,
            "Port": {"name": name, "interfaces": ["named-uuid", f"Interface{n}"]},
            "Bridge": {"name": f"tbr-{trunk[:10]}", "ports": ["named-uuid", f"Port{n}"]},
        }
        operations += [
            {"op": "insert", "table": table, "uuid-name": f"{table}{n}", "row": row}
            for table, row in rows.items()
        ]
    added = ["bridges", "insert", ["set", [["named-uuid", f"Bridge{n}"] for n in numbers]]]
    mutation = {"op": "mutate", "table": "Open_vSwitch", "where": [], "mutations": [added]}
    switch.transact(*operations, mutation)
