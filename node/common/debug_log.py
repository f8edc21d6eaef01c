"""``--debug-log``: what neutop discovered, connected to, asked and ignored.

Each module logs with ``logging.getLogger(__name__)``. Only neutop's own loggers are written,
because the libraries log request bodies and headers.
"""

import contextlib
import logging
import time
from collections.abc import Iterator
from functools import partial
from types import TracebackType

from neutop.node.common import symlinks
from neutop.node.common.errors import BadInput
from neutop.node.common.secrets import mask

_FORMAT = "%(asctime)s %(threadName)s %(name)s: %(message)s"
_LONGEST_LINE = 4000


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        """One line for each record, with no secret and no control character."""
        return mask(super().format(record))[:_LONGEST_LINE].encode("unicode_escape").decode()


def start(path: str) -> None:
    """Appends to the file. A new one is readable by its owner only. Raises BadInput."""
    try:
        file = open(path, "a", opener=partial(symlinks.opener, mode=0o600))  # noqa: SIM115
    except OSError as error:
        raise BadInput(f"--debug-log {path}: {error.strerror}; name another file") from None
    handler = logging.StreamHandler(file)
    handler.setFormatter(_Formatter(_FORMAT))
    logging.raiseExceptions = False  # A full disk must not print tracebacks over the console.
    logger = logging.getLogger("neutop")
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG)
    logger.propagate = False


class ignored(contextlib.suppress):
    """``contextlib.suppress``, which also logs the exception and where it was caught."""

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> bool:
        handled = super().__exit__(kind, error, traceback)
        if handled and kind and traceback:
            frame = traceback.tb_frame
            logging.getLogger(frame.f_globals["__name__"]).debug(
                "ignored in %s: %s: %s", frame.f_code.co_name, kind.__name__, error
            )
        return bool(handled)


@contextlib.contextmanager
def timed(log: logging.Logger, message: str, *arguments: object) -> Iterator[None]:
    """Logs a request when it ends, with its time, and with its exception if it failed."""
    began, outcome = time.monotonic(), "done"
    try:
        yield
    except BaseException as error:
        outcome = f"failed ({type(error).__name__}: {error})"
        raise
    finally:
        milliseconds = (time.monotonic() - began) * 1000
        log.debug(f"{message}: %s in %.1f ms", *arguments, outcome, milliseconds)
