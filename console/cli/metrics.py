"""``neutop metrics``."""

import argparse
import json
import re
import sys
import time
from collections.abc import Callable
from importlib.resources import files

from prometheus_client import CollectorRegistry, generate_latest, start_http_server

from neutop.console.cli import output
from neutop.console.cli.numbers import add_timeout, delay
from neutop.console.cli.operate import stop_on_signals
from neutop.console.context import ALL_SOURCES, Context
from neutop.node.common.errors import BadInput
from neutop.node.common.outfile import Outfile
from neutop.node.feed.feed import Feed
from neutop.node.metrics.dashboard import dashboard
from neutop.node.metrics.snapshot import Snapshot
from neutop.node.metrics.totals import UPDATED, Totals

_ADDRESS = "127.0.0.1", 9698
EPILOG = """examples:
  neutop metrics                          serve http://127.0.0.1:9698/metrics
  neutop metrics --listen 0.0.0.0:9698    to other hosts too
  neutop metrics --textfile /var/lib/prometheus/node-exporter/neutop.prom
  neutop metrics --once                   print them, and stop
  neutop metrics --rules >neutop.yml      the alert rules
  neutop metrics --dashboard >neutop.json the dashboard, for Grafana

exit status: 0 when done or stopped by a signal, 2 bad input
"""


def address(text: str) -> tuple[str, int]:
    found = re.fullmatch(r"(?:\[([\w:.%]+)\]:|([\w.-]{0,63}):)?(\d{1,5})", text)
    if not found or int(found[3]) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not PORT, IP:PORT or [IPv6]:PORT")
    return found[1] or found[2] or _ADDRESS[0], int(found[3])


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "neutop metrics [--listen [IP:]PORT | --textfile FILE | --rules | --dashboard]"
    parser.usage += " [OPTION...]"
    add = parser.add_mutually_exclusive_group().add_argument
    add("--listen", type=address, metavar="[IP:]PORT", help="serve there (127.0.0.1:9698)")
    add("--textfile", metavar="FILE", help="keep this file current, for node_exporter")
    add("--rules", action="store_true", help="print alert rules for Prometheus")
    add("--dashboard", action="store_true", help="print a dashboard for Grafana")
    add = parser.add_argument
    add("--once", action="store_true", help="print or write them once, and stop")
    add("--interval", type=delay, default=5, metavar="S", help="compute them this often (5)")
    add_timeout(parser, 30)


def run(arguments: argparse.Namespace, context: Context) -> int:
    if arguments.rules:
        print(files("neutop.node.metrics").joinpath("alerts.yml").read_text(), end="")
        return 0
    if arguments.dashboard:
        print(json.dumps(dashboard(), indent=2))
        return 0
    once = arguments.once or bool(context.elsewhere)
    if once and arguments.listen:
        raise BadInput("--listen serves the live node; leave out --once, --replay and --root")
    snapshot, registry = Snapshot(), CollectorRegistry()
    registry.register(snapshot)
    file = None
    if arguments.textfile is not None:
        # node_exporter runs as a user of its own.
        file = Outfile(arguments.textfile, 0o644, (UPDATED,))
        totals = Totals(delay=0) if context.elsewhere else Totals.resumed(file.earlier)
    elif once:
        totals = Totals(delay=0)
    else:
        # After a restart, Prometheus would count all that is still in the logs as an increase.
        totals = Totals(since=time.time())
        _serve(registry, *(arguments.listen or _ADDRESS))

    def publish() -> None:
        snapshot.take(feed.engine, totals)
        if file:
            file.write(generate_latest(registry).decode())
        elif once:
            sys.stdout.buffer.write(generate_latest(registry))

    names = [name for name in ALL_SOURCES if name != "jobs"]
    with context.feed(names, once=once, diagnose=True) as feed:
        feed.settle(arguments.timeout)
        if once:
            feed.decide(5)
        publish()
        if file and not once:
            output.complain(f"keeping {file.path} current, until Ctrl-C or SIGTERM")
        if not once:
            _keep_publishing(feed, totals, publish, max(arguments.interval, 0.1))
    return 0


def _serve(registry: CollectorRegistry, host: str, port: int) -> None:
    try:
        server, _ = start_http_server(port, host, registry)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or "it is not an address"
        raise BadInput(f"cannot listen on {host} port {port}: {cause}; change --listen") from None
    host = f"[{host}]" if ":" in host else host
    output.complain(f"serving http://{host}:{server.server_port}/metrics")


def _keep_publishing(
    feed: Feed, totals: Totals, publish: Callable[[], None], interval: float
) -> None:
    due, complaint = time.monotonic() + interval, ""
    with stop_on_signals() as stop:
        while not stop.is_set():
            totals.count_calls(feed.node, feed.pump(min(interval, 0.5)))
            if time.monotonic() < due:
                continue
            due = time.monotonic() + interval
            try:
                publish()
                complaint = ""
            except BadInput as error:  # A full disk may be temporary, and the totals must be kept.
                output.complain(*(line for line in error.args if line != complaint))
                complaint = str(error)
