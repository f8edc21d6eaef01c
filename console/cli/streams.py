"""Standard streams that are closed, or that fail. Either must give one line, and no traceback."""

import io
import os
import sys
from typing import Any

_WAS_CLOSED = sys.stdout is None


class OutputFailed(Exception):
    """Not an OSError, so that no handler of another file's errors takes it."""


class _Output(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            raise
        except OSError as error:
            why = "it is closed" if _WAS_CLOSED else error.strerror
            raise OutputFailed(f"cannot write to standard output: {why}") from None


def prepare() -> None:
    """A closed stream gets a descriptor that fails in the same way. Otherwise the next file to be
    opened, such as a job's journal, would get its number."""
    if sys.stdin is None:
        sys.stdin = open(os.open(os.devnull, os.O_WRONLY))  # noqa: SIM115
    if _WAS_CLOSED:
        os.open(os.devnull, os.O_RDONLY)
    if sys.stderr is None:
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115
    old = sys.stdout or sys.stderr
    is_prompt = os.isatty(1) or bool(os.environ.get("PYTHONUNBUFFERED"))
    raw = io.BufferedWriter(_Output(1, "w", closefd=False))
    sys.stdout = io.TextIOWrapper(raw, old.encoding, line_buffering=is_prompt)
