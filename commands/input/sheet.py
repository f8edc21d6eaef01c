"""Reads a table that a person typed or a spreadsheet saved."""

import csv
import io
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

from neutop.commands.input.faults import refuse
from neutop.node.common.debug_log import ignored
from neutop.node.common.errors import BadInput, nearest

MAX_BYTES = 64 << 20
_TITLE_LINES = 30
_SEPARATORS = ",;\t| "
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\x1a")) | {0xA0: " ", 0x202F: " "}


def name_of(path: str) -> str:
    return "standard input" if path == "-" else path


def read_text(path: str, most: int = MAX_BYTES) -> str:
    """``-`` is standard input."""
    try:
        with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
            data = file.read(most + 1)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    if len(data) > most:
        remedy = "split it, if it is the right file"
        raise BadInput(f"{name_of(path)} is over the limit of {most >> 20} MB; {remedy}")
    if data.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        raise BadInput(f"{path} is a spreadsheet file; save it as CSV")
    from charset_normalizer import from_bytes

    best = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if best is None or "\0" in (text := str(best)):
        raise BadInput(f"{name_of(path)} is not text; save it as CSV in UTF-8")
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return text if text.isascii() and "\x1a" not in text else text.translate(_INVISIBLE)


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
    rows: list[tuple[int, list[str]]] = field(default_factory=list)
    """Each row's line number and its cells, in the order in which the columns were asked for."""
    other_columns: list[str] = field(default_factory=list)
    header_line: int = 0
    faults: list[tuple[int, str]] = field(default_factory=list)

    def fault(self, line: int, text: str) -> None:
        self.faults.append((line, text))

    def check(self) -> None:
        """Raises all the faults at once, so that one edit can fix the file."""
        refuse([f"{self.name}, line {n}: {text[:300]}" for n, text in sorted({*self.faults})])


def read_sheet(path: str, columns: Mapping[str, Sequence[str]], required: Sequence[str]) -> Sheet:
    return parse_sheet(name_of(path), read_text(path), columns, required)


def parse_sheet(
    source: str,
    text: str,
    columns: Mapping[str, Sequence[str]],
    required: Sequence[str],
    optional: Sequence[str] = (),
    fewest: int | None = None,
) -> Sheet:
    """``columns`` gives the other accepted headings of each column. A file with no header
    must have the required columns in order, and after them may have the optional ones.
    ``fewest`` is how many cells a row needs, if that is not one for each required column."""
    sheet = Sheet(source)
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
    sheet.other_columns = [c for c, name in zip(header, names, strict=True) if c and not name]
    for column in columns:
        if names.count(column) > 1:
            sheet.fault(sheet.header_line, f"two columns mean {column}; remove one")
        elif column in required and column not in names:
            hint = nearest(column, sheet.other_columns).replace("did you mean", "is it")
            sheet.fault(sheet.header_line, f"no {column} column{hint}; need {','.join(required)}")
    sheet.check()
    width = len(header)
    picks = [names.index(column) if column in names else width for column in columns]
    for line, cells in _rows(text, separator, sheet):
        if line < sheet.header_line and _could_be_data(cells, fewest or len(required), width):
            remedy = "move it, or begin it with # if it is a title"
            sheet.fault(line, f"this row is above the header on line {sheet.header_line}; {remedy}")
        if line <= sheet.header_line or cells == header:
            continue
        if any(cells[width:]):
            sheet.fault(line, f"expected {width} fields ({','.join(header)}), found {len(cells)}")
            continue
        cells += [""] * (width + 1 - len(cells))
        sheet.rows.append((line, [cells[pick] for pick in picks]))
    return sheet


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


def _split(line: str, separator: str) -> list[str]:
    with ignored(csv.Error):
        reader = csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True)
        return [cell.strip() for cell in next(reader, [])]
    return []


def _find_header(
    text: str, known: Mapping[str, str], required: Sequence[str]
) -> tuple[int, str, list[str]]:
    """Its line number, the separator and the headings; or line 0 and the required columns."""
    lines = [line[:10_000].rstrip("\n") for line in islice(io.StringIO(text), _TITLE_LINES)]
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


def _rows(text: str, separator: str, sheet: Sheet) -> Iterator[tuple[int, list[str]]]:
    lines = (line.strip(" ") if separator == " " else line for line in io.StringIO(text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for raw in reader:
            cells = [cell.strip() for cell in raw]
            if any(cells) and not cells[0].startswith(("#", "sep=")):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        sheet.fault(line, "a quote is never closed, or a field is too long")
