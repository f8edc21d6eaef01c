"""Reads a Python process's stacks with py-spy. It never pauses the process, and never reads local
variables, which hold tokens and passwords."""

import json
import logging
import os
import shutil
import subprocess
import sysconfig
from typing import Any, NamedTuple

from neutop.node.clients.processes import scheduling
from neutop.node.clients.processes.process import read
from neutop.node.common import debug_log
from neutop.node.common.errors import Unavailable

log = logging.getLogger(__name__)
_TIMEOUT, _TRIES = 5, 5


class Frame(NamedTuple):
    function: str
    file: str
    line: int


class Stack(NamedTuple):
    thread: int
    frames: tuple[Frame, ...]
    """The innermost first."""
    ran: tuple[int, float] | None = None
    """Its kernel thread, if that is known, and the CPU time of that so far."""


def program() -> str:
    """It is installed with neutop, in a directory that sudo's PATH may not have."""
    found = shutil.which("py-spy", path=sysconfig.get_path("scripts")) or shutil.which("py-spy")
    if found is None:
        raise Unavailable("py-spy is not installed", "Install neutop again, with its dependencies.")
    return found


def is_python(pid: int) -> bool:
    """Under uWSGI and Apache the interpreter is a library."""
    with debug_log.ignored(OSError):
        if "python" in os.path.basename(os.readlink(f"/proc/{pid}/exe")):
            return True
    return "/libpython" in read(f"/proc/{pid}/maps")


def dump(pid: int) -> list[Stack]:
    """Raises Unavailable. A stack can change while it is read, so a failure is tried again."""
    command = [program(), "dump", "--nonblocking", "--json", "--pid", str(pid)]
    for _ in range(_TRIES):
        try:
            with debug_log.timed(log, "%s", " ".join(command)):
                done = subprocess.run(
                    command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT
                )
        except subprocess.TimeoutExpired:
            raise Unavailable(f"py-spy did not finish in {_TIMEOUT} s") from None
        if done.returncode == 0:
            listed, times = (
                json.loads(done.stdout.decode(errors="replace")),
                scheduling.cpu_times(pid),
            )
            return [_stack(each, times) for each in listed]
        reason = done.stderr.decode(errors="replace")
        if "permission denied" in reason.lower() or "not permitted" in reason:
            raise _refusal()
    raise Unavailable(reason.strip().partition("\n")[0].removeprefix("Error: ")[:200])


def is_unchanged(pid: int, ran: tuple[int, float]) -> bool:
    """The thread has not run since ``ran`` was read, so its stack is the same."""
    thread = scheduling.thread_of(pid, ran[0])
    return thread is not None and thread.ran == ran[1] != 0


def _stack(thread: dict[str, Any], times: dict[int, tuple[int, float]]) -> Stack:
    frames = (Frame(each["name"], each["filename"], each["line"]) for each in thread["frames"])
    # Before Python 3.11, py-spy would have to pause the process to learn the kernel's thread.
    ran = next(iter(times.values())) if len(times) == 1 else times.get(thread["os_thread_id"])
    return Stack(thread["thread_id"] % 2**63, tuple(frames), ran)


def _refusal() -> Unavailable:
    remedy = "Give neutop CAP_SYS_PTRACE, and look for a denial by SELinux or AppArmor."
    if os.geteuid():
        remedy = "Run neutop with sudo."
    elif read("/proc/sys/kernel/yama/ptrace_scope").strip() == "3":
        remedy = "kernel.yama.ptrace_scope is 3, which only a reboot lowers. Use --no-stacks."
    return Unavailable("the kernel does not let neutop read the stacks", remedy, denied=True)
