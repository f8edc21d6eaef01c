"""What a verdict consists of."""

from typing import NamedTuple

from neutop.node.evidence.causes import Cause
from neutop.node.model.remedy import NO_REMEDY, Remedy

FINE = "fine", "disabled", "in-progress", "deleted", "stopped", "moved"
"""The causes that are not faults."""


class Verdict(NamedTuple):
    cause: str
    text: str
    remedy: Remedy = NO_REMEDY
    missing: str = ""
    """The evidence that would decide it."""
    evidence: tuple[str, ...] = ()
    """The log lines, rows or frames that it rests on."""
    is_present: bool = False
    """It is about a fault that began after the boot, and that has not ended."""


def because(cause: Cause, text: str, *evidence: str) -> Verdict:
    return Verdict(cause.code, text, cause.remedy, "", (*evidence, *cause.evidence))
