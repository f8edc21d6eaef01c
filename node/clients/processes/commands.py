"""Which daemon a command line runs, and with which options."""

import os
import re
from collections.abc import Iterator, Sequence

from neutop.node.clients.names import OVS_DAEMONS

_SERVICE = re.compile(
    r"(neutron-[a-z0-9-]*(?:agent|server|workers?)|nova-(?:compute|conductor|scheduler|api)):?"
)
_WSGI = re.compile(r"gunicorn|uwsgi|\(wsgi:|\w+_wsgi\b", re.IGNORECASE)
_APIS = {"neutron": "neutron-api", "nova": "nova-api", "keystone": "keystone-api"}
_PROJECT = re.compile(rf"(?<![a-z])({'|'.join(_APIS)})(?![a-z])")
DATABASE, BROKER = "mariadb", "rabbitmq"
CENTRAL = *_APIS.values(), "nova-conductor", "nova-scheduler"
"""On a controller, these can be why a port waits. Their settings are not the node's."""
LIBVIRT = "libvirtd", "virtqemud"
_MENTION = re.compile("|".join(("neutron-", "nova-", *OVS_DAEMONS, *LIBVIRT)))
_OTHERS = {"mariadbd": DATABASE, "mysqld": DATABASE, "beam.smp": BROKER}
_OTHER = re.compile(r"(?:[^\0 ]*/)?(mariadbd|mysqld|beam\.smp(?=.*rabbit))[\0 ]", re.S)
_DATABASES = (
    ("ovsdb-server-nb", re.compile(r"ovnnb|db:OVN_Northbound")),
    ("ovsdb-server-sb", re.compile(r"ovnsb|db:OVN_Southbound")),
    ("ovsdb-server", re.compile(r"conf\.db|db:Open_vSwitch|/db\.sock")),
)


def words_of(line: str) -> tuple[str, ...]:
    """Of /proc/PID/cmdline, or of a line of ``ps``."""
    arguments = line.rstrip("\0").split("\0")
    if " " not in arguments[0]:
        return tuple(arguments)
    # Neutron retitles its processes: "neutron-l3-agent: master process [/usr/bin/... --config...]".
    return tuple(word.strip("()[]") for word in " ".join(arguments).split())


def daemon_in(line: str) -> str | None:
    """OVS's monitor processes, which retitle themselves with a colon, are not the daemon."""
    if other := _OTHER.match(line):
        return _OTHERS[other[1]]
    if not _MENTION.search(line):
        return None
    first, *rest = words_of(line)
    if not {"--help", "--version"}.isdisjoint(rest):
        return None
    program = os.path.basename(first)
    if "python" in program:
        program = os.path.basename(next((word for word in rest if not word.startswith("-")), ""))
    if program == "ovsdb-server":
        served = (name for name, pattern in _DATABASES if pattern.search(line))
        return None if "relay:" in line else next(served, None)
    if program in (*OVS_DAEMONS, *LIBVIRT):
        return program
    return found[1] if (found := _SERVICE.fullmatch(program)) else None


def is_wsgi_server(line: str) -> bool:
    if not _WSGI.search(line):
        return False
    first, *rest = words_of(line)
    # uWSGI can put a prefix before its title, and an interpreter comes before its script.
    return "uWSGI" in rest[:2] or bool(
        _WSGI.search(rest[0] if "python" in first and rest else first)
    )


def api_named_in(*texts: str) -> str | None:
    found = next(filter(None, map(_PROJECT.search, texts)), None)
    return _APIS[found[1]] if found else None


def options(words: Sequence[str], *flags: str) -> Iterator[tuple[str, str]]:
    """Each use of these flags, with its value: ``--flag=x``, ``--flag x``, ``-f x`` or ``-fx``."""
    for word, following in zip(words, [*words[1:], ""], strict=False):
        flag, _, value = word.partition("=")
        if word in flags:
            if following and not following.startswith("-"):
                yield word, following
        elif flag in flags:
            yield flag, value
        elif word[:2] in flags:
            yield word[:2], word[2:]
