"""Starts the console, and makes sure that it ends."""

import os
import select
import signal
import sys
import threading

from neutop.console.context import Context
from neutop.console.tui import settings
from neutop.console.tui.app import NeutopApp
from neutop.node.feed.feed import Feed
from neutop.widgets import look


def launch(context: Context, theme: str | None = None) -> int:
    chosen = settings.load()
    light = (theme or chosen.theme or settings.terminal_theme()) == "light"
    if light:
        look.use_light_colours()
    feed = context.feed(diagnose=True)
    app = NeutopApp(context, feed, chosen.keys, light)  # It starts the feed after its first frame.
    app.notes = chosen.notes
    try:
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, lambda *_: app.exit())
        threading.Thread(target=_exit_when_terminal_closes, args=(app, feed), daemon=True).start()
        # Without mouse reporting, the terminal's own selection keeps working.
        app.run(mouse=False)
        _stop_jobs(app)
    finally:
        feed.close(app.crash)  # A replay reports a crash as a fault of its file.
    if app.crash:
        raise app.crash
    return app.return_code or 0


def _stop_jobs(app: NeutopApp) -> None:
    """A job that cannot stop in time has its next step in the journal, and can be resumed."""
    for operation in list(app.main.operations) if app.main else ():
        operation.stop(0.5)


def _exit_when_terminal_closes(app: NeutopApp, feed: Feed) -> None:
    """Textual does not notice a lost SSH link, and would never exit."""
    poll = select.poll()
    poll.register(sys.stdin.fileno(), select.POLLHUP)
    poll.poll()
    _stop_jobs(app)
    feed.close()
    os._exit(128 + signal.SIGHUP)
