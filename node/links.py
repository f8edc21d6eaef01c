"""Tells a symbolic link that may be followed from one that another user planted."""

import os
import stat

_MOST_LINKS = 40


def planted(path: str | os.PathLike[str]) -> str | None:
    """The first link on the way to ``path`` that neither we nor root made, and that leads to
    something which its maker does not own. Following it would lend that user our privileges."""
    ahead, here, links = os.path.join(os.getcwd(), path).split("/")[::-1], "/", 0
    while ahead and links < _MOST_LINKS:
        step = os.path.normpath(os.path.join(here, ahead.pop()))
        try:
            status = os.lstat(step)
            # The kernel's links in /proc belong to the process's user, and cannot be read as paths.
            if not stat.S_ISLNK(status.st_mode) or _is_magic(step):
                here = step
                continue
            target = os.readlink(step)
        except OSError:
            return None
        if status.st_uid not in (0, os.geteuid(), _owner(step)):
            return step
        here, links = "/" if target.startswith("/") else here, links + 1
        ahead += target.split("/")[::-1]
    return None


def _is_magic(link: str) -> bool:
    return link.startswith("/proc/") and link.count("/") == 3


def _owner(path: str) -> int | None:
    try:
        return os.stat(path).st_uid
    except OSError:
        return None
