"""Turns a stream of changes into segments: a key frame, and then the steps that follow it."""

import contextlib
import zlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any

from neutop.node.common.errors import Unavailable
from neutop.node.model import Change, Delete
from neutop.node.model.status import Clock, Finding
from neutop.node.recording import codec, layout
from neutop.node.recording.layout import Origin, Span
from neutop.node.recording.ring import RingFile

Rewrite = Callable[[Sequence[Change]], Sequence[Change]]
"""Changes what is stored, as redaction does."""

_BLOCK = 4000
_LEVEL = 3
_STEPS_IN_A_RECORD = 30
_STEP_COST = 3
"""What a step costs a reader, in changes."""
_LEAST_BETWEEN_FRAMES = 10_000


class Writer:
    """The first changes that it is given must be all facts, including the clock."""

    def __init__(self, file: RingFile, origin: Origin, rewrite: Rewrite | None = None) -> None:
        self.file, self._origin, self.rewrite = file, origin, rewrite
        self.time = 0.0
        self._set_back = 0.0
        """How far the node's clock has been set back. Our own time never goes back."""
        self._facts: defaultdict[type, dict[Hashable, Any]] = defaultdict(dict)
        self._waiting: list[bytes] = []
        self._deflate = zlib.compressobj()
        self._changes_left = self._inflated = self._deflated = self._findings = 0

    def __enter__(self) -> "Writer":
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        with contextlib.closing(self.file):
            if error is None and self.file.starts:
                self._end_segment(last=True)

    def add(self, changes: Sequence[Change]) -> None:
        """One step, with at most one change for each key. ``flush`` puts it in the file."""
        before = self.time
        by_kind, new_findings = self._apply(self.rewrite(changes) if self.rewrite else changes)
        self._changes_left -= len(changes) + _STEP_COST
        has_room = self._changes_left > 0
        step = codec.dumps([self.time, by_kind, new_findings]) + b"\n" if has_room else b""
        ring_is_due = self.file.limit and self._deflated > self.file.limit // 8
        if not step or ring_is_due or self._inflated + len(step) >= layout.MOST_INFLATED:
            if self.file.starts:
                self._end_segment(before)
            self._begin_segment()
            step = codec.dumps([self.time, {}, new_findings]) + b"\n"
        self._waiting.append(step)
        self._inflated += len(step)
        self._findings += len(new_findings)

    def write(self, steps: Iterable[Sequence[Change]]) -> None:
        """For steps that are all available now."""
        for changes in steps:
            self.add(changes)
            if len(self._waiting) >= _STEPS_IN_A_RECORD:
                self.flush()

    def _apply(self, changes: Sequence[Change]) -> tuple[dict[str, Any], list[Hashable]]:
        by_kind: defaultdict[type, tuple[list[Any], list[Any]]] = defaultdict(lambda: ([], []))
        new_findings: list[Hashable] = []
        for change in changes:
            key = change.key
            if isinstance(change, Delete):
                if self._facts[change.kind].pop(key, None) is not None:
                    by_kind[change.kind][1].append(key)
                continue
            kind = type(change)
            if isinstance(change, Clock):
                behind = self.time - change.now
                self._set_back = max(self._set_back, behind) if behind > 0 else 0
                self.time = max(self.time, change.now + self._set_back)
            elif isinstance(change, Finding) and change.severity != "info":
                old = self._facts[kind].get(key)
                if old is None or old.severity == "info":
                    new_findings.append(key)
            self._facts[kind][key] = change
            by_kind[kind][0].append(change)
        return {codec.name_of(kind): lists for kind, lists in by_kind.items()}, new_findings

    def flush(self) -> None:
        if self._waiting:
            data = self._deflate.compress(b"".join(self._waiting))
            data = layout.record(data + self._deflate.flush(zlib.Z_SYNC_FLUSH))
            self._waiting.clear()
            self._deflated += len(data)
            with self._reporting_errors():
                self.file.append(data)

    def _begin_segment(self) -> None:
        blocks = [
            (codec.name_of(kind), *block)
            for kind, facts in self._facts.items()
            for every in [list(facts.values())]
            for first in range(0, len(every), _BLOCK)
            for block in _blocks(kind, every[first : first + _BLOCK])
        ]
        contents = {
            "kinds": {name: codec.fields_of(kind) for name, kind in codec.kinds().items()},
            "blocks": [block[:2] for block in blocks],
        }
        payloads = [zlib.compress(codec.dumps(contents)), *(block[2] for block in blocks)]
        with self._reporting_errors():
            if not self.file.size:
                first_line = b"%s%d\n" % (layout.MAGIC, layout.VERSION)
                self.file.append(first_line + layout.record(codec.dumps(self._origin._asdict())))
            frame = b"".join([Span(self.time).pack(), *map(layout.record, payloads)])
            self.file.append(frame, begins=self.time)
        # A seek then costs little more than its key frame, and key frames stay a fixed share.
        self._changes_left = max(sum(map(len, self._facts.values())) // 2, _LEAST_BETWEEN_FRAMES)
        self._deflate = zlib.compressobj()
        self._inflated = self._deflated = self._findings = 0

    def _end_segment(self, end: float | None = None, *, last: bool = False) -> None:
        self.flush()
        with self._reporting_errors():
            self.file.end_segment(self.time if end is None else end, self._findings, last=last)

    @contextlib.contextmanager
    def _reporting_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            reason = f"cannot write {self.file.path}: {error.strerror}"
            kept = "What was written before can be replayed. " if self.file.starts else ""
            raise Unavailable(reason, f"{kept}Free some space, or use another disk.") from None


def _blocks(kind: type, facts: list[Any]) -> Iterator[tuple[int, bytes]]:
    data, half = codec.dumps(codec.columns_of(kind, facts)), len(facts) // 2
    if len(data) > layout.MOST_INFLATED and half:
        yield from (*_blocks(kind, facts[:half]), *_blocks(kind, facts[half:]))
    else:
        yield len(facts), zlib.compress(data, _LEVEL)
