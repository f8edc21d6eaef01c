"""Opens a recording. It reads the segments' headers, and a segment only when that is needed."""

import contextlib
import os
import re
import stat
from bisect import bisect_right
from collections.abc import Hashable, Iterator

from neutop.node.common.errors import BadInput, cannot_open
from neutop.node.model import Change, Delete
from neutop.node.recording import codec, layout, zone
from neutop.node.recording.layout import SEGMENT_HEADER, Damaged, Origin, Span
from neutop.node.recording.segment import Segment

_ARCHIVES = b"\x1f\x8b", b"\xfd7zXZ", b"PK\3\4", b"\x28\xb5\x2f\xfd"
_MOST_IN_HEADER = 4096
_MOST_IN_SEGMENT = layout.MOST_IN_KEY_FRAME + layout.MOST_INFLATED


class Recording:
    def __init__(self, path: str) -> None:
        """Raises BadInput, as every method does if the file is damaged."""
        self.path = path
        self._spans: list[Span] = []
        self._offsets: list[int] = []
        self._latest: tuple[int, Segment] | None = None
        try:
            self._descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        except OSError as error:
            raise cannot_open(path, error) from None
        with contextlib.ExitStack() as undo, self.checked():
            undo.callback(self.close)
            self.origin = self._read_headers()
            self.is_whole = self._is_complete()
            self.start, self.end = self._spans[0].start, self._spans[-1].end
            undo.pop_all()

    def close(self) -> None:
        os.close(self._descriptor)

    @contextlib.contextmanager
    def checked(self) -> Iterator[None]:
        try:
            yield
        except Damaged as damage:
            raise BadInput(f"{self.path} is damaged: {damage}; copy it again") from None
        except OSError as error:
            raise BadInput(f"cannot read {self.path}: {error.strerror}") from None

    def _read_headers(self) -> Origin:
        status = os.fstat(self._descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise BadInput(f"{self.path} is not a file; name one that `neutop record` wrote")
        self._size, head = status.st_size, os.pread(self._descriptor, _MOST_IN_HEADER, 0)
        line = re.match(layout.MAGIC + rb"([1-9]\d{0,8})\n", head)
        if line is None:
            hint = "`neutop record` makes one"
            if head.startswith(_ARCHIVES):
                hint = "unpack it, or give a sosreport to --root"
            raise BadInput(f"{self.path} is {'not a recording' if head else 'empty'}; {hint}")
        if (version := int(line[1])) > layout.VERSION:
            raise BadInput(f"{self.path} has format version {version}; it needs a newer neutop")
        payloads, length = layout.records(head[line.end() :], 1)
        if not payloads:
            raise Damaged("its header is incomplete")
        offset = line.end() + length
        while offset + SEGMENT_HEADER <= self._size:
            header = os.pread(self._descriptor, SEGMENT_HEADER, offset)
            if len(header) < SEGMENT_HEADER or not any(header):  # A power cut leaves zeros.
                break
            span = Span.unpack(header)
            if self._spans and span.start < self._spans[-1].end:
                raise Damaged("its segments are not in order")
            if len(self._spans) >= layout.MOST_SEGMENTS:
                raise Damaged(f"it is over the limit of {layout.MOST_SEGMENTS:,} segments")
            self._spans.append(span)
            self._offsets.append(offset)
            offset += span.length
            if span.last or not span.length:
                break
        return _origin(codec.loads(payloads[0]))

    def _is_complete(self) -> bool:
        """For a truncated file, this keeps the part that can be read."""
        if self._spans and self._is_closed(-1):
            return self._spans[-1].last
        if self._spans:
            try:
                segment, span = self._segment(len(self._spans) - 1), self._spans[-1]
                end = max(segment.times, default=span.start)
                self._spans[-1] = span._replace(end=end, findings=len(segment.findings()))
            except EOFError:
                del self._spans[-1], self._offsets[-1]
        if not self._spans:
            raise BadInput(f"{self.path} ends before its first moment, so it is empty")
        return False

    def _is_closed(self, number: int) -> bool:
        return 0 < self._spans[number].length <= self._size - self._offsets[number]

    def _segment(self, number: int) -> Segment:
        if self._latest is None or self._latest[0] != number:
            span, offset = self._spans[number], self._offsets[number]
            closed = self._is_closed(number)
            length = span.length if closed else self._size - offset
            if length > _MOST_IN_SEGMENT:
                raise Damaged(f"a segment is over the limit of {_MOST_IN_SEGMENT >> 20} MiB")
            data = os.pread(self._descriptor, length - SEGMENT_HEADER, offset + SEGMENT_HEADER)
            payloads, used = layout.records(data)
            if used < len(data) and (closed or not layout.is_incomplete_write(data[used:])):
                raise Damaged(f"the checksum at byte {offset + SEGMENT_HEADER + used:,} is wrong")
            try:
                self._latest = number, Segment(span.start, payloads)
            except EOFError:
                if closed:
                    raise Damaged("a key frame is incomplete") from None
                raise
        return self._latest[1]

    def segment_at(self, time: float) -> Segment:
        with self.checked():
            return self._segment(self._number_at(time))

    def check(self, since: float) -> None:
        """Reads every segment from that time on, to find damage early."""
        with self.checked():
            for number in range(self._number_at(since), len(self._spans)):
                self._segment(number)

    def _number_at(self, time: float) -> int:
        return max(bisect_right(self._spans, time, key=lambda span: span.start) - 1, 0)

    def finding(self, time: float, *, forward: bool) -> tuple[float, Hashable] | None:
        """The nearest moment after that time, or before it, at which a finding appeared."""
        here = self._number_at(time)
        with self.checked():
            for number in range(here, len(self._spans)) if forward else range(here, -1, -1):
                begun = self._segment(number).findings() if self._spans[number].findings else []
                for moment, key in begun if forward else reversed(begun):
                    if moment > time if forward else moment < time:
                        return moment, key
        return None

    def steps(self, since: float) -> Iterator[list[Change]]:
        """All facts at that time, and then the changes of each later step."""
        known = {name: kind for name, kind in codec.kinds().items() if hasattr(kind, "key")}
        before: dict[type, dict[Hashable, Change]] = {}
        with self.checked():
            for number in range(self._number_at(since), len(self._spans)):
                segment = self._segment(number)
                kinds = [kind for name, kind in known.items() if name in segment.stored]
                first = 0 if before else segment.steps_until(since)
                yield _difference(before, {kind: segment.facts(kind, first) for kind in kinds})
                for n in range(first, len(segment.times)):
                    changed = [known[name] for name in sorted(segment.changed_at(n) & known.keys())]
                    yield [each for kind in changed for each in segment.changes(kind, n, n + 1)]
                before = {kind: segment.facts(kind, len(segment.times)) for kind in kinds}


def _difference(
    before: dict[type, dict[Hashable, Change]], after: dict[type, dict[Hashable, Change]]
) -> list[Change]:
    changes: list[Change] = []
    for kind in before | after:
        old, new = before.get(kind, {}), after.get(kind, {})
        changes += [Delete(kind, key) for key in old if key not in new]
        changes += [fact for key, fact in new.items() if old.get(key) != fact]
    return changes


def _origin(header: object) -> Origin:
    given = header if isinstance(header, dict) else {}
    origin = Origin._make(given.get(name) for name in Origin._fields)
    if tuple(map(type, origin)) != (str, str, str, bool) or not zone.is_rule(origin.zone):
        raise Damaged("its header is malformed")
    return origin
