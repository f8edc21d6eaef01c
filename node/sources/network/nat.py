"""The NAT rules of the calling thread's namespace, from ``iptables-save``."""

import os
import re
import shutil
import subprocess

from neutop.node.clients.netlink import sysctls
from neutop.node.common.errors import Unavailable
from neutop.node.model.routing import NatRule

_TIMEOUT = 5
_RULE = re.compile(r"^-A (\S+) (.*?)-j (\S+)(.*)", re.M)
_ADDRESS = r"(\d+\.\d+\.\d+\.\d+)"


def read() -> tuple[NatRule, ...]:
    """The agent may be in a container whose iptables has the other backend, so the kernel is asked
    which one has the table. The legacy program would make a table that is not there."""
    wanted = "iptables-legacy-save" if sysctls.has_legacy_nat() else "iptables-nft-save"
    text, is_sure = _saved(wanted)
    if "neutron" not in text and wanted == "iptables-legacy-save":
        text, is_sure = _saved("iptables-nft-save")  # Somebody's listing made an empty table.
    if not is_sure and "neutron" not in text:
        raise Unavailable(f"{wanted} is not installed")
    return parse(text)


def _saved(name: str) -> tuple[str, bool]:
    """The output, and whether it is from that very program."""
    path = f"{os.environ.get('PATH', '')}:/usr/sbin:/sbin"
    exact = shutil.which(name, path=path)
    if not (program := exact or shutil.which("iptables-save", path=path)):
        raise Unavailable("iptables-save is not installed")
    try:
        done = subprocess.run(
            [program, "-t", "nat"] if exact else [program],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unavailable(f"cannot run {program}: {error}") from None
    if done.returncode or b"is incompatible" in done.stdout + done.stderr:
        said = (done.stderr or done.stdout).decode(errors="replace").strip()
        raise Unavailable(f"{os.path.basename(program)} failed: {said[:200]}")
    return done.stdout.decode(errors="replace"), exact is not None


def parse(text: str) -> tuple[NatRule, ...]:
    """Only the rules that a packet from outside or to outside can reach."""
    table = text.partition("*nat\n")[2].partition("\nCOMMIT")[0]
    rules, reached = _RULE.findall(table), {"PREROUTING", "POSTROUTING"}
    while more := {target for chain, _, target, _ in rules if chain in reached} - reached:
        reached |= more
    found = []
    for chain, match, target, options in rules:
        to = re.search(rf"--to-(?:destination|source) {_ADDRESS}", options)
        named = re.search(rf"(?<!! )-{'d' if target == 'DNAT' else 's'} {_ADDRESS}/32", match)
        if chain in reached and to and (target == "SNAT" or (target == "DNAT" and named)):
            own = named[1] if named else ""
            outside, inside = (own, to[1]) if target == "DNAT" else (to[1], own)
            line = f"-A {chain} {match}-j {target}{options}"
            found.append(NatRule(target, outside, inside, "--dport" in match, line))
    return tuple(found)
