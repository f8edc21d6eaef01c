"""What a check is given: the config, OVSDB, programs, and scratch resources for probes."""

import contextlib
import logging
import os
import shutil
import signal
import subprocess
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from neutop.commands.checks import containers
from neutop.commands.checks.database import Database, find_switch
from neutop.commands.checks.outcomes import Fail, Skip
from neutop.commands.checks.scratch import Scratch
from neutop.node.clients.discovery import Discovery
from neutop.node.clients.oslo import Config
from neutop.node.clients.processes import Service, caller_name
from neutop.node.common import debug_log
from neutop.node.common.deadline import Deadline

log = logging.getLogger(__name__)


class MissingProgram(Fail):
    def __init__(self, program: str) -> None:
        super().__init__(f"{program} is not on the PATH", f"Install {program}.")


class ProgramResult(NamedTuple):
    status: int
    output: str
    """Standard output and standard error."""

    @property
    def line(self) -> str:
        lines = self.output.strip().splitlines()
        return lines[0][:200] if lines else f"no output, exit status {self.status}"


class CheckedHost:
    def __init__(
        self, discovery: Discovery, config: Config, deadline: Deadline, scratch: Scratch | str
    ) -> None:
        """Where probes are forbidden, ``scratch`` is the option that forbids them."""
        self.discovery, self.config, self.deadline = discovery, config, deadline
        self._scratch = scratch

    @property
    def scratch(self) -> Scratch:
        if isinstance(self._scratch, str):
            raise Skip(f"{self._scratch} forbids probes")
        return self._scratch

    @cached_property
    def ovsdb(self) -> Database:
        return find_switch(self.discovery, self.deadline)

    @cached_property
    def ovn_settings(self) -> dict[str, str]:
        """ovn-controller's settings, from OVSDB. Empty on a node that does not run it."""
        found = self.ovsdb.external_ids()
        return found if "ovn-remote" in found else {}

    def container_of(self, *daemons: str) -> Service | None:
        """The first of these daemons that runs here, if it has its own files."""
        running = {caller_name(each.name): each for each in self.discovery.daemons()}
        first = next((running[name] for name in daemons if name in running), None)
        return first if first and first.root and os.geteuid() == 0 else None

    def run_as(self, daemons: Sequence[str], program: str, *arguments: str) -> ProgramResult:
        """Runs the program that the first of these daemons would run."""
        if (daemon := self.container_of(*daemons)) is None:
            return self.run(program, *arguments)
        if (command := containers.command_for(daemon.process, program)) is None:
            fix = f"Add {program} to that container's image."
            raise Fail(f"the container of {daemon.name} has no {program}", fix)
        return self.run(*command, *arguments)

    def run(self, program: str, *arguments: str, **options: Any) -> ProgramResult:
        with (
            debug_log.timed(log, "run %s", program),
            self.started(program, *arguments, **options) as process,
        ):
            while True:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    output, _ = process.communicate(timeout=self.deadline.slice(program))
                    return ProgramResult(process.returncode, output.decode(errors="replace"))

    @contextlib.contextmanager
    def started(
        self, program: str, *arguments: str, **options: Any
    ) -> Iterator["subprocess.Popen[bytes]"]:
        """Kills the program and its children at the end. ``options`` are Popen's."""
        if (path := shutil.which(program)) is None:
            raise MissingProgram(program)
        self.deadline.slice(program)
        # OS_* variables contain the cloud's credentials, which none of these programs needs.
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("OS_")}
        options["env"] = inherited | {"LC_ALL": "C"} | options.get("env", {})
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT} | options
        with subprocess.Popen(
            [path, *arguments], stdin=subprocess.DEVNULL, start_new_session=True, **options
        ) as process:
            try:
                yield process
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


def mappings(items: list[str], option: str) -> list[tuple[str, str]]:
    """Neutron's lists of ``physnet:device``."""
    pairs = [[word.strip() for word in item.split(":")] for item in items if item.strip()]
    for pair in pairs:
        if len(pair) != 2 or not all(pair):
            raise Fail(f"{option} has {':'.join(pair)!r}", "Write each entry as physnet:name.")
    return [(physnet, name) for physnet, name in pairs]
