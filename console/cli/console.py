"""``neutop`` with no command."""

import argparse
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
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise BadInput("the console needs a terminal (ssh -t gives one); or use `neutop show`")
    from neutop.console.tui.launch import launch

    return launch(context)
