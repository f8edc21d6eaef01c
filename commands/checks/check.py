"""How a check is declared, and how it says anything other than "pass"."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from neutop.node.clients.oslo import Config

if TYPE_CHECKING:
    from neutop.commands.checks.host import Host

Function = Callable[["Host"], str]
Condition = Callable[[Config], bool]


class Fail(Exception):
    """The host cannot do it. ``fix`` replaces the declared one where the cause is known better."""

    def __init__(self, observed: str, fix: str = "") -> None:
        super().__init__(observed)
        self.fix = fix


class Skip(Exception):
    """The question does not arise here, or the user has forbidden asking it."""


@dataclass(frozen=True, kw_only=True)
class Check:
    name: str
    about: str
    why: str
    fix: str
    function: Function
    """Returns what it observed if the host passes. Any exception but Fail and Skip is an error."""
    when: Condition
    """Whether a config selects it."""
    probes: bool
    """It makes scratch bridges, namespaces or the like."""
    upstream: bool
    """neutron-sanity-check has a check of this name."""
    timeout: float


def always(config: Config) -> bool:
    return True


def on_request(config: Config) -> bool:
    return False


def check(
    *,
    why: str,
    fix: str,
    when: Condition = always,
    probes: bool = False,
    upstream: bool = False,
    timeout: float = 30,
) -> Callable[[Function], Check]:
    """The function's name is the check's, and its docstring says what a pass means."""

    def declare(function: Function) -> Check:
        return Check(
            name=function.__name__,
            about=" ".join((inspect.getdoc(function) or "").split()),
            why=why,
            fix=fix,
            function=function,
            when=when,
            probes=probes,
            upstream=upstream,
            timeout=timeout,
        )

    return declare
