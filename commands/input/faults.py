"""Collects all faults of an input, so that the user can fix them in one edit."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from neutop.node.common.errors import BadInput

_MOST = 50


def refuse(faults: Sequence[str]) -> None:
    """Raises BadInput, if there are any."""
    if len(faults) > _MOST:
        raise BadInput(*faults[:_MOST], f"and {len(faults) - _MOST:,} more faults")
    if faults:
        raise BadInput(*faults)


class Faults:
    def __init__(self) -> None:
        self._found: list[str] = []
        self.notes: list[str] = []
        """What was ignored, for the plan to say."""

    def add(self, text: str, where: str = "") -> None:
        self._found.append(f"{where}: {text[:400]}" if where else text[:400])

    @contextmanager
    def catching(self, where: str = "") -> Iterator[None]:
        try:
            yield
        except ValueError as fault:
            self.add(str(fault), where)

    def check(self) -> None:
        refuse(sorted(dict.fromkeys(self._found), key=_line))


def _line(fault: str) -> int:
    found = re.search(r", line (\d{1,9}): ", fault)
    return int(found[1]) if found else 0
