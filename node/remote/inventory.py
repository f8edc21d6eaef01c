"""The hosts of an Ansible inventory. Ansible itself reads it, so every format and plugin works."""

import json
import os
import re
import subprocess
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from neutop.node.common.errors import BadInput, Unavailable
from neutop.node.common.secrets import mask
from neutop.node.remote.hosts import Host

_TIMEOUT = 120
_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_JUMP = re.compile(r"(?:^|\s)(?:-J\s*|-o\s*['\"]?ProxyJump[= ]['\"]?)([^\s'\"]+)", re.I)


def read(path: str, limit: str | None) -> list[Host]:
    if not os.path.exists(path):
        raise BadInput(f"--inventory {path}: no such file or directory")
    source = f"--inventory={os.path.abspath(path)}"
    with ThreadPoolExecutor(2) as pool:
        # ansible-inventory has no --limit before ansible-core 2.15.
        chosen = pool.submit(_matching, source, limit) if limit is not None else None
        everything = _hosts(_run(path, "ansible-inventory", source, "--list"))
    if not everything:
        raise BadInput(f"{path} has no host; test it with `ansible-inventory -i {path} --list`")
    names = chosen.result() if chosen else everything
    hosts = [_host(name, variables) for name, variables in everything.items() if name in names]
    if not hosts:
        raise BadInput(f"--limit {limit} matches no host in {path}")
    return hosts


def _matching(source: str, limit: str) -> set[str]:
    what = f"--limit {limit}"
    if not limit.strip():  # Ansible would take it to mean every host.
        raise BadInput("--limit is empty; give a host, a group or a pattern")
    lines = _run(what, "ansible", "all", source, f"--limit={limit}", "--list-hosts").splitlines()
    return {line.strip() for line in lines if line.startswith("    ")}


def _run(what: str, *command: str) -> str:
    plain = {**os.environ, "ANSIBLE_NOCOLOR": "1", "ANSIBLE_FORCE_COLOR": "0"}
    plain["ANSIBLE_HOST_PATTERN_MISMATCH"] = "error"  # Or a misspelt node would be left out.
    try:
        done = subprocess.run(command, input=b"", capture_output=True, timeout=_TIMEOUT, env=plain)
    except FileNotFoundError:
        remedy = "Install ansible-core, or name the nodes with --host."
        raise Unavailable(f"--inventory needs the program {command[0]}", remedy) from None
    except subprocess.TimeoutExpired:
        raise Unavailable(f"{command[0]} did not end in {_TIMEOUT} s") from None
    if done.returncode:
        # Only the first line of an error: the others can quote a file that has passwords.
        lines = done.stderr.decode(errors="replace").splitlines()
        error = next((line for line in lines if "ERROR" in line), f"exit status {done.returncode}")
        raise BadInput(f"{what}: {command[0]} says: {mask(error)[:300]}")
    return done.stdout.decode(errors="replace")


def _hosts(text: str) -> dict[str, Mapping[str, Any]]:
    try:
        groups = json.loads(text, object_hook=lambda it: it.get("__ansible_unsafe", it))
        variables = groups.pop("_meta")["hostvars"]
        names = {*variables, *(name for it in groups.values() for name in it.get("hosts", ()))}
    except (ValueError, LookupError, AttributeError):
        raise Unavailable("ansible-inventory did not print an inventory in JSON") from None
    return {name: variables.get(name, {}) for name in sorted(names)}


def _host(name: str, variables: Mapping[str, Any]) -> Host:
    known = {"inventory_hostname": name, **variables}

    def value(*keys: str) -> str:
        found = (variables.get(f"ansible_{key}") for key in keys)
        text = str(next((each for each in found if each is not None), ""))
        # ansible-inventory leaves templates as they are. Any but a plain variable is refused later.
        return _VARIABLE.sub(lambda it: str(known.get(it[1], it[0])), text)

    jump = _JUMP.search(f"{value('ssh_common_args')} {value('ssh_extra_args')}")
    return Host(
        name,
        value("ssh_host", "host") or name,
        value("ssh_user", "user"),
        value("ssh_port", "port"),
        value("ssh_private_key_file", "private_key_file"),
        jump[1] if jump else "",
        value("connection").rpartition(".")[2] == "local",
        value("connection"),
    )
