"""The settings that come from the options that every command shares."""

import os
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from neutop.node import sources
from neutop.node.clients.discovery import Discovery
from neutop.node.common.errors import BadInput
from neutop.node.common.options import Options

if TYPE_CHECKING:
    from neutop.commands.jobs.runner import Runner
    from neutop.node.feed.feed import Feed
    from neutop.node.feed.live import LiveFeed
    from neutop.node.sources.source import Source

JobWatcher = Callable[[], AbstractContextManager[Callable[[str], None]]]
"""Entered for as long as a job runs. What it gives is told the job's id."""
ALL_SOURCES = (*sources.NAMES, "jobs", "recorder")
_RULES_SHARE = 0.015
"""Of a core. On a node with very many faults, the rules run less often to stay within it."""


@dataclass(frozen=True)
class Context:
    """Its methods import late, because start-up time is most of a short command."""

    discovery: Discovery
    read_only: bool = False
    dry_run: bool = False
    yes: bool = False
    replay: str | None = None
    at: str | None = None
    warn: Callable[[str], None] = lambda text: None
    speed: float = 1
    """At which the console plays a replay."""
    watch_job: JobWatcher | None = None

    @property
    def options(self) -> Options:
        return self.discovery.options

    @property
    def elsewhere(self) -> str | None:
        """What is read instead of this host, if anything is."""
        return "a replay" if self.replay is not None else "a copy" if self.options.root else None

    @property
    def not_the_node(self) -> str | None:
        """What is read, if changes are disabled because it is not the live node."""
        return self.elsewhere or ("a file" if self.options.names_a_database_file else None)

    def runner(self) -> "Runner":
        from neutop.commands.jobs.runner import Runner

        runner = Runner(read_only=self.read_only, dry_run=self.dry_run, watch=self.watch_job)
        runner.refusal = self.not_the_node or runner.refusal
        return runner

    def feed(
        self,
        names: Collection[str] = ALL_SOURCES,
        *,
        once: bool = False,
        ports_only: bool = False,
        on_demand: bool = False,
        diagnose: bool = False,
    ) -> "Feed":
        """A replay has all that was recorded, findings too, whatever is asked for."""
        if self.replay is not None:
            return self._replay(self.replay, once)
        settings = {"ports_only": ports_only, "on_demand": on_demand, "diagnose": diagnose}
        return self.live_feed(names, once=once, cpu_share=_RULES_SHARE, **settings)

    def live_feed(self, names: Collection[str] = ALL_SOURCES, **settings: Any) -> "LiveFeed":
        from neutop.node.feed.live import LiveFeed

        if self.at is not None:
            raise BadInput("--at names a moment in a recording; give --replay FILE too")
        return LiveFeed(map(self._source, names), self.discovery.clock, **settings)

    def _replay(self, path: str, once: bool) -> "Feed":
        from neutop.node.recording.replay import Replay

        given = self.options
        places = given.root, given.ovsdb, given.ovn_nb, given.ovn_sb, given.logs, given.config_files
        if any(places):
            raise BadInput("a replay reads only its file; leave out the options on where to look")
        at = self.at
        if os.path.isdir(path) and os.path.basename(os.path.realpath(path)) == "recorder":
            from neutop.commands.recorder import store

            path, at = store.choose(path, at)
        replay = Replay(path, at, once=once, warn=self.warn)
        self.warn(replay.describe())
        return replay

    def _source(self, name: str) -> "Source":
        if name not in ("jobs", "recorder") or self.options.root:
            return sources.create(name, self.discovery)
        if name == "recorder":
            from neutop.commands.recorder.source import RecorderSource

            return RecorderSource(self.discovery)
        from neutop.commands.jobs.source import JobSource

        return JobSource(self.discovery)
