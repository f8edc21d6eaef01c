"""Chooses the nodes, and the way in which a command runs on them."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from neutop.console.cli.nodes.request import Request
from neutop.console.cli.output import complain
from neutop.node.common.errors import BadInput, nearest
from neutop.node.common.options import Options
from neutop.node.remote import api, hosts, link, push
from neutop.node.remote.hosts import Host
from neutop.node.remote.session import Access

_ON_SEVERAL = {None: "console", "show": "show", "why": "why", "trace": "trace"}
_USE_THE_API_TO_CHANGE = None, "subports", "probe", "jobs"
_OURS = "--host", "--inventory", "--limit", "--remote-command", "--os-cloud", "--debug-log"
_TIMEOUT, _LEAST_TIMEOUT = 15.0, 3.0


def run(
    command: str | None,
    words: Sequence[str],
    shared: argparse.Namespace,
    chosen: argparse.Namespace,
) -> int:
    found = _hosts(shared)
    is_one = len(found) == 1 and (bool(shared.hosts) or shared.limit == found[0].name)
    is_one = is_one and getattr(chosen, "view", None) != "nodes"
    if not is_one and command not in _ON_SEVERAL:
        others = ", ".join(filter(None, _ON_SEVERAL))
        raise BadInput(
            f"{command} works on one node, which you must name with --host",
            f"several nodes can be given to the console, and to {others}",
        )
    may_write = command in _USE_THE_API_TO_CHANGE and not (shared.read_only or shared.dry_run)
    credentials = Options(os_cloud=shared.os_cloud, no_api=shared.no_api)
    timeout = getattr(chosen, "timeout", None)
    is_for_sources = command in ("show", "why", "trace", "doctor") and timeout is not None
    access = Access(
        max(timeout or 0, _LEAST_TIMEOUT) if is_for_sources else _TIMEOUT,
        link.version(),
        api.gateway(credentials, may_write=may_write and is_one),
        shared.remote_command,
        _bundle(shared),
        may_ask=is_one and sys.stdin.isatty() and os.isatty(2),
        tell=complain,
    )
    request = Request(_for_the_node(words), shared, chosen, found, access)
    if is_one:
        from neutop.console.cli.nodes import one

        return one.run(found[0], access, request.words, command)
    status: int = import_module(f"{__package__}.{_ON_SEVERAL[command]}").run(request)
    return status


def _hosts(shared: argparse.Namespace) -> list[Host]:
    if shared.inventory is None:
        if shared.limit is not None:
            raise BadInput("--limit chooses hosts of an inventory; give --inventory FILE too")
        if not shared.hosts:
            raise BadInput("--push and --remote-command need --host or --inventory")
        named = list(dict.fromkeys(map(hosts.named, shared.hosts)))
        if twice := [it.name for it in named if sum(it.name == e.name for e in named) > 1]:
            raise BadInput(f"--host names {twice[0]} with two users; give it once")
        return named
    from neutop.node.remote import inventory

    known = {host.name: host for host in inventory.read(shared.inventory, shared.limit)}
    for name in shared.hosts:
        if name not in known:
            raise BadInput(f"no host {name} is chosen from the inventory{nearest(name, known)}")
    return [known[name] for name in dict.fromkeys(shared.hosts or known)]


def _bundle(shared: argparse.Namespace) -> push.Bundle | None:
    if not shared.push:
        return None
    if shared.remote_command:
        raise BadInput("give --push or --remote-command, not both: each says what to start")
    if shared.read_only or shared.dry_run:
        raise BadInput("--push writes a file on the nodes, which --read-only and --dry-run forbid")
    return push.find()


def _for_the_node(words: Sequence[str]) -> list[str]:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for flag in _OURS:
        parser.add_argument(flag)
    parser.add_argument("--push", action="store_true")
    return parser.parse_known_args(words)[1]
