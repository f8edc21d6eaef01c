"""Reads and follows the kernel's log, without removing anything from it."""

import os
import re
import time
from collections.abc import Iterator

PATH = "/dev/kmsg"
_RECORD = re.compile(r"(\d+),\d+,(\d+),[^;]*;(.*)")


class KernelLog:
    def __init__(self) -> None:
        """Raises OSError."""
        self._descriptor = os.open(PATH, os.O_RDONLY | os.O_NONBLOCK)

    def close(self) -> None:
        os.close(self._descriptor)

    def messages(self) -> Iterator[tuple[float, str]]:
        """The time and the text of each new one."""
        booted = time.time() - time.monotonic()
        while True:
            try:
                data = os.read(self._descriptor, 16384)
            except BrokenPipeError:  # The kernel has overwritten some. It continues after them.
                continue
            except BlockingIOError:
                return
            if not data:
                return
            # Programs can write here too. The kernel's own lines have facility 0.
            if (found := _RECORD.match(data.decode(errors="replace"))) and int(found[1]) < 8:
                yield round(booted + int(found[2]) / 1e6, 1), found[3]
