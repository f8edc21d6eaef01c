"""Turns forwarding on again in the namespaces of a router."""

import os
from functools import partial
from typing import Any

from neutop.commands.jobs.plan import Plan
from neutop.commands.jobs.runner import Failed
from neutop.commands.restore import edits
from neutop.commands.restore.edits import Edit, Gone, Store
from neutop.node.clients.netlink import namespaces, sysctls
from neutop.node.common.errors import BadInput, Unavailable, nearest
from neutop.node.common.options import Options
from neutop.node.model.routing import ROUTING_PREFIXES
from neutop.node.sources.network.namespaces import routing

_SHORTEST_PREFIX = 4


def _identity(namespace: str) -> str:
    """It changes when the namespace is made again. The kernel reuses an inode's number."""
    status = os.stat(f"{namespaces.DIRECTORY}/{namespace}")
    return f"{status.st_ino} {status.st_ctime_ns}"


class Sysctls(Store):
    """A place is a namespace, its identity, and a sysctl."""

    operation = "restore-forwarding"

    def read(self, place: Any) -> str:
        namespace, identity, name = place
        try:
            if _identity(namespace) != identity:
                raise Gone(f"{namespace} was made again")
            with namespaces.entered(namespace):
                value = sysctls.read(name)
        except FileNotFoundError:
            raise Gone(f"{namespace} no longer exists") from None
        except OSError as error:
            raise _unreadable(namespace, error) from None
        if value is None:
            raise Gone("its device no longer exists")
        return value

    def write(self, edit: Edit) -> None:
        try:
            with namespaces.entered(edit.place[0]):
                sysctls.write(edit.place[2], edit.new)
        except OSError as error:
            raise Failed(f"cannot set {edit.label}: {error.strerror}") from None


def _unreadable(namespace: str, error: OSError) -> Unavailable:
    denied = isinstance(error, PermissionError)
    remedy = "Run neutop with sudo." if denied else ""
    return Unavailable(f"cannot read {namespace}: {error.strerror}", remedy, denied=denied)


def _ids_called(options: Options, name: str) -> set[str]:
    from neutop.node.clients.neutron.client import Neutron

    return {each["id"] for each in Neutron(options).list("routers", ["id"], name=name)}


def _namespaces(options: Options, word: str) -> list[str]:
    here = {n: n.partition("-")[2] for n in namespaces.mounted() if n.startswith(ROUTING_PREFIXES)}
    if word in here:
        return [word]
    ids = {id for id in here.values() if len(word) >= _SHORTEST_PREFIX and id.startswith(word)}
    hint = nearest(word, here)
    try:
        ids = ids or (_ids_called(options, word) & set(here.values()) if word else set())
    except Unavailable:
        hint += "; a router's name needs the API"
    if len(ids) > 1:
        raise BadInput(f"{word} means several routers: {', '.join(sorted(ids))}; give one id")
    if not ids:
        raise BadInput(f"no router {word} has a namespace here{hint}; see `neutop show routers`")
    return sorted(name for name, id in here.items() if id in ids)


def plan(options: Options, word: str) -> Plan:
    found, summary = [], []
    for namespace in _namespaces(options, word):
        try:
            off, identity = routing(namespace).off, _identity(namespace)
        except OSError as error:
            raise _unreadable(namespace, error) from None
        found += [
            Edit(f"{name} in {namespace}", [namespace, identity, name], "0", "1") for name in off
        ]
        summary.append(f"{namespace}: {'forwarding is off' if off else 'no change is needed'}")
    return edits.make_plan(Sysctls(options), f"Restore forwarding in {word}", found, summary)


plan_resume, plan_undo = partial(edits.plan_resume, Sysctls), partial(edits.plan_undo, Sysctls)
