"""What a service logs about its broker. A series of similar lines becomes one incident."""

from dataclasses import replace

from neutop.node.model import Change
from neutop.node.model.timeline import SAME_RUN, Incident
from neutop.node.sources.logs.records import Record
from neutop.node.sources.logs.shapes import MessageReader, on


class BrokerReader(MessageReader):
    def __init__(self, origin: str) -> None:
        super().__init__(origin)
        self._latest: dict[str, Incident] = {}

    def _count(self, kind: str, record: Record, lasting: bool = False) -> list[Change]:
        series = self._latest.get(kind)
        if series is None or not 0 <= record.time - series.last <= SAME_RUN:
            text = self.quote(record, 200)
            series = Incident(kind, self.origin, record.time, record.time, text, 0)
        self._latest[kind] = replace(
            series, last=record.time, count=series.count + 1, lasting=lasting or series.lasting
        )
        return [self._latest[kind]]

    @on("AMQP server on ", r"\S+ is unreachable")
    def unreachable(self, record: Record) -> list[Change]:
        return self._count("broker", record)

    @on("The broker has blocked the connection")
    def blocked(self, record: Record) -> list[Change]:
        return self._count("broker", record, lasting=True)

    @on("Reconnected to AMQP server")
    @on("The broker has unblocked the connection")
    @on("Logging enabled!")
    def back(self, record: Record) -> list[Change]:
        series = self._latest.pop("broker", None)
        return [replace(series, last=record.time, over=True)] if series else []

    @on("The reply ", r"(.{0,100}missing queue)?")
    @on("reply_", r"(\S+ doesn't exist, drop reply)?")
    def reply_queue_lost(self, record: Record, matched: str | None) -> list[Change]:
        return self._count("reply-queue", record) if matched else []
