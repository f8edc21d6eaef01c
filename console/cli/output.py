"""Rows as a table, JSON or CSV, and messages for people. Outside text stays text in each."""

import contextlib
import csv
import io
import json
import shutil
import sys
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice, repeat
from typing import TYPE_CHECKING, Any

from neutop.console.cli.streams import OutputFailed
from neutop.node.common.clock import HOST_CLOCK, WallClock
from neutop.node.common.secrets import mask
from neutop.node.engine.state import Node
from neutop.node.model.status import Health, Loss
from neutop.widgets.text import printable

if TYPE_CHECKING:
    from neutop.node.engine.rows import Column

SCHEMA = 1
Columns = Mapping[str, "Column"]


def say(*lines: str) -> None:
    for line in lines:
        print(printable(line))


def say_beside(label: str, text: str) -> None:
    """On a terminal, text wraps beside its label. Elsewhere a row stays one line, for grep."""
    width = max(shutil.get_terminal_size().columns - 1 - len(label), 20)
    text = printable(text)
    lines = textwrap.wrap(text, width, break_on_hyphens=False) if sys.stdout.isatty() else [text]
    print(printable(label) + f"\n{'':{len(label)}}".join(lines))


def complain(*lines: str) -> None:
    with contextlib.suppress(OutputFailed):  # The next write or flush reports it.
        sys.stdout.flush()
    with contextlib.suppress(OSError):  # There is nowhere left to say that.
        for line in lines:
            print(f"neutop: {printable(line)}", file=sys.stderr)


def crash_report(error: BaseException) -> list[str]:
    """With no local variables, which could hold credentials."""
    import traceback

    lines = mask("".join(traceback.format_exception(error))).splitlines()
    return ["this is a bug; please report it with these lines:", *lines]


def source_record(health: Health, loss: Loss | None = None) -> dict[str, object]:
    return {
        "name": health.source,
        "state": health.state,
        "reason": health.reason,
        "remedy": health.remedy or None,
        "since": health.since,
        "skipped": loss.count if loss else 0,
    }


def source_records(node: Node) -> list[dict[str, object]]:
    return [source_record(it, node.get(Loss, it.source)) for it in node.all(Health).values()]


def incomplete_lines(reasons: Iterable[str]) -> list[str]:
    return [f"incomplete, because {reason}" for reason in reasons]


def print_json(
    view: str,
    names: Iterable[str],
    rows: Iterable[Sequence[Any]],
    sources: object,
    incomplete: Sequence[str] = (),
) -> None:
    print_records(view, map(dict, map(zip, repeat(tuple(names)), rows)), sources, incomplete)


def print_records(
    view: str,
    records: Iterable[object],
    sources: object,
    incomplete: Sequence[str] = (),
    nodes: object = None,
) -> None:
    sys.stdout.flush()
    write, waiting, comma = sys.stdout.buffer.write, iter(records), b""
    write(b'{"schema":%d,"view":%s,"rows":[' % (SCHEMA, _dumps(view)))
    # A few rows at a time, so that their dictionaries reuse memory that is still in the cache.
    while batch := list(islice(waiting, 50)):
        write(comma + _dumps(batch)[1:-1])
        comma = b","
    write(b'],"sources":%s,"incomplete":%s' % (_dumps(sources), _dumps(incomplete)))
    write(b"}\n" if nodes is None else b',"nodes":%s}\n' % _dumps(nodes))


def _dumps(value: object) -> bytes:
    import orjson

    with contextlib.suppress(orjson.JSONEncodeError):
        # It is several times as fast, but it would let C1 controls through to a terminal.
        if (data := orjson.dumps(value)).isascii():
            return data
    return json.dumps(value, separators=(",", ":")).encode()


def _csv_cell(value: object) -> object:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, tuple):
        return json.dumps(value)
    if not isinstance(value, str):
        return value
    # A spreadsheet runs a cell that starts with one of these.
    return printable(f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value)


def as_csv(rows: Iterable[Sequence[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_csv_cell, row) for row in rows)
    return text.getvalue()


def _width(text: str) -> int:
    from rich.cells import cell_len  # Late, because JSON and CSV do not need it.

    return cell_len(text)


def _pad(text: str, size: int, right: bool) -> str:
    space = " " * (size - _width(text))
    return space + text if right else text + space


def as_table(
    columns: Columns,
    rows: Iterable[Sequence[Any]],
    width: int | None = None,
    clock: WallClock = HOST_CLOCK,
) -> list[str]:
    """With ``width``, optional columns are dropped until the rest fit. Empty ones always are."""
    rows = list(rows)
    shown = []
    for position, column in enumerate(columns.values()):
        cells = [printable(column.show(row[position], clock)) for row in rows if column.title]
        if any(cells):
            cells = [column.title.upper(), *(cell or "-" for cell in cells)]
            shown.append((column, cells, max(map(_width, cells))))
    while width and sum(size + 2 for *_, size in shown) - 2 > width:
        first = max(reversed(shown), key=lambda each: each[0].drop)
        if first[0].drop < 2:
            break
        shown.remove(first)
    padded = [[_pad(cell, size, column.number) for cell in cells] for column, cells, size in shown]
    return ["  ".join(line).rstrip() for line in zip(*padded, strict=True)]
