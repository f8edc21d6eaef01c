"""``neutop wait metadata|trunk|port``: a gate for scripts and systemd."""

import argparse
import os
import shutil
import sys
import time
from collections.abc import Callable
from importlib.resources import files

from neutop.console.cli import output
from neutop.console.cli.numbers import delay
from neutop.console.context import Context
from neutop.node.backends.ml2_ovn import bindings
from neutop.node.clients.neutron import reads
from neutop.node.clients.neutron.client import Neutron
from neutop.node.common import units
from neutop.node.common.errors import BadInput, Unavailable
from neutop.node.diagnosis.boots import gates
from neutop.node.engine.tables import Engine
from neutop.node.sources.config.source import host_name

_EPILOG = """examples:
  neutop wait port web-0 --timeout 60   until it is wired, and ACTIVE if the API can be asked
  neutop wait trunk db-gw               until each of its subports is
  neutop wait metadata                  until this host's routers have ARP entries and proxies;
                                        on OVN, until its networks have their ovnmeta- proxies
  neutop wait metadata --print-unit > /etc/systemd/system/neutop-wait-metadata.service

exit status: 0 when ready, and 1 with what is lacking when the time is up
"""
_ASK_AGAIN = 3.0


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "neutop wait metadata | trunk TRUNK | port PORT  [--timeout S] [OPTION...]"
    parser.epilog = _EPILOG
    add = parser.add_argument
    add("gate", choices=["metadata", "trunk", "port"], help="what to wait for")
    add("what", nargs="?", metavar="NAME", help="the trunk or port, as `neutop why` takes it")
    add("--timeout", type=delay, default=120, metavar="S", help="give up after this long (120)")
    add(
        "--print-unit",
        action="store_true",
        help="print a systemd unit that holds nova-compute back",
    )


def run(arguments: argparse.Namespace, context: Context) -> int:
    if (arguments.gate == "metadata") != (arguments.what is None):
        raise BadInput("use `wait metadata`, `wait trunk TRUNK` or `wait port PORT`")
    if arguments.print_unit:
        program = os.path.abspath(shutil.which(sys.argv[0]) or sys.argv[0])
        unit = files("neutop.console").joinpath("neutop-wait-metadata.service").read_text()
        print(unit.replace("/usr/local/bin/neutop", program), end="")
        return 0
    began = time.monotonic()
    lacking: Callable[[Engine], list[str]]
    if arguments.gate == "metadata":
        names, lacking = (
            ["netlink", "api", "config", "ovn-sb"],
            _Routers(context, arguments.timeout).lacking,
        )
    else:
        gate = gates.trunk if arguments.gate == "trunk" else gates.port
        names, lacking = (
            ["ovsdb", "logs", "api", "config", "ovn-sb"],
            lambda engine: gate(engine, arguments.what),
        )
    with context.feed(names, ports_only=True) as feed:
        feed.settle(max(arguments.timeout, 5))
        asked, rest = time.monotonic(), _ASK_AGAIN
        while lacks := lacking(feed.engine):
            if time.monotonic() - began >= arguments.timeout:
                output.complain(
                    f"not ready after {units.duration(time.monotonic() - began)}:", *lacks
                )
                return 1
            if time.monotonic() - asked > rest and feed.is_settled():
                # After a mass reboot every host is here at once, so each asks ever less often.
                asked, rest = time.monotonic(), min(rest * 2, 30)
                feed.refresh()
            feed.pump_for(0.25)
    output.say(f"Ready after {units.duration(time.monotonic() - began)}.")
    return 0


class _Routers:
    """After a reboot the node holds no trace of the routers that it needs, so the API is asked."""

    def __init__(self, context: Context, timeout: float) -> None:
        self._context, self._timeout = context, min(max(timeout, 5), 30)
        self._needed: dict[str, set[str]] | None = None

    def lacking(self, engine: Engine) -> list[str]:
        if bindings.is_chassis(engine.node):
            return gates.ovn_metadata(engine)
        if self._needed is None:
            if problems := gates.blind(engine.node, "api"):
                return problems
            host = host_name(self._context.discovery.config_or_empty())
            try:
                self._needed = reads.routers_needed_by(
                    Neutron(self._context.options, self._timeout), host
                )
            except Unavailable as error:
                return [str(error)]
            output.say(
                f"The ports of {host} need {units.plural(len(self._needed), 'distributed router')}."
            )
        return gates.metadata(engine, self._needed)
