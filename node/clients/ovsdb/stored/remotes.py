"""Opens the database of a ``file:`` remote."""

import os
import threading
from collections.abc import Callable
from typing import IO

from neutop.node.clients.ovsdb.stored import listing, records
from neutop.node.clients.ovsdb.stored.database import MALFORMED, Database
from neutop.node.clients.ovsdb.stored.standin import StandIn
from neutop.node.common.clock import HOST_CLOCK, WallClock
from neutop.node.common.errors import BadInput, Unavailable

MOST_BYTES = 1 << 30
_REMEDY = "Name a file such as conf.db or ovnnb_db.db, or output of `ovsdb-client -f list dump`."

Loader = Callable[[], tuple[Database, str]]
"""Gives a database and a description of where it is from, or raises Unavailable."""


class _Once:
    """Several sources open one remote, and each retries after a failure."""

    def __init__(self, loader: Loader) -> None:
        self._loader, self._lock = loader, threading.Lock()
        self._outcome: tuple[Database, str] | Unavailable | None = None

    def __call__(self) -> tuple[Database, str]:
        with self._lock:
            try:
                self._outcome = self._outcome or self._loader()
            except Unavailable as problem:
                self._outcome = problem
            if isinstance(self._outcome, Unavailable):
                raise self._outcome.with_traceback(None)
            return self._outcome


_loaders: dict[str, _Once] = {}


def offer(remote: str, loader: Loader) -> None:
    """For a database that has no path on this host, as in an archive."""
    _loaders[remote] = _Once(loader)


def database_of(remote: str) -> tuple[Database, str]:
    """A file is read once, as it is then. Raises Unavailable."""
    path = remote.removeprefix("file:")
    return _loaders.setdefault(remote, _Once(lambda: _load_path(path)))()


def open_file(remote: str) -> StandIn:
    return StandIn(*database_of(remote))


def _load_path(path: str) -> tuple[Database, str]:
    try:
        with open(path, "rb") as file:
            status = os.fstat(file.fileno())
            database = load(file, status.st_size, path)
    except OSError as error:
        denied = isinstance(error, PermissionError)
        raise Unavailable(f"{path}: {error.strerror}", denied=denied) from None
    return database, describe(database, path, status.st_mtime)


def check_file(path: str) -> None:
    """Raises BadInput unless it starts as a database does."""
    try:
        with open(path, "rb") as file:
            is_dump(file, os.path.getsize(path), path)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    except Unavailable as problem:
        raise BadInput(str(problem)) from None


def is_dump(file: IO[bytes], size: int, name: str) -> bool:
    """Reads only its start. Raises Unavailable if it is not a database, or is too large."""
    start = file.read(1000)
    file.seek(0)
    is_text = bool(listing.HEADING.search(_text(start)))
    if not (is_text or start.startswith(records.MAGIC)):
        raise Unavailable(f"{name} is not an OVSDB database, or has lost its beginning", _REMEDY)
    if size > MOST_BYTES:
        remedy = "Compact a copy with ovsdb-tool, or serve it with ovsdb-server."
        raise Unavailable(f"{name} is over {MOST_BYTES >> 30} GiB", remedy)
    return is_text


def load(file: IO[bytes], size: int, name: str) -> Database:
    try:
        if is_dump(file, size, name):
            return listing.read(_text(file.read(size)))
        return records.read(file, size)
    except MALFORMED as fault:
        why = fault if type(fault) is ValueError else "it is not in the format of ovsdb(5)"
        raise Unavailable(f"cannot read {name}: {why}", "Take a new copy of it.") from None


def _text(data: bytes) -> str:
    return data.decode("utf-8-sig", "replace").replace("\r\n", "\n")


def describe(database: Database, name: str, written: float, clock: WallClock = HOST_CLOCK) -> str:
    when = clock.show_dated(database.date or written)
    damage = f"; {database.damage}" if database.damage else ""
    return f"file:{name}, {'last changed' if database.date else 'written'} {when}{damage}"
