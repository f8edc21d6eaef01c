"""What the options that every command shares add up to."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING

from neutop.node import sources
from neutop.node.options import Options
from neutop.node.sources.config.discovery import Discovery

if TYPE_CHECKING:
    from neutop.commands.runner import Runner
    from neutop.node.session import Session
    from neutop.node.sources.source import Source

ALL_SOURCES = (*sources.NAMES, "jobs")


@dataclass(frozen=True)
class Context:
    """Its methods import late, because start-up time is most of a short command."""

    discovery: Discovery
    read_only: bool = False
    dry_run: bool = False
    yes: bool = False
    replay: str | None = None
    at: str | None = None

    @property
    def options(self) -> Options:
        return self.discovery.options

    def runner(self) -> "Runner":
        from neutop.commands.runner import Runner

        return Runner(read_only=self.read_only, dry_run=self.dry_run)

    def session(
        self, names: Collection[str] = ALL_SOURCES, *, once: bool = False, diagnose: bool = False
    ) -> "Session":
        from neutop.node.session import Session

        return Session(map(self._source, names), once=once, diagnose=diagnose)

    def _source(self, name: str) -> "Source":
        if name != "jobs":
            return sources.create(name, self.discovery)
        from neutop.commands.jobs import JobSource

        return JobSource(self.discovery)
