"""``neutop demo``."""

import argparse
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from neutop.console.cli.console import open_console
from neutop.console.context import Context
from neutop.node.common.errors import BadInput
from neutop.node.recording.reader import Recording

RECORDING = Path(__file__).parents[1] / "demo.neutop"
_SECONDS = 60
EPILOG = """A real Neutron node, recorded. A VM boots with a trunk, the call that binds
its subports times out, and `neutop subports recover` wires them. Then a router
loses ARP entries, and `neutop arp repopulate` puts them back. Last, db-0 is cut
off by a wrong VLAN tag, a trace names it, and `neutop restore tag` corrects it.
The digits open the tabs, and ? lists the keys.

examples:
  neutop demo
  neutop show boots --replay "$(neutop demo --path)"
  neutop trace web-0 db-0 --tcp 5432 --replay "$(neutop demo --path)"
"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "neutop demo [--path] [--at TIME]"
    parser.add_argument("--path", action="store_true", help="print where the recording is")


def run(arguments: argparse.Namespace, context: Context) -> int:
    if context.replay is not None:
        raise BadInput("the demo has its own recording; use `neutop replay FILE` for yours")
    if arguments.path:
        print(RECORDING)
        return 0
    with closing(Recording(str(RECORDING))) as recording:
        speed = max(round((recording.end - recording.start) / _SECONDS * 2) / 2, 1)
    return open_console(replace(context, replay=str(RECORDING), speed=speed))
