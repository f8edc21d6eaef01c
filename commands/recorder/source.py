"""Adds what the flight recorder saw before this process started."""

from contextlib import closing
from dataclasses import replace
from typing import Any

from neutop.commands.recorder import store
from neutop.node.common import units
from neutop.node.common.errors import BadInput, Unavailable
from neutop.node.model import Change, Delete
from neutop.node.model.agents import WireCall
from neutop.node.model.host import Condition, Recorded
from neutop.node.model.stacks import Wait
from neutop.node.model.status import Health
from neutop.node.model.timeline import Blocked, Guest, Mark
from neutop.node.recording.reader import Recording
from neutop.node.sources.source import Source

_KINDS: tuple[type, ...] = Condition, Wait, Blocked, Mark, WireCall, Guest
"""What only a running neutop can see. The logs are read again."""
_RUNNING, _EMPTY = 30.0, 1000


class RecorderSource(Source):
    """It has no health while there is no store, because the recorder is optional."""

    name, urgent, longest_backoff = "recorder", False, 600

    def read(self) -> None:
        options = self.discovery.options
        is_this_node = not (options.logs or options.names_a_database_file)
        try:
            folder = store.directory()
        except Unavailable:  # Jobs report that.
            is_this_node = False
        recording = store.newest(folder) if is_this_node else None
        files = store.files(folder) if is_this_node else []
        skipped = [it for it in files if recording is None or str(it) > recording.path]
        for path in (it for it in skipped if it.stat().st_size > _EMPTY):
            if self.discovery.clock.now() - path.stat().st_mtime > 5:  # Or it is being begun.
                self.incomplete("files", f"the flight recorder's {path} is damaged")
        if recording is None:
            self.emit([Delete(Health, self.name)])
            self.has_reported = True
            self.finish()
        now = self.discovery.clock.now()
        since = min(float(store.files(folder)[0].stem), recording.start)
        try:
            with closing(recording):
                self.emit([Recorded(since, recording.end), *_past(recording, now)])
        except BadInput as fault:
            self.incomplete("files", f"the flight recorder's {recording.path} is damaged")
            raise Unavailable(str(fault).partition(";")[0], "Delete that file.") from None
        show, silence = self.discovery.clock.show, now - recording.end
        stopped = f"; it has not run for {units.age(silence)}" if silence > _RUNNING else ""
        self.live(f"{folder}, from {show(since)}{stopped}")
        self.finish()


def _past(recording: Recording, now: float) -> list[Change]:
    segment = recording.segment_at(recording.end)
    with recording.checked():
        facts: dict[type, list[Any]] = {
            kind: list(segment.facts(kind, len(segment.times)).values()) for kind in _KINDS
        }
    found: list[Any] = [
        *(replace(each, over=True) for each in facts[Condition]),
        *(replace(each, over=True) for each in facts[Wait] if each.seconds),
        *facts[Blocked],
        *(each for each in facts[Mark] if not each.place),
        *(each for each in facts[WireCall] if (each.replied or 0) - each.started > 1),
        *(each for each in facts[Guest] if each.state == "gone"),
    ]
    return [each for each in found if now - each.time < store.KEPT_SECONDS]
