"""The recorded node's time zone, as a rule that needs no zone database where it is replayed."""

import contextlib
import os
import re
import time
from datetime import timedelta

from neutop.node.common.clock import WallClock, zone_of_rule

_NAME, _OFFSET = r"(?:[A-Za-z]{3,9}|<[\w+-]{3,9}>)", r"[+-]?\d{1,3}(?::\d\d){0,2}"
_RULE = re.compile(
    rf"{_NAME}{_OFFSET}(?:{_NAME}(?:{_OFFSET})?(?:,[JM]?[\d.]{{1,6}}(?:/{_OFFSET})?){{2}})?",
    re.ASCII,
)


def is_rule(text: str) -> bool:
    try:
        return bool(_RULE.fullmatch(text) and zone_of_rule(text))
    except ValueError:
        return False


def rule_of(clock: WallClock) -> str:
    chosen = str(clock.zone or os.environ.get("TZ", "/etc/localtime").lstrip(":"))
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
    east = (clock.local(time.time()).utcoffset() or timedelta()) // timedelta(minutes=1)
    hours, minutes = divmod(abs(east), 60)
    name, west = ("+", "-") if east >= 0 else ("-", "+")
    return f"<{name}{hours:02}{minutes:02}>{west}{hours}:{minutes:02}"
