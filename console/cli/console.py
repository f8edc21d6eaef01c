"""``neutop`` with no command."""

import argparse
import shlex
import sys

from neutop.console.context import Context
from neutop.node.errors import BadInput


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--version", action="store_true", help="print the version")


def run(arguments: argparse.Namespace, context: Context) -> int:
    if arguments.version:
        from importlib.metadata import version

        print("neutop", version("neutop"))
        return 0
    return open_console(context)


def open_console(context: Context) -> int:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        show = "neutop show"
        if context.replay is not None:
            from neutop.node.recording.reader import Recording

            Recording(context.replay).close()  # What is wrong with the file comes first.
            show += f" findings --replay {shlex.quote(context.replay)}"
        raise BadInput(f"the console needs a terminal (ssh -t gives one); or use `{show}`")
    from neutop.console.tui.launch import launch

    return launch(context)
