"""Tells a symbolic link that may be followed from one that another user planted."""

import errno
import os
import re
import stat

_MOST_LINKS = 40
_MAGIC = re.compile(r"/proc/\d+/(root|cwd|fd/\d+)")
"""The kernel makes these, and what they read as is not where they lead."""


def resolve(path: str | os.PathLike[str]) -> str:
    """The path without its links. Raises PermissionError at one that leads to something which its
    maker does not own, unless that is root or our user: following it would lend our privileges."""
    sudoer = os.environ.get("SUDO_UID", "")
    trusted = 0, os.geteuid(), int(sudoer) if sudoer.isdecimal() else 0
    whole = os.fspath(path) if os.path.isabs(path) else os.path.join(os.getcwd(), path)
    ahead, here, links = whole.split("/")[::-1], "/", 0
    while ahead:
        if links > _MOST_LINKS:
            raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), whole)
        step = os.path.normpath(os.path.join(here, ahead.pop()))
        try:
            status = os.lstat(step)
            target = os.readlink(step) if _is_ordinary_link(step, status) else None
        except OSError:
            return os.path.join(step, *ahead[::-1])
        if target is None:
            here = step
            continue
        if status.st_uid not in (*trusted, _owner(step)):
            raise PermissionError(errno.EACCES, f"another user made the link {step}", whole)
        here, links = "/" if target.startswith("/") else here, links + 1
        ahead += target.split("/")[::-1]
    return os.path.join(here, *ahead[::-1])


def opener(path: str, flags: int, mode: int = 0o666) -> int:
    """``os.open``, but through no planted link, even one that is put in the file's place now."""
    real = resolve(path)
    return os.open(real, flags if _MAGIC.fullmatch(real) else flags | os.O_NOFOLLOW, mode)


def _is_ordinary_link(path: str, status: os.stat_result) -> bool:
    return stat.S_ISLNK(status.st_mode) and not _MAGIC.fullmatch(path)


def _owner(path: str) -> int | None:
    try:
        return os.stat(path).st_uid
    except OSError:
        return None
