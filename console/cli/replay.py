"""``neutop replay FILE``."""

import argparse
import os
from contextlib import closing
from dataclasses import replace

from neutop.commands.recorder import store
from neutop.console.cli.console import open_console
from neutop.console.cli.numbers import number
from neutop.console.cli.output import say
from neutop.console.context import Context
from neutop.node.common import units
from neutop.node.common.clock import WallClock, zone_of_rule
from neutop.node.common.errors import BadInput
from neutop.node.recording import moments
from neutop.node.recording.reader import Recording
from neutop.node.recording.ring import RingFile

EXAMPLES = """examples:
  neutop replay night.neutop --speed 30
  neutop replay night.neutop --at 03:12:44                     paused there
  neutop replay night.neutop --save shared.neutop --redact     a copy to share
  neutop show findings --replay night.neutop --at end-5m       any view, with no console
"""


def speed(text: str) -> float:
    parse = number(float, lambda n: 0.01 <= n <= 10_000, "a speed from 0.01 to 10000")
    return parse(text.lower().removesuffix("x"))


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "neutop replay [FILE] [--at TIME] [--speed N | --save COPY [--redact]]"
    add = parser.add_argument
    add("file", nargs="?", metavar="FILE", help="a recording; without it, the flight recorder's")
    add("--speed", type=speed, default=1, metavar="N", help="play N times as fast (1)")
    add("--save", metavar="COPY", help="write a copy, from --at on, and open no console")
    add("--redact", action="store_true", help="replace names, addresses and MACs in that copy")
    add("--force", action="store_true", help="replace COPY if it exists")


def run(arguments: argparse.Namespace, context: Context) -> int:
    if context.replay is not None:
        raise BadInput("name the recording once: neutop replay FILE")
    if arguments.file is None:
        arguments.file, at = store.choose(str(store.directory()), context.at)
        context = replace(context, at=at)
    if arguments.save is not None:
        return _save(arguments, context.at)
    if arguments.redact:
        raise BadInput("--redact writes a copy; name it with --save COPY")
    return open_console(replace(context, replay=arguments.file, speed=arguments.speed))


def _save(arguments: argparse.Namespace, at: str | None) -> int:
    from neutop.node.redact.recordings import copy

    with closing(Recording(arguments.file)) as recording:
        if os.path.exists(arguments.save) and os.path.samefile(arguments.file, arguments.save):
            raise BadInput(f"{arguments.save} is the recording itself; give the copy another name")
        clock = WallClock(zone=zone_of_rule(recording.origin.zone))
        since = moments.moment(at or "start", recording.start, recording.end, clock)
        recording.check(since)
        file = RingFile(arguments.save, replace=arguments.force)
        copy(recording, file, since, redact=arguments.redact)
    say(f"{file.path} contains {units.age(recording.end - since)} in {units.size(file.size)}.")
    return 0
