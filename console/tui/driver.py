"""Textual's terminal driver, with a keyboard thread that sleeps."""

import codecs
import os
import select
from typing import Any

from textual._xterm_parser import XTermParser
from textual.drivers.linux_driver import LinuxDriver

_BEAT_MS, _BEATS = 50, 20


class QuietDriver(LinuxDriver):
    """Textual's own thread wakes ten times a second for ever, which is a seventh of what an idle
    console may cost. The parser needs a beat only just after a key, to tell Escape from the start
    of a sequence."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._bell, self._rope = os.pipe()

    def disable_input(self) -> None:
        if self._key_thread and self._key_thread.is_alive():
            os.write(self._rope, b"!")
        super().disable_input()

    def run_input_thread(self) -> None:
        parser, beats = XTermParser(self._debug), 0
        decoder = codecs.getincrementaldecoder("utf-8")(errors="ignore")
        poll = select.poll()
        for descriptor in self.fileno, self._bell:
            poll.register(descriptor, select.POLLIN)
        while self._bell not in (ready := dict(poll.poll(_BEAT_MS if beats else None))):
            beats = _BEATS if ready else beats - 1
            data = os.read(self.fileno, 4096) if ready else b""
            if ready and not data:  # The terminal is gone.
                return
            text = decoder.decode(data)
            for message in (*(parser.feed(text) if text else ()), *parser.tick()):
                self.process_message(message)
        os.read(self._bell, 16)
