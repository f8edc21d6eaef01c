"""Sanity checks and their latest results."""

from collections import Counter
from collections.abc import Iterable
from typing import Annotated, NamedTuple

from neutop.node.common import units
from neutop.node.engine.rows import Column, one_per_fact
from neutop.node.model.checks import FINAL, CheckResult
from neutop.node.views.view import Tone, View

_TONES: dict[str, Tone] = {"fail": "bad", "error": "warn"}
_RANKS = {"fail": 0, "error": 1, "skip": 3}


class CheckRow(NamedTuple):
    name: Annotated[str, Column("Check", "Its name, for `neutop check NAME`")]
    result: Annotated[str, Column("Result", "pass, fail, skip, or error if it could not run")]
    reason: Annotated[str, Column("Observed", "What it found")]
    seconds: Annotated[float | None, Column("", "How long it ran", units.duration)]
    ended: Annotated[float | None, Column("At", "When it last ran", moment=True, drop=2)]
    about: Annotated[str, Column("", "What a pass means")]
    why: Annotated[str, Column("", "Why it matters")]
    fix: Annotated[str | None, Column("", "What to do about a fail or an error")]
    probes: Annotated[bool, Column("", "It makes temporary things, so --read-only skips it")]


def row_of(fact: CheckResult) -> CheckRow:
    row = CheckRow(*(getattr(fact, name) for name in CheckRow._fields))
    return row if fact.is_problem else row._replace(fix=None)


def tally(results: Iterable[CheckResult]) -> str:
    counts = Counter[str](each.result for each in results)
    return ", ".join(f"{counts[result]} {result}" for result in FINAL if counts[result])


def _order(row: CheckRow) -> tuple[int, str]:
    unselected = row.result == "not run" and row.reason
    return 4 if unselected else _RANKS.get(row.result, 2), row.name


CHECKS = View(
    name="checks",
    help="Whether this host can do what its config asks, problems first",
    row_type=CheckRow,
    **one_per_fact(CheckResult, lambda node, result: row_of(result)),
    order=_order,
    tone=lambda row: _TONES.get(row.result),
)
