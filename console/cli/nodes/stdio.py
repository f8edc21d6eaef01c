"""On the node: gives the command standard streams that lead to the link, and outlive it."""

import contextlib
import fcntl
import io
import os
import queue
import select
import signal
import struct
import sys
import termios
import threading
from collections.abc import Sequence

from neutop.console.cli import streams
from neutop.node.remote.link import Link, write_all

_END_OF_FILE = b"\x04"


class Stdio:
    def __init__(self, link: Link, terminals: Sequence[bool], encoding: str) -> None:
        """Each stream is a terminal if the operator's is one."""
        self._link, self._terminal = link, None
        self._outputs: dict[int, int] = {}
        self._typed: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        if any(terminals):
            self._terminal, inner = _open_terminal()
            self._outputs[self._terminal] = 1 if terminals[1] else 2
        for number, is_terminal in enumerate(terminals):
            if is_terminal:
                os.dup2(inner, number)
                continue
            reading, writing = os.pipe()
            os.dup2(writing if number else reading, number)
            os.close(writing if number else reading)
            if number:
                self._outputs[reading] = number
            else:
                self._input = writing
        if terminals[0] and self._terminal is not None:
            self._input = self._terminal
        streams.prepare()
        for stream in sys.stdin, sys.stdout, sys.stderr, sys.__stdout__:
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding=encoding, errors=stream.errors)
        self._finished, self._finish = os.pipe()
        self._sender = threading.Thread(target=self._send_output, daemon=True)
        self._sender.start()
        threading.Thread(target=self._write_input, daemon=True).start()

    def type(self, data: bytes) -> None:
        """No data is the end of the input."""
        self._typed.put(data)

    def resize(self, lines: int, columns: int) -> None:
        if self._terminal is not None:
            fcntl.ioctl(self._terminal, termios.TIOCSWINSZ, struct.pack("4H", lines, columns, 0, 0))
            os.kill(os.getpid(), signal.SIGWINCH)

    def drain(self) -> None:
        """Returns when all that the command wrote has been given to the link."""
        os.close(self._finish)
        self._sender.join()

    def _write_input(self) -> None:
        with contextlib.suppress(OSError):
            while data := self._typed.get():
                write_all(self._input, data)
            if self._input == self._terminal:
                write_all(self._input, _END_OF_FILE)
            else:
                os.close(self._input)

    def _send_output(self) -> None:
        while True:
            ready = select.select([*self._outputs, self._finished], [], [])[0]
            if ready == [self._finished]:
                return
            for descriptor in self._outputs.keys() & ready:
                data = os.read(descriptor, 1 << 16)
                self._link.send("output", data, stream=self._outputs[descriptor], raw=self._is_raw)
                self._link.pace()

    @property
    def _is_raw(self) -> bool:
        terminal = self._terminal
        return terminal is not None and not termios.tcgetattr(terminal)[3] & termios.ICANON


def _open_terminal() -> tuple[int, int]:
    """The operator's terminal does the echo, the signals and the ends of lines."""
    outer, inner = os.openpty()
    mode = termios.tcgetattr(inner)
    mode[1] &= ~termios.OPOST
    mode[3] &= ~(termios.ECHO | termios.ISIG)
    termios.tcsetattr(inner, termios.TCSANOW, mode)
    return outer, inner
