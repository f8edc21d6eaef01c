"""Types for options that take a number."""

import contextlib
import math
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from typing import TypeVar

N = TypeVar("N", int, float)


def number(
    kind: Callable[[str], N], allowed: Callable[[N], bool], expected: str
) -> Callable[[str], N]:
    def parse(text: str) -> N:
        with contextlib.suppress(ValueError):
            if allowed(value := kind(text)):
                return value
        raise ArgumentTypeError(f"{text!r} is not {expected}")

    return parse


seconds = number(float, lambda n: 0 < n <= 86400, "a number of seconds above 0, up to 86400")
delay = number(float, lambda n: 0 <= n < math.inf, "a number of seconds, 0 or more")
count = number(int, lambda n: n > 0, "an integer above 0")


def add_timeout(parser: ArgumentParser, default: int) -> None:
    help = f"wait this long for a source ({default})"
    parser.add_argument("--timeout", type=delay, default=default, metavar="S", help=help)
