"""``neutop`` with no command."""

import argparse
import shlex
import sys

from neutop.console.context import Context
from neutop.node.common.errors import BadInput

EXAMPLES = """examples:
  neutop                       the console; ? lists its keys
  neutop --read-only --no-api  change nothing, and do not use the API
  neutop why --help            each command has help of its own
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--theme", choices=["dark", "light"], help="the terminal's background")
    parser.add_argument("--version", action="store_true", help="print the version")


def run(arguments: argparse.Namespace, context: Context) -> int:
    if arguments.version:
        from importlib.metadata import version

        print("neutop", version("neutop"))
        return 0
    return open_console(context, arguments.theme)


def open_console(context: Context, theme: str | None = None) -> int:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        show = "neutop show"
        if context.replay is not None:
            from neutop.node.recording.reader import Recording

            Recording(context.replay).close()  # A fault in the file is reported first.
            show += f" findings --replay {shlex.quote(context.replay)}"
        raise BadInput(f"the console needs a terminal (ssh -t gives one); or use `{show}`")
    if not sys.stderr.isatty():
        raise BadInput("the console draws on standard error; use --debug-log in place of 2>")
    from neutop.console.tui.launch import launch

    return launch(context, theme)
