"""Completes a file's name, as a shell does."""

import os
from itertools import islice

_MOST_ENTRIES = 5000


def complete_path(text: str) -> tuple[str, list[str]]:
    """The text, extended as far as all matches agree, and the names that match."""
    directory, start = os.path.split(text)
    try:
        with os.scandir(os.path.expanduser(directory) or ".") as entries:
            listed = list(islice(entries, _MOST_ENTRIES))
            names = sorted(
                f"{entry.name}/" if entry.is_dir() else entry.name
                for entry in listed
                if entry.name.startswith(start) and entry.name.isprintable()
                if start or not entry.name.startswith(".")
            )
    except (OSError, ValueError):
        return text, []
    if len(listed) == _MOST_ENTRIES:  # Those that were not read may match too.
        return text, names
    shared = os.path.commonprefix(names)  # noqa: RUF071
    return text + shared[len(start) :], names
