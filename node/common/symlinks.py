"""Resolves symbolic links, and refuses those that another user could use to misdirect root."""

import contextlib
import errno
import os
import re
import stat

_MOST_LINKS = 40
_CONTAINER = re.compile(r"/proc/\d+/root(?=/|$)")
_MAGIC = re.compile(r"/proc/\d+/(root|cwd|fd/\d+)")
"""The kernel makes these, and readlink does not give their real target."""


def resolve(path: str | os.PathLike[str]) -> str:
    """The path without its links. Raises PermissionError at a link whose owner does not own
    its target, unless that owner is root or our user. Such a link would misuse our privileges.
    Below /proc/PID/root, links lead where they do for that process."""
    sudoer = os.environ.get("SUDO_UID", "")
    trusted = 0, os.geteuid(), int(sudoer) if sudoer.isdecimal() else 0
    absolute = os.fspath(path) if os.path.isabs(path) else os.path.join(os.getcwd(), path)
    ahead, here, links = absolute.split("/")[::-1], "/", 0
    while ahead:
        if links > _MOST_LINKS:
            raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), absolute)
        top, name = container_of(here) or "/", ahead.pop()
        step = top if (here, name) == (top, "..") else os.path.normpath(os.path.join(here, name))
        try:
            status = os.lstat(step)
            is_link = stat.S_ISLNK(status.st_mode) and not _MAGIC.fullmatch(step)
            target = os.readlink(step) if is_link else None
        except OSError:
            return os.path.join(step, *ahead[::-1])
        if target is None:
            here = step
            continue
        here = top if target.startswith("/") else here
        if status.st_uid not in (*trusted, _owner(os.path.join(here, target.lstrip("/")))):
            raise PermissionError(errno.EACCES, f"another user made the link {step}", absolute)
        links += 1
        ahead += target.split("/")[::-1]
    return os.path.join(here, *ahead[::-1])


def container_of(path: str) -> str:
    """The /proc/PID/root that the path begins with, or nothing."""
    return found[0] if (found := _CONTAINER.match(path)) else ""


def inside(root: str, path: str) -> str:
    """An absolute path of the container at ``root``, as we can open it. The kernel would follow
    an absolute link, such as /var/run or /etc/localtime, into our own files."""
    plain = root + path
    with contextlib.suppress(OSError):
        real = resolve(plain) if root else plain
        if not (os.path.exists(plain) and os.path.samefile(plain, real)):
            return real
    return plain


def opener(path: str, flags: int, mode: int = 0o666) -> int:
    """``os.open``, but it follows no untrusted link, even one that is created during the call."""
    real = resolve(path)
    return os.open(real, flags if _MAGIC.fullmatch(real) else flags | os.O_NOFOLLOW, mode)


def open_parent(path: str) -> int:
    return opener(os.path.dirname(path) or ".", os.O_PATH | os.O_DIRECTORY)


def _owner(path: str) -> int | None:
    with contextlib.suppress(OSError):
        return os.stat(path).st_uid
    return None
