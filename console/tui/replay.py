"""The main screen on a recording: a line for the position, and the keys that move it."""

from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input

from neutop.console.context import Context
from neutop.console.tui import keys
from neutop.console.tui.screen import MainScreen
from neutop.node.common.clock import WallClock
from neutop.node.common.errors import BadInput
from neutop.node.feed.feed import Feed
from neutop.node.model.status import Finding
from neutop.node.recording import moments
from neutop.node.recording.replay import Replay
from neutop.widgets import charts, look
from neutop.widgets.dialog import Dialog
from neutop.widgets.label import Label

_SPEEDS = 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, 120, 300, 600
_FRAME_SECONDS = 0.25
_STEP_SECONDS, _LONG_STEP_SHARE = 10, 0.05


class GoTo(Dialog[float]):
    def __init__(self, start: float, end: float, clock: WallClock) -> None:
        super().__init__()
        self._range = start, end, clock
        self._note = Label(look.safe(f"{clock.show_dated(start)} to {clock.show_dated(end)}"))

    def compose(self) -> ComposeResult:
        with self.frame("Go to", ("enter", "go"), ("esc", "close")):
            yield Input(placeholder=moments.FORMS, compact=True)
            yield self._note

    def on_input_submitted(self, event: Input.Submitted) -> None:
        try:
            self.dismiss(moments.moment(event.value, *self._range))
        except BadInput as fault:
            self._note.set(look.safe((str(fault), look.TONES["bad"])))


def _elapsed(seconds: float) -> str:
    """Such as 0:07, 10:00 or 1:06:39."""
    return str(timedelta(seconds=int(seconds))).removeprefix("0:").removeprefix("0")


def position_line(replay: Replay, width: int) -> Text:
    recording = replay.recording
    done, total = replay.position - recording.start, recording.end - recording.start
    ended = "ended" if recording.is_whole else "cut off"
    doing = ended if replay.ended else "paused" if replay.paused else "playing"
    left = look.safe((f"{doing:7} {replay.speed:g}x ", look.BOLD))
    right = look.safe(
        f" {_elapsed(done):>{len(_elapsed(total))}} of {_elapsed(total)}  ",
        (f"{replay.node.clock.local(replay.position):%a %F %Z}", look.DIM),
        (" redacted" if recording.origin.redacted else "", look.DIM),
    )
    bar = charts.bar(done, total, max(width - left.cell_len - right.cell_len, 0))
    return left + look.safe((bar, look.TONES["warn"])) + right


class ReplayScreen(MainScreen):
    KEYS = keys.REPLAY_KEYS + keys.KEYS
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(key.default, key.name, id=key.name) for key in keys.REPLAY_KEYS
    ]

    def __init__(self, context: Context, replay: Feed, keymap: Mapping[str, str]) -> None:
        assert isinstance(replay, Replay)
        super().__init__(context, replay, keymap)
        self.replay, self._position = replay, Label(classes="line")
        self._host, self._mark = replay.recording.origin.host, "REPLAY"
        replay.paused, replay.speed = context.at is not None, context.speed

    def compose(self) -> ComposeResult:
        header, *others = super().compose()
        yield from (header, self._position, *others)

    def on_mount(self) -> None:
        self.replay.warn = lambda text: self.call_later(self.say, text)
        self.set_interval(_FRAME_SECONDS, self._play)

    def _play(self) -> None:
        before = self.feed.node.now
        self.pump()
        if self.feed.node.now != before:
            self.tick()

    def pump(self) -> None:
        self._move(self.replay.pump)

    def tick(self) -> None:
        super().tick()
        self._position.set(position_line(self.replay, self.size.width - 2))

    def _hints(self) -> list[tuple[str, str]]:
        def both(first: str, second: str, label: str) -> tuple[str, str]:
            return " ".join(keys.shown(self.keymap[name]) for name in (first, second)), label

        doing = "restart" if self.replay.ended else "play" if self.replay.paused else "pause"
        return [
            (keys.shown(self.keymap["pause"]), doing),
            *self._hints_for(*self._usable_actions()),
            both("last_finding", "next_finding", "finding"),
            both("rewind", "forward", "seek"),
            both("slower", "faster", "speed"),
            *self._hints_for("go_to", "open", "filter", "find", "sort", "copy", "logs"),
        ]

    def _move(self, move: Callable[[], object]) -> None:
        """A damaged part is refused. The other parts of the recording can still be played."""
        try:
            move()
        except BadInput as fault:
            self.replay.paused = True
            self.say(str(fault).replace(self.replay.recording.path, "That part"))

    def _seek(self, moment: float) -> None:
        self._move(lambda: self.replay.seek(moment))
        self.tick()

    def _to_finding(self, *, forward: bool) -> None:
        found = self.replay.recording.finding(self.replay.position, forward=forward)
        if found is None:
            self.say(f"No finding appears {'after' if forward else 'before'} this.")
            return
        self.replay.paused = True
        self._seek(found[0])
        if finding := self.feed.node.get(Finding, found[1]):
            self.say(f"{finding.subject}: {finding.summary}")

    def action_next_finding(self) -> None:
        self._move(lambda: self._to_finding(forward=True))

    def action_last_finding(self) -> None:
        self._move(lambda: self._to_finding(forward=False))

    def action_forward(self) -> None:
        self._seek(self.replay.position + _STEP_SECONDS * self.replay.speed)

    def action_rewind(self) -> None:
        self._seek(self.replay.position - _STEP_SECONDS * self.replay.speed)

    def action_leap(self, direction: int = 1) -> None:
        length = self.replay.recording.end - self.replay.recording.start
        self._seek(self.replay.position + direction * length * _LONG_STEP_SHARE)

    def action_leap_back(self) -> None:
        self.action_leap(-1)

    def action_faster(self) -> None:
        self.replay.speed = next((s for s in _SPEEDS if s > self.replay.speed), self.replay.speed)
        self.tick()

    def action_slower(self) -> None:
        speed = self.replay.speed
        self.replay.speed = next((s for s in reversed(_SPEEDS) if s < speed), speed)
        self.tick()

    def action_go_to(self) -> None:
        recording = self.replay.recording
        self._open(GoTo(recording.start, recording.end, self.feed.node.clock), self._seek)

    def action_pause(self) -> None:
        if self.replay.ended:
            self.replay.paused = False
            self._seek(self.replay.recording.start)
        else:
            super().action_pause()

    def action_refresh(self) -> None:
        self.say("A replay has no source to ask.")
