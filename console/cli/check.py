"""``neutop check``."""

import argparse
import contextlib
import signal
import time
from collections.abc import Sequence
from typing import NoReturn

from neutop.commands.checks import catalogue
from neutop.commands.checks.check import Check
from neutop.commands.checks.suite import Suite, announcement
from neutop.commands.jobs.runner import Progress
from neutop.console.cli import junit, output
from neutop.console.cli.numbers import seconds
from neutop.console.cli.operate import Meter, stop_on_signals
from neutop.console.context import Context
from neutop.node.clients.oslo import Config
from neutop.node.common.errors import BadInput
from neutop.node.model.checks import CheckResult
from neutop.node.model.status import Health
from neutop.node.views.checks import CHECKS, row_of, tally

EPILOG = """Probes make temporary things on this host and then remove them: an OVS bridge with
no uplink, network namespaces, keepalived processes and their files, and a minimum
rate on an idle SR-IOV virtual function. A run also removes what a killed run left.
It says so on stderr before it starts, and does not ask. --read-only forbids all this.

Every check is also a flag, as in neutron-sanity-check: --ovs_vxlan adds it to those
that the config selects, and --noovs_vxlan removes it.

examples:
  neutop check
  neutop check ovs_vxlan underlay_mtu
  neutop check --config-file /etc/neutron/neutron.conf --no-extras --junit checks.xml

exit status: 0 fine, 1 a check failed or could not run, 2 bad input"""


def configure(parser: argparse.ArgumentParser) -> None:
    checks = catalogue.load()
    parser.usage = "neutop check [NAME...] [--list] [--json] [--junit FILE] [OPTION...]"
    parser.set_defaults(catalogue=checks)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="run these, even if the config does not ask")
    add("--all", action="store_true", help="run every check")
    add("--no-extras", action="store_true", help="select only what neutron-sanity-check has")
    add("--list", action="store_true", help="describe the checks, and run none")
    add("--json", action="store_true", help="one object, as `show --json` gives")
    add("--junit", metavar="FILE", help="also write the results there as JUnit XML")
    add("--timeout", type=seconds, metavar="S", help="for each check (30)")
    for name in checks:
        for flag, wanted in (f"--{name}", True), (f"--no{name}", False):
            with contextlib.suppress(argparse.ArgumentError):  # A plugin named like an option.
                hidden = argparse.SUPPRESS
                add(flag, dest="flags", action="append_const", const=(name, wanted), help=hidden)
    default_error = parser.error

    def error(message: str) -> NoReturn:
        if (unknown := message.removeprefix("unrecognized arguments: --")) != message:
            raise BadInput(catalogue.no_such(unknown.split(" ")[0].removeprefix("no"), checks))
        default_error(message)

    parser.error = error  # type: ignore[method-assign]


def run(arguments: argparse.Namespace, context: Context) -> int:
    config = catalogue.read_config(context.discovery)
    checks = catalogue.choose(
        arguments.catalogue,
        context.discovery,
        config,
        arguments.names,
        dict(arguments.flags or ()),
        everything=arguments.all,
        extras=not arguments.no_extras,
    )
    if arguments.list:
        shown = checks if arguments.names else list(arguments.catalogue.values())
        _list(shown, checks, config, arguments.json)
        return 0
    if not checks:
        raise BadInput("no check is selected; name one, or see `neutop check --list`")
    if not config.paths:
        output.complain("found no Neutron config, so few checks apply; give --config-file")
    runner = context.runner()
    suite = Suite(context.discovery, config, runner, arguments.timeout)
    write_junit = None if arguments.junit is None else junit.writer(arguments.junit, config.paths)
    if changes := announcement(checks, runner):
        output.complain(changes)
    began, running, done = time.monotonic(), dict[str, None](), 0
    with stop_on_signals() as cancel, Meter() as meter:

        def report(result: CheckResult) -> None:
            nonlocal done
            running[result.name] = None
            if result.is_final:
                del running[result.name]
                done = min(done + 1, len(checks))
            status = next(iter(running), "")
            meter.show(Progress("", done, len(checks), time.monotonic() - began, status))

        results = suite.run(checks, report, cancel)
    output.complain(*(f"removed {each}, left by a killed run" for each in suite.leftovers))
    if arguments.json:
        output.print_json("checks", CHECKS.columns, map(row_of, results), _sources(config))
    else:
        _print(results)
    if write_junit:
        write_junit(junit.as_xml(results, time.monotonic() - began))
    if cancel.is_set():
        return 128 + signal.SIGINT
    return int(any(result.is_problem for result in results))


def _sources(config: Config) -> list[dict[str, object]]:
    health = Health("config", "live", time.time(), ", ".join(config.paths))
    if not config.paths:
        reason = "no Neutron config was found"
        health = Health("config", "absent", time.time(), reason, "Give --config-file.")
    return [output.source_record(health)]


def _list(shown: Sequence[Check], chosen: Sequence[Check], config: Config, as_json: bool) -> None:
    if as_json:
        keys = "name", "about", "why", "fix", "probes", "upstream"
        rows = [(*(getattr(each, key) for key in keys), each in chosen) for each in shown]
        output.print_json("checks", (*keys, "selected"), rows, _sources(config))
        return
    for each in shown:
        notes = ["selected"] if each in chosen else []
        if each.probes:
            notes.append("probes")
        output.say(f"{each.name} ({', '.join(notes)})" if notes else each.name)
        output.say_beside("    ", f"{each.about} {each.why}")


def _print(results: Sequence[CheckResult]) -> None:
    width = max(len(each.name) for each in results) + 2
    print(f"{'RESULT':8}{'CHECK':{width}}OBSERVED")
    for each in results:
        output.say_beside(f"{each.result:8}{each.name:{width}}", each.reason)
    for each in filter(lambda each: each.is_problem, results):
        output.say("", f"{each.name}: {each.result}")
        for label, text in ("Observed:", each.reason), ("Why:", each.why), ("Fix:", each.fix):
            output.say_beside(f"  {label:10}", text)
    output.say("", tally(results))
