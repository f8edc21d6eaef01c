"""Runs a fixed script on a node with the system's ssh, and says why it failed."""

import contextlib
import math
import os
import re
import shlex
import subprocess
import tempfile
from typing import IO

from neutop.node.common.errors import Unavailable
from neutop.node.remote.hosts import Host, NodeFailed

SERVE = "serve-stdio"
"""The only argument that neutop gets on the node. All others go through the link."""
INSTALL = "Install the same version there, or add --push or --remote-command."
_SUDO = '[ "$(id -u)" = 0 ] || sudo="sudo -n"'
_BATCH = "-o", "BatchMode=yes"


def start_script(remote_command: str | None) -> str:
    if remote_command:
        return f"{remote_command} {SERVE}"
    # sudo has a PATH of its own, which on RHEL lacks /usr/local/bin.
    found = "$(command -v neutop || echo neutop)"
    return "sh -c " + shlex.quote(f'sudo=; {_SUDO}; exec $sudo "{found}" {SERVE}')


def as_root(script: str) -> str:
    return shlex.join(["sh", "-c", f'sudo=; {_SUDO}; exec $sudo sh -c "$0"', script])


def command(host: Host, script: str, timeout: float, *, may_ask: bool) -> list[str]:
    """No option here changes how the host's key is checked."""
    if fault := host.fault():
        raise NodeFailed("failed", fault, "Fix it in the inventory.")
    if host.is_local:
        return ["sh", "-c", script]
    words = ["ssh", "-T", *(() if may_ask else _BATCH)]
    # A node may be the one that was attacked, so it gets no agent and no forwarded port.
    words += "-a", "-x", "-o", "ClearAllForwardings=yes", "-o", "RemoteCommand=none"
    words += "-o", f"ConnectTimeout={math.ceil(timeout) + 1}"
    key = os.path.expanduser(host.key)
    for flag, value in ("-l", host.user), ("-p", host.port), ("-i", key), ("-J", host.jump):
        words += (flag, value) if value else ()
    return [*words, "--", host.address, script]


class Ssh:
    """With ``may_ask``, ssh can ask on the terminal for a password or about a new host key."""

    def __init__(
        self, host: Host, script: str, timeout: float, *, may_ask: bool, stdin: int | IO[bytes]
    ) -> None:
        words = command(host, script, timeout, may_ask=may_ask)
        if may_ask:  # Ctrl-C is for the command on the node, and must not end ssh.
            words = ["sh", "-c", 'trap "" INT; exec "$@"', "sh", *words]
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._is_local = host.is_local
        # ssh_config can have SendEnv OS_*.
        variables = {name: it for name, it in os.environ.items() if not name.startswith("OS_")}
        try:
            self.process = subprocess.Popen(
                words,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=self._errors,
                env=variables,
                start_new_session=not may_ask,
            )
        except FileNotFoundError:
            self._errors.close()
            raise Unavailable("there is no ssh program", "Install OpenSSH's client.") from None

    def close(self) -> None:
        if not self._is_local:  # There it is neutop itself, which first finishes its job.
            self.process.terminate()  # At a prompt, ssh then turns the echo on again.
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(0.5)
            self.process.kill()
            self.process.wait()
        for file in self.process.stdin, self.process.stdout, self._errors:
            with contextlib.suppress(OSError):
                if file:
                    file.close()

    def failure(self) -> NodeFailed:
        """For when its output has ended."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(2)
        said = b""
        with contextlib.suppress(ValueError, OSError):  # Another thread has closed it.
            size = os.fstat(self._errors.fileno()).st_size
            said = os.pread(self._errors.fileno(), 4000, max(size - 4000, 0))
        return _explain(self.process.returncode, said.decode(errors="replace"))


def _explain(status: int | None, text: str) -> NodeFailed:
    lines = [line.strip().rstrip(".") for line in text.splitlines() if line.strip()]
    last = lines[-1][:300] if lines else f"ssh ended with status {status}"
    if "Host key verification failed" in text:
        what = "has changed" if "HAS CHANGED" in text else "is not known"
        return NodeFailed("denied", f"its host key {what}", "Connect once with ssh, and check it.")
    if status == 255 and re.search("Permission denied|authentication failures", last):
        return NodeFailed("denied", last, "Check the user and the key with ssh.")
    if status is None or status < 0 or status == 255:
        return NodeFailed("unreachable", last if lines else "the connection was lost")
    if f"no command {SERVE}" in text:
        return NodeFailed("other-version", "it is too old for --host", INSTALL)
    if re.search(r"sudo.*not found", last) and "neutop" not in last:
        return NodeFailed("denied", "it has no sudo", "Log in as root, or use --remote-command.")
    if status == 127 or "command not found" in last:
        return NodeFailed("missing", last, INSTALL)
    if re.search(r"^sudo: |not in the sudoers|not allowed to execute", last):
        return NodeFailed("denied", last, "Allow sudo without a password, or log in as root.")
    return NodeFailed("failed", last)
