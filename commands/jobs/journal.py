"""A job's journal: one JSON object a line, only ever appended to. docs/jobs.md has the format."""

import json
import os
import time
from collections import deque
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from neutop.commands.jobs import state
from neutop.node.common.clock import HOST_CLOCK
from neutop.node.common.debug_log import ignored
from neutop.node.common.errors import BadInput
from neutop.node.model.jobs import Job

VERSION = 1
_LOG_LINES = 200
_INTERRUPTED = (
    "It did not record its end, and may have changed more than it counted. `neutop jobs undo {0}"
    " --dry-run` lists its changes, and `neutop jobs resume {0}` finishes it."
)
_LARGE_RECORDS = b'{"type":"work"', b'{"type":"intent"'


@dataclass(slots=True)
class Step:
    undoing: bool
    intent: dict[str, Any]
    result: dict[str, Any] | None = None
    """None if the job stopped during the step, which then may or may not have happened."""


@dataclass(slots=True)
class History:
    job: Job
    length: int = 0
    """Bytes, up to the end of the last complete record."""
    work: dict[str, Any] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)


def path_of(job_id: str, *, create: bool = False) -> Path:
    return state.subdirectory("jobs", create=create) / f"{job_id}.jsonl"


def cancel_file(job_id: str) -> Path:
    return path_of(job_id).with_suffix(".cancel")


def job_ids() -> list[str]:
    """Oldest first."""
    directory = state.subdirectory("jobs", create=False)
    names = os.listdir(directory) if directory.exists() else []
    stems = [name.removesuffix(".jsonl") for name in names if name.endswith(".jsonl")]
    return sorted((stem for stem in stems if stem.isdecimal()), key=int)


class JournalWriter:
    """Holds the journal's lock, which shows other processes that the job is running."""

    def __init__(self, continues: tuple[str, int] | None) -> None:
        self.job_id, self._descriptor = self._reopen(*continues) if continues else _new()

    def _reopen(self, job_id: str, length: int) -> tuple[str, int]:
        descriptor = state.open_private(path_of(job_id), os.O_RDWR | os.O_APPEND)
        size = os.fstat(descriptor).st_size
        if not state.lock(descriptor) or b"\n" in os.pread(descriptor, size - length, length):
            os.close(descriptor)
            raise BadInput(f"job {job_id} has been run since this plan was made; make a new plan")
        os.ftruncate(descriptor, length)  # Drops a record that a crash left incomplete.
        return job_id, descriptor

    def append(self, kind: str, *, durable: bool = False, **fields: object) -> None:
        record = {"type": kind, "time": round(time.time(), 3), **fields}
        data = json.dumps(record, separators=(",", ":")).encode() + b"\n"
        before = os.fstat(self._descriptor).st_size
        try:
            while data:
                data = data[os.write(self._descriptor, data) :]
        except OSError:
            os.ftruncate(self._descriptor, before)
            raise
        if durable:
            os.fdatasync(self._descriptor)

    def close(self) -> None:
        os.close(self._descriptor)


def _new() -> tuple[str, int]:
    flags = os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_EXCL
    number = int(["0", *job_ids()][-1])
    while True:
        number += 1
        with ignored(FileExistsError):
            descriptor = state.open_private(path_of(str(number), create=True), flags)
            state.lock(descriptor)
            return str(number), descriptor


def read(job_id: str, *, whole: bool = True) -> History:
    """Without ``whole`` it skips the work and the steps, which a list of jobs does not need."""
    with open(state.open_private(path_of(job_id), os.O_RDONLY), "rb") as file:
        running, modified = state.is_locked(file.fileno()), os.fstat(file.fileno()).st_mtime
        data = file.read()
        running |= state.is_locked(file.fileno())
    history = History(Job(job_id, "", "", "interrupted", modified), data.rfind(b"\n") + 1)
    log: deque[str] = deque(maxlen=None if whole else _LOG_LINES)
    for number, line in enumerate(data[: history.length].splitlines(), 1):
        if whole or not line.startswith(_LARGE_RECORDS):
            try:
                _replay(history, json.loads(line), log)
            except (BadInput, ValueError, LookupError, TypeError, RecursionError) as error:
                why = str(error) if isinstance(error, BadInput) else f"line {number} is damaged"
                return History(replace(history.job, state="unreadable", outcome=why))
    if running and history.job.state == "interrupted":
        history.job = replace(history.job, state="running")
    elif not history.job.operation:
        history.job = replace(history.job, state="unreadable", outcome="the journal is empty")
    elif history.job.state == "interrupted":
        history.job = replace(history.job, outcome=_INTERRUPTED.format(job_id))
        log.append(history.job.outcome)
    history.job = replace(history.job, log=tuple(log))
    return history


def _replay(history: History, record: dict[str, Any], log: deque[str]) -> None:
    kind, when, job = record["type"], float(record["time"]), history.job
    if kind == "job":
        if record["version"] > VERSION:
            raise BadInput(f"format {record['version']} needs a newer neutop")
        operation, title = str(record["operation"]), str(record["title"])
        job = replace(job, operation=operation, title=title, started=when)
    elif kind == "work":
        history.work = dict(record["work"])
    elif kind == "run":
        job = replace(job, state="interrupted", done=0, total=int(record["total"]), ended=None)
        job = replace(job, undoing=record["mode"] == "undo", outcome="")
        log.append(f"{HOST_CLOCK.show(when)} {record['mode']}: {job.total} to do")
    elif kind == "intent":
        history.steps.append(Step(job.undoing, dict(record["intent"])))
    elif kind == "result":
        job = replace(job, done=int(record["done"]))
        if history.steps:
            history.steps[-1].result = dict(record["result"])
    elif kind == "log":
        log.append(f"{HOST_CLOCK.show(when)} {record['text']}")
    elif kind == "end":
        job = replace(job, state=record["state"], ended=when, outcome=str(record["outcome"]))
        job = replace(job, done=int(record.get("done", job.done)))
        log.append(f"{HOST_CLOCK.show(when)} {job.state}: {job.outcome}")
    history.job = job
