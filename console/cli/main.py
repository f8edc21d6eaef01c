"""Parses the command line, runs the command, and turns failures into exit codes."""

import argparse
import contextlib
import dataclasses
import errno
import gc
import io
import os
import re
import signal
import sys
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import Any, NoReturn

from neutop.console.cli import streams
from neutop.console.cli.output import complain, crash_report
from neutop.console.cli.streams import OutputFailed
from neutop.console.context import Context, JobWatcher
from neutop.node import sources
from neutop.node.common import debug_log
from neutop.node.common.errors import BadInput, Unavailable, nearest
from neutop.node.common.options import Options

COMMANDS = {
    "why": "say what a VM can reach now, why its boot is or was slow, and what to run",
    "trace": "follow a packet without sending it, and name what drops it",
    "show": "print a view as a table, JSON or CSV",
    "subports": "add, remove or recover a trunk's subports, in batches",
    "arp": "repopulate the ARP tables of DVR routers",
    "restore": "restore a port's tag, a router's forwarding, or an OVN MAC binding",
    "lb": "apply a file of OVN load balancers, in few transactions",
    "probe": "measure how fast this node brings ports up",
    "check": "test whether this host can do what its config asks",
    "threads": "read what an agent on eventlet waits on, from its own report",
    "jobs": "list, follow, cancel, resume or undo operations",
    "wait": "wait until metadata, a trunk or a port is ready",
    "record": "store what happens on this node in a file",
    "replay": "open the console on a recording",
    "report": "write a page to share, as HTML or Markdown",
    "metrics": "serve Prometheus metrics, or write them to a textfile",
    "demo": "replay an incident; needs no root and no OpenStack",
    "doctor": "say what each source found, and how to give access to what is missing",
    "completion": "print the script for shell completion",
}
_LIVE_ONLY = (
    "subports",
    "arp",
    "lb",
    "probe",
    "check",
    "jobs",
    "wait",
    "record",
    "threads",
    "restore",
)
_RUN_JOBS = "subports", "arp", "lb", "probe", "jobs", "threads", "restore"
_EXIT_CODES = "exit status: 0 done, 2 bad input, 3 a needed source is unreachable"
_JOB_EXIT_CODES = "exit status: 0 done, 1 the job failed, 2 bad input, 3 a source is unreachable"


def remote(text: str) -> str:
    if os.path.isfile(text):
        return f"file:{os.path.abspath(text)}"
    if text.startswith("/"):
        return f"unix:{text}"
    found = re.fullmatch(r"unix:.+|(?:tcp|ssl):.+:(\d{1,5})", text)
    if not found or int(found[1] or 0) > 65535:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not unix:PATH, tcp:IP:PORT or ssl:IP:PORT, nor a database file"
        )
    return text


def cluster(text: str) -> str:
    members = [text] if os.path.isfile(text) else re.split(r"[,\s]+", text.strip())
    return ",".join(remote(member) for member in members if not member.startswith("cid:"))


@cache
def shared_options() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="neutop", add_help=False, allow_abbrev=False)
    add = parser.add_argument_group("where to look (found automatically by default)").add_argument
    add("--ovsdb", type=remote, metavar="REMOTE", help="unix:PATH, tcp:/ssl:IP:PORT, or a file")
    add("--ovn-nb", type=cluster, metavar="REMOTES", help="the same; commas list a cluster")
    add("--ovn-sb", type=cluster, metavar="REMOTES", help="the same")
    add("--private-key", metavar="FILE", help="for an ssl: remote")
    add("--certificate", metavar="FILE", help="for an ssl: remote")
    add("--ca-cert", metavar="FILE", help="for an ssl: remote")
    add("--os-cloud", metavar="NAME", help="a cloud in clouds.yaml")
    add("--no-api", action="store_true", help="never call the Neutron API")
    add("--no-stacks", action="store_true", help="never read the daemons' stacks")
    logs: dict[str, Any] = {"action": "append", "default": [], "dest": "logs"}
    # One list, because oslo.config reads files and directories in the order given.
    configs: dict[str, Any] = logs | {"dest": "config_files"}
    add("--config-file", metavar="FILE", help="Neutron's config; later files win", **configs)
    add("--config-dir", metavar="DIR", help="every *.conf in it, by name", **configs)
    add("--log", metavar="FILE", help="read only these, in full; or journal[:UNIT]", **logs)
    add = parser.add_argument_group("instead of this host").add_argument
    add("--root", metavar="DIR", help="a sosreport, unpacked or .tar.xz, or any copied tree")
    add("--replay", metavar="FILE", help="a recording")
    add("--at", metavar="TIME", help="a moment in it: 03:12, start+90s, end-5m (its end)")
    add = parser.add_argument_group("other nodes, over SSH").add_argument
    hosts: dict[str, Any] = logs | {"dest": "hosts"}
    add("--host", metavar="NODE", help="[USER@]HOST; repeat it for several", **hosts)
    add("--inventory", metavar="FILE", help="the hosts of an Ansible inventory")
    add("--limit", metavar="PATTERN", help="only these of its hosts and groups")
    add("--remote-command", metavar="COMMAND", help="starts neutop there (sudo -n neutop)")
    add("--push", action="store_true", help="copy the bundle to nodes that lack this neutop")
    add = parser.add_argument_group("changes").add_argument
    add("--read-only", action="store_true", help="refuse every change")
    add("--dry-run", action="store_true", help="print the whole plan, and stop")
    add("--yes", "-y", action="store_true", help="do not ask; needed without a terminal")
    add = parser.add_argument_group("troubleshooting neutop").add_argument
    add("--debug-log", metavar="FILE", help="append what neutop finds, asks and ignores")
    return parser


def command_parser(command: str | None) -> argparse.ArgumentParser:
    listing = "\n".join(f"  {name:10} {text}" for name, text in COMMANDS.items())
    about = f"top for an OpenStack network node. With no command, opens the console.\n\n{listing}"
    exit_codes = _JOB_EXIT_CODES if command in _RUN_JOBS else _EXIT_CODES
    module = import_module(f"neutop.console.cli.{command or 'console'}")
    parser = argparse.ArgumentParser(
        prog=f"neutop {command}" if command else "neutop",
        usage=None if command else "neutop [COMMAND] [OPTION...]",
        description=COMMANDS[command] if command else about,
        epilog=getattr(module, "EPILOG", None) or f"{module.EXAMPLES}\n{exit_codes}",
        parents=[shared_options()],
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    module.configure(parser)
    parser.set_defaults(run=module.run)
    return parser


def dispatch(arguments: Sequence[str], watch_job: JobWatcher | None = None) -> int:
    if list(arguments) == ["serve-stdio"]:
        server = import_module("neutop.console.cli.nodes.serve").Server(main, _context_of_words)
        return int(server.run())
    # Shared options are taken out first, so that they can be in any position.
    shared, rest = shared_options().parse_known_args(arguments)
    if shared.debug_log is not None:
        debug_log.start(shared.debug_log)
    command = rest.pop(0) if rest and not rest[0].startswith("-") else None
    if command is not None and command not in COMMANDS:
        raise BadInput(f"no command {command}{nearest(command, COMMANDS)}; see `neutop --help`")
    chosen = command_parser(command).parse_intermixed_args(rest)
    if (shared.root or shared.replay) and command in _LIVE_ONLY:
        flag = "--root" if shared.root else "--replay"
        raise BadInput(f"{command} works on the live node only; leave {flag} out")
    for flag in ("ovsdb", "ovn-nb", "ovn-sb") if command in _LIVE_ONLY else ():
        if (getattr(shared, flag.replace("-", "_")) or "").startswith("file:"):
            raise BadInput(f"{command} needs a running server; --{flag} names a file")
    others = shared.inventory, shared.limit, shared.remote_command
    if shared.hosts or shared.push or any(each is not None for each in others):
        nodes = import_module("neutop.console.cli.nodes.dispatch")
        return int(nodes.run(command, arguments, shared, chosen))
    status: int = chosen.run(chosen, _context(shared, watch_job))
    return status


def _context_of_words(words: Sequence[str]) -> Context:
    return _context(shared_options().parse_args(words), None)


def _context(shared: argparse.Namespace, watch_job: JobWatcher | None) -> Context:
    given = {field.name: getattr(shared, field.name) for field in dataclasses.fields(Options)}
    given.update(config_files=tuple(shared.config_files), logs=tuple(shared.logs))
    discovery = sources.discover(Options(**given))
    modes = shared.read_only, shared.dry_run, shared.yes
    return Context(discovery, *modes, shared.replay, shared.at, complain, watch_job=watch_job)


def main(arguments: Sequence[str] | None = None, watch_job: JobWatcher | None = None) -> int:
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        try:
            return dispatch(sys.argv[1:] if arguments is None else arguments, watch_job)
        finally:
            sys.stdout.flush()
    except BadInput as error:
        complain(*error.args)
        return 2
    except OutputFailed as error:
        _discard_output()
        complain(str(error))
        return 3
    except Unavailable as error:
        complain(str(error))
        return 3
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        _discard_output()
        return 128 + signal.SIGPIPE
    except Exception as error:
        if isinstance(error, OSError) and error.errno == errno.EMFILE:
            complain("the limit of open files is too low; raise it with `ulimit -n 1024`")
            return 3
        complain(*crash_report(error))
        return 1


def _discard_output() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def script() -> NoReturn:
    if "_ARGCOMPLETE" in os.environ:
        import_module("neutop.console.cli.completion").answer()
    # Loading makes very many objects and few cycles, so frequent collections find nothing.
    gc.set_threshold(50_000, 50)
    streams.prepare()
    status = main()
    with contextlib.suppress(OSError):
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(status)  # Freeing the objects one by one would take a tenth of a short command.
