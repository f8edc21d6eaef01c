"""The console on several nodes: a list, from which each node's own console is opened."""

import sys
from dataclasses import replace

from neutop.console.cli.nodes import one, tables
from neutop.console.cli.nodes.reports import Reports
from neutop.console.cli.nodes.request import Request
from neutop.node.common.errors import BadInput
from neutop.node.remote.fleet import Fleet
from neutop.node.remote.hosts import NodeFailed
from neutop.node.views.overview import FINDINGS


def run(request: Request) -> int:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise BadInput("the console needs a terminal; or use `neutop show nodes`")
    from neutop.console.tui import nodes

    access = replace(request.access, tell=lambda text: None)
    with Fleet(request.hosts, access) as fleet:
        words = ["show", "findings", "--json", "--watch", *request.shared_words]
        reports = Reports(fleet, FINDINGS, words)
        reports.follow()
        source = nodes.Source(
            lambda: tables.nodes(reports),
            lambda: tables.merged(reports, FINDINGS),
            reports.changed,
            reports.retry,
        )
        name, note = None, ""
        while name := nodes.choose(source, request.arguments.theme, name, note):
            note = _open(request, name)
    return 0


def _open(request: Request, name: str) -> str:
    """Returns what went wrong, if anything did."""
    host = next(host for host in request.hosts if host.name == name)
    access, shared = request.access, request.shared
    may_write = not (shared.read_only or shared.dry_run)
    gateway = access.gateway.for_one_node(may_write=may_write) if access.gateway else None
    relay = one.Relay(host, replace(access, gateway=gateway, may_ask=True))
    try:
        status = relay.run(request.words, reads_input=True)
    except NodeFailed as why:
        return why.about(name)
    return f"The console on {name} ended with status {status}." if status else ""
