"""Runs a command on one node, with this machine's terminal, streams and signals."""

import contextlib
import os
import select
import signal
import sys
import termios
import threading
from collections.abc import Iterator
from concurrent.futures import Future

from neutop.console.cli.output import complain
from neutop.node.remote.hosts import Host, NodeFailed
from neutop.node.remote.link import Message, write_all
from neutop.node.remote.session import Access, Session

_VARIABLES = "TERM", "COLORTERM", "COLORFGBG", "NO_COLOR", "COLUMNS", "LINES"
_READ_NO_INPUT = "show", "why", "trace", "doctor", "check", "wait", "record", "report", "metrics"
_RESTORE_SCREEN = b"\x1b[<u\x1b[?2004l\x1b[?1004l\x1b[?7h\x1b[?1049l\x1b[?25h"


def run(host: Host, access: Access, words: list[str], command: str | None) -> int:
    try:
        return Relay(host, access).run(words, reads_input=command not in _READ_NO_INPUT)
    except NodeFailed as why:
        complain(why.about(host.name))
        return 3


class Relay:
    def __init__(self, host: Host, access: Access) -> None:
        self._host, self._access = host, access
        self._terminals = [os.isatty(number) for number in range(3)]
        self._cooked = termios.tcgetattr(0) if self._terminals[0] else None
        self._is_raw = False
        self._job: str | None = None
        self._status = Future[int]()
        self._ended = threading.Event()

    def run(self, words: list[str], *, reads_input: bool) -> int:
        """Raises NodeFailed."""
        sys.stdout.flush()
        session = self._session = Session(self._host, self._access, self._receive)
        session.link.lost.add_done_callback(lambda _: self._ended.set())
        variables = {name: os.environ[name] for name in _VARIABLES if name in os.environ}
        session.start(
            words,
            terminals=self._terminals,
            size=self._size(),
            variables=variables,
            encoding=sys.stdout.encoding,
        )
        reader = threading.Thread(target=self._send_input, args=(reads_input,), daemon=True)
        with contextlib.closing(session), self._signals_sent():
            try:
                reader.start()
                self._ended.wait()
            finally:
                self._ended.set()
                reader.join(1)
                if self._is_raw and not self._status.done():
                    self._write(1, _RESTORE_SCREEN)
                self._set_raw(False)
            if self._status.done():
                return self._status.result()
            raise self._failure(session.failure(session.link.lost.result()))

    def _failure(self, why: NodeFailed) -> NodeFailed:
        if self._job is None:
            return why
        follow = f"neutop --host {self._host.name} jobs follow {self._job}"
        remedy = f"Job {self._job} was running, and this does not stop it. To see it: {follow}"
        return NodeFailed(why.state, why.reason, remedy)

    def _receive(self, message: Message) -> None:
        fields = message.fields
        if message.kind == "output":
            self._set_raw(bool(fields["raw"]))
            self._write(2 if fields["stream"] == 2 else 1, message.data)
        elif message.kind == "job":
            self._job = fields["id"]
        elif message.kind == "exit":
            self._end(int(fields["status"]))

    def _end(self, status: int) -> None:
        if not self._status.done():
            self._status.set_result(status)
        self._ended.set()

    def _write(self, stream: int, data: bytes) -> None:
        try:
            write_all(stream, data)
        except BrokenPipeError:
            self._end(128 + signal.SIGPIPE)
        except OSError as error:
            if stream == 1:
                complain(f"cannot write to standard output: {error.strerror}")
                self._end(3)

    def _set_raw(self, is_raw: bool) -> None:
        """This terminal edits lines and makes signals, unless the console has turned that off."""
        if self._cooked is None or is_raw == self._is_raw:
            return
        mode, self._is_raw = list(self._cooked), is_raw
        if is_raw:
            mode[0] &= ~(termios.IXON | termios.ICRNL | termios.INLCR | termios.IGNCR)
            mode[3] &= ~(termios.ECHO | termios.ICANON | termios.IEXTEN | termios.ISIG)
            mode[6] = list(mode[6])
            mode[6][termios.VMIN], mode[6][termios.VTIME] = 1, 0
        with contextlib.suppress(termios.error):
            termios.tcsetattr(0, termios.TCSANOW, mode)

    def _send_input(self, is_wanted: bool) -> None:
        link = self._session.link
        with contextlib.suppress(OSError):
            while is_wanted and not self._ended.is_set():
                if select.select([0], [], [], 0.1)[0]:
                    if not (data := os.read(0, 1 << 16)):
                        break
                    link.send("input", data)
                    link.pace()
        if not self._ended.is_set():  # A part of a file must not look like all of it.
            link.send("input")

    def _size(self) -> tuple[int, int]:
        terminal = next((n for n in (1, 2, 0) if self._terminals[n]), None)
        columns, lines = (80, 24) if terminal is None else os.get_terminal_size(terminal)
        return lines, columns

    @contextlib.contextmanager
    def _signals_sent(self) -> Iterator[None]:
        """SIGHUP is not among them: a job goes on when the operator's terminal closes."""

        def send(number: int, frame: object) -> None:
            if number == signal.SIGWINCH:
                self._session.link.send("size", size=self._size())
            else:
                self._session.link.send("signal", name=signal.Signals(number).name)

        numbers = signal.SIGINT, signal.SIGTERM, signal.SIGWINCH
        before = {number: signal.signal(number, send) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
