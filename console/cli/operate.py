"""Plan, confirm and run, on a terminal or without one. Every changing command ends here."""

import contextlib
import shutil
import signal
import sys
import threading
import time
from collections.abc import Iterator
from itertools import islice

from neutop.commands.jobs.plan import Plan
from neutop.commands.jobs.runner import Outcome, Progress
from neutop.console.cli.output import complain, say
from neutop.console.context import Context
from neutop.console.wording import ending, pace
from neutop.node.common import units
from neutop.node.common.debug_log import ignored
from neutop.node.common.errors import BadInput
from neutop.widgets.text import printable

_LINES_SHOWN = 30


def carry_out(plan: Plan, context: Context) -> int:
    say(plan.title, *(f"  {line}" for line in plan.summary))
    lines = iter(plan.changes())
    say(*(f"    {line}" for line in islice(lines, None if context.dry_run else _LINES_SHOWN)))
    if next(lines, None) is not None:
        say(f"    ... {plan.total:,} changes in all; --dry-run lists every one")
    say(*(f"  Note: {note}" for note in plan.notes))
    if context.dry_run:
        say("Dry run: nothing was changed.")
        return 0
    if not plan.total and not plan.continues:  # A job with nothing left must still be closed.
        say("Nothing to change.")
        return 0
    if plan.total and not (context.yes or context.read_only or _confirmed(plan)):
        say("Nothing was changed.")
        return 1
    sys.stdout.flush()
    with stop_on_signals() as cancel, Meter() as meter:
        try:
            outcome = context.runner().run(plan, meter.show, cancel)
        except KeyboardInterrupt:
            if last := meter.last:
                text = (
                    f"stopped inside a step, after {last.done:,} of {last.total:,}; {last.status}"
                )
                _report(Outcome(last.job_id, "interrupted", text), plan)
            raise
    _report(outcome, plan)
    return 0 if outcome.succeeded else 1


def _confirmed(plan: Plan) -> bool:
    if not sys.stdin.isatty():
        raise BadInput("there is no terminal to confirm on, so nothing was changed; add --yes")
    sys.stdout.flush()
    print(f"Make {units.plural(plan.total, 'change')}? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _report(outcome: Outcome, plan: Plan) -> None:
    line, undo = ending(outcome), f"neutop jobs undo {outcome.job_id}"
    if outcome.state == "done" and plan.lasting:
        say(f"{line} To undo it: {undo}")
    elif outcome.succeeded:
        say(line)
    else:
        complain(line, f"finish it with `neutop jobs resume {outcome.job_id}`, or `{undo}`")


@contextlib.contextmanager
def stop_on_signals(*, second_kills: bool = True) -> Iterator[threading.Event]:
    """The first signal lets the current step finish. A second stops immediately."""
    cancel = threading.Event()

    def stop(number: int, frame: object) -> None:
        if second_kills and cancel.is_set() and number != signal.SIGHUP:
            raise KeyboardInterrupt
        cancel.set()

    handled = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup ignores it.
        handled.append(signal.SIGHUP)
    before = {number: signal.signal(number, stop) for number in handled}
    try:
        yield cancel
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


class Meter:
    """A bar on a terminal, and otherwise a plain line every few seconds."""

    def __init__(self) -> None:
        self._terminal = sys.stderr.isatty()
        self._drawn = 0.0 if self._terminal else time.monotonic()
        self._not_drawn: Progress | None = None
        self.last: Progress | None = None

    def __enter__(self) -> "Meter":
        return self

    def __exit__(self, *_: object) -> None:
        if self._not_drawn:
            self._draw(self._not_drawn)
        if self._terminal and self._drawn:
            self._write("\n")

    def show(self, progress: Progress) -> None:
        self._not_drawn = self.last = progress
        if progress.logged:
            clear_line = "\r\x1b[K" if self._terminal else ""
            self._write(f"{clear_line}{printable(progress.logged)}\n")
        if time.monotonic() - self._drawn > (0.1 if self._terminal else 2):
            self._draw(progress)

    def _draw(self, progress: Progress) -> None:
        self._drawn, self._not_drawn = time.monotonic(), None
        line = printable(f"{pace(progress)}  {progress.status}")
        if self._terminal:
            filled = 20 * progress.done // progress.total if progress.total else 20
            width = shutil.get_terminal_size().columns - 1
            self._write("\r" + f"[{'#' * filled:.<20}] {line}"[:width] + "\x1b[K")
        else:
            self._write(line + "\n")

    def _write(self, text: str) -> None:
        with ignored(OSError):  # A lost terminal must not fail the current step.
            print(text, end="", file=sys.stderr, flush=True)
