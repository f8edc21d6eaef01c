"""The catalogue of known failures: neutop's own files, and the operator's.
docs/failures.md describes the format."""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import NamedTuple

import yaml

from neutop.node.clients.names import daemon_named, program_of
from neutop.node.common import documents
from neutop.node.common.errors import BadInput, nearest
from neutop.node.common.text_files import read_text
from neutop.node.model.errors import KnownFailure

BUILT_IN = Path(__file__).with_name("failures")
MOST_BYTES, MOST_VALUES, MOST_FILES = 1 << 20, 50_000, 200
_SHAPE = "a file has `version: 1` and a list `failures`"
_CHOICES = {
    "severity": ("critical", "warning", "ignore"),
    "level": ("info", "warning"),
    "breaks": ("wiring", "notify", "nova", "dhcp", "metadata", "routing", "traffic"),
    "lasting": ("true", "false", "yes", "no"),
    "exits": ("true", "false", "yes", "no"),
}
_LISTS = "daemons", "contains", "breaks"
_REQUIRED = "code", "contains", "cause"
_OTHERS = "pattern", "least", "remedy", "releases", "source", "bug", "example"
_KEYS = {*_CHOICES, *_LISTS, *_REQUIRED, *_OTHERS}
# A group that repeats can take a time that doubles with each character.
_NESTED = re.compile(r"(?<!\\)\)[*+{]")


class Entry(NamedTuple):
    known: KnownFailure
    daemons: tuple[str, ...]
    contains: tuple[str, ...]
    pattern: str
    at_info: bool
    exits: bool
    source: str
    example: str
    is_own: bool = False
    """The operator wrote it, so it is preferred."""

    def is_for(self, origin: str) -> bool:
        """A log with an unknown name can be that of any daemon."""
        if not self.daemons or (daemon := daemon_named(origin)) is None:
            return True
        return any(
            fnmatchcase(name, it) for name in (daemon, program_of(daemon)) for it in self.daemons
        )


class Catalogue(NamedTuple):
    entries: tuple[Entry, ...]
    faults: tuple[str, ...]
    """A file with a fault is left out."""


class Matcher:
    def __init__(self, entries: tuple[Entry, ...], origin: str) -> None:
        pairs = [(text, it) for it in entries if it.is_for(origin) for text in it.contains]
        self._all = sorted(pairs, key=lambda p: (not p[1].is_own, not p[1].pattern, -len(p[0])))
        self.at_info = [pair for pair in self._all if pair[1].at_info]

    def find(self, text: str, *, is_info: bool = False) -> Entry | None:
        for literal, entry in self.at_info if is_info else self._all:
            if literal in text and (not entry.pattern or re.search(entry.pattern, text)):
                return entry
        return None


def own_directory() -> Path:
    return Path(os.environ.get("NEUTOP_FAILURES_DIR") or "/etc/neutop/failures.d")


@cache
def load() -> Catalogue:
    """An operator's entry replaces one with the same code."""
    entries = {
        entry.known.code: entry
        for path in (BUILT_IN / name for name in sorted(os.listdir(BUILT_IN)))
        for entry in parse(str(path), path.read_text(encoding="utf-8"))
    }
    faults, directory = [], own_directory()
    try:
        names = sorted(os.listdir(directory)) if directory.exists() else []
    except OSError as error:
        names, faults = [], [f"cannot read {directory}: {error.strerror}"]
    paths = [directory / name for name in names if name.lower().endswith((".yml", ".yaml"))]
    if len(paths) > MOST_FILES:
        faults.append(f"{directory} is over the limit of {MOST_FILES} files; join some")
    for path in (each for each in paths[:MOST_FILES] if each.is_file() or not each.exists()):
        try:
            own = parse(str(path), read_text(str(path), MOST_BYTES), check=True)
            entries |= {entry.known.code: entry._replace(is_own=True) for entry in own}
        except BadInput as fault:
            faults.append(f"a file of known failures is left out: {fault}")
    return Catalogue(tuple(entries.values()), tuple(faults))


def parse(path: str, text: str, *, check: bool = False) -> list[Entry]:
    """``check`` also tries each entry's pattern and example. Raises BadInput."""
    entries: dict[str, Entry] = {}
    for document in documents.compose(path, text, MOST_VALUES, _SHAPE):
        for node in _listed(path, document):
            where = f"{path}, line {documents.line_of(node)}"
            entry = _entry(where, _fields(where, node))
            if entry.known.code in entries:
                raise BadInput(f"{where}: the code {entry.known.code} is used twice; change one")
            if check:
                _check(where, entry)
            entries[entry.known.code] = entry
    return list(entries.values())


def _pairs(node: yaml.Node) -> Iterator[tuple[str, yaml.Node]]:
    for key, value in node.value:
        yield str(key.value).strip().lower(), value


def _listed(path: str, document: yaml.Node) -> list[yaml.Node]:
    if isinstance(document, yaml.SequenceNode):
        return list(document.value)
    if not document.value:
        return []
    top = dict(_pairs(document)) if isinstance(document, yaml.MappingNode) else {}
    if "version" in top and top["version"].value != "1":
        raise BadInput(f"{path}: its version is not 1, so it needs a newer neutop")
    if "failures" not in top or not isinstance(top["failures"], yaml.SequenceNode):
        raise BadInput(f"{path}: {_SHAPE}")
    return list(top["failures"].value)


def _fields(where: str, node: yaml.Node) -> dict[str, list[str]]:
    if not isinstance(node, yaml.MappingNode):
        raise BadInput(f"{where}: a failure has the keys {', '.join(_REQUIRED)}")
    fields: dict[str, list[str]] = {}
    for key, value in _pairs(node):
        if key not in _KEYS or key in fields:
            why = "is given twice" if key in fields else f"is not a key{nearest(key, _KEYS)}"
            raise BadInput(f"{where}: {key[:40]} {why}; see docs/failures.md")
        values = value.value if isinstance(value, yaml.SequenceNode) and key in _LISTS else [value]
        if not all(isinstance(each, yaml.ScalarNode) for each in values):
            raise BadInput(f"{where}: {key} must be text; put quotes around it")
        given = (each.value.strip("\n") for each in values if not each.tag.endswith(":null"))
        fields[key] = [each for each in given if each.strip()]
        if key in ("daemons", "breaks"):
            fields[key] = " ".join(fields[key]).replace(",", " ").lower().split()
        if key in _CHOICES:
            fields[key] = [each.strip().lower() for each in fields[key]]
            if not set(fields[key]) <= set(_CHOICES[key]):
                raise BadInput(f"{where}: {key} must be one of {', '.join(_CHOICES[key])}")
    if missing := [key for key in _REQUIRED if not fields.get(key)]:
        raise BadInput(f"{where}: this failure has no {missing[0]}; add one")
    return fields


def _entry(where: str, fields: dict[str, list[str]]) -> Entry:
    def one(key: str, default: str = "") -> str:
        return (fields.get(key) or [default])[0].strip()

    code, least = one("code").lower(), one("least", "1")
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,59}", code):
        raise BadInput(f"{where}: a code has up to 60 letters, digits and dashes")
    if not re.fullmatch(r"[1-9][0-9]{0,5}", least):
        raise BadInput(f"{where}: least must be a whole number from 1 to 999999")
    known = KnownFailure(
        code, one("severity", "warning"), one("cause").rstrip("."), one("remedy"), int(least),
        one("lasting") in ("true", "yes"), tuple(fields.get("breaks", ())),
        one("releases"), one("bug"),
    )  # fmt: skip
    daemons = tuple(daemon_named(it) or it for it in fields.get("daemons", ()))
    return Entry(
        known, daemons, tuple(fields["contains"]), one("pattern"), one("level") == "info",
        one("exits") in ("true", "yes"), one("source"), one("example"),
    )  # fmt: skip


def _check(where: str, entry: Entry) -> None:
    try:
        re.compile(entry.pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise BadInput(f"{where}: the pattern is not a regular expression: {error}") from None
    for name in entry.daemons:
        if "*" not in name and daemon_named(name) is None:
            raise BadInput(f"{where}: no daemon is called {name[:40]}; see `neutop show daemons`")
    if _NESTED.search(entry.pattern):
        raise BadInput(
            f"{where}: the pattern repeats a group, which can be very slow; use .* or [...]*"
        )
    message = re.sub(r"^(?:INFO|WARNING|ERROR|CRITICAL) ", "", entry.example)
    if message and Matcher((entry,), "").find(message) is None:
        raise BadInput(f"{where}: the example does not match; correct contains or pattern")
