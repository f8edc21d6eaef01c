"""Finds a new report, and reads its threads. The rest of it has the config, and is never kept."""

import os
import re
import subprocess
from glob import escape, glob

from neutop.node.clients import journald
from neutop.node.clients.oslo import Config
from neutop.node.clients.processes import Service
from neutop.node.clients.stacks import Frame
from neutop.node.common.debug_log import ignored

MOST_BYTES = 64 << 20
_FRAME = re.compile(r"(/\S+\.py):(\d{1,9}) in (\S+?)(?:\\n\".*)?$")
_START, _END = re.compile(r"====\s+Threads\s+===="), re.compile(r"====\s+Processes\s+====")
_THREAD = re.compile(r"------\s+(?:Green Thread|Thread #\d+)\s+------")


def stacks_in(text: str) -> list[list[Frame]] | None:
    """Each with the innermost frame first. None until the report has all of them."""
    start = _START.search(text)
    end = _END.search(text, start.end()) if start else None
    if not (start and end):
        return None
    threads = _THREAD.split(text[start.end() : end.start()])[1:]
    found = (filter(None, map(_FRAME.search, each.split("\n"))) for each in threads)
    return [[Frame(it[3], it[1], int(it[2])) for it in each][::-1] for each in found]


class Output:
    """Where a daemon writes its reports: a directory, or the file or journal of its stderr."""

    def __init__(self, service: Service, config: Config) -> None:
        folder = config.get("oslo_reports", "log_dir")
        self._folder = service.process.path(folder) if folder else None
        self._file = None if folder else service.output_file()
        self._matches = [f"CONTAINER_ID_FULL={service.container}"] if service.container else []
        self._matches += [f"_SYSTEMD_UNIT={service.unit}"] if service.unit else []
        has_journal = self._matches and journald.present()
        self.name = folder or self._file or ("journald" if has_journal else None)
        self._sizes: dict[str, int] = {}
        self._since = 0.0

    def _files(self) -> list[str]:
        if self._folder:
            return glob(f"{escape(self._folder)}/*_gurumeditation_*")
        return [self._file] if self._file else []

    def mark(self, now: float) -> None:
        """What is there now is not the new report."""
        self._sizes, self._since = {path: os.path.getsize(path) for path in self._files()}, now

    def new_text(self) -> str:
        if self.name == "journald":
            either = [word for match in self._matches for word in ("+", match)][1:]
            command = ["journalctl", "--quiet", "--all", "--output=cat", f"--since=@{self._since}"]
            done = subprocess.run([*command, *either], capture_output=True, timeout=10)
            return done.stdout[:MOST_BYTES].decode(errors="replace")
        data = b""
        for path in self._files():
            with ignored(OSError), open(path, "rb") as file:
                file.seek(self._sizes.get(path, 0))
                data += file.read(MOST_BYTES - len(data))
        return data.decode(errors="replace")
