"""Messages and calls in both directions, over one pair of pipes. Both ends use this."""

import itertools
import json
import logging
import os
import queue
import select
import struct
import threading
from collections.abc import Callable
from concurrent.futures import Future
from concurrent.futures import TimeoutError as NoReply
from typing import Any, NamedTuple

from neutop.node.common.errors import BadInput, Unavailable
from neutop.node.common.secrets import mask

log = logging.getLogger(__name__)

PROTOCOL = 1
GREETING = b"neutop-link "
"""Begins the node's first line. The login shell can print other lines before it."""
_SIZES = struct.Struct(">II")
_LARGEST = 1 << 28
_BEAT = 1.0
_MOST_WAITING = 16


class Message(NamedTuple):
    kind: str
    fields: dict[str, Any]
    data: bytes = b""


class LinkLost(Unavailable):
    def __init__(self, reason: str, *, is_silent: bool = False) -> None:
        super().__init__(reason)
        self.is_silent = is_silent


def version() -> str:
    from importlib.metadata import version

    return f"{version('neutop')} (protocol {PROTOCOL})"


class Link:
    """Each end sends something every second, so silence means that the other end is frozen or
    cut off. ``receive`` is called on the reading thread, for all but replies."""

    def __init__(
        self, reading: int, writing: int, silence: float, receive: Callable[[Message], None]
    ) -> None:
        """It closes both descriptors when it is lost."""
        self.lost: Future[LinkLost] = Future()
        self._reading, self._writing = reading, writing
        self._silence, self._receive = silence, receive
        self._outbox: queue.SimpleQueue[bytes | threading.Event] = queue.SimpleQueue()
        self._calls: dict[int, Future[Message]] = {}
        self._numbers, self._lock = itertools.count(), threading.Lock()

    def start(self) -> None:
        for work in self._read_all, self._write_all:
            threading.Thread(target=work, daemon=True).start()

    def send(self, kind: str, data: bytes = b"", /, **fields: object) -> None:
        """Never waits, so a signal handler can call it. A lost link drops the message."""
        head = json.dumps([kind, fields]).encode()
        if not self.lost.done():
            self._outbox.put(_SIZES.pack(len(head), len(data)) + head + data)

    def flush(self) -> None:
        """Waits until all is written, or the link is lost."""
        self._outbox.put(written := threading.Event())
        while not (self.lost.done() or written.wait(0.2)):
            pass

    def pace(self) -> None:
        """For a sender of a stream, which can be faster than the link."""
        if self._outbox.qsize() > _MOST_WAITING:
            self.flush()

    def call(self, name: str, timeout: float, /, **arguments: object) -> Message:
        """Raises LinkLost, or the BadInput or Unavailable of the other end."""
        number, reply = next(self._numbers), Future[Message]()
        with self._lock:
            if self.lost.done():
                raise self.lost.result()
            self._calls[number] = reply
        self.send("call", number=number, name=name, arguments=arguments)
        try:
            answer = reply.result(timeout)
        except NoReply:
            raise LinkLost(f"no answer in {timeout:g} s", is_silent=True) from None
        finally:
            with self._lock:
                del self._calls[number]
        if faults := answer.fields.get("faults"):
            raise BadInput(*map(str, faults))
        if problem := answer.fields.get("problem"):
            raise Unavailable(str(problem[0]), str(problem[1]), denied=bool(problem[2]))
        return answer

    def answer(self, call: Message, work: Callable[..., object]) -> None:
        """Replies with what ``work`` returns: bytes as the data, and JSON as the ``value``."""
        data, fields = b"", dict[str, object]()
        try:
            result = work(call.fields["name"], **call.fields["arguments"])
            data, fields = (result, {}) if isinstance(result, bytes) else (b"", {"value": result})
        except BadInput as error:
            fields = {"faults": error.args}
        except Unavailable as error:
            fields = {"problem": (error.reason, error.remedy, error.denied)}
        except Exception as error:  # The caller must not wait for ever because of a bug here.
            log.debug("a call failed", exc_info=True)
            fields = {"problem": (mask(f"a bug in neutop: {error!r:.300}"), "", False)}
        self.send("reply", data, number=call.fields.get("number"), **fields)

    def close(self, why: LinkLost | None = None) -> None:
        why = why or LinkLost("the connection was closed")
        with self._lock:
            if self.lost.done():
                return
            for reply in self._calls.values():
                if not reply.done():
                    reply.set_exception(why)
            self.lost.set_result(why)
        self._outbox.put(b"")

    def _read_all(self) -> None:
        try:
            while not self.lost.done():
                message = self._next()
                if message.kind == "reply":
                    with self._lock:
                        reply = self._calls.get(message.fields["number"])
                        if reply and not reply.done():
                            reply.set_result(message)
                elif message.kind != "beat":
                    self._receive(message)
        except LinkLost as why:
            self.close(why)
        except (OSError, ValueError, LookupError, TypeError, RecursionError) as error:
            self.close(LinkLost(f"a message could not be used: {error!r:.100}"))
        finally:
            self.close()
            os.close(self._reading)

    def _next(self) -> Message:
        sizes = _SIZES.unpack(self._read(_SIZES.size))
        if sum(sizes) > _LARGEST:
            raise LinkLost("the other end sent something that is not a message of neutop")
        kind, fields = json.loads(self._read(sizes[0]))
        return Message(str(kind), dict(fields), self._read(sizes[1]))

    def _read(self, size: int) -> bytes:
        data, poll = bytearray(), select.poll()
        poll.register(self._reading, select.POLLIN)
        while len(data) < size:
            if not poll.poll(self._silence * 1000):
                raise LinkLost(f"it sent nothing for {self._silence:g} s", is_silent=True)
            if not (more := os.read(self._reading, min(size - len(data), 1 << 20))):
                raise LinkLost("the connection was lost")
            data += more
        return bytes(data)

    def _write_all(self) -> None:
        try:
            while not self.lost.done():
                try:
                    item = self._outbox.get(timeout=_BEAT)
                except queue.Empty:
                    self.send("beat")
                    continue
                if isinstance(item, threading.Event):
                    item.set()
                else:
                    write_all(self._writing, item)
        except OSError as error:  # The reader still takes what has arrived, and then ends.
            log.debug("cannot write to the link: %s", error)
        finally:
            os.close(self._writing)


def write_all(descriptor: int, data: bytes) -> None:
    left = memoryview(data)
    while left:
        left = left[os.write(descriptor, left) :]
