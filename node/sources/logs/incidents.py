"""Problems that services log. A series of similar lines becomes one incident."""

import re
from dataclasses import replace

from neutop.node.model import Change
from neutop.node.model.timeline import SAME_RUN, Incident
from neutop.node.sources.logs.records import Record
from neutop.node.sources.logs.shapes import SECONDS, MessageReader, on

_SLOW_ROUTER, _SLOW_LOOP, _STALL = 60.0, 30.0, 3.0
PROBE = "no response to inactivity probe"
"""This follows the peer's name."""


class IncidentReader(MessageReader):
    def __init__(self, origin: str) -> None:
        super().__init__(origin)
        self._latest: dict[str, Incident] = {}

    @on("OVS is dead", kind="switch-dead")
    @on("Hit retry limit with router update", kind="router")
    @on("HashRing is empty", kind="hash-ring")
    def problem(self, record: Record, kind: str) -> list[Change]:
        return self._count(kind, record)

    def _count(self, kind: str, record: Record, seconds: float = 0) -> list[Change]:
        series = self._latest.get(kind)
        if series is None or series.over or not 0 <= record.time - series.last <= SAME_RUN:
            series = Incident(kind, self.origin, record.time, record.time, "", 0)
        if seconds > series.worst or not series.count:
            series = replace(series, text=self.quote(record, 200), place=record.place)
        count, worst = series.count + 1, max(series.worst, seconds)
        self._latest[kind] = replace(series, last=record.time, count=count, worst=worst)
        return [self._latest[kind]]

    @on("Logging enabled!")
    def restarted(self, record: Record) -> list[Change]:
        return self._count("start", record)

    @on("Agent out of sync with plugin")
    @on("Agent has just been revived")
    @on("Error while processing VIF ports")
    @on("OVS is restarted")
    def resync(self, record: Record) -> list[Change]:
        start = self._latest.get("start")
        starting = start is not None and record.time - start.last < SAME_RUN
        return [] if starting and record.level != "ERROR" else self._count("resync", record)

    # Iteration 0 wires every port, so it is always long.
    @on("Agent rpc_loop - iteration:", rf"(?:[1-9]\d* completed.*Elapsed: ?{SECONDS})?")
    def loop(self, record: Record, seconds: str | None) -> list[Change]:
        took = float(seconds or 0)
        return self._count("loop", record, took) if took > _SLOW_LOOP else []

    @on("process_network_ports - iteration:", r"(?:.{0,150} activated binding devices ([1-9]))?")
    def no_binding(self, record: Record, count: str | None) -> list[Change]:
        """The agent does not log which ports these are."""
        return self._count("no-binding", record) if count else []

    @on("Starting router update for ", rf"(?:.*ime elapsed: {SECONDS})?")
    @on("Finished a router update for ", rf"(?:.*ime elapsed: {SECONDS})?")
    def router(self, record: Record, seconds: str | None) -> list[Change]:
        took = float(seconds or 0)
        return self._count("router", record, took) if took > _SLOW_ROUTER else []

    @on("Unreasonably long ", r"(\d{1,12})ms poll")
    def stall(self, record: Record, milliseconds: str) -> list[Change]:
        seconds = int(milliseconds) / 1000
        kind = "ovn" if self.origin.startswith("ovn") else "stall"
        return self._count(kind, record, seconds) if seconds >= _STALL else []

    @on("node: ", r"(?:.* took (\d{1,12})ms)?")
    def ovn_engine(self, record: Record, milliseconds: str | None) -> list[Change]:
        seconds = int(milliseconds or 0) / 1000
        changes = self._count("ovn", record, seconds) if seconds >= _STALL else []
        if "recompute (" in record.message:
            return self._count("recompute", record, seconds) + changes
        return changes

    @on("Attempt ", r"(?:(\d{1,4}) to provision port)?")
    def provisioning(self, record: Record, attempt: str | None) -> list[Change]:
        return self._count("provisioning", record) if int(attempt or 0) > 2 else []

    def probe_failed(self, record: Record) -> list[Change]:
        openflow = record.logger == "rconn" or re.match(r"\S+<->", record.message)
        return self._count("openflow-probe" if openflow else "ovsdb-probe", record)
