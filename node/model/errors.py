"""The errors that daemons log, in groups, and what is known about them."""

from neutop.node.model import fact, history, keyed_by

PERIOD = 300
"""Errors are counted for each period of this many seconds."""


@fact("errors.KnownFailure")
class KnownFailure:
    """What an entry of the catalogue says. It is stored with the errors, so that a recording
    shows an operator's own entries on any machine."""

    code: str
    severity: str
    cause: str
    remedy: str = ""
    least: int = 1
    lasting: bool = False
    breaks: tuple[str, ...] = ()
    releases: str = ""
    bug: str = ""


@history(6_000, "counts of errors")
@fact("errors.Errors")
class Errors:
    """One daemon's errors in one period that are the same once their ids are removed."""

    origin: str
    group: str
    period: int
    past: bool
    """The readers of the past and of the present can both count a period."""
    first: float
    time: float
    """That of the last one, which the other fields describe."""
    count: int
    text: str
    exception: str = ""
    place: str = ""
    ids: tuple[str, ...] = ()
    """What they name, each as a noun and an id, such as "router 3a70b31c-..."."""
    fatal: bool = False
    """The process ended after it."""
    known: KnownFailure | None = None
    key = keyed_by("origin", "group", "period", "past")
