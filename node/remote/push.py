"""Copies the bundle to a node, into a directory that only root can use."""

import hashlib
import os
import subprocess
from typing import NamedTuple

from neutop.node.common.errors import BadInput, cannot_open
from neutop.node.remote import ssh
from neutop.node.remote.hosts import Host, NodeFailed

CACHE = "/var/cache/neutop-push"
_LONGEST_COPY = 600
_PRIVATE = f'[ ! -L {CACHE} ] && [ "$(stat -c %u:%a {CACHE} 2>/dev/null)" = 0:700 ]'


class Bundle(NamedTuple):
    path: str
    digest: str

    def _matches(self, file: str) -> str:
        return f'[ "$(sha256sum 2>/dev/null <{file})" = "{self.digest}  -" ]'

    @property
    def start_script(self) -> str:
        """The digest is checked before each start."""
        file = f"{CACHE}/{self.digest}"
        check = f"{_PRIVATE} && [ -f {file} ] && {self._matches(file)}"
        return ssh.as_root(f"{check} || exit 127; exec {file} {ssh.SERVE}")

    @property
    def copy_script(self) -> str:
        steps = (
            "set -e; umask 077",
            f"mkdir -p {CACHE}",
            f"{_PRIVATE} || {{ echo '{CACHE} is not private to root' >&2; exit 1; }}",
            f"part=$(mktemp {CACHE}/part.XXXXXX)",
            "trap 'rm -f $part' EXIT",
            "cat >$part",
            f"{self._matches('$part')} || {{ echo 'the copy has another digest' >&2; exit 1; }}",
            "chmod 700 $part",
            f"mv -f $part {CACHE}/{self.digest}",
        )
        return ssh.as_root("; ".join(steps))


def find() -> Bundle:
    if not (path := os.environ.get("NEUTOP_BUNDLE")):
        raise BadInput(
            "--push copies the one-file bundle, and this neutop does not run from one",
            "build it with `./dev bundle`, then run dist/neutop or set NEUTOP_BUNDLE to its path",
        )
    digest = hashlib.sha256()
    try:
        with open(path, "rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
    except OSError as error:
        raise cannot_open(f"NEUTOP_BUNDLE={path}", error) from None
    return Bundle(path, digest.hexdigest())


def copy(bundle: Bundle, host: Host, timeout: float, *, may_ask: bool) -> None:
    with open(bundle.path, "rb") as file:
        copying = ssh.Ssh(host, bundle.copy_script, timeout, may_ask=may_ask, stdin=file)
    try:
        if copying.process.wait(_LONGEST_COPY):
            why = copying.failure()
            state = why.state if why.state in ("unreachable", "denied") else "failed"
            raise NodeFailed(state, f"cannot copy the bundle: {why.reason}")
    except subprocess.TimeoutExpired:
        raise NodeFailed("frozen", f"the bundle was not copied in {_LONGEST_COPY} s") from None
    finally:
        copying.close()
