"""On the node: the neutop that ssh starts. It runs one command, or answers one query."""

import contextlib
import os
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator

from neutop.console.cli.nodes.stdio import Stdio
from neutop.console.context import Context, JobWatcher
from neutop.node.common.errors import BadInput
from neutop.node.remote import link
from neutop.node.remote.link import Link, Message

_SILENCE = 60.0
_TO_END = 60.0
_SIGNALS = {"SIGINT": signal.SIGINT, "SIGTERM": signal.SIGTERM}


class Server:
    def __init__(
        self,
        main: Callable[[list[str], JobWatcher], int],
        make_context: Callable[[list[str]], Context],
    ) -> None:
        if os.isatty(0):
            raise BadInput("this command is for the neutop that --host starts on a node")
        self._main, self._make_context = main, make_context
        self._stdio: Stdio | None = None
        self._requests: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._jobs, self._job_ended = 0, threading.Condition()
        self._link = Link(os.dup(0), os.dup(1), _SILENCE, self._receive)

    def run(self) -> int:
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        link.write_all(1, b"\n" + link.GREETING + link.version().encode() + b"\n")
        self._link.start()
        threading.Thread(target=self._end_when_lost, daemon=True).start()
        start = self._requests.get().fields
        if start["api"]:
            from neutop.node.remote import api

            api.relay_through(self._link)
        if start.get("query"):
            self._answer_calls(start["query"], start["arguments"], start["timeout"])
        try:
            status = self._main(start["arguments"], self._watch_job)
        except SystemExit as ended:
            status = ended.code if isinstance(ended.code, int) else 1
        with contextlib.suppress(OSError):
            sys.stderr.flush()
        if self._stdio:
            self._stdio.drain()
        self._link.send("exit", status=status)
        self._link.flush()
        return status

    def _receive(self, message: Message) -> None:
        kind, fields = message.kind, message.fields
        if kind == "start":
            os.environ.update(fields.get("variables", {}))
            terminals, encoding = fields.get("terminals", [False] * 3), fields.get("encoding")
            self._stdio = Stdio(self._link, terminals, encoding or "utf-8")
            self._stdio.resize(*fields.get("size", (24, 80)))
            self._requests.put(message)
        elif kind == "call" and fields["name"] == "time":
            self._link.answer(message, lambda name: time.time())
        elif kind == "call":
            self._requests.put(message)
        elif kind == "signal":
            _signal_the_command(_SIGNALS[fields["name"]])
        elif kind == "input" and self._stdio:
            self._stdio.type(message.data)
        elif kind == "size" and self._stdio:
            self._stdio.resize(*fields["size"])

    def _answer_calls(self, query: str, words: list[str], timeout: float) -> None:
        from neutop.console.cli.nodes import queries

        with queries.Queries(query, lambda: self._make_context(words), timeout) as answers:
            while True:
                self._link.answer(self._requests.get(), answers.perform)

    @contextlib.contextmanager
    def _watch_job(self) -> Iterator[Callable[[str], None]]:
        with self._job_ended:
            self._jobs += 1
        try:
            yield lambda job_id: self._link.send("job", id=job_id)
        finally:
            self._link.send("job", id=None)
            with self._job_ended:
                self._jobs -= 1
                self._job_ended.notify_all()

    def _end_when_lost(self) -> None:
        """A job runs to its end. Anything else ends as it does on SIGTERM, and tidies up."""
        self._link.lost.result()
        with self._job_ended:
            self._job_ended.wait_for(lambda: not self._jobs)
            _signal_the_command(signal.SIGTERM)
            time.sleep(_TO_END)  # The lock is held, so no new job begins.
            os._exit(128 + signal.SIGHUP)


def _signal_the_command(number: int) -> None:
    """Only the main thread's waits are ended by a signal's handler."""
    signal.pthread_kill(threading.main_thread().ident or 0, number)
