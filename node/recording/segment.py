"""One segment as it was read. A kind's facts are decoded only when somebody asks for them."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from operator import attrgetter
from typing import Any

from neutop.node.model import Change, Delete
from neutop.node.recording import codec, layout
from neutop.node.recording.layout import Damaged

_MOST_MISMATCHES = 1000
_KEY = attrgetter("key")


class Segment:
    def __init__(self, start: float, payloads: Sequence[memoryview]) -> None:
        """Raises EOFError if the key frame is incomplete."""
        if not payloads:
            raise EOFError
        self.schema, blocks = _contents(codec.loads(layout.inflate(payloads[0])))
        if len(payloads) <= len(blocks):
            raise EOFError
        self.mismatches = Counter[str]()
        """By kind, how many facts were left out because a value had the wrong type."""
        self._blocks = defaultdict[str, list[tuple[int, memoryview]]](list)
        for (name, count), payload in zip(blocks, payloads[1:], strict=False):
            self._blocks[name].append((count, payload))
        lines = layout.inflate(b"".join(payloads[1 + len(blocks) :]))
        self._steps = codec.loads(b"[%s]" % lines.rstrip(b"\n").replace(b"\n", b","))
        self.times = _times(self._steps, start)
        self._decoder, self._inflated = codec.Decoder(self.schema), 0
        self._key_frame: dict[type, dict[Hashable, Any]] = {}

    @cached_property
    def stored(self) -> set[str]:
        """The names of the kinds that it has facts of."""
        return set(self._blocks).union(*(step[1] for step in self._steps))

    def steps_until(self, time: float) -> int:
        return bisect_right(self.times, time)

    def changed_at(self, step: int) -> set[str]:
        return set(self._steps[step][1])

    def findings(self) -> list[tuple[float, Hashable]]:
        """When each warning or critical finding appeared, and its key."""
        return [(step[0], codec.key_of(key)) for step in self._steps for key in step[2]]

    def facts(self, kind: type, steps: int) -> dict[Hashable, Any]:
        """All facts of a kind after that number of steps."""
        del self.mismatches[codec.name_of(kind)]  # Otherwise each seek counts them again.
        if kind not in self._key_frame:
            blocks = self._blocks[codec.name_of(kind)]
            facts = [fact for block in blocks for fact in self._block(kind, *block)]
            self._key_frame[kind] = dict(zip(map(_KEY, facts), facts, strict=True))
        current = dict(self._key_frame[kind])
        for change in self.changes(kind, 0, steps):
            if type(change) is Delete:
                current.pop(change.key, None)
            else:
                current[change.key] = change
        return current

    def changes(self, kind: type, first: int, stop: int) -> list[Change]:
        name = codec.name_of(kind)
        parts = [step[1][name] for step in self._steps[first:stop] if name in step[1]]
        if not all(_is_list(part, list, list) for part in parts):
            raise Damaged(f"a step of {name} is malformed")
        rows = [row for part in parts for row in part[0]]
        facts = self._decode(kind, lambda a, b: self._decoder.from_rows(kind, rows[a:b]), len(rows))
        changes: list[Any] = []
        taken = 0
        for put, deleted, *_ in parts:
            if deleted:
                changes += [Delete(kind, codec.key_of(key)) for key in deleted]
            changes += facts[taken : (taken := taken + len(put))]
        return [change for change in changes if change is not None]

    def _block(self, kind: type, count: int, payload: memoryview) -> list[Any]:
        data = layout.inflate(payload)
        self._inflated += len(data)
        if self._inflated > layout.MOST_IN_KEY_FRAME:
            raise Damaged(f"a key frame is over the limit of {layout.MOST_IN_KEY_FRAME >> 20} MiB")
        columns = codec.loads(data)
        if not _is_list(columns) or not all(_is_list(c) and len(c) == count for c in columns):
            raise Damaged(f"a block of {codec.name_of(kind)} is malformed")

        def decode(first: int, stop: int) -> list[Any]:
            return self._decoder.from_columns(kind, [c[first:stop] for c in columns], stop - first)

        return [fact for fact in self._decode(kind, decode, count) if fact is not None]

    def _decode(
        self, kind: type, decode: Callable[[int, int], list[Any]], stop: int, first: int = 0
    ) -> list[Any]:
        """Gives None for a fact with a wrong type, so that one bad value loses only one fact."""
        try:
            return decode(first, stop)
        except codec.SchemaMismatch:
            middle = (first + stop) // 2
        if middle > first:
            first_half = self._decode(kind, decode, middle, first)
            return first_half + self._decode(kind, decode, stop, middle)
        self.mismatches[codec.name_of(kind)] += 1
        if self.mismatches[codec.name_of(kind)] > _MOST_MISMATCHES:
            raise Damaged(f"its facts of kind {codec.name_of(kind)} have the wrong types")
        return [None]


def _is_list(value: Any, *members: type) -> bool:
    """Later releases may add more members after these."""
    return type(value) is list and tuple(map(type, value[: len(members)])) == members


def _contents(contents: Any) -> tuple[codec.Schema, list[Any]]:
    schema = contents.get("kinds") if type(contents) is dict else None
    if type(schema) is not dict or type(blocks := contents.get("blocks")) is not list:
        raise Damaged("a key frame has no list of contents")
    named = all(type(f) is list and set(map(type, f)) <= {str} for f in schema.values())
    if not named or not all(_is_list(b, str, int) and len(b) == 2 and b[1] > 0 for b in blocks):
        raise Damaged("a key frame's list of contents is malformed")
    counts = Counter[str]()
    for name, count in blocks:
        counts[name] += count
    if max(counts.values(), default=0) > layout.MOST_OF_A_KIND:
        raise Damaged(f"it is over the limit of {layout.MOST_OF_A_KIND:,} facts of one kind")
    return schema, blocks


def _times(steps: list[Any], start: float) -> list[float]:
    if not all(_is_list(step, float, dict, list) for step in steps):
        raise Damaged("a step is malformed")
    times = [step[0] for step in steps]
    if (every := [start, *times, layout.LATEST]) != sorted(every):
        raise Damaged("its steps are not in order")
    return times
