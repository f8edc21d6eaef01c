"""The app: it pumps the feed, and updates the main screen after each change."""

import asyncio
import sys
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING

from rich.console import Console, RenderableType
from textual.app import App, ComposeResult
from textual.drivers.linux_driver import LinuxDriver

from neutop.console.context import Context
from neutop.console.tui.keys import default_keys
from neutop.node.common import debug_log, memory
from neutop.node.feed.feed import Feed
from neutop.widgets import look
from neutop.widgets.label import Label

if TYPE_CHECKING:
    from neutop.console.tui.screen import MainScreen

_FRAME_SECONDS = 0.03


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
        self.set_interval(1, lambda: self._tick(main))
        self.set_interval(60, memory.give_back)

    async def _pump_on_arrival(self, main: "MainScreen", arrived: asyncio.Event) -> None:
        while await arrived.wait() and self.is_running:
            arrived.clear()
            began = time.monotonic()
            self.feed.pump()
            main.sync()
            # Sleep twice as long as the work took, so that keys work during many changes.
            await asyncio.sleep(max(_FRAME_SECONDS, min(2 * (time.monotonic() - began), 0.5)))

    def _tick(self, main: "MainScreen") -> None:
        main.pump()
        main.tick()
        if not self._first_load_done and self.feed.is_settled():
            self._first_load_done = True
            memory.settle()

    def bell(self) -> None:
        """Textual has no hook for a crash, but calls this or ``panic`` in its ``except`` block."""
        self.crash = self.crash or sys.exc_info()[1]
        super().bell()

    def panic(self, *renderables: RenderableType) -> None:
        self.crash = self.crash or sys.exc_info()[1] or OSError("cannot read the keyboard")
        super().panic(*renderables)
