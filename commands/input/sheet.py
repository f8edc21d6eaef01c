"""Reads a table that a person typed or a spreadsheet saved."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice, tee

from neutop.commands.input.faults import refuse
from neutop.node.common.debug_log import ignored
from neutop.node.common.errors import BadInput, nearest
from neutop.node.common.text_files import MAX_BYTES, check_lines, name_of, read_text

_MOST_FAULTS = 1000
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_TITLE_LINES = 30
_SEPARATORS = ",;\t| "
Row = tuple[int, list[str]]


def is_document(path: str, text: str, keys: str) -> bool:
    """YAML or JSON, and not a table. ``keys`` is a pattern for a mapping's first line."""
    if path.lower().endswith((".json", ".yaml", ".yml")):
        return True
    lines = (line.strip() for line in text[:100_000].splitlines())
    first = next((line for line in lines if line and not line.startswith(("#", "```"))), "")
    return bool(re.match(rf"[\[{{]|---|- |{keys}", first))


@dataclass
class Sheet:
    name: str
    rows: Iterator[Row] = field(default_factory=lambda: iter(()))
    """Each row's line number and its cells, in the order in which the columns were asked for.
    They are read on demand, so ``faults`` is complete only after the last one."""
    notes: list[str] = field(default_factory=list)
    header_line: int = 0
    faults: list[tuple[int, str]] = field(default_factory=list)

    def fault(self, line: int, text: str) -> None:
        self.faults.append((line, text))
        if len(self.faults) >= _MOST_FAULTS:
            first = [self._at(*each) for each in sorted({*self.faults})[:10]]
            count = f"{len(self.faults):,} faults up to line {line:,}"
            raise BadInput(*first, f"{self.name} has {count}, and was not read further")

    def _at(self, line: int, text: str) -> str:
        return f"{self.name}, line {line}: {text[:300]}"

    def check(self) -> None:
        """Raises all the faults at once, so that one edit can fix the file."""
        refuse([self._at(*each) for each in sorted({*self.faults})])


def read_sheet(
    path: str,
    columns: Mapping[str, Sequence[str]],
    required: Sequence[str],
    unused: Sequence[str] = (),
) -> Sheet:
    text = read_text(path, is_table=True)
    return parse_sheet(name_of(path), text, columns, required, unused=unused)


def parse_sheet(
    source: str,
    text: str,
    columns: Mapping[str, Sequence[str]],
    required: Sequence[str],
    optional: Sequence[str] = (),
    fewest: int | None = None,
    unused: Sequence[str] = (),
) -> Sheet:
    """``columns`` gives the other accepted headings of each column. A file with no header
    must have the required columns in order, and after them may have the optional ones.
    ``fewest`` is how many cells a row needs, if that is not one for each required column.
    The ``unused`` columns are accepted and not read, so a heading like theirs is no fault."""
    sheet = Sheet(source)
    if len(text) <= MAX_BYTES // 4:  # A larger one was checked before it was decoded.
        check_lines(source, text.encode())
    known = headings(columns)
    sheet.header_line, separator, header = _find_header(text, known, required)
    header += () if sheet.header_line else optional
    # A column's own name wins over another accepted heading.
    exact = {cell for cell in map(plain, header) if cell in map(plain, columns)}
    names = [known.get(plain(cell)) for cell in header]
    names = [
        None if name and plain(name) in exact and plain(name) != plain(cell) else name
        for name, cell in zip(names, header, strict=True)
    ]
    others = [cell for cell, name in zip(header, names, strict=True) if cell and not name]
    for column in columns:
        if names.count(column) > 1:
            sheet.fault(sheet.header_line, f"two columns mean {column}; remove one")
        elif column in required and column not in names:
            hint = nearest(column, others).replace("did you mean", "is it")
            sheet.fault(sheet.header_line, f"no {column} column{hint}; need {','.join(required)}")
    sheet.check()
    absent = {word: name for word, name in known.items() if name not in (*names, *unused)}
    _judge_others(sheet, others, absent)
    picks = [names.index(column) if column in names else len(header) for column in columns]
    sheet.rows = _picked(
        sheet, _rows(text, separator, sheet), header, picks, fewest or len(required)
    )
    return sheet


def _judge_others(sheet: Sheet, others: list[str], absent: Mapping[str, str]) -> None:
    """A column that is not known is ignored, unless it may be one that the table does not have."""
    from difflib import get_close_matches

    ignored_names, words = [], [word for word in absent if len(word) > 3]
    for heading in others[:100]:
        if near := get_close_matches(plain(heading)[:40], words, 1, 0.75):
            text = f"unknown column {heading[:40]!r} (did you mean {absent[near[0]]}?)"
            sheet.fault(sheet.header_line, f"{text}; rename or remove it")
        else:
            ignored_names.append(heading[:40])
    if ignored_names:
        sheet.notes.append(f"these columns are ignored: {', '.join(ignored_names[:10])}")


def _picked(
    sheet: Sheet, rows: Iterator[Row], header: list[str], picks: list[int], fewest: int
) -> Iterator[Row]:
    width = len(header)
    for line, cells in rows:
        if line < sheet.header_line and _could_be_data(cells, fewest, width):
            remedy = "move it, or begin it with # if it is a title"
            sheet.fault(line, f"this row is above the header on line {sheet.header_line}; {remedy}")
        if line <= sheet.header_line or cells == header:
            continue
        if any(cells[width:]):
            sheet.fault(line, f"expected {width} fields ({','.join(header)}), found {len(cells)}")
            continue
        cells += [""] * (width + 1 - len(cells))
        yield line, [cells[pick] for pick in picks]


def _could_be_data(cells: list[str], fewest: int, width: int) -> bool:
    """A title has too few cells for a row, is one word, or is a phrase or a label with at most
    one cell beside it."""
    first, *rest = filled = [cell for cell in cells if cell]
    wordy = re.search(r"\s|:$|^```", first) and not any(cell.isdecimal() for cell in rest)
    wordy = wordy or (first.isalpha() and not rest and width > 1)
    return len(filled) >= fewest and (len(filled) > 2 or not wordy)


def plain(heading: str) -> str:
    """Without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", heading).lower()


def headings(columns: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """The column that each accepted heading means, by the heading's ``plain`` form."""
    return {plain(name): column for column, more in columns.items() for name in (column, *more)}


def _lines(text: str) -> Iterator[str]:
    """StringIO would hold a copy of four times the size."""
    return (found[0] for found in _LINE.finditer(text))


def _split(line: str, separator: str) -> list[str]:
    with ignored(csv.Error):
        reader = csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True)
        return [cell.strip() for cell in next(reader, [])]
    return []


def _find_header(
    text: str, known: Mapping[str, str], required: Sequence[str]
) -> tuple[int, str, list[str]]:
    """Its line number, the separator and the headings; or line 0 and the required columns."""
    lines = [line[:10_000].rstrip("\n") for line in islice(_lines(text), _TITLE_LINES)]
    best: tuple[int, int, str, list[str]] = 0, 0, ",", []
    for number, line in enumerate(lines, 1):
        for separator in _SEPARATORS:
            cells = _split(line, separator)
            score = len({known[name] for name in map(plain, cells) if name in known})
            # A sentence can contain a heading too, so with spaces every word must be a heading.
            sentence = separator == " " and score < len(cells)
            if score > best[0] and (score > 1 or len(required) < 2) and not sentence:
                best = score, number, separator, cells
    if best[0]:
        return best[1:]
    rows = [line for line in lines if not line.startswith("#")]
    fitting = {s: sum(len(_split(row, s)) >= len(required) for row in rows) for s in _SEPARATORS}
    return 0, max(fitting, key=fitting.__getitem__), list(required)


def _rows(text: str, separator: str, sheet: Sheet) -> Iterator[Row]:
    lines, again = tee(line.strip(" ") if separator == " " else line for line in _lines(text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for raw in reader:
            own = list(islice(again, reader.line_num + 1 - line))
            if len(own) > 1:  # A stray quote must not take the next rows into its cell.
                next(csv.reader(own, delimiter=separator, skipinitialspace=True, strict=True))
            cells = [cell.strip() for cell in raw] if any(raw) else []
            if any(cells) and not cells[0].startswith(("#", "sep=")):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        sheet.fault(line, "a quote is never closed, or a field is too long")
