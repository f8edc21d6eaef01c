"""Fits a table's columns into a width."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len, set_cell_size

from neutop.widgets.look import glyphs

GAP = 2
_ENOUGH = 22
"""Text longer than this is cut short before another column is put off the page."""
_LEAST = 12
"""The same, for a column that is not spare."""


@dataclass(frozen=True, slots=True)
class Heading:
    title: str
    right: bool = False
    spare: int = 0
    """The highest go first when there is no room."""


def pages(headings: Sequence[Heading], sizes: Sequence[int], width: int) -> list[dict[int, int]]:
    """Each page maps columns to widths. Later pages repeat the first column, and hold those that
    did not fit. A column of size 0 has nothing in it, and is on no page."""
    waiting = [column for column, size in enumerate(sizes) if size]
    result: list[dict[int, int]] = []
    while waiting and (not result or len(waiting) > 1):
        page = list(waiting)
        while len(page) > 2 and _total([min(sizes[column], _ENOUGH) for column in page]) > width:
            spare = max(reversed(page[1:]), key=lambda column: headings[column].spare)
            if not headings[spare].spare and _total([min(sizes[c], _LEAST) for c in page]) <= width:
                break
            page.remove(spare)
        result.append(_share(page, sizes, width))
        waiting = [waiting[0], *(column for column in waiting if column not in page)]
    return result or [{}]


def _total(widths: Sequence[int]) -> int:
    return sum(widths) + GAP * (len(widths) - 1)


def _share(page: list[int], sizes: Sequence[int], width: int) -> dict[int, int]:
    widths = {column: min(sizes[column], _ENOUGH) for column in page}
    spare = width - _total(list(widths.values()))
    for _ in range(-spare):
        widest = max(widths, key=widths.__getitem__)
        widths[widest] = max(widths[widest] - 1, 1)
    for column in sorted(page, key=sizes.__getitem__):
        extra = min(sizes[column] - widths[column], max(spare, 0))
        widths[column] += extra
        spare -= extra
    return widths


def fit(text: str, width: int, right: bool = False) -> str:
    size = cell_len(text)
    if size > width:
        return set_cell_size(text, width - 1) + glyphs().more
    return " " * (width - size) + text if right else text + " " * (width - size)
