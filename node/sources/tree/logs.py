"""The logs of a copied tree, each with all its rotated copies."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Container, Iterator
from datetime import tzinfo
from functools import partial

from neutop.node.clients.layouts import LOG_PATTERNS
from neutop.node.clients.names import daemon_named
from neutop.node.common.clock import WallClock
from neutop.node.common.debug_log import ignored
from neutop.node.model import Change
from neutop.node.sources.logs import lines, places
from neutop.node.sources.logs.files import ROTATED
from neutop.node.sources.logs.history import MOST_BYTES, within_budget
from neutop.node.sources.logs.scan import Scanners
from neutop.node.sources.logs.stamps import Calendar
from neutop.node.sources.tree.files import Tree

_JOURNAL = "/sos_commands/logs/journalctl_--no-pager"
_FULL_JOURNALS = [_JOURNAL + end for end in ("", "_--since_*", "_--boot", "_--catalog_--boot")]
_UNIT_JOURNAL = "/sos_commands/*/journalctl_--no-pager_--unit_*{}*"
_JOURNAL_LINE = re.compile(rb"\w{3} [ \d]\d [\d:.]+ \S+ ([^\s\[:]+)")
_UNITS = "neutron", "nova", "ovn", "openstack-hypervisor"
_END = 1 << 16


def _files(tree: Tree) -> dict[str, list[str]]:
    """By service. A rotated copy counts even if the log itself was not copied."""
    found: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for path in tree.glob(*(f"{pattern}*" for pattern in LOG_PATTERNS)):
        suffix = path.rpartition(".log")[2]
        if not suffix or ROTATED.fullmatch(suffix):
            found[places.writer(path)].setdefault(tree.real_path(path), path)
    return {service: places.without_echoes(paths.values()) for service, paths in found.items()}


def _journals(tree: Tree, files: dict[str, list[str]]) -> list[str]:
    """For a node where an agent or nova-compute logs only to journald."""
    agents = {service for service in files if service.endswith("-agent")}
    on_ovn = any(agent.startswith("ovn") for agent in agents)
    if "nova-compute" in files and agents and (not on_ovn or "ovn-controller" in files):
        return []
    return tree.glob(*_FULL_JOURNALS)[:1] or tree.glob(*map(_UNIT_JOURNAL.format, _UNITS))


def last_stamps(tree: Tree, reported: float | None, zone: tzinfo | None) -> list[float]:
    """Where each log ends. Gzipped logs are older, and are read only if there are no others."""
    files = _files(tree)
    paths = [*(path for each in files.values() for path in each), *_journals(tree, files)]
    stamps = []
    for path in [path for path in paths if not path.endswith(".gz")] or paths:
        entry, end = tree.file(path), b""
        assert entry
        with ignored(OSError), tree.open(path) as file:
            for block in lines.FinishedFile(file, MOST_BYTES if path.endswith(".gz") else _END):
                end = block[-_END:]
        clock = WallClock(partial(float, reported or entry.changed), zone)
        stamps.append(lines.stamp_in(end.split(b"\n")[::-1], Calendar(clock)))
    return [stamp for stamp in stamps if stamp]


def _is_wanted(line: bytes, in_files: Container[str]) -> bool:
    found = _JOURNAL_LINE.match(line)
    daemon = daemon_named(found[1].decode(errors="replace")) if found else None
    return daemon is not None and daemon not in in_files


class CopiedLogs:
    def __init__(self, tree: Tree, clock: WallClock) -> None:
        self._tree, self._clock = tree, clock
        self._scanners = Scanners(clock)
        self._damaged = 0
        self.read: list[str] = []
        self.left_out: list[str] = []
        self.denied = False

    @property
    def skipped(self) -> int:
        return self._damaged + self._scanners.skipped

    @property
    def doubt(self) -> str:
        return self._scanners.doubt(self._damaged)

    def changes(self) -> Iterator[list[Change]]:
        for service, block, position in self.blocks():
            yield self._scanners[service].scan(block, position)
        yield self._scanners.open_calls()

    def blocks(self) -> Iterator[tuple[str, bytes, lines.Position]]:
        files = _files(self._tree)
        for service, paths in files.items():
            for path, most, _ in self._within_limit(paths):
                yield from ((service, *each) for each in self._blocks(path, most))
        for path in _journals(self._tree, files):
            yield from (("journal", *each) for each in self._journal(path, files))

    def _journal(
        self, path: str, in_files: Container[str]
    ) -> Iterator[tuple[bytes, lines.Position]]:
        """Lines of other programs become empty, so that the rest keep their numbers."""
        used = False
        for block, position in self._blocks(path, MOST_BYTES):
            kept = [line if _is_wanted(line, in_files) else b"" for line in block.split(b"\n")]
            used = used or any(kept)
            yield b"\n".join(kept), position
        if not used:
            self.read = [each for each in self.read if each != path]

    def _within_limit(self, paths: list[str]) -> list[tuple[str, int, bool]]:
        stamped = []
        for path in paths:
            with self._reporting_errors(path), self._tree.open(path) as file:
                entry, stamp = self._tree.file(path), lines.first_stamp(file, Calendar(self._clock))
                assert entry
                stamped.append((stamp or 0, entry.changed, path, entry.size))
        stamped.sort(reverse=True)
        chosen = within_budget(each[2:] for each in stamped)
        self.left_out += [f"{path}: over the limit" for *_, path, _ in stamped[len(chosen) :]]
        return chosen

    def _blocks(self, path: str, most: int) -> Iterator[tuple[bytes, lines.Position]]:
        with self._reporting_errors(path), self._tree.open(path) as file:
            content = lines.FinishedFile(file, most, path)
            for block in content:
                yield block, content.position
            self._damaged += content.damaged
            self.read.append(path)
            if content.over_limit:
                self.left_out.append(f"all of {path}: over the limit")

    @contextlib.contextmanager
    def _reporting_errors(self, path: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.left_out.append(f"{path}: {error.strerror}")
            self.denied |= isinstance(error, PermissionError)
