"""Runs a program of a daemon's container: with that container's files, and as the daemon's user."""

import os
import sys

from neutop.node.clients.processes import Process

_USUAL_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_CAP_SYS_ADMIN = 1 << 21
_NOBODY = "65534", "65534", ""
# Popen cannot change the root directory, and a function after its fork is not safe with threads.
_ENTER = """
import ctypes, os, sys
ctypes.CDLL(None).prctl(38, 1, 0, 0, 0)  # PR_SET_NO_NEW_PRIVS
root, uid, gid, groups, *command = sys.argv[1:]
os.chroot(root)
os.chdir("/")
os.setgroups([int(each) for each in groups.split()])
os.setgid(int(gid))
os.setuid(int(uid))
os.execv(command[0], command)
"""


def command_for(process: Process, program: str) -> list[str] | None:
    """None if the container does not have it. rootwrap also looks in the usual directories."""
    directories = f"{process.environment.get('PATH', '')}:{_USUAL_PATH}".split(":")
    paths = (f"{each}/{program}" for each in directories if each.startswith("/"))
    found = next((path for path in paths if os.access(process.path(path), os.X_OK)), None)
    ids = [process.status(name).split()[1:2] for name in ("Uid", "Gid")]
    if found is None or not all(ids):
        return None
    user = ids[0][0], ids[1][0], process.status("Groups")
    if user[0] == "0" and not int(process.status("CapEff") or "0", 16) & _CAP_SYS_ADMIN:
        user = _NOBODY  # Our root could do more than the container's root can.
    return [sys.executable, "-I", "-S", "-c", _ENTER, process.root, *user, found]
