"""Fits a table's columns into a width."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len, set_cell_size

from neutop.widgets.look import glyphs

GAP = 2
_NORMAL_WIDTH = 22
"""Text longer than this is shortened before another column moves to the next page."""
_MINIMUM_WIDTH = 12
"""The same, for a column whose ``drop_order`` is 0."""


@dataclass(frozen=True, slots=True)
class Heading:
    title: str
    right: bool = False
    drop_order: int = 0
    """The highest move to the next page first when there is no room."""
    names_row: bool = False
    """It is on every page, as the first column is."""


def pages(headings: Sequence[Heading], sizes: Sequence[int], width: int) -> list[dict[int, int]]:
    """Each page maps columns to widths. Later pages repeat the first column and those that name
    the row, and hold those that did not fit. A column of size 0 is empty, and is on no page."""
    remaining = [column for column, size in enumerate(sizes) if size]
    repeated = {*remaining[:1], *(column for column in remaining if headings[column].names_row)}
    result: list[dict[int, int]] = []
    while remaining and (not result or len(remaining) > len(repeated)):
        page = list(remaining)
        while len(page) > len(repeated) + 1:
            if _total([min(sizes[column], _NORMAL_WIDTH) for column in page]) <= width:
                break
            others = [column for column in reversed(page) if column not in repeated]
            last = max(others, key=lambda column: headings[column].drop_order)
            narrowest = _total([min(sizes[column], _MINIMUM_WIDTH) for column in page])
            if not headings[last].drop_order and narrowest <= width:
                break
            page.remove(last)
        result.append(_widths(page, sizes, width))
        remaining = [column for column in remaining if column in repeated or column not in page]
    return result or [{}]


def _total(widths: Sequence[int]) -> int:
    return sum(widths) + GAP * (len(widths) - 1)


def _widths(page: list[int], sizes: Sequence[int], width: int) -> dict[int, int]:
    widths = {column: min(sizes[column], _NORMAL_WIDTH) for column in page}
    free = width - _total(list(widths.values()))
    for _ in range(-free):
        widest = max(widths, key=widths.__getitem__)
        widths[widest] = max(widths[widest] - 1, 1)
    for column in sorted(page, key=sizes.__getitem__):
        extra = min(sizes[column] - widths[column], max(free, 0))
        widths[column] += extra
        free -= extra
    return widths


def fit(text: str, width: int, right: bool = False) -> str:
    size = cell_len(text)
    if size > width:
        return set_cell_size(text, width - 1) + glyphs().more
    return " " * (width - size) + text if right else text + " " * (width - size)
