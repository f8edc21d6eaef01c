"""A feed whose facts come from a recording. It has no source, so it reads nothing else."""

import time
from collections.abc import Callable, Hashable, Mapping
from traceback import walk_tb
from typing import Any

from neutop.node.common import units
from neutop.node.common.clock import zone_of_rule
from neutop.node.common.errors import BadInput, Unavailable
from neutop.node.feed.feed import Feed
from neutop.node.model.status import Health
from neutop.node.recording import codec, moments
from neutop.node.recording.reader import Recording
from neutop.node.recording.segment import Segment


class Replay(Feed):
    """With ``once`` it stays at one moment, and nothing waits. Otherwise it plays."""

    def __init__(
        self,
        path: str,
        at: str | None = None,
        *,
        once: bool = False,
        warn: Callable[[str], object] = lambda text: None,
    ) -> None:
        self.recording = recording = Recording(path)
        super().__init__(zone_of_rule(recording.origin.zone))
        self._once = once
        self.warn, self.speed, self.paused = warn, 1.0, once
        self._segment: Segment | None = None
        self._steps, self._pumped = 0, time.monotonic()
        self._warned: set[str] = set()
        try:
            at = at if at is not None else "end" if once else "start"
            self.seek(moments.moment(at, recording.start, recording.end, self.node.clock))
        except BadInput:
            recording.close()
            raise

    def close(self, error: BaseException | None = None) -> None:
        self.recording.close()
        # Types are checked, but not that an address or an event name is valid.
        if isinstance(error, Exception) and not isinstance(error, BadInput | Unavailable | OSError):
            *_, (frame, line) = walk_tb(error.__traceback__)
            raise BadInput(
                f"{self.recording.path} contains values that cannot be shown ({error!r:.100})",
                f"if neutop wrote this file, please report a bug in {frame.f_code.co_name}:{line}",
            ) from error

    @property
    def undecided(self) -> int:
        """Includes the sources that were still starting, because a replay cannot wait for them."""
        starting = [each for each in self.node.all(Health).values() if each.state == "starting"]
        return super().undecided + len(starting)

    def describe(self) -> str:
        position = self.node.clock.local(self.position)
        text = f"replay of {self.recording.origin.host} at {position:%F %T %Z}"
        if self.recording.is_whole:
            return text
        return f"{text}; the recording is incomplete, or is still being written"

    @property
    def ended(self) -> bool:
        return self.position >= self.recording.end

    def seek(self, moment: float) -> Mapping[type, list[Any]]:
        moment = min(max(moment, self.recording.start), self.recording.end)
        segment, before = self.recording.segment_at(moment), self._steps
        steps, same_segment = segment.steps_until(moment), segment is self._segment
        with self.recording.checked():
            # A kind that nobody has asked for is not followed; no row can depend on it.
            kinds = list(self.node.kinds) if same_segment and steps > before else []
            changes = [each for kind in kinds for each in segment.changes(kind, before, steps)]
        self.position, self._segment, self._steps = moment, segment, steps
        if same_segment and steps >= before:
            touched = self.engine.apply(changes)
        else:
            self.engine.restart(lambda kind: self._load(segment, kind))
            touched = {}
        self._warn_skipped(segment)
        return touched

    def _load(self, segment: Segment, kind: type) -> dict[Hashable, Any]:
        with self.recording.checked():
            facts = segment.facts(kind, self._steps)
        self._warn_skipped(segment)
        return facts

    def _warn_skipped(self, segment: Segment) -> None:
        for name in segment.stored - codec.kinds().keys() - self._warned:
            self._warned.add(name)
            if len(self._warned) <= 3:
                self.warn(f"facts of kind {name:.40} need a newer neutop, and are left out")
        for name in segment.mismatches.keys() - self._warned:
            self._warned.add(name)
            count = units.plural(segment.mismatches[name], "fact")
            self.warn(f"{count} of kind {name} had values of the wrong type; left out")

    def pump(self, wait: float = 0) -> Mapping[type, list[Any]]:
        if wait and not self._once:
            time.sleep(min(wait, 0.25))
        before, self._pumped = self._pumped, time.monotonic()
        if self.paused:
            return {}
        return self.seek(self.position + (self._pumped - before) * self.speed)

    def pump_for(self, seconds: float) -> None:
        if not self._once:
            super().pump_for(seconds)
