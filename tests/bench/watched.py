"""A program on a pseudo-terminal: when text reaches the screen, and what the process costs."""

import contextlib
import fcntl
import os
import pty
import re
import struct
import subprocess
import termios
import threading
import time
from pathlib import Path

_ESCAPE = re.compile(rb"\x1b\[[0-9;?<>$]*[a-zA-Z]")


def cpu_seconds(pid):
    """Of all its threads, past and present, to the nanosecond."""
    return time.clock_gettime(~pid << 3 | 2)


class Watched:
    def __init__(self, *command, size=(100, 30)):
        self._master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", size[1], size[0], 0, 0))
        self._arrived, self._chunks = threading.Condition(), []
        self._since, self._ended = time.perf_counter(), False
        environment = os.environ | {"TERM": "xterm-256color", "LANG": "C.UTF-8"}
        self.process = subprocess.Popen(
            list(map(str, command)), stdin=slave, stdout=slave, stderr=slave, env=environment
        )
        os.close(slave)
        threading.Thread(target=self._read, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._master)

    def _read(self):
        with contextlib.suppress(OSError):
            while data := os.read(self._master, 1 << 16):
                with self._arrived:
                    self._chunks.append((time.perf_counter(), data))
                    del self._chunks[:-2000]
                    self._arrived.notify()
        with self._arrived:
            self._ended = True
            self._arrived.notify()

    def mark(self):
        """What is drawn from now on is new."""
        with self._arrived:
            self._since, self._chunks = time.perf_counter(), []

    def press(self, key):
        self.mark()
        os.write(self._master, key.encode())

    def sees(self, pattern, timeout=60):
        """The seconds from the last mark or key until it was drawn."""

        def when():
            text = b""
            for moment, data in self._chunks:
                text = text[-400:] + data
                if re.search(pattern.encode(), _ESCAPE.sub(b"", text)):
                    return moment
            return None

        with self._arrived:
            self._arrived.wait_for(lambda: when() or self._ended, timeout)
            moment = when()
            drawn = _ESCAPE.sub(b"", b"".join(data for _, data in self._chunks))
        assert moment, f"{pattern} never showed: {drawn[-3000:].decode(errors='replace')}"
        return moment - self._since

    def usage(self):
        """Megabytes resident, threads and descriptors."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        resident, threads = (
            int(re.search(rf"{k}:\s+(\d+)", status)[1]) for k in ("VmRSS", "Threads")
        )
        return resident * 1024 / 1e6, threads, len(os.listdir(f"/proc/{self.process.pid}/fd"))
