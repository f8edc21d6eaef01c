"""The logs of a copied tree, each with all its rotated copies."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import tzinfo
from itertools import count

from neutop.node.clients.discovery import LOG_PATTERNS
from neutop.node.clients.processes import caller_name
from neutop.node.common.clock import WallClock
from neutop.node.model import Change
from neutop.node.sources.logs import lines, places
from neutop.node.sources.logs.dispatch import Interpreter
from neutop.node.sources.logs.files import ROTATED
from neutop.node.sources.logs.history import MOST_BYTES, within_budget
from neutop.node.sources.logs.scan import Scanner
from neutop.node.sources.logs.stamps import Calendar
from neutop.node.sources.tree.files import Tree

_WHOLE_JOURNALS = [
    f"/sos_commands/logs/journalctl_--no-pager{part}"
    for part in ("", "_--since_*", "_--boot", "_--catalog_--boot")
]
_UNIT_JOURNALS = [
    f"/sos_commands/*/journalctl_--no-pager_--unit_*{unit}*" for unit in ("neutron", "nova")
]
_JOURNAL_LINE = re.compile(
    rb"^\w{3} [ \d]\d [\d:.]+ \S+ (neutron-[\w-]+-agent|nova[-_]compute)\[\d+\]: .*\n", re.M
)
_END = 1 << 16


def _files(tree: Tree) -> dict[str, list[str]]:
    """By service. A rotated copy counts even if the log itself was not copied."""
    found: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for path in tree.glob(*(f"{pattern}*" for pattern in LOG_PATTERNS)):
        suffix = path.rpartition(".log")[2]
        if not suffix or ROTATED.fullmatch(suffix):
            found[places.writer(path)].setdefault(tree.real_path(path), path)
    return {service: list(paths.values()) for service, paths in found.items()}


def _journals(tree: Tree, files: dict[str, list[str]]) -> list[str]:
    """For a node whose agents log to journald alone."""
    if any(service.endswith("-agent") for service in files):
        return []
    return tree.glob(*_WHOLE_JOURNALS)[:1] or tree.glob(*_UNIT_JOURNALS)


def last_stamps(tree: Tree, reported: float | None, zone: tzinfo | None) -> list[float]:
    """Where each log ends. Packed ones are older, and are read only if there is nothing else."""
    files = _files(tree)
    paths = [*(path for each in files.values() for path in each), *_journals(tree, files)]
    stamps = []
    for path in [path for path in paths if not path.endswith(".gz")] or paths:
        with contextlib.suppress(OSError):
            stamps.append(_last_stamp(tree, path, reported, zone))
    return [stamp for stamp in stamps if stamp]


def _last_stamp(tree: Tree, path: str, reported: float | None, zone: tzinfo | None) -> float | None:
    entry, end = tree.file(path), b""
    assert entry
    with tree.open(path) as file:
        for block in lines.Whole(file, MOST_BYTES if path.endswith(".gz") else _END):
            end = block[-_END:]
    clock = WallClock(lambda: reported or entry.changed, zone)
    return lines.stamp_in(end.split(b"\n")[::-1], Calendar(clock))


class Reader:
    def __init__(self, tree: Tree, clock: WallClock) -> None:
        self._tree, self._clock = tree, clock
        self._serials = count()
        self._scanners: dict[str, Scanner] = {}
        self._damaged = 0
        self.read: list[str] = []
        self.left_out: list[str] = []
        self.denied = False

    @property
    def skipped(self) -> int:
        return self._damaged + sum(scanner.skipped for scanner in self._scanners.values())

    def changes(self) -> Iterator[list[Change]]:
        files = _files(self._tree)
        for service, paths in files.items():
            for path, most in self._within_limit(paths):
                yield from map(self._scanner(service).scan, self._blocks(path, most))
        for path in _journals(self._tree, files):
            for block in self._blocks(path, MOST_BYTES):
                by_service = defaultdict(list)
                for line in _JOURNAL_LINE.finditer(block):
                    by_service[line[1]].append(line[0])
                for program, own in by_service.items():
                    if (service := caller_name(program.decode())) not in files:
                        yield self._scanner(service).scan(b"".join(own))
            if not any(service.endswith("-agent") for service in self._scanners):
                self.read = [each for each in self.read if each != path]
        for scanner in self._scanners.values():
            yield scanner.interpreter.calls.reached_end(scanner.last_time)

    def _scanner(self, service: str) -> Scanner:
        if service not in self._scanners:
            interpreter = Interpreter(service, self._serials)
            self._scanners[service] = Scanner(interpreter, Calendar(self._clock))
        return self._scanners[service]

    def _within_limit(self, paths: list[str]) -> list[tuple[str, int]]:
        """Oldest first, each with how much of it may be read."""
        stamped = []
        for path in paths:
            with self._noting(path), self._tree.open(path) as file:
                entry, start = self._tree.file(path), lines.start_of(file)
                assert entry
                stamp = lines.stamp_in(start.split(b"\n"), Calendar(self._clock))
                stamped.append((stamp or 0, entry.changed, path, entry.size))
        chosen = []
        for path, _, room in within_budget(each[2:] for each in sorted(stamped, reverse=True)):
            if room > 0:
                chosen.append((path, room))
            else:
                self.left_out.append(f"{path}: past the limit")
        return chosen[::-1]

    def _blocks(self, path: str, most: int) -> Iterator[bytes]:
        with self._noting(path), self._tree.open(path) as file:
            whole = lines.Whole(file, most)
            yield from whole
            self._damaged += whole.damaged
            self.read.append(path)
            self.left_out += [f"all of {path}: past the limit"] * whole.shortened

    @contextlib.contextmanager
    def _noting(self, path: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.left_out.append(f"{path}: {error.strerror}")
            self.denied |= isinstance(error, PermissionError)
