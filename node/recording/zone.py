"""The recorded node's time zone, as a rule that needs no zone database where it is replayed."""

import contextlib
import os
import re
import time

_NAME, _OFFSET = r"(?:[A-Za-z]{3,9}|<[\w+-]{3,9}>)", r"[+-]?\d{1,3}(?::\d\d){0,2}"
_RULE = re.compile(
    rf"{_NAME}{_OFFSET}(?:{_NAME}(?:{_OFFSET})?(?:,[JM]?[\d.]{{1,6}}(?:/{_OFFSET})?){{2}})?",
    re.ASCII,
)


def is_rule(text: str) -> bool:
    """Anything else in TZ would be taken for the name of a file."""
    return _RULE.fullmatch(text) is not None


def current() -> str:
    chosen = os.environ.get("TZ", "/etc/localtime").lstrip(":")
    if is_rule(chosen):
        return chosen
    with (
        contextlib.suppress(OSError),
        open(os.path.join("/usr/share/zoneinfo", chosen), "rb") as file,
    ):
        # A compiled zone ends with a line that holds its present rule.
        rule = file.read(1 << 16).rstrip(b"\n").rpartition(b"\n")[2].decode("latin-1")
        if is_rule(rule):
            return rule
    east = time.localtime().tm_gmtoff // 60
    hours, minutes = divmod(abs(east), 60)
    name, west = ("+", "-") if east >= 0 else ("-", "+")
    return f"<{name}{hours:02}{minutes:02}>{west}{hours}:{minutes:02}"


def adopt(rule: str) -> None:
    os.environ["TZ"] = rule
    time.tzset()
