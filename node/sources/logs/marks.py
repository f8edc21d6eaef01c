"""Makes marks from log records."""

import re

from neutop.node.model import UUID, Change
from neutop.node.model.switch import STEM
from neutop.node.model.timeline import Mark
from neutop.node.sources.logs.records import Record
from neutop.node.sources.logs.shapes import MessageReader

PORT = f"({UUID})"
UUIDS = re.compile(UUID)


def server_of(record: Record) -> str:
    server = record.tag.removeprefix("instance: ")
    return server if server != record.tag and UUIDS.fullmatch(server) else ""


def port_mark(record: Record, event: str, port_id: str, evidence: str, detail: str = "") -> Mark:
    return Mark(
        port_id[:STEM], event, record.time, evidence, port_id,
        detail=detail, server=server_of(record), place=record.place,
    )  # fmt: skip


def quoted(
    reader: MessageReader, record: Record, event: str, port_id: str | None, detail: str = ""
) -> list[Change]:
    """With the line itself as the evidence."""
    if port_id is None:
        return []
    return [port_mark(record, event, port_id, reader.quote(record, 240), detail)]
