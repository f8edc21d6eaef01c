"""How a reader declares the log messages that it understands."""

import re
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from neutop.node.common.secrets import mask
from neutop.node.model import Change
from neutop.node.sources.logs.records import Record

SECONDS = r"(\d{1,9}(?:\.\d+)?)"
Action = TypeVar("Action", bound=Callable[..., list[Change]])


class Shape(NamedTuple):
    prefix: str
    pattern: re.Pattern[str]
    method: str
    keywords: dict[str, str]


class MessageReader:
    """Follows one service's log. Its methods are given the record and the pattern's groups."""

    def __init__(self, origin: str) -> None:
        self.origin = origin

    @classmethod
    def shapes(cls) -> list[Shape]:
        return [each for method in vars(cls).values() for each in getattr(method, "shapes", ())]

    def quote(self, record: Record, longest: int = 140) -> str:
        text = mask(record.message[: longest * 2].partition("\n")[0])
        return f"{self.origin}: {text[:longest]}{'...' if len(text) > longest else ''}"


def on(prefix: str, pattern: str = "", **keywords: str) -> Callable[[Action], Action]:
    """For messages that begin with ``prefix`` and continue as ``pattern``. The method is also
    given the ``keywords``."""

    def declare(method: Action) -> Action:
        shape = Shape(prefix, re.compile(pattern, re.S), method.__name__, keywords)
        vars(method).setdefault("shapes", []).append(shape)
        return method

    return declare
