"""The first requests to the switch's ovsdb-server.

A short command sends them before the rest of neutop is imported, so that the server writes its
answer meanwhile. That is why this module imports next to nothing.
"""

import _socket
import os

DATABASE = "Open_vSwitch"
# Interface.statistics is left out: it changes for every port, every five seconds.
COLUMNS = {
    "Open_vSwitch": ("ovs_version", "next_cfg", "cur_cfg", "external_ids", "other_config"),
    "Bridge": ("name", "ports", "datapath_type", "fail_mode"),
    "Port": ("name", "interfaces", "tag"),
    "Interface": ("name", "type", "ofport", "link_state", "error", "options", "external_ids"),
}
MAIN_BRIDGE = "br-int"
"""Its list of ports is never asked for. It has every port that no other bridge has."""

_begun: dict[str, _socket.socket] = {}


def monitors(columns: dict[str, list[str]]) -> dict[str, dict[str, list[dict[str, object]]]]:
    """Two, so that we read the interfaces while the server writes out the rest."""

    def asking(table: str, *where: list[str], without: str = "") -> list[dict[str, object]]:
        return [{"columns": [c for c in columns[table] if c != without], "where": list(where)}]

    return {
        "interfaces": {
            "Interface": asking("Interface"),
            "Bridge": asking("Bridge", ["name", "==", MAIN_BRIDGE], without="ports"),
        },
        "ports": {
            DATABASE: asking(DATABASE),
            "Bridge": asking("Bridge", ["name", "!=", MAIN_BRIDGE]),
            "Port": asking("Port"),
        },
    }


USUAL = monitors({table: list(names) for table, names in COLUMNS.items()})
"""What a schema with every column leads to."""


def local_socket() -> str:
    return f"{os.environ.get('OVS_RUNDIR') or '/run/openvswitch'}/db.sock"


def begin(path: str) -> None:
    """Any failure is left for the source to meet again, and to explain."""
    requests: list[object] = [{"id": "schema", "method": "get_schema", "params": [DATABASE]}]
    requests += [
        {"id": name, "method": "monitor_cond", "params": [DATABASE, name, request]}
        for name, request in USUAL.items()
    ]
    data = "".join(map(repr, requests)).replace("'", '"').encode()
    connection = _socket.socket(_socket.AF_UNIX)
    try:
        connection.setblocking(False)
        connection.connect(path)
        connection.sendall(data)
    except OSError:
        connection.close()
    else:
        _begun[f"unix:{path}"] = connection


def take(remote: str) -> int | None:
    """The descriptor of the connection on which they were sent, if they were."""
    return _begun.pop(remote).detach() if remote in _begun else None
