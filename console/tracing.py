"""A trace as lines of text, for the command line and the console."""

import textwrap
from collections.abc import Iterator

from neutop.node.model.trace import DROPPED, LEAVES, PASSED, Trace
from neutop.widgets import look
from neutop.widgets.text import printable

_MARKS = {PASSED: "✔", DROPPED: "✖", LEAVES: "→"}
_PLAIN_MARKS = {PASSED: "+", DROPPED: "X", LEAVES: ">"}
_WIDEST_PLACE = 24


def lines(
    trace: Trace, width: int, *, flows: bool = False, wrap_flows: bool = False
) -> Iterator[tuple[str, str]]:
    """Each line, and the result that it shows. A reply that gets back is one line."""
    hops = [hop for hop in trace.hops if flows or hop.direction == "request" or not trace.is_fine]
    size = min(max((len(hop.place) for hop in hops), default=0), _WIDEST_PLACE)
    marks = _PLAIN_MARKS if look.glyphs().plain else _MARKS
    yield from ((line, trace.result) for line in _wrapped("", trace.title, width, 2))
    yield "", ""
    direction = "request"
    for hop in hops:
        if hop.direction != direction:
            direction = hop.direction
            yield "  The reply:", ""
        start = f"  {marks.get(hop.result, '?')} {printable(hop.place):{size}}  "
        yield from ((line, hop.result) for line in _wrapped(start, hop.text, width, size + 6))
        for raw in hop.raw if flows else ():
            whole = [f"      {printable(raw)}"]
            yield from ((line, "") for line in (_flow(raw, width) if wrap_flows else whole))
    yield "", ""
    if trace.is_fine:
        yield from ((line, "") for line in _wrapped("", trace.verdict, width, 0))
    for label, notes in ("Warning: ", trace.warnings), ("Not checked: ", trace.unchecked):
        yield from ((line, "") for note in notes for line in _wrapped(label, note, width, 2))
    if trace.remedy:
        yield printable(f"{'Run' if trace.remedy.operation else 'Do'}: {trace.remedy}"), ""


def _flow(raw: str, width: int) -> list[str]:
    """A match has no spaces, and can be longer than a line."""
    return textwrap.wrap(
        printable(raw), max(width, 28), initial_indent=" " * 6, subsequent_indent=" " * 8
    )


def _wrapped(start: str, text: str, width: int, indent: int) -> list[str]:
    return textwrap.wrap(
        printable(text.replace("→", "->") if look.glyphs().plain else text),
        max(width, len(start) + 20),
        initial_indent=start,
        subsequent_indent=" " * indent,
        break_on_hyphens=False,
        break_long_words=False,
    )
