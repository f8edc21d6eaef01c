"""What a service logs about its broker. A series of similar lines becomes one incident."""

from dataclasses import replace

from neutop.node.model import Change
from neutop.node.model.agents import BRIEF_OUTAGE, NEUTRON, service_of
from neutop.node.model.timeline import SAME_RUN, Incident
from neutop.node.sources.logs.records import Record
from neutop.node.sources.logs.shapes import SECONDS, MessageReader, on


class BrokerReader(MessageReader):
    def __init__(self, origin: str) -> None:
        super().__init__(origin)
        self._latest: dict[str, Incident] = {}
        # Nova can have a broker of its own, so its outage does not explain an agent's wait.
        self._outage = "broker" if service_of(origin) == NEUTRON else "other-broker"

    def _count(self, kind: str, record: Record) -> Incident:
        series = self._latest.get(kind)
        if series is None or not (series.lasting or 0 <= record.time - series.last <= SAME_RUN):
            text = self.quote(record, 200)
            series = Incident(
                kind, self.origin, record.time, record.time, text, 0, place=record.place
            )
        return replace(series, last=record.time, count=series.count + 1)

    def _keep(self, series: Incident) -> list[Change]:
        self._latest[series.kind] = series
        return [series]

    @on("AMQP server ", r"(on \S+ is unreachable|\S+ closed the connection)?")
    def unreachable(self, record: Record, matched: str | None) -> list[Change]:
        return self._keep(replace(self._count(self._outage, record), over=False)) if matched else []

    @on("Connection failed: ", rf"(?:.{{0,500}}?\(retrying in {SECONDS} seconds\))?")
    def cannot_connect(self, record: Record, pause: str | None) -> list[Change]:
        """For a new connection, as when an agent starts. Its success is not logged, so the series
        counts as over until it is long, or its pause is: that grows with each failure."""
        if pause is None:
            return []
        series = self._count(self._outage, record)
        length = max(series.worst, series.last - series.time + float(pause))
        over = length < BRIEF_OUTAGE and (series.over or series.count == 1)
        return self._keep(replace(series, worst=length, over=over))

    @on("The broker has blocked the connection")
    def blocked(self, record: Record) -> list[Change]:
        return self._keep(replace(self._count(self._outage, record), lasting=True, over=False))

    @on("Reconnected to AMQP server")
    @on("The broker has unblocked the connection")
    @on("Agent initialized successfully")
    @on("Logging enabled!")
    def back(self, record: Record) -> list[Change]:
        series = self._latest.pop(self._outage, None)
        if series is None or series.over:
            return []
        # After a long silence, the outage ended at its last line and not at this one.
        is_its_end = series.lasting or record.time - series.last <= SAME_RUN
        return [replace(series, last=record.time if is_its_end else series.last, over=True)]

    @on("The reply ", r"(.{0,100}missing queue)?")
    @on("reply_", r"(\S+ doesn't exist, drop reply)?")
    def reply_queue_lost(self, record: Record, matched: str | None) -> list[Change]:
        return self._keep(self._count("reply-queue", record)) if matched else []
