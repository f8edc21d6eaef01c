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
    "Port": ("name", "tag"),
    "Interface": ("name", "type", "ofport", "link_state", "error", "options", "external_ids"),
}
MAIN_BRIDGE = "br-int"
"""Its list of ports is never asked for. It has every port that no other bridge has."""
LAST = "ports"
"""The id of the last request."""
BONDS = "bonds"
"""The id of the monitor of ports' members, which starts with no rows."""
Request = tuple[str, str, list[object]]
"""Its id, method and parameters."""

_begun: dict[str, _socket.socket] = {}


def requests(columns: dict[str, list[str]]) -> list[Request]:
    """The two large tables start with no rows and are then widened, one after the other. The
    server copies every row for a monitor's first answer and none for a change of condition, and
    we read the interfaces while it writes out the ports."""

    def asking(table: str, *where: object, without: str = "") -> dict[str, object]:
        return {"columns": [c for c in columns[table] if c != without], "where": list(where)}

    later = {"select": {"initial": False}}
    main = {"Bridge": [asking("Bridge", ["name", "==", MAIN_BRIDGE], without="ports")]}
    rest = {
        DATABASE: [asking(DATABASE)],
        "Bridge": [asking("Bridge", ["name", "!=", MAIN_BRIDGE])],
        "Interface": [asking("Interface", False) | later],
        "Port": [asking("Port", False) | later],
    }
    bonds = {"Port": [{"columns": ["interfaces"], "where": [False]} | later]}
    every = [{"where": [True]}]
    return [
        ("main", "monitor_cond", [DATABASE, "main", main]),
        ("rest", "monitor_cond", [DATABASE, "rest", rest]),
        ("members", "monitor_cond", [DATABASE, BONDS, bonds]),
        ("interfaces", "monitor_cond_change", ["rest", "rest", {"Interface": every}]),
        (LAST, "monitor_cond_change", ["rest", "rest", {"Port": every}]),
    ]


USUAL = requests({table: list(names) for table, names in COLUMNS.items()})
"""What a schema with every column leads to."""


def local_socket() -> str:
    return f"{os.environ.get('OVS_RUNDIR') or '/run/openvswitch'}/db.sock"


def begin(path: str) -> None:
    """Any failure is left for the source to meet again, and to explain."""
    asked = [("schema", "get_schema", [DATABASE]), *USUAL]
    text = "".join(repr({"id": i, "method": m, "params": params}) for i, m, params in asked)
    data = text.replace("'", '"').replace("True", "true").replace("False", "false").encode()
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
