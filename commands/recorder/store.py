"""The store is a directory of ordinary recordings, each named by the time of its start."""

import os
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from neutop.commands.jobs import state
from neutop.node.common.clock import WallClock, zone_of_rule
from neutop.node.common.debug_log import ignored
from neutop.node.common.errors import BadInput
from neutop.node.recording import moments
from neutop.node.recording.reader import Recording

MOST_BYTES = 200_000_000
FILE_BYTES, FILE_SECONDS = 16_000_000, 3600.0
"""A new file begins at either of these."""
KEPT_SECONDS = 86400.0
_NAME = re.compile(r"\d{10}\.neutop")


def directory(*, create: bool = False) -> Path:
    return state.subdirectory("recorder", create=create)


def files(folder: Path) -> list[Path]:
    """Oldest first."""
    names = os.listdir(folder) if folder.is_dir() else []
    return [folder / name for name in sorted(names) if _NAME.fullmatch(name)]


@contextmanager
def held() -> Iterator[Path]:
    """For the one process that writes the store."""
    folder = directory(create=True)
    descriptor = state.open_private(folder / "lock", os.O_RDWR | os.O_CREAT)
    try:
        if not state.lock(descriptor):
            raise BadInput(f"the flight recorder already runs, and writes to {folder}")
        yield folder
    finally:
        os.close(descriptor)


def next_file(folder: Path, now: float, most_bytes: int) -> Path:
    """Deletes what is too old, and makes room for one more file."""
    kept, size = files(folder), 0
    newest = int(kept[-1].stem) if kept else 0
    for path in reversed(kept):
        status = path.stat()
        size += status.st_size
        if size > most_bytes - 2 * file_bytes(most_bytes) or now - status.st_mtime > KEPT_SECONDS:
            path.unlink()
    return folder / f"{max(int(now), newest + 1):010}.neutop"


def file_bytes(most_bytes: int) -> int:
    return min(FILE_BYTES, most_bytes // 8)


def newest(folder: Path) -> Recording | None:
    """A file that was begun a moment ago, or just before a power cut, has nothing in it."""
    for path in files(folder)[:-4:-1]:
        with ignored(BadInput):
            return Recording(str(path))
    return None


def choose(name: str, at: str | None) -> tuple[str, str | None]:
    """The file that has that moment, and the moment in a form that means the same in it."""
    if (last := newest(folder := Path(name))) is None:
        raise BadInput(f"{folder} has no recording; see `neutop record --help` to start one")
    with closing(last):
        clock, paths = WallClock(zone=zone_of_rule(last.origin.zone)), files(folder)
    if at is None:
        return last.path, None
    moment = moments.moment(at, min(int(paths[0].stem), last.start), last.end, clock)
    path = [paths[0], *(each for each in paths if int(each.stem) <= moment)][-1]
    with closing(Recording(str(path) if str(path) < last.path else last.path)) as found:
        if moment > found.end + 5:
            since = clock.show_dated(found.end)
            raise BadInput(f"the flight recorder did not run at {at}; it had stopped at {since}")
        return found.path, f"{min(max(moment, found.start), found.end):.3f}"
