"""Reads a database's file, standalone or clustered. See ovsdb(5)."""

import hashlib
import re
from collections.abc import Iterator
from typing import IO, Any

import orjson

from neutop.node.clients.ovsdb.stored.database import Database

MAGIC = b"OVSDB JSON ", b"OVSDB CLUSTER "
_HEADER = re.compile(rb"OVSDB (JSON|CLUSTER) (\d{1,12}) ([0-9a-f]{40})\n")


class _Records:
    """Like ovsdb-server, it ends at the first record that is incomplete."""

    def __init__(self, file: IO[bytes], size: int) -> None:
        self._file, self._size = file, size
        self.clustered = False
        self.damage = ""

    def __iter__(self) -> Iterator[Any]:
        while line := self._file.readline(100):
            header = _HEADER.fullmatch(line)
            length = int(header[2]) if header else 0
            body = self._file.read(min(length, self._size))
            digest = hashlib.sha1(body, usedforsecurity=False).hexdigest().encode()
            if not header or digest != header[3]:
                cut = len(body) < length or not (line.endswith(b"\n") or self._file.read(1))
                self.damage = "its last record is cut off" if cut else "the rest of it is damaged"
                return
            self.clustered = header[1] == b"CLUSTER"
            yield orjson.loads(body)


def read(file: IO[bytes], size: int) -> Database:
    """Raises one of MALFORMED."""
    records = _Records(file, size)
    rest = iter(records)
    if (first := next(rest, None)) is None:
        raise ValueError("its first record is damaged or cut off")
    if records.clustered:
        database = _replay_raft(first, rest)
    else:
        database = Database(first)
        for transaction in rest:
            database.commit(transaction)
    database.damage = records.damage
    return database


def _replay_raft(header: Any, records: Iterator[Any]) -> Database:
    """Entries not yet known to be committed count too, as in ``cluster-to-standalone``."""
    if "prev_data" not in header:
        raise ValueError("its server had not joined the cluster yet")
    schema, snapshot = header["prev_data"]
    database = Database(schema)
    database.commit(snapshot or {})
    waiting: dict[int, Any] = {}
    for record in records:
        if "index" in record:
            # A new leader overwrites what the old one could not commit.
            while waiting and next(reversed(waiting)) >= record["index"]:
                waiting.popitem()
            waiting[record["index"]] = record.get("data")
        elif "commit_index" in record:
            for index in [each for each in waiting if each <= record["commit_index"]]:
                _apply(database, waiting.pop(index))
    for data in waiting.values():
        _apply(database, data)
    return database


def _apply(database: Database, data: Any) -> None:
    schema, transaction = data or (None, None)
    if schema:
        # Before Open vSwitch 3.2, a conversion carried all the converted data with it.
        if transaction is not None:
            database.tables = {}
        database.convert(schema)
    database.commit(transaction or {})
