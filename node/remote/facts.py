"""Facts as bytes for the link, in the encoding of recordings."""

import zlib
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from neutop.node.engine.state import Node
from neutop.node.recording import codec
from neutop.node.recording.layout import Damaged
from neutop.node.remote.hosts import NodeFailed

_LARGEST = 1 << 29


def all_of(node: Node) -> list[Any]:
    kinds: list[type[Any]] = [it for it in codec.kinds().values() if hasattr(it, "key")]
    return [fact for kind in kinds for fact in node.all(kind).values()]


def pack(facts: Iterable[Any], **about: object) -> bytes:
    rows: defaultdict[str, list[Any]] = defaultdict(list)
    for fact in facts:
        rows[codec.name_of(type(fact))].append(fact)
    schema = {name: codec.fields_of(kind) for name, kind in codec.kinds().items()}
    return zlib.compress(codec.dumps([schema, rows, about]), 1)


def unpack(data: bytes) -> tuple[list[Any], dict[str, Any]]:
    try:
        schema, rows, about = codec.loads(zlib.decompressobj().decompress(data, _LARGEST))
        decoder, kinds = codec.Decoder(schema), codec.kinds()
        return [it for name in rows for it in decoder.from_rows(kinds[name], rows[name])], about
    except (zlib.error, Damaged, codec.SchemaMismatch, ValueError, LookupError, TypeError):
        raise NodeFailed("other-version", "its facts cannot be read by this neutop") from None
