"""What a sanity check found."""

from typing import Literal

from neutop.node.model import fact, keyed_by

Verdict = Literal["fail", "error", "pass", "skip", "running", "waiting", "not run"]
FINAL = "pass", "fail", "skip", "error"


@fact("checks.CheckResult")
class CheckResult:
    name: str
    result: Verdict
    reason: str
    """What was observed."""
    about: str
    why: str
    fix: str
    probes: bool = False
    seconds: float | None = None
    ended: float | None = None
    key = keyed_by("name")

    @property
    def is_final(self) -> bool:
        return self.result in FINAL

    @property
    def is_problem(self) -> bool:
        return self.result in ("fail", "error")
