"""A run's directory, which also leads the next run to whatever a killed one left running."""

import contextlib
import fcntl
import os
import shutil
import signal
from collections.abc import Iterator
from pathlib import Path

from neutop.commands.checks import sriov
from neutop.commands.jobs import state

VARIABLE = "NEUTOP_SCRATCH"
"""Set to the directory in the environment of each daemon that a probe starts."""


class Workspace:
    def __init__(self, owner: str) -> None:
        parent = state.subdirectory("scratch", create=True)
        self.path = parent / owner
        # A sweep must not come between making the directory and locking it.
        with _locked(parent, fcntl.LOCK_EX):
            self.path.mkdir(0o700)
            self._descriptor = os.open(self.path, os.O_RDONLY)
            fcntl.flock(self._descriptor, fcntl.LOCK_EX)

    def remove(self) -> None:
        try:
            _clear(self.path)
        finally:
            os.close(self._descriptor)


@contextlib.contextmanager
def _locked(directory: Path, how: int) -> Iterator[None]:
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)


def sweep() -> list[str]:
    parent, swept = state.subdirectory("scratch", create=False), []
    if parent.is_dir():
        with _locked(parent, fcntl.LOCK_EX):
            for path in sorted(parent.iterdir()):
                with (
                    contextlib.suppress(BlockingIOError, FileNotFoundError, NotADirectoryError),
                    _locked(path, fcntl.LOCK_EX | fcntl.LOCK_NB),
                ):
                    _end_daemons(path)
                    _clear(path)
                    swept.append(f"the programs and files of run {path.name}")
    return swept


def _end_daemons(path: Path) -> None:
    mark = f"{VARIABLE}={path}".encode()
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if mark in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0"):
                os.kill(int(pid), signal.SIGKILL)


def _clear(path: Path) -> None:
    sriov.restore_noted(path)
    shutil.rmtree(path)
