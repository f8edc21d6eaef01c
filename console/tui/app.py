"""The app: it feeds the engine, and keeps the main screen in step with it."""

import asyncio
import contextlib
import contextvars
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING

from textual.app import App

from neutop.console.context import Context
from neutop.console.tui.driver import QuietDriver
from neutop.console.tui.keys import default_keys
from neutop.console.tui.opening import Opening
from neutop.node.common import memory
from neutop.node.feed.feed import Feed
from neutop.widgets import look

if TYPE_CHECKING:
    from neutop.console.tui.screen import MainScreen

_FRAME = 0.03


class NeutopApp(App[None]):
    CSS_PATH = "app.tcss"
    TITLE = "neutop"
    ENABLE_COMMAND_PALETTE = False

    def __init__(
        self,
        context: Context,
        feed: Feed,
        keymap: Mapping[str, str] | None = None,
        *,
        light: bool = False,
    ) -> None:
        super().__init__(QuietDriver, ansi_color=True)
        self.theme, self.animation_level = "ansi-light" if light else "ansi-dark", "none"
        self.crash: Exception | None = None
        self._context_and_keys = context, keymap
        self._feed = feed
        self._pump_due, self._next_pump, self._loading = False, 0.0, True
        self.set_class(look.glyphs().plain, "plain", update=False)
        self.set_class(light, "light", update=False)

    def get_default_screen(self) -> Opening:
        return Opening()

    def _make_main(self) -> "MainScreen":
        from neutop.console.tui.screen import MainScreen

        context, chosen = self._context_and_keys
        if context.replay is None:
            return MainScreen(context, self._feed, chosen or default_keys())
        from neutop.console.tui.replay import ReplayScreen

        return ReplayScreen(context, self._feed, chosen or default_keys())

    async def on_ready(self) -> None:
        """The first frame is drawn. Keys wait until this returns."""
        self.main = self._make_main()
        await self.push_screen(self.main)
        loop = asyncio.get_running_loop()

        def arrived() -> None:
            if not self._pump_due:
                self._pump_due = True
                with contextlib.suppress(RuntimeError):  # The loop has closed.
                    loop.call_soon_threadsafe(self._schedule, context=inherited)

        inherited = contextvars.copy_context()
        self._feed.on_arrival = arrived
        self._feed.start()
        self._tick()
        self.set_interval(1, self._tick)
        self.set_interval(60, memory.give_back)

    def _schedule(self) -> None:
        wait = self._next_pump - time.monotonic()
        asyncio.get_running_loop().call_later(wait, self._guarded_pump)

    def _guarded_pump(self) -> None:
        """Outside Textual's timers, each of which is a task, and costs more than most pumps."""
        try:
            if self.is_running and not self._exit:
                self._pump()
        except Exception as error:
            self._handle_exception(error)

    def _pump(self) -> None:
        began, self._pump_due = time.monotonic(), False
        self._feed.pump()
        self.main.sync()
        # Under a flood, rest twice as long as the work took, so that keys still get through.
        now = time.monotonic()
        self._next_pump = now + max(_FRAME, min(2 * (now - began), 0.5))

    def _tick(self) -> None:
        self.main.pump()
        self.main.tick()
        if self._loading and self._feed.is_settled():
            self._loading = False
            memory.settle()

    def _handle_exception(self, error: Exception) -> None:
        self.crash = self.crash or error
        super()._handle_exception(error)

    def _print_error_renderables(self) -> None:
        """Textual's report prints local variables, credentials among them. Ours follows exit."""
