"""``neutop record FILE``."""

import argparse
import gc
import math
import re
import threading
import time

from neutop.commands.recorder import store
from neutop.console.cli.numbers import number
from neutop.console.cli.operate import stop_on_signals
from neutop.console.cli.output import complain, say
from neutop.console.cli.systemd import print_unit
from neutop.console.context import Context
from neutop.node.common import units
from neutop.node.common.errors import BadInput
from neutop.node.feed.feed import RESTING_GAP
from neutop.node.feed.live import LiveFeed
from neutop.node.model.status import Health
from neutop.node.recording import live, moments
from neutop.node.recording.ring import RingFile
from neutop.node.recording.writer import Writer
from neutop.node.redact.recordings import open_writer

_WRITE_EVERY = 1.0
_RULES_CPU_SHARE, _FLIGHT_RULES_CPU_SHARE = 0.005, 0.001
EXAMPLES = """examples:
  neutop record night.neutop --max-size 200M       until Ctrl-C; keeps the newest data
  neutop record boot.neutop --duration 10m
  systemd-run neutop record /var/tmp/night.neutop  continues after you log out
  neutop record --print-unit                       the flight recorder, for systemd
"""


def _bytes(text: str) -> int:
    found = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?(?:([kmgt])(i?))?b?", text.strip().lower())
    if not found:
        raise ValueError(text)
    return int(float(found[1]) * (1024 if found[3] else 1000) ** " kmgt".index(found[2] or " "))


size = number(_bytes, lambda n: n >= 10_000, "a size of at least 10k, such as 500k, 200M or 2GiB")
duration = number(moments.duration, math.isfinite, "a time such as 90, 15m or 8h")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "neutop record FILE [--max-size SIZE] [--duration TIME] [--redact] [OPTION...]"
    add = parser.add_argument
    add("file", nargs="?", metavar="FILE", help="a new file, which only you can read")
    add("--flight", action="store_true", help="in place of FILE: keep the last day for `why`")
    add("--print-unit", action="store_true", help="print the systemd unit that runs --flight")
    add("--max-size", type=size, metavar="SIZE", help="keep the newest SIZE (1G; --flight 200M)")
    add("--duration", type=duration, default=math.inf, metavar="TIME", help="stop after this long")
    add("--redact", action="store_true", help="replace names, addresses and MACs")
    add("--force", action="store_true", help="replace FILE if it exists")


def run(arguments: argparse.Namespace, context: Context) -> int:
    if arguments.print_unit:
        return print_unit("neutop-recorder")
    if context.dry_run:
        raise BadInput("record changes nothing on the node, so it has no --dry-run")
    if arguments.flight and (arguments.file or arguments.redact):
        raise BadInput("--flight writes its own store; leave out FILE and --redact")
    if not (arguments.flight or arguments.file):
        raise BadInput("name a file, as in `neutop record night.neutop`, or give --flight")
    share = _FLIGHT_RULES_CPU_SHARE if arguments.flight else _RULES_CPU_SHARE
    feed = context.live_feed(diagnose=True, cpu_share=share, unattended=arguments.flight)
    if arguments.flight:
        return _fly(feed, arguments.max_size or store.MOST_BYTES, arguments.duration)
    arguments.max_size = arguments.max_size or 10**9
    file = RingFile(arguments.file, arguments.max_size, replace=arguments.force)
    with stop_on_signals(second_kills=False) as stop, feed:
        if arguments.redact:  # Names must be known before the log lines with them are written.
            feed.settle(60, skip=lambda source: stop.is_set())
        else:
            feed.settle(1)
        origin = live.origin_of(feed.node)
        with open_writer(file, origin, redact=arguments.redact) as writer:
            live.follow(feed.engine, writer)
            writer.flush()
            complain(f"recording to {file.path}, up to {units.size(arguments.max_size)}")
            _record(feed, writer, time.monotonic() + arguments.duration, stop, {})
    kept = units.age(writer.time - file.starts[0][1])
    say(f"{file.path} contains {kept} in {units.size(file.size)}. `neutop replay` opens it.")
    return 0


def _fly(feed: LiveFeed, most_bytes: int, duration: float) -> int:
    reported: dict[str, str] = {}
    with store.held() as folder, stop_on_signals(second_kills=False) as stop, feed:
        # The store's last file is read first, so that each new file has all of the last day.
        feed.settle(60, skip=lambda source: source != "recorder" or stop.is_set())
        feed.settle(1)
        feed.poll_slowly(True)
        complain(f"recording to {folder}, up to {units.size(most_bytes)}")
        until = time.monotonic() + duration
        while not stop.is_set() and time.monotonic() < until:
            file = RingFile(str(store.next_file(folder, feed.node.now, most_bytes)))
            with Writer(file, live.origin_of(feed.node)) as writer:
                listener = live.follow(feed.engine, writer)
                end = min(until, time.monotonic() + store.FILE_SECONDS)
                size = max(store.file_bytes(most_bytes), 2 * file.size)  # Of its key frame.
                _record(feed, writer, end, stop, reported, size)
                feed.engine.listeners.remove(listener)
    return 0


def _record(
    feed: LiveFeed,
    writer: Writer,
    until: float,
    stop: threading.Event,
    reported: dict[str, str],
    most_bytes: float = math.inf,
) -> None:
    gc.unfreeze()
    gc.collect()
    gc.freeze()  # A full collection would scan all loaded facts each time.
    last = False
    while not last:
        left = 0 if stop.is_set() else until - time.monotonic()
        # Waking for each arrival would cost more than the work. Facts carry their own times.
        is_resting = feed.unattended and feed.is_calm
        feed.inbox.collect(min(left, RESTING_GAP if is_resting else _WRITE_EVERY))
        last = stop.is_set() or time.monotonic() >= until or writer.file.size >= most_bytes
        feed.pump()
        writer.flush()
        messages = {
            each.source: f"{each.source} is {each.state}: {each.reason}"
            for each in feed.node.all(Health).values()
            if each.state != "starting" and (each.state != "live" or each.source in reported)
        }
        if writer.file.size > (writer.file.limit or math.inf):
            messages[""] = "one moment of this node needs more than --max-size; raise it"
        complain(*(line for name, line in messages.items() if reported.get(name) != line))
        reported |= messages
