"""Reads configuration files as oslo.config does."""

import codecs
import os
import re
import stat
from collections.abc import Callable, Iterable
from glob import escape, glob
from typing import IO, TypeVar

from neutop.node.common import symlinks
from neutop.node.common.errors import BadInput

MAX_BYTES = 16 << 20
_DEEPEST, _LONGEST = 50, 1 << 16
_TRUE, _FALSE = ("true", "1", "on", "yes"), ("false", "0", "off", "no")
_FLAGS = dict.fromkeys(_TRUE, True) | dict.fromkeys(_FALSE, False)
_VARIABLE = re.compile(r"\$(?:(\$)|([A-Za-z_][\w.]*)|\{([A-Za-z_][\w.]*)\})", re.ASCII)

T = TypeVar("T")
Values = dict[tuple[str, str], tuple[str, list[str]]]
"""By section and option: the file and line of the option, and the lines of its value."""


class Config:
    """Later files win. It contains passwords, so it gives out only single options."""

    def __init__(
        self, paths: Iterable[str] = (), opener: Callable[[str], IO[bytes]] | None = None
    ) -> None:
        self.paths = tuple(paths)
        self._values: Values = {}
        for path in self.paths:
            with (opener or _open)(path) as file:
                _parse(path, _read(path, file), self._values)

    def get(self, section: str, option: str) -> str | None:
        return self._get(_normal(section), option, {}, depth=0)

    def _get(
        self, section: str, option: str, known: dict[tuple[str, str], str | None], depth: int
    ) -> str | None:
        """``known`` ends loops, and keeps nested variables from costing exponential time."""
        key = section, option
        if key in known or key not in self._values or depth > _DEEPEST:
            return known.get(key)
        known[key], left = None, _LONGEST

        def substitute(found: re.Match[str]) -> str:
            nonlocal left
            if found[1]:
                return "$"
            word = found[2] or found[3]
            group, _, name = word.partition(".") if "." in word else (section, "", word)
            for place in (_normal(group), name), ("DEFAULT", word):
                if (value := self._get(*place, known, depth + 1)) is not None:
                    value = value[:left]
                    left -= len(value)
                    return value
            return found[0]  # Its default is in Neutron's code, if it has one.

        _, lines = self._values[key]
        known[key] = _VARIABLE.sub(substitute, "\n".join(lines).replace(r"\$", "$$"))
        return known[key]

    def file(self, section: str, option: str) -> str | None:
        """An option that is a path. A config file in a container names that container's files."""
        path = self.get(section, option)
        if not (path and path.startswith("/")):
            return path
        place, _ = self._values[_normal(section), option]
        return symlinks.inside(symlinks.container_of(place), path)

    def flag(self, section: str, option: str, default: bool = False) -> bool:
        return self._typed(section, option, default, lambda t: _FLAGS[t.lower()], "true or false")

    def number(self, section: str, option: str, default: float) -> float:
        def convert(text: str) -> float:
            return float(int(text)) if text.strip() else default

        return self._typed(section, option, default, convert, "an integer")

    def items(self, section: str, option: str) -> list[str]:
        return list(filter(None, map(str.strip, (self.get(section, option) or "").split(","))))

    def _typed(
        self, section: str, option: str, default: T, convert: Callable[[str], T], kind: str
    ) -> T:
        text = self.get(section, option)
        try:
            return default if text is None else convert(text)
        except (KeyError, ValueError, OverflowError):
            place, _ = self._values[_normal(section), option]
            raise BadInput(f"{place}: [{section}] {option} must be {kind}") from None


def _normal(section: str) -> str:
    """Case is ignored, except that [default] is not [DEFAULT]."""
    return section if section == "DEFAULT" else section.lower()


def directory_files(directory: str) -> list[str]:
    return sorted(glob(os.path.join(escape(directory), "*.conf")))


def _open(path: str) -> IO[bytes]:
    """Raises OSError, so that a caller can see whether the file is missing or access is denied."""
    if not stat.S_ISREG(os.stat(path).st_mode) and path != os.devnull:
        raise BadInput(f"{path} is not a regular file; name a config file")
    return open(path, "rb", opener=symlinks.opener)


def _read(path: str, file: IO[bytes]) -> str:
    data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise BadInput(f"{path} is over {MAX_BYTES >> 20} MB, so it is not a config file")
    # No encoding is guessed: one bad byte in a comment must not hide an agent's settings.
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
                last.append(line.lstrip())
        elif line[0] in "#;":
            last = None
        elif line[0] == "[":
            section, last = _normal(line[1:-1]), None
            fault = None if line[-1] == "]" and section else "a section is written [name]"
        elif not (found := re.match(r"([^=:]+)[=:](.*)", line)):
            fault = "expected option = value"
        elif section is None:
            fault = "an option comes before any section; put [DEFAULT] above it"
        else:
            value = found[2].strip()
            quoted = value.startswith(('"', "'")) and value[0] == value[-1]
            last = [value[1:-1] if quoted else value]
            values[section, found[1].strip()] = f"{path}, line {number}", last
        if fault:  # The line itself is not quoted, because it may contain a password.
            raise BadInput(f"{path}, line {number}: {fault}")
