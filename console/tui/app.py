"""The app: it feeds the engine, and keeps the main screen in step with it."""

import asyncio
import contextlib
import contextvars
import time
from collections.abc import Mapping

from textual.app import App

from neutop.console.context import Context
from neutop.console.tui.actions import ACTIONS
from neutop.console.tui.keys import KEYS, REPLAY_KEYS
from neutop.console.tui.screen import MainScreen
from neutop.node.session import Session
from neutop.widgets import look

DEFAULT_KEYS = {key.name: key.default for key in KEYS + REPLAY_KEYS}
DEFAULT_KEYS |= {action.name: action.key for action in ACTIONS}
_FRAME = 0.05


class NeutopApp(App[None]):
    CSS_PATH = "app.tcss"
    TITLE = "neutop"
    ENABLE_COMMAND_PALETTE = False

    def __init__(
        self, context: Context, session: Session, keymap: Mapping[str, str] = DEFAULT_KEYS
    ) -> None:
        super().__init__(ansi_color=True)
        self.theme, self.animation_level = "ansi-dark", "none"
        self.crash: Exception | None = None
        self._context_and_keys = context, keymap
        self._session = session
        self._pump_due, self._next_pump = False, 0.0
        self.set_class(look.glyphs().plain, "plain", update=False)

    def get_default_screen(self) -> MainScreen:
        context, keymap = self._context_and_keys
        if context.replay is None:
            self.main = MainScreen(context, self._session, keymap)
        else:
            from neutop.console.tui.replay import ReplayScreen

            self.main = ReplayScreen(context, self._session, keymap)
        return self.main

    def on_ready(self) -> None:
        loop = asyncio.get_running_loop()

        def arrived() -> None:
            if not self._pump_due:
                self._pump_due = True
                with contextlib.suppress(RuntimeError):  # The loop has closed.
                    loop.call_soon_threadsafe(self._schedule, context=inherited)

        inherited = contextvars.copy_context()
        self._session.on_arrival = arrived
        self._tick()
        self.set_interval(1, self._tick)

    def _schedule(self) -> None:
        self.set_timer(max(self._next_pump - time.monotonic(), 0.001), self._pump)

    def _pump(self) -> None:
        began, self._pump_due = time.monotonic(), False
        self._session.pump()
        self.main.sync()
        # Under a flood, rest twice as long as the work took, so that keys still get through.
        now = time.monotonic()
        self._next_pump = now + max(_FRAME, min(2 * (now - began), 0.5))

    def _tick(self) -> None:
        self.main.pump()
        self.main.tick()

    def _handle_exception(self, error: Exception) -> None:
        self.crash = self.crash or error
        super()._handle_exception(error)

    def _print_error_renderables(self) -> None:
        """Textual's report prints local variables, credentials among them. Ours follows exit."""
