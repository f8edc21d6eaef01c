"""Runs checks in parallel, each with its own deadline, and then removes what they made."""

import contextlib
import logging
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from neutop.commands.checks.check import Check, Fail, Skip
from neutop.commands.checks.host import CheckedHost
from neutop.commands.checks.scratch import BRIDGE, FILES, NAMESPACES, Scratch
from neutop.commands.jobs.runner import Runner
from neutop.node.clients.discovery import Discovery
from neutop.node.clients.oslo import Config
from neutop.node.common.deadline import Deadline
from neutop.node.common.errors import BadInput, Unavailable
from neutop.node.common.secrets import mask
from neutop.node.model.checks import CheckResult, Verdict

log = logging.getLogger(__name__)
CLEANUP = "scratch_cleanup"
_MAX_PARALLEL = 16
_GRACE = 2.0
"""How long after its deadline a check may still report what it was waiting for."""
_CLEANUP_SECONDS = 20
_TRY_AGAIN = "Fix this error, and run the check again."


def described(check: Check, result: Verdict = "not run", reason: str = "") -> CheckResult:
    return CheckResult(check.name, result, reason, check.about, check.why, check.fix, check.probes)


def announcement(checks: Sequence[Check], runner: Runner) -> str:
    """What a run will change on the host, to show first. Empty if that is forbidden."""
    if runner.refusal:
        return ""
    made = [each.makes or (BRIDGE, NAMESPACES, FILES) for each in checks if each.probes]
    things = ", ".join(dict.fromkeys(chain.from_iterable(made)))
    first = f"will make and then remove: {things}" if things else "makes nothing"
    return f"This run {first}. It removes what a killed run left, if anything."


def _run_one(check: Check, host: CheckedHost) -> CheckResult:
    result: Verdict = "error"
    remedy = ""
    try:
        if check.probes:
            host.scratch  # noqa: B018  It raises Skip before the check has begun anything.
        reason: object = check.function(host)
        if not (isinstance(reason, str) and reason):
            raise TypeError(f"a check returns what it observed, and this one returned {reason!r}")
        result = "pass"
    except Fail as failure:
        result, reason, remedy = "fail", failure, failure.fix or check.fix
    except Skip as skip:
        result, reason = "skip", skip
    except Unavailable as problem:
        reason, remedy = problem.reason, problem.remedy or _TRY_AGAIN
    except BadInput as fault:
        reason, remedy = fault, "Fix the config file."
    except OSError as error:
        denied = isinstance(error, PermissionError)
        reason, remedy = error, "Run neutop with sudo." if denied else _TRY_AGAIN
    except (Exception, SystemExit) as error:
        reason, remedy = f"{type(error).__name__}: {error}", "Report this bug in the check."
    return replace(described(check, result, mask(str(reason))), fix=mask(remedy))


class _Running(NamedTuple):
    check: Check
    began: float
    seconds: float


class Suite:
    def __init__(
        self, discovery: Discovery, config: Config, runner: Runner, timeout: float | None = None
    ) -> None:
        self._discovery, self._config, self._runner = discovery, config, runner
        self._timeout = timeout
        self.leftovers: list[str] = []
        """What killed runs had left, and this one removed."""

    def run(
        self,
        checks: Sequence[Check],
        report: Callable[[CheckResult], None] = lambda result: None,
        cancel: threading.Event | None = None,
    ) -> list[CheckResult]:
        """Calls ``report`` at each start and end. A failed clean-up is one more result."""
        cancel = cancel or threading.Event()
        if self._runner.refusal:
            return self._run_all(checks, self._runner.refusal, report, cancel)
        scratch, faults = self._runner.probe(lambda: Scratch(self._discovery)), []
        try:
            try:
                self.leftovers += scratch.remove_leftovers(Deadline(_CLEANUP_SECONDS, cancel))
            except (Unavailable, OSError) as problem:
                faults.append(f"cannot remove what earlier runs left: {problem}")
            results = self._run_all(checks, scratch, report, cancel)
        finally:
            try:
                scratch.close(Deadline(_CLEANUP_SECONDS))
            except (Unavailable, OSError) as problem:
                faults.append(str(problem))
        if faults:
            about, why = "Probes remove all that they make.", "Some of it may still be on the host."
            remedy = "Fix this error, and run `neutop check` again to remove what is left."
            reason = mask("; ".join(faults))
            results.append(CheckResult(CLEANUP, "error", reason, about, why, remedy))
            report(results[-1])
        return results

    def _run_all(
        self,
        checks: Sequence[Check],
        scratch: Scratch | str,
        report: Callable[[CheckResult], None],
        cancel: threading.Event,
    ) -> list[CheckResult]:
        waiting, running = deque(checks), dict[str, _Running]()
        results: dict[str, CheckResult] = {}
        answers: queue.Queue[CheckResult] = queue.Queue()
        cancelled_at = float("inf")

        def work(check: Check, seconds: float) -> None:
            host = CheckedHost(self._discovery, self._config, Deadline(seconds, cancel), scratch)
            answer = _run_one(check, host)
            # A stop ends every wait early, and a check could report that as a timeout.
            answers.put(_stopped(check) if cancel.is_set() and answer.result != "pass" else answer)

        def finish(result: CheckResult) -> None:
            if each := running.pop(result.name, None):
                seconds = round(time.monotonic() - each.began, 3)
                results[result.name] = replace(result, seconds=seconds, ended=time.time())
                log.debug("check %s: %s in %.3f s", result.name, result.result, seconds)
                report(results[result.name])

        while running or (waiting and not cancel.is_set()):
            while waiting and len(running) < _MAX_PARALLEL and not cancel.is_set():
                check = waiting.popleft()
                seconds = self._timeout or check.timeout
                running[check.name] = _Running(check, time.monotonic(), seconds)
                report(described(check, "running"))
                # A daemon thread, so that a check stuck in a library call cannot delay exit.
                threading.Thread(target=work, args=(check, seconds), daemon=True).start()
            with contextlib.suppress(queue.Empty):
                finish(answers.get(timeout=0.1))
                continue
            now = time.monotonic()
            cancelled_at = min(cancelled_at, now) if cancel.is_set() else cancelled_at
            for each in list(running.values()):
                if now > cancelled_at + _GRACE:
                    finish(_stopped(each.check))
                elif now > each.began + each.seconds + _GRACE:
                    late = described(each.check, "error", f"timed out after {each.seconds:g} s")
                    finish(replace(late, fix="Run it alone, with a longer --timeout."))
        for check in waiting:
            results[check.name] = _stopped(check)
            report(results[check.name])
        return [results[check.name] for check in checks]


def _stopped(check: Check) -> CheckResult:
    return replace(described(check, "error", "interrupted"), fix="Run it again.")
