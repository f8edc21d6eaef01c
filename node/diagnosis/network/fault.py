"""What each check of the network gives."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import NamedTuple

from neutop.node.engine.state import Input, Node
from neutop.node.evidence.causes import Cause
from neutop.node.model.network import NETWORK, SWITCH
from neutop.node.model.remedy import Remedy


class Cut(NamedTuple):
    """Who suffers from a fault: interfaces by name, all ports of networks, and addresses."""

    ports: frozenset[str] = frozenset()
    networks: frozenset[str] = frozenset()
    addresses: frozenset[str] = frozenset()

    @staticmethod
    def of(cuts: Iterable["Cut"]) -> "Cut":
        return Cut(*(frozenset[str]().union(*part) for part in zip(*cuts, strict=True)))


class Fault(NamedTuple):
    code: str
    subject: str
    summary: str
    """It continues the subject, as a sentence."""
    remedy: Remedy
    evidence: tuple[str, ...]
    view: str
    filter: str
    cuts: Cut = Cut()
    reading: tuple[str, str] | None = (NETWORK, SWITCH)
    """The polled reading that it rests on."""
    since: float | None = None
    grace: float | None = None
    harmless: bool = False
    """It is shown as information."""
    also: tuple[str, str] | None = None
    """A second reading, which the first is compared with."""
    member: int | None = None
    """Which part of the subject it is in. Short faults in several parts are not one that lasts."""

    @property
    def cause(self) -> Cause:
        text = f"{self.subject} {self.summary}"
        return Cause(self.code, text, self.remedy, evidence=self.evidence)


Look = Callable[[Node], Iterable[Fault]]


def kept_until(*inputs: Input) -> Callable[[Look], Callable[[Node], list[Fault]]]:
    """The rules run each second. Such a check runs again only when one of its inputs changes."""

    def declare(look: Look) -> Callable[[Node], list[Fault]]:
        def compute(node: Node) -> list[Fault]:
            return list(look(node))

        return wraps(look)(lambda node: node.derived(compute, *inputs))

    return declare
