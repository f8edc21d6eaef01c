"""neutop's state directory, and the locks in it."""

import fcntl
import os
import struct
from pathlib import Path

from neutop.node.common import symlinks
from neutop.node.common.errors import Unavailable

_FLOCK = struct.Struct("hhqqi4x")


def directory() -> Path:
    if chosen := os.environ.get("NEUTOP_STATE_DIR"):
        return Path(chosen)
    if os.geteuid() == 0:  # Not under $HOME, which sudo -E leaves as the user's.
        return Path("/var/lib/neutop")
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "neutop"


def subdirectory(name: str, *, create: bool) -> Path:
    """Refuses one that another user could write: a journal says what root will do."""
    path = directory() / name
    remedy = "Fix its owner and mode, or set NEUTOP_STATE_DIR to a private directory."
    try:
        symlinks.resolve(path)
    except OSError as error:
        raise Unavailable(str(error.strerror), remedy, denied=True) from None
    for each in directory(), path:
        if create:
            each.mkdir(0o700, parents=True, exist_ok=True)
        if os.path.lexists(each):
            status = each.stat()
            if {status.st_uid, each.lstat().st_uid} != {os.geteuid()} or status.st_mode & 0o022:
                raise Unavailable(f"another user can write to {each}", remedy, denied=True)
    return path


def open_private(path: Path, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW, 0o600)


def lock(descriptor: int) -> bool:
    """Takes a lock that ends with the descriptor, so ``kill -9`` leaves none behind."""
    try:
        fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, _FLOCK.pack(fcntl.F_WRLCK, 0, 0, 0, 0))
    except (BlockingIOError, PermissionError):
        return False
    return True


def is_locked(descriptor: int) -> bool:
    """Does not take the lock, so that it never blocks a job."""
    answer = fcntl.fcntl(descriptor, fcntl.F_OFD_GETLK, _FLOCK.pack(fcntl.F_WRLCK, 0, 0, 0, 0))
    return bool(_FLOCK.unpack(answer)[0] != fcntl.F_UNLCK)
