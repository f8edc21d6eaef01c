"""Reads configuration files as oslo.config does."""

import codecs
import os
import re
import stat
from collections.abc import Callable, Iterable
from glob import escape, glob
from typing import TypeVar

from neutop.node.errors import BadInput

MAX_BYTES = 16 << 20
_VARIABLE = re.compile(r"\$(?:(\$)|([A-Za-z_][\w.]*)|\{([A-Za-z_][\w.]*)\})")
_TRUE, _FALSE = ("true", "1", "on", "yes"), ("false", "0", "off", "no")

T = TypeVar("T")
Values = dict[tuple[str, str], list[str]]


class Config:
    """Later files win. It holds passwords, so only single options ever leave it."""

    def __init__(self, paths: Iterable[str] = ()) -> None:
        self.paths = tuple(paths)
        self._values: Values = {}
        for path in self.paths:
            _parse(path, _read(path), self._values)

    def get(self, section: str, option: str) -> str | None:
        return self._get(section.lower(), option, depth=0)

    def _get(self, section: str, option: str, depth: int) -> str | None:
        values = self._values.get((section, option))
        if values is None:
            return None

        def substitute(found: re.Match[str]) -> str:
            group, _, name = (found[2] or found[3] or "").rpartition(".")
            for each in () if found[1] or depth > 4 else (group.lower() or section, "default"):
                if (value := self._get(each, name, depth + 1)) is not None:
                    return value[:4096]
            return found[1] or found[0]

        return _VARIABLE.sub(substitute, values[-1].replace(r"\$", "$$"), count=8)

    def flag(self, section: str, option: str, default: bool = False) -> bool:
        return self._typed(section, option, default, _flag, "true or false")

    def number(self, section: str, option: str, default: float) -> float:
        return self._typed(
            section, option, default, lambda text: float(int(text)), "a whole number"
        )

    def items(self, section: str, option: str) -> list[str]:
        return [
            item.strip() for item in (self.get(section, option) or "").split(",") if item.strip()
        ]

    def _typed(
        self, section: str, option: str, default: T, convert: Callable[[str], T], kind: str
    ) -> T:
        text = self.get(section, option)
        try:
            return convert(text) if text else default
        except ValueError:
            files = ", ".join(self.paths)
            raise BadInput(f"[{section}] {option} must be {kind}; see {files}") from None


def _flag(text: str) -> bool:
    return (*_FALSE, *_TRUE).index(text.lower()) >= len(_FALSE)


def directory_files(directory: str) -> list[str]:
    return sorted(glob(os.path.join(escape(directory), "*.conf")))


def _read(path: str) -> str:
    """Raises OSError, so that a caller can tell a missing file from a forbidden one."""
    if not stat.S_ISREG(os.stat(path).st_mode) and path != os.devnull:
        raise BadInput(f"{path} is not a regular file; name a config file")
    with open(path, "rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise BadInput(f"{path} is over {MAX_BYTES >> 20} MB, so it is not a config file")
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if wide else "utf-8-sig", "replace")


def _parse(path: str, text: str, values: Values) -> None:
    section: str | None = None
    last: list[str] | None = None
    for number, line in enumerate(re.split(r"\r\n|\r|\n", text), 1):
        line = line.rstrip()
        fault = None
        if not line:
            last = None
        elif line[0] in " \t":
            if last is None:
                fault = "an indented line continues a value, but none comes before it"
            else:
                last[-1] += "\n" + line.lstrip()
        elif line[0] in "#;":
            last = None
        elif line[0] == "[":
            section, last = line[1:-1].lower(), None
            fault = None if line[-1] == "]" and section else "a section is written [name]"
        elif not (found := re.match(r"([^=:]+)[=:](.*)", line)):
            fault = "expected option = value"
        elif section is None:
            fault = "an option comes before any section; put [DEFAULT] above it"
        else:
            value = found[2].strip()
            quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "\"'"
            last = values.setdefault((section, found[1].strip()), [])
            last.append(value[1:-1] if quoted else value)
        if fault:  # The line itself is not quoted, because it may hold a password.
            raise BadInput(f"{path}, line {number}: {fault}")
