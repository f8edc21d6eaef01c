"""Sends SIGUSR2 to a daemon, and says what the threads in its report wait on."""

import os
import signal
import time
from collections import Counter
from functools import partial

from neutop.commands.jobs.journal import History
from neutop.commands.jobs.plan import Plan
from neutop.commands.jobs.runner import Failed, Run
from neutop.commands.threads.report import Output, stacks_in
from neutop.node.clients import stacks
from neutop.node.clients.discovery import Discovery
from neutop.node.clients.names import caller_name
from neutop.node.clients.processes import Process, Service, scheduling
from neutop.node.clients.stacks import Frame
from neutop.node.common import units
from neutop.node.common.errors import BadInput, Unavailable, nearest
from neutop.node.common.options import Options
from neutop.node.evidence.stacks import waits_for
from neutop.node.sources.stacks.waits import uses_eventlet, waiting

_PATIENCE, _MOST = 30.0, 4
_MAY_HANG = (
    "It is not known whether this daemon uses eventlet. A report can hang one that does not, so be"
    " ready to restart it."
)


def plan(options: Options, name: str) -> Plan:
    discovery = Discovery(options)
    running = {caller_name(each.name): each for each in discovery.services()}
    service = running.get(caller_name(name.strip().lower()))
    if service is None:
        known = f"these run here: {', '.join(running)}" if running else "no agent runs here"
        raise BadInput(f"no daemon {name}{nearest(caller_name(name), running)}; {known}")
    if os.geteuid():
        raise Unavailable(
            f"only root can signal {service.name}", "Run neutop with sudo.", denied=True
        )
    workers = [each for each in service.processes if "master" not in each.words[:3]]
    chosen = {each: scheduling.started(each.pid) for each in workers[-_MOST:] if _catches(each)}
    if not chosen:
        raise BadInput(
            f"{service.name} does not catch SIGUSR2, which would end it; nothing was sent",
            "the agents of Neutron 2024.1 have no report; set oslo_messaging=DEBUG to see calls",
            "with [oslo_reports] file_event_handler, touch that file to get a report",
        )
    if any(each.status("State")[:1] in ("T", "t") for each in chosen):
        raise BadInput(f"{service.name} is stopped, so it cannot write a report; send it SIGCONT")
    is_green = None if options.no_stacks else _uses_eventlet(next(iter(chosen)))
    if is_green is False:
        raise BadInput(
            f"{service.name} does not use eventlet, and a report could hang it; nothing was sent",
            "`neutop show stacks` reads its threads with no signal",
        )
    # The workers of two servers can have the same title, and write to different places.
    alone = {each: Service(service.name, (each,)) for each in chosen}
    outputs = {each: Output(it, discovery.config_or_empty(it)) for each, it in alone.items()}
    places = {each.name or "" for each in outputs.values()}
    if "" in places:
        raise BadInput(f"the stderr of {service.name} cannot be read; set [oslo_reports] log_dir")
    return Plan(
        operation="threads",
        title=f"Read the threads of {service.name}",
        summary=(f"It writes a Guru Meditation report to {' and '.join(sorted(places))}.",),
        changes=lambda: [f"send SIGUSR2 to process {each.pid}" for each in chosen],
        total=len(chosen),
        perform=partial(_perform, chosen, outputs),
        notes=(
            "The daemon does no other work while it writes, which takes about a second.",
            "The report has thousands of lines, with the daemon's config. neutop keeps none of it.",
            *(() if is_green else (_MAY_HANG,)),
        ),
        holds=(service.name,),
        work={"daemon": service.name},
        lasting=False,
    )


def _catches(process: Process) -> bool:
    return bool(int(process.status("SigCgt") or "0", 16) >> (signal.SIGUSR2 - 1) & 1)


def _uses_eventlet(process: Process) -> bool | None:
    """A report calls sys._current_frames(), which can deadlock Python 3.11 while other native
    threads run: https://github.com/python/cpython/issues/106883."""
    try:
        return any(uses_eventlet(each.frames) for each in stacks.dump(process.pid))
    except Unavailable:
        return None


def _report(process: Process, started: float | None, output: Output, run: Run) -> list[list[Frame]]:
    with run.step(signal="SIGUSR2", pid=process.pid):
        is_the_same = abs((scheduling.started(process.pid) or 0) - (started or 0)) < 2
        if not (is_the_same and _catches(process)):
            raise Failed(
                f"process {process.pid} ended after the plan was made, and was sent nothing"
            )
        output.mark(time.time())
        os.kill(process.pid, signal.SIGUSR2)
        run.done += 1
    deadline = time.monotonic() + _PATIENCE
    while (threads := stacks_in(output.new_text())) is None:
        if time.monotonic() > deadline:
            raise Failed(
                f"no report came to {output.name} in {_PATIENCE:g} s; check that process"
                f" {process.pid} still works, and restart it if it does not"
            )
        run.sleep(0.3)
    return threads


def _perform(chosen: dict[Process, float | None], outputs: dict[Process, Output], run: Run) -> str:
    """One after the other, because the workers write to the same place."""
    threads = [each for it in chosen for each in _report(it, chosen[it], outputs[it], run)]
    waits = Counter(filter(None, map(waiting, threads)))
    ordered = sorted(waits, key=lambda each: (each.task not in ("loop", "trunk", "boot"), each))
    for wait in ordered:
        run.log(
            f"{units.plural(waits[wait], 'thread')}: waiting for {waits_for(wait.on, wait.detail)}"
        )
        run.log("    " + " < ".join(wait.frames[:4]))
    count = units.plural(len(threads), "thread")
    if not ordered:
        return f"none of its {count} waits on anything"
    first = waits_for(ordered[0].on, ordered[0].detail)
    return f"{waits.total()} of its {count} wait, the first for {first}"


def plan_resume(history: History, options: Options) -> Plan:
    raise BadInput("a report shows one moment; run `neutop threads` again for a new one")


def plan_undo(history: History, options: Options) -> Plan:
    raise BadInput("a report changes nothing in the daemon, so there is nothing to undo")
