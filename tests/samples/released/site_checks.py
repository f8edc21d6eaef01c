"""A check plugin that was written for release c9ed215. Never change it to make a test pass."""

import os

from neutop.commands.checks.check import (
    Check,
    Condition,
    Config,
    Fail,
    Function,
    Skip,
    always,
    check,
    on_request,
)

WORDS = {"why": "The site needs it.", "fix": "Call the site's admin."}


def is_enabled(config: Config) -> bool:
    return config.flag("site", "enabled", False)


condition: Condition = is_enabled


@check(**WORDS, when=condition)
def site_config(host):
    """The config can be read."""
    config = host.config
    size, zones = config.number("site", "size", 1), config.items("site", "zones")
    return f"{config.get('site', 'name')} {size:g} {'+'.join(zones)}"


@check(**WORDS, when=always, upstream=False, timeout=25)
def site_program(host):
    """A program runs."""
    ran = host.run("sh", "-c", "echo one; echo two >&2; exit 4")
    return f"{ran.status} {ran.line} {'+'.join(ran.output.split())}"


@check(**WORDS)
def site_missing_program(host):
    """A program that is not installed fails the check."""
    return host.run("site-absent-program").line


@check(**WORDS)
def site_ovsdb(host):
    """OVSDB can be read."""
    everything = host.ovsdb.rows("Bridge", "name")
    (row,) = host.ovsdb.rows("Bridge", "name external_ids", ["name", "==", "br-int"])
    return f"{row['name']} {row['external_ids']['site']} {bool(everything)}"


@check(**WORDS, timeout=25)
def site_deadline(host):
    """The deadline can be used."""
    deadline = host.deadline
    shorter = deadline.within(5)
    answer = deadline.until(lambda: "ready", "the site")
    return f"{deadline.seconds:g} {0 < shorter.left <= 5} {deadline.slice('it') > 0} {answer}"


@check(**WORDS, probes=True)
def site_scratch(host):
    """Scratch things can be made."""
    bridge = host.scratch.bridge(host.ovsdb)
    found = host.ovsdb.rows("Bridge", "name", ["name", "==", bridge])
    outside = os.readlink("/proc/thread-self/ns/net")
    with host.scratch.namespace():
        inside = host.run("readlink", "/proc/self/ns/net").line
    (host.scratch.directory() / "note").write_text("text")
    return f"{len(found)} {inside.startswith('net:') and inside != outside}"


@check(**WORDS)
def site_fails(host):
    """It fails with the declared fix."""
    raise Fail("it is broken")


@check(**WORDS)
def site_fails_with_a_fix(host):
    """It fails with another fix."""
    raise Fail("it is off", fix=Fail("", "Turn it on.").fix)


@check(**WORDS)
def site_skips(host):
    """It does not apply."""
    raise Skip("not at this site")


@check(**WORDS)
def site_crashes(host):
    """It has a bug."""
    raise ValueError("a bug")


@check(**WORDS, when=on_request)
def site_on_request(host):
    """It runs only when it is named."""
    return f"{site_fails.name}: {site_fails.fix}"


function: Function = site_on_request.function
site_by_hand = Check(
    name="site_by_hand",
    about="It is declared without the decorator.",
    **WORDS,
    function=function,
    when=always,
    probes=False,
    upstream=False,
    timeout=30,
)
