"""Finds what all the logs say about a few ports or servers, whatever the limits of history."""

import math
import os
import re
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing
from dataclasses import replace

from neutop.node.clients.discovery import Discovery
from neutop.node.model import UUID, Change
from neutop.node.model.agents import TimeoutCount
from neutop.node.model.status import Gap
from neutop.node.model.switch import STEM
from neutop.node.model.timeline import Mark, is_server
from neutop.node.sources.logs import files, places
from neutop.node.sources.logs.history import is_history
from neutop.node.sources.logs.lines import Position
from neutop.node.sources.logs.scan import Scanners

SOURCE = "search"
"""The source of its gaps."""
_ROUNDS = 3
"""An address leads to a port, and that to its server, and that to its other ports."""
Block = tuple[str, bytes, Position]
Copied = Callable[[], Iterator[Block]] | None


def search(
    discovery: Discovery,
    words: Collection[str],
    seconds: float,
    copied: Copied = None,
    *,
    of_servers: bool = False,
) -> list[Change]:
    """``copied`` gives the logs of a copied tree, in place of this host's. ``of_servers`` reads
    only the servers' logs, which are large, and so without their rotated copies."""
    deadline, wanted = time.monotonic() + seconds, {_as_logged(word) for word in words}
    changes: list[Change] = []
    for _ in range(_ROUNDS):
        found = _Search(discovery, wanted, deadline, copied, of_servers)
        is_late = time.monotonic() > deadline
        changes = [*(changes if is_late else ()), *found.changes, *found.gaps]
        if is_late or found.leads <= wanted:
            break
        wanted |= found.leads
    return changes


def _as_logged(word: str) -> str:
    """Some lines have only the start of an id."""
    word = re.sub(r"^(?:tap|qvo|vhu)(?=[0-9a-f]{8})", "", word.strip().lower())
    return word[:STEM] if re.fullmatch(UUID, word) else word


class _Search:
    def __init__(
        self,
        discovery: Discovery,
        words: set[str],
        deadline: float,
        copied: Copied,
        of_servers: bool,
    ) -> None:
        self._copied, self._of_servers = copied, of_servers
        self._discovery, self._words, self._deadline = discovery, words, deadline
        self._scanners = Scanners(discovery.clock, keep_lines=False)
        self.gaps: list[Gap] = []
        self.changes: list[Change] = []
        self.leads: set[str] = set()
        for service, block, position in self._near_a_word(self._blocks()):
            self.changes += filter(self._is_wanted, self._scanners[service].scan(block, position))

    def _is_wanted(self, change: Change) -> bool:
        """Slow calls and incidents from the same time are kept, because they explain a boot."""
        if not isinstance(change, Mark):
            return is_history(change) and not isinstance(change, TimeoutCount)
        ids = change.subject, change.server
        is_named = any(each.startswith(word) for each in ids for word in self._words)
        if not (is_named or self._words.intersection(change.aliases.lower().split())):
            return False
        trunk = change.bridge if (change.bridge or "").startswith("tbr-") else None
        self.leads.update(i[:STEM] if is_server(i) else i for i in (*ids, trunk) if i)
        return True

    def _near_a_word(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """With the blocks before and after, because a line's meaning can depend on others."""
        needles = [word.encode(errors="replace") for word in self._words]
        previous: Block | None = None
        follows_a_match = False
        for service, data, position in blocks:
            if time.monotonic() > self._deadline:
                self._gap("late", "not all logs were searched in time; --timeout waits longer")
                return
            block = service, data, replace(position)
            position.line = None if position.line is None else position.line + data.count(b"\n")
            matches = any(needle in data for needle in needles)
            if matches and previous:
                yield previous
            if matches or follows_a_match:
                yield block
            previous = None if matches or follows_a_match else block
            follows_a_match = matches

    def _blocks(self) -> Iterator[Block]:
        """Each log from its oldest copy on."""
        discovery = self._discovery
        if self._copied:
            yield from self._copied()
            return
        logs = discovery.options.logs
        found = places.named(logs) if logs else places.discovered(discovery)
        self._scanners.set_zones(found.zones)
        paths = dict(found.servers if self._of_servers else found.files)
        for path, service in () if logs or self._of_servers else found.files.items():
            copies = files.recent_copies(path, math.inf) + files.unsupported_copies(path, math.inf)
            paths.update(dict.fromkeys(copies, service))
        for directory in filter(os.path.isdir, logs):
            if not places.named((directory,)).files:
                self._gap(directory, f"{directory} has no *.log* file; name the one that has them")
        stamped = []
        for path in paths:
            try:
                stamped.append((paths[path], files.first_stamp(path), path))
            except OSError as error:
                self._gap(path, f"{path} cannot be read: {error.strerror}")
        for service, _, path in sorted(stamped):
            try:
                with closing(files.LogFile(path, follow=False)) as file:
                    yield from ((service, block, file.position) for block in file.blocks())
                    if file.damaged:
                        self._gap(path, f"a part of {path} is damaged, and cannot be read")
            except OSError as error:
                self._gap(path, f"{path} cannot be read: {error.strerror}")

    def _gap(self, topic: str, reason: str) -> None:
        self.gaps.append(Gap(SOURCE, topic, reason))
