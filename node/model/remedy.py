"""What to do about a fault: an operation of neutop's, or advice."""

import shlex

from neutop.node.model import fact


@fact("remedy.Remedy")
class Remedy:
    """Both the command line that is shown and the console's repair key are made from this."""

    advice: str = ""
    operation: str = ""
    """As a job's journal names it, such as ``arp-repopulate``; or the query ``why``."""
    target: str = ""
    options: tuple[str, ...] = ()
    """The operation's flags, without their dashes."""

    def __bool__(self) -> bool:
        return bool(self.advice or self.operation)

    def __str__(self) -> str:
        if not self.operation:
            return self.advice
        words = ["neutop", *self.operation.split("-"), *(f"--{flag}" for flag in self.options)]
        return shlex.join([*words, self.target] if self.target else words)


NO_REMEDY = Remedy()


def repopulate_arp(router: str = "", *, prune: bool = False) -> Remedy:
    """With no router, it is for every router on the node."""
    return Remedy("", "arp-repopulate", router, ("prune",) if prune else ())


def bring_up(namespace: str, device: str) -> Remedy:
    if device.startswith(("qg-", "fg-")):  # The kernel deleted its routes when it went down.
        return Remedy(f"Restart neutron-l3-agent, which sets {device} up and adds its routes.")
    return Remedy(f"ip -n {shlex.quote(namespace)} link set {shlex.quote(device)} up")


def recover_subports(trunk: str) -> Remedy:
    return Remedy("", "subports-recover", trunk)
