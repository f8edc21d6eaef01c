"""The recorded node's time zone, as a rule that needs no zone database where it is replayed."""

import contextlib
import os
import re

from neutop.node.common.clock import WallClock, zone_of_rule
from neutop.node.common.debug_log import ignored

_NAME, _OFFSET = r"(?:[A-Za-z]{3,9}|<[\w+-]{3,9}>)", r"[+-]?\d{1,3}(?::\d\d){0,2}"
_RULE = re.compile(
    rf"{_NAME}{_OFFSET}(?:{_NAME}(?:{_OFFSET})?(?:,[JM]?[\d.]{{1,6}}(?:/{_OFFSET})?){{2}})?",
    re.ASCII,
)


def is_rule(text: str) -> bool:
    with contextlib.suppress(ValueError):
        return bool(_RULE.fullmatch(text) and zone_of_rule(text))
    return False


def rule_of(clock: WallClock) -> str:
    """A fixed offset if the zone has no rule, or had another rule at the node's time."""
    rule = str(clock.zone or os.environ.get("TZ", "/etc/localtime").lstrip(":"))
    if not is_rule(rule):
        with ignored(OSError), open(os.path.join("/usr/share/zoneinfo", rule), "rb") as file:
            # A compiled zone ends with a line that contains its current rule.
            rule = file.read(1 << 16).rstrip(b"\n").rpartition(b"\n")[2].decode("latin-1")
    now = clock.local(clock.now())
    if is_rule(rule) and now.astimezone(zone_of_rule(rule)).utcoffset() == now.utcoffset():
        return rule
    east = f"{now:%z}"  # POSIX counts hours to the west.
    return f"<{east[:5]}>{'-' if east[0] == '+' else '+'}{east[1:3]}:{east[3:5]}"
