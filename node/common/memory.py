"""Keeps a long-running process small, and its pauses short."""

import contextlib
import ctypes
import gc


def settle() -> None:
    """For when the first load is over. What has been loaded is spared further collections, which
    would each take a tenth of a second; it is still freed when nothing refers to it."""
    gc.freeze()
    give_back()


def give_back() -> None:
    """glibc keeps the buffers that a large answer was parsed in, which are tens of megabytes."""
    with contextlib.suppress(AttributeError):  # Another C library.
        ctypes.CDLL(None).malloc_trim(0)
