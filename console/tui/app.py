"""The app: it pumps the feed, and updates the main screen after each change."""

import asyncio
import sys
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING

from rich.console import Console, RenderableType
from textual import events
from textual.app import App, ComposeResult
from textual.drivers.linux_driver import LinuxDriver
from textual.timer import Timer

from neutop.console.context import Context
from neutop.console.tui.keys import default_keys
from neutop.node.common import debug_log, memory
from neutop.node.feed.feed import RESTING_GAP, Feed
from neutop.widgets import look
from neutop.widgets.label import Label

if TYPE_CHECKING:
    from neutop.console.tui.screen import MainScreen

_FRAME_SECONDS = 0.03
_UNTOUCHED = 20.0
"""On a calm node the console rests after this long with no input."""


class _Driver(LinuxDriver):
    def run_input_thread(self) -> None:
        """Textual would exit on a byte that is not UTF-8, which a Latin-1 terminal can send."""
        while not self.exit_event.is_set():
            with debug_log.ignored(UnicodeDecodeError):
                super().run_input_thread()


class NeutopApp(App[None]):
    CSS_PATH = "app.tcss"
    TITLE = "neutop"
    ENABLE_COMMAND_PALETTE = False
    main: "MainScreen | None" = None
    crash: BaseException | None = None
    notes: tuple[str, ...] = ()
    """To say at the start."""

    def __init__(
        self, context: Context, feed: Feed, keymap: Mapping[str, str] | None, light: bool = False
    ) -> None:
        super().__init__(_Driver, ansi_color=True)
        self.theme, self.animation_level = "ansi-light" if light else "ansi-dark", "none"
        # Textual's crash report prints local variables, and some of them hold credentials.
        self.error_console = Console(quiet=True)
        self.context, self.feed, self.keymap = context, feed, keymap
        self._first_load_done = False
        self._ticks: dict[bool, Timer] = {}
        """By whether it rests."""
        self._is_resting, self._touched = False, time.monotonic()
        self.set_class(look.glyphs().plain, "plain", update=False)
        self.set_class(light, "light", update=False)

    def compose(self) -> ComposeResult:
        """The first frame is only the top of the overview, because the tabs are slow to build."""
        box = Label(look.safe(" Looking..."), classes="box")
        box.border_title = "Needs attention"
        yield Label(look.safe(("neutop", look.KEY)), classes="line")
        yield from (Label(classes="line"), box)

    def _make_main(self) -> "MainScreen":
        from neutop.console.tui.screen import MainScreen

        defaults = default_keys()
        keymap = self.keymap or defaults
        self.set_keymap({name: keys for name, keys in keymap.items() if keys != defaults[name]})
        if self.context.replay is None:
            return MainScreen(self.context, self.feed, keymap)
        from neutop.console.tui.replay import ReplayScreen

        return ReplayScreen(self.context, self.feed, keymap)

    async def on_ready(self) -> None:
        """The first frame is drawn. Keys wait until this returns."""
        main = self.main = self._make_main()
        await self.push_screen(main)
        loop, arrived = asyncio.get_running_loop(), asyncio.Event()

        def on_arrival() -> None:
            if not arrived.is_set():
                with debug_log.ignored(RuntimeError):  # The loop has closed.
                    loop.call_soon_threadsafe(arrived.set)

        self.feed.on_arrival = on_arrival
        self.feed.start()
        self._tick(main)
        if self.notes:
            main.say(" ".join(self.notes), 15)
        self.run_worker(self._pump_on_arrival(main, arrived))
        self._ticks = {
            False: self.set_interval(1, lambda: self._tick(main)),
            True: self.set_interval(RESTING_GAP, lambda: self._tick(main), pause=True),
        }
        self.set_interval(60, memory.give_back)

    async def _pump_on_arrival(self, main: "MainScreen", arrived: asyncio.Event) -> None:
        while await arrived.wait() and self.is_running:
            arrived.clear()
            began = time.monotonic()
            self.feed.pump()
            main.sync()
            self._set_pace()
            # Sleep twice as long as the work took, so that keys work during many changes.
            await asyncio.sleep(max(_FRAME_SECONDS, min(2 * (time.monotonic() - began), 0.5)))

    def _tick(self, main: "MainScreen") -> None:
        main.pump()
        main.tick()
        if not self._first_load_done and self.feed.is_settled():
            self._first_load_done = True
            memory.settle()
        self._set_pace()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.InputEvent):
            self._touched = time.monotonic()
            self._set_pace()
        await super().on_event(event)

    def _set_pace(self) -> None:
        is_untouched = time.monotonic() - self._touched > _UNTOUCHED
        is_resting = is_untouched and self.main is not None and self.main.is_calm
        if self._ticks and is_resting != self._is_resting:
            self._ticks[self._is_resting].pause()
            self._ticks[is_resting].resume()
            self._is_resting = is_resting
            self.feed.poll_slowly(is_resting)

    def bell(self) -> None:
        """Textual has no hook for a crash, but calls this or ``panic`` in its ``except`` block."""
        self.crash = self.crash or sys.exc_info()[1]
        super().bell()

    def panic(self, *renderables: RenderableType) -> None:
        self.crash = self.crash or sys.exc_info()[1] or OSError("cannot read the keyboard")
        super().panic(*renderables)
