"""How a check is declared. Plugins import from here, so every name must stay."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from neutop.commands.checks.outcomes import Fail as Fail
from neutop.commands.checks.outcomes import Skip as Skip
from neutop.node.clients.oslo import Config

if TYPE_CHECKING:
    from neutop.commands.checks.host import CheckedHost

Function = Callable[["CheckedHost"], str]
Condition = Callable[[Config], bool]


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
    """It makes scratch bridges, namespaces or files."""
    upstream: bool
    """neutron-sanity-check has a check of this name."""
    timeout: float
    makes: tuple[str, ...] = ()
    """What a built-in probe makes, as the user is told before it runs."""
    agents: tuple[str, ...] = ()
    """If not empty, only a node with one of these agents needs it."""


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
    declared = partial(
        Check, why=why, fix=fix, when=when, probes=probes, upstream=upstream, timeout=timeout
    )

    def declare(function: Function) -> Check:
        about = " ".join((inspect.getdoc(function) or "").split())
        return declared(name=function.__name__, about=about, function=function)

    return declare
