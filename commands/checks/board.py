"""Checks for the console: they run in the background, and their results become facts."""

import threading
from collections import deque
from collections.abc import Callable
from functools import cached_property

from neutop.commands.checks import catalogue, suite
from neutop.commands.checks.check import Check
from neutop.commands.jobs.runner import Runner
from neutop.node.clients.discovery import Discovery
from neutop.node.clients.oslo import Config
from neutop.node.common.errors import BadInput
from neutop.node.model import Change, Delete
from neutop.node.model.checks import CheckResult


class Board:
    def __init__(self, discovery: Discovery) -> None:
        self.done = self.total = 0
        self.fault = ""
        """Why the config selects nothing, if it cannot be read."""
        self._discovery = discovery
        self._changes: deque[Change] = deque()
        self._cancel = threading.Event()
        self._thread: threading.Thread | None = None

    @cached_property
    def _catalogue(self) -> catalogue.Catalogue:
        checks = catalogue.load()
        try:
            config = catalogue.read_config(self._discovery)
            chosen = {name for name, each in checks.items() if self._is_selected(config, each)}
        except BadInput as fault:
            self.fault, chosen = str(fault), set()
        for name, each in checks.items():
            note = "" if name in chosen or self.fault else "the config does not select it"
            self._changes.append(suite.described(each, reason=note))
        return checks

    def _is_selected(self, config: Config, check: Check) -> bool:
        return catalogue.selected_by(self._discovery, config, check)

    @property
    def running(self) -> bool:
        return bool(self._thread and self._thread.is_alive())

    def take(self) -> list[Change]:
        """What has changed since the last call. The first lists every check, and runs none."""
        self._catalogue  # noqa: B018
        return [self._changes.popleft() for _ in range(len(self._changes))]

    def announcement(self, name: str | None, runner: Runner) -> str:
        """What ``start`` would make and remove. Raises BadInput."""
        config = catalogue.read_config(self._discovery)
        return suite.announcement(self._chosen(name, config), runner)

    def _chosen(self, name: str | None, config: Config) -> list[Check]:
        if name and name in self._catalogue:
            return [self._catalogue[name]]
        if name == suite.CLEANUP:
            return []
        return [each for each in self._catalogue.values() if self._is_selected(config, each)]

    def start(self, name: str | None, runner: Runner, changed: Callable[[], None]) -> None:
        """One check, or all that the config selects. Raises BadInput."""
        if self.running:
            raise BadInput("checks are running; wait for them to end")
        config = catalogue.read_config(self._discovery)
        checks = self._chosen(name, config)
        self.done, self.total, self.fault = 0, len(checks), ""
        self._changes.append(Delete(CheckResult, suite.CLEANUP))
        self._changes += [suite.described(each, "waiting") for each in checks]

        def report(result: CheckResult) -> None:
            self.done = min(self.done + result.is_final, self.total)
            self._changes.append(result)
            changed()

        run = suite.Suite(self._discovery, config, runner).run
        self._thread = threading.Thread(target=run, args=(checks, report, self._cancel))
        self._thread.start()
        changed()

    def stop(self) -> None:
        """Returns after all that the probes made is removed."""
        self._cancel.set()
        if self._thread:
            self._thread.join()
