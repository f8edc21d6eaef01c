"""A node's time and time zone. Each node has its own, so nothing here is global."""

import io
import struct
import time
from collections.abc import Callable
from datetime import datetime, tzinfo
from typing import NamedTuple


class WallClock(NamedTuple):
    now: Callable[[], float] = time.time
    zone: tzinfo | None = None
    """None is the zone of the host that neutop runs on."""

    def local(self, stamp: float) -> datetime:
        moment = datetime.fromtimestamp(stamp, self.zone)
        return moment if self.zone else moment.astimezone()

    def show(self, stamp: float) -> str:
        """Local time, with the date unless it is today's."""
        then = self.local(stamp)
        return then.strftime("%T" if then.date() == self.local(self.now()).date() else "%F %T")

    def show_dated(self, stamp: float) -> str:
        return self.local(stamp).strftime("%F %T")


HOST_CLOCK = WallClock()


def zone_of_rule(rule: str) -> tzinfo:
    """For a POSIX rule such as ``CET-1CEST,M3.5.0,M10.5.0/3``. Raises ValueError."""
    from zoneinfo import ZoneInfo

    # zoneinfo reads a rule only at the end of a zone file. This one has no transitions (RFC 8536).
    block = struct.pack(">4sc15x6l", b"TZif", b"2", 0, 0, 0, 0, 1, 1) + bytes(7)
    return ZoneInfo.from_file(io.BytesIO(2 * block + f"\n{rule}\n".encode()), rule)
