"""Daemons that run on other nodes. `why` with several hosts adds their facts to those of the VM's
node, under names such as "neutron-server on ctl-1"."""

from collections.abc import Collection

from neutop.node.engine.state import Node
from neutop.node.model.host import DaemonLoad

_ON = " on "


def name_on(daemon: str, host: str) -> str:
    """An empty daemon is the host itself."""
    return f"{daemon}{_ON}{host}" if daemon else f"host {host}"


def program(name: str) -> str:
    return name.partition(_ON)[0]


def _elsewhere(node: Node, daemons: Collection[str]) -> list[str]:
    return sorted(it for it in node.all(DaemonLoad) if _ON in it and program(it) in daemons)


def everywhere(node: Node, daemons: Collection[str]) -> tuple[str, ...]:
    return (*daemons, *_elsewhere(node, daemons))


def hosts_of(node: Node, daemons: Collection[str]) -> tuple[str, ...]:
    """The subjects that the conditions of the other nodes have, where these daemons run."""
    hosts = {name.partition(_ON)[2] for name in _elsewhere(node, daemons)}
    return tuple(name_on("", host) for host in sorted(hosts))
