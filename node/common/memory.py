"""Keeps a long-running process small, and its pauses short."""

import ctypes
import gc
from collections.abc import Iterator
from contextlib import contextmanager

from neutop.node.common.debug_log import ignored


def settle() -> None:
    """Call after the first load. The garbage collector then skips what is loaded, which saves a
    tenth of a second in each collection. It is still freed when nothing refers to it."""
    gc.freeze()
    give_back()


@contextmanager
def loading() -> Iterator[None]:
    """For an import of very many objects that all stay, in which a collection finds nothing."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def give_back() -> None:
    """glibc keeps the buffers that a large answer was parsed in, which are tens of megabytes."""
    with ignored(AttributeError):  # Another C library.
        ctypes.CDLL(None).malloc_trim(0)
