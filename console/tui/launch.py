"""Starts the console, and makes sure that it ends."""

import contextlib
import os
import select
import signal
import sys
import threading

from neutop.console.context import Context
from neutop.console.tui import settings
from neutop.console.tui.app import NeutopApp
from neutop.node.feed.session import Session
from neutop.widgets import look


def launch(context: Context, theme: str | None = None) -> int:
    chosen = settings.load()
    light = (theme or chosen.theme or settings.terminal_theme()) == "light"
    if light:
        look.use_light_colours()
    session = context.session(diagnose=True)
    session.held_back = context.replay is None  # Until the first frame is drawn.
    with session:
        app = NeutopApp(context, session, chosen.keys, light=light)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, lambda *_: app.exit())
        threading.Thread(target=_end_with_terminal, args=(app, session), daemon=True).start()
        # Without mouse reporting, the terminal's own selection keeps working.
        app.run(mouse=False)
        _stop_jobs(app)
        if app.crash:  # Inside, since a replay's session knows when its file is to blame.
            raise app.crash
    return 0


def _stop_jobs(app: NeutopApp) -> None:
    """A job that cannot stop in time has its intent in the journal, and can be resumed."""
    with contextlib.suppress(AttributeError):  # It ended before it had a screen.
        for operation in list(app.main.operations):
            operation.stop(0.5)


def _end_with_terminal(app: NeutopApp, session: Session) -> None:
    """Textual does not notice a lost SSH link, and would go on drawing for ever."""
    poll = select.poll()
    poll.register(sys.stdin.fileno(), select.POLLHUP)
    poll.poll()
    _stop_jobs(app)
    for source in session.sources:
        source.stop()
    os._exit(128 + signal.SIGHUP)
