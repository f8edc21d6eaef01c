"""A run's directory. After a kill, the next run uses it to find what was left."""

import contextlib
import fcntl
import os
import shutil
import signal
from collections.abc import Iterator
from pathlib import Path

from neutop.commands.checks import sriov
from neutop.commands.jobs import state
from neutop.node.common import debug_log

VARIABLE = "NEUTOP_SCRATCH"
"""Set to the directory in the environment of each daemon that a probe starts."""


@contextlib.contextmanager
def created(owner: str) -> Iterator[Path]:
    """The directory stays locked until it is removed, which shows that its run is alive."""
    parent = state.subdirectory("scratch", create=True)
    with contextlib.ExitStack() as stack:
        with _locked(parent, fcntl.LOCK_EX):  # Or another run could remove it before it is locked.
            (parent / owner).mkdir(0o700)
            stack.enter_context(_locked(parent / owner, fcntl.LOCK_EX))
        stack.callback(_clear, parent / owner)
        yield parent / owner


@contextlib.contextmanager
def _locked(directory: Path, how: int) -> Iterator[None]:
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)


def remove_leftovers() -> list[str]:
    parent, removed = state.subdirectory("scratch", create=False), []
    if parent.is_dir():
        with _locked(parent, fcntl.LOCK_EX):
            for path in sorted(parent.iterdir()):
                with (
                    debug_log.ignored(BlockingIOError, FileNotFoundError, NotADirectoryError),
                    _locked(path, fcntl.LOCK_EX | fcntl.LOCK_NB),
                ):
                    _kill_daemons(path)
                    _clear(path)
                    removed.append(f"the programs and files of run {path.name}")
    return removed


def _kill_daemons(path: Path) -> None:
    mark = f"{VARIABLE}={path}".encode()
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if mark in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0"):
                os.kill(int(pid), signal.SIGKILL)


def _clear(path: Path) -> None:
    sriov.restore_rates(path)
    shutil.rmtree(path)
