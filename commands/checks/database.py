"""One question at a time to an OVSDB server, or to a daemon's control socket."""

import os
import select
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

from neutop.commands.checks.deadline import Deadline
from neutop.node.errors import Unavailable
from neutop.node.sources.config.discovery import Discovery

if TYPE_CHECKING:
    from neutop.node.sources.ovsdb.connection import Connection

SWITCH = "Open_vSwitch"
Row = dict[str, Any]
_SSL = threading.Lock()


class Database:
    def __init__(self, remote: str, deadline: Deadline, keys: Sequence[str | None] = ()) -> None:
        """``keys`` are the private key, certificate and CA certificate for an ssl: remote."""
        self.remote, self.deadline, self.keys = remote, deadline, keys

    @property
    def address(self) -> str:
        """The ovs library resolves no names unless it has the unbound package."""
        kind, _, place = self.remote.partition(":")
        host, _, port = place.rpartition(":")
        if kind == "unix" or not host:
            return self.remote
        ip = str(socket.getaddrinfo(host.strip("[]"), None, type=socket.SOCK_STREAM)[0][4][0])
        return f"{kind}:[{ip}]:{port}" if ":" in ip else f"{kind}:{ip}:{port}"

    @contextmanager
    def credentials(self) -> Iterator[None]:
        """The ovs library has one set of SSL files a process, and OVN's differ from OVS's."""
        if not self.remote.startswith("ssl:"):
            yield
            return
        from ovs.stream import Stream

        if not (self.keys and all(self.keys)):
            remedy = "Give --private-key, --certificate and --ca-cert."
            raise Unavailable(f"{self.remote} needs a key and certificates", remedy)
        with self.deadline.holding(_SSL, "another SSL handshake"):
            Stream.ssl_set_private_key_file(self.keys[0])
            Stream.ssl_set_certificate_file(self.keys[1])
            Stream.ssl_set_ca_cert_file(self.keys[2])
            yield

    def connect(self) -> "Connection":
        from neutop.node.sources.ovsdb.connection import Connection

        try:
            with self.credentials():
                return Connection(self.address)
        except (OSError, ValueError) as error:
            reason = f"cannot reach {self.remote}: {getattr(error, 'strerror', None) or error}"
            denied = isinstance(error, PermissionError)
            remedy = "Run neutop with sudo." if denied else "Start the server that belongs there."
            raise Unavailable(reason, remedy, denied=denied) from None

    def call(self, method: str, *params: object) -> Any:
        with closing(self.connect()) as connection:
            connection.request("neutop", method, *params)
            poll = select.poll()
            poll.register(connection.fileno(), select.POLLIN)
            while True:
                poll.poll(self.deadline.slice(self.remote) * 1000)
                for message in connection.receive():
                    if message.get("id") != "neutop":
                        continue
                    if message.get("error"):
                        raise Unavailable(f"{self.remote} refused {method}: {message['error']}")
                    return message["result"]

    def rows(
        self, table: str, columns: str, *where: Sequence[object], of: str = SWITCH
    ) -> list[Row]:
        """Maps come as dictionaries. A set of one comes as its member; see ``members``."""
        query = {"op": "select", "table": table, "columns": columns.split(), "where": where}
        answer = self.call("transact", of, query)[0]
        if "rows" not in answer:
            raise Unavailable(f"{self.remote} refused to list {table}: {answer}")
        return [{name: _plain(value) for name, value in row.items()} for row in answer["rows"]]

    def external_ids(self) -> dict[str, str]:
        rows = self.rows(SWITCH, "external_ids")
        return rows[0]["external_ids"] if rows else {}

    @property
    def run_directory(self) -> str:
        """Where ovs-vswitchd keeps its sockets."""
        beside = os.path.dirname(self.remote[5:]) if self.remote.startswith("unix:") else ""
        return beside or os.environ.get("OVS_RUNDIR") or "/run/openvswitch"


def _plain(value: Any) -> Any:
    if not isinstance(value, list):
        return value
    kind, content = value
    if kind == "set":
        return [_plain(each) for each in content] or None
    return dict(content) if kind == "map" else content


def members(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def includes(column: str, key: str, value: str) -> list[object]:
    return [column, "includes", ["map", [[key, value]]]]


def first_reachable(
    remotes: Sequence[str], deadline: Deadline, keys: Sequence[str | None]
) -> Database:
    problems = []
    for remote in dict.fromkeys(remotes):
        database = Database(remote, deadline, keys)
        try:
            database.connect().close()
        except Unavailable as problem:
            problems.append(problem)
        else:
            return database
    raise next((each for each in problems if each.denied), problems[0])


def switch_keys(discovery: Discovery) -> list[str | None]:
    options, config = discovery.options, discovery.config_or_empty()
    return [
        options.private_key or config.get("ovs", "ssl_key_file"),
        options.certificate or config.get("ovs", "ssl_cert_file"),
        options.ca_cert or config.get("ovs", "ssl_ca_cert_file"),
    ]


def find_switch(discovery: Discovery, deadline: Deadline) -> Database:
    remotes = discovery.ovsdb_remotes()
    configured = discovery.config_or_empty().get("ovs", "ovsdb_connection")
    if configured and not discovery.options.ovsdb:
        # A unix socket goes before a port, because ovs-vswitchd's sockets lie beside it.
        remotes = sorted([configured, *remotes], key=lambda each: not each.startswith("unix:"))
    return first_reachable(remotes, deadline, switch_keys(discovery))
