"""The program's entry. Importing the rest takes as long as a quarter of a large switch's answer."""

import sys

from neutop.node.sources.ovsdb import opening

_VIEWS = "bridges", "ports", "trunks", "subports"


def socket_to_read(arguments: list[str]) -> str | None:
    """For a plain ``show`` of the live switch. With any doubt, nothing is asked early."""
    if len(arguments) < 2 or arguments[0] != "show" or arguments[1] not in _VIEWS:
        return None
    path, rest = opening.local_socket(), iter(arguments[2:])
    for word in rest:
        if word == "--ovsdb":
            path = next(rest, "").removeprefix("unix:")
        elif word in ("--filter", "--sort"):
            next(rest, "")
        elif word not in ("--json", "--csv", "--reverse", "--no-api", "--watch", "--read-only"):
            return None
    return path if path.startswith("/") else None


def script() -> None:
    if path := socket_to_read(sys.argv[1:]):
        opening.begin(path)
    from neutop.console.cli import main

    main.script()
