"""Reads a text file that a person saved."""

import errno
import sys

from neutop.node.common.errors import BadInput

MAX_BYTES, MAX_LINE, MAX_LINES = 64 << 20, 1 << 20, 1_000_000
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\x1a")) | {0xA0: " ", 0x202F: " "}


def name_of(path: str) -> str:
    return "standard input" if path == "-" else path


def read_text(path: str, most: int = MAX_BYTES, *, is_table: bool = False) -> str:
    """``-`` is standard input."""
    try:
        with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
            data = file.read(most + 1)
    except OSError as error:
        why = "it is closed" if error.errno == errno.EBADF else error.strerror
        raise BadInput(f"cannot read {name_of(path)}: {why}") from None
    if len(data) > most:
        remedy = "split it, if it is the right file"
        raise BadInput(f"{name_of(path)} is over the limit of {most >> 20} MB; {remedy}")
    if data.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        raise BadInput(f"{path} is a spreadsheet file; save it as CSV")
    if is_table:
        check_lines(name_of(path), data)
    from charset_normalizer import from_bytes

    best = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if best is None or "\0" in (text := str(best)):
        raise BadInput(
            f"{name_of(path)} is not text; save it{' as CSV' if is_table else ''} in UTF-8"
        )
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return text if text.isascii() and "\x1a" not in text else text.translate(_INVISIBLE)


def check_lines(name: str, data: bytes) -> None:
    """Before anything is decoded or split, which takes many times the memory."""
    end = b"\n" if b"\n" in data else b"\r"
    for start in range(0, len(data) - MAX_LINE + 1, MAX_LINE):
        if data.find(end, start, start + MAX_LINE) < 0:
            where = f"{name}, line {data.count(end, 0, start) + 1}"
            raise BadInput(f"{where}: over the limit of 1 MB for a line; is it the right file?")
    if data.count(end) > MAX_LINES:
        raise BadInput(f"{name} is over the limit of {MAX_LINES:,} lines; split it")
