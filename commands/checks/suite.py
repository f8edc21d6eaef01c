"""Runs checks side by side, each against its own deadline, and leaves the host as it was."""

import contextlib
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from neutop.commands.checks.check import Check, Fail, Skip
from neutop.commands.checks.host import Host
from neutop.commands.checks.scratch import Scratch
from neutop.commands.jobs.runner import Runner
from neutop.node.clients.discovery import Discovery
from neutop.node.clients.oslo import Config
from neutop.node.common.deadline import Deadline
from neutop.node.common.errors import BadInput, Unavailable
from neutop.node.common.secrets import mask
from neutop.node.model.checks import CheckResult, Verdict

CLEANUP = "scratch_cleanup"
_AT_ONCE = 16
_GRACE = 2.0
"""How long past its deadline a check has to say what it was waiting for."""
_CLEANUP_SECONDS = 20


def described(check: Check, result: Verdict = "not run", reason: str = "") -> CheckResult:
    return CheckResult(check.name, result, reason, check.about, check.why, check.fix, check.probes)


def _judge(check: Check, host: Host) -> CheckResult:
    result: Verdict = "error"
    fix = ""
    try:
        if check.probes:
            host.scratch  # noqa: B018  It raises Skip before the check has begun anything.
        reason: object = check.function(host)
        if not (isinstance(reason, str) and reason):
            raise TypeError(f"a check returns what it observed, and this one returned {reason!r}")
        result = "pass"
    except Fail as failure:
        result, reason, fix = "fail", failure, failure.fix or check.fix
    except Skip as skip:
        result, reason = "skip", skip
    except Unavailable as problem:
        reason, fix = problem.reason, problem.remedy or "Mend that, and run the check again."
    except BadInput as fault:
        reason, fix = fault, "Mend the config file."
    except OSError as error:
        denied = isinstance(error, PermissionError)
        reason, fix = error, "Run neutop with sudo." if denied else "Mend that, and run it again."
    except (Exception, SystemExit) as error:
        reason, fix = f"{type(error).__name__}: {error}", "This is a bug in the check; report it."
        if type(error).__module__.startswith("pyroute2"):  # Its errors are not OSErrors.
            fix = "The kernel refused what the probe needs, such as a veth; see dmesg."
    return replace(described(check, result, mask(str(reason))), fix=mask(fix))


@dataclass(frozen=True)
class _Running:
    check: Check
    began: float
    seconds: float


class Suite:
    def __init__(
        self, discovery: Discovery, config: Config, runner: Runner, timeout: float | None = None
    ) -> None:
        self._discovery, self._config, self._runner = discovery, config, runner
        self._timeout = timeout
        self.swept: list[str] = []
        """What killed runs had left, and this one removed."""

    def run(
        self,
        checks: Sequence[Check],
        report: Callable[[CheckResult], None] = lambda result: None,
        cancel: threading.Event | None = None,
    ) -> list[CheckResult]:
        """``report`` hears of each start and end. A failed clean-up is one more result."""
        cancel = cancel or threading.Event()
        if self._runner.refusal:
            return self._run_all(checks, self._runner.refusal, report, cancel)
        scratch, faults = self._runner.probe(lambda: Scratch(self._discovery)), []
        try:
            try:
                self.swept += scratch.sweep(Deadline(_CLEANUP_SECONDS, cancel))
            except (Unavailable, OSError) as problem:
                faults.append(f"cannot sweep up after earlier runs: {problem}")
            results = self._run_all(checks, scratch, report, cancel)
        finally:
            try:
                scratch.close(Deadline(_CLEANUP_SECONDS))
            except (Unavailable, OSError) as problem:
                faults.append(str(problem))
        if faults:
            about, why = "Probes leave nothing behind.", "Scratch things may still be on the host."
            fix = "Mend that and run `neutop check` again, which sweeps up."
            results.append(CheckResult(CLEANUP, "error", mask("; ".join(faults)), about, why, fix))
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
            host = Host(self._discovery, self._config, Deadline(seconds, cancel), scratch)
            answer = _judge(check, host)
            # Stopping cuts every wait short, which a check could take for the host's silence.
            answers.put(_stopped(check) if cancel.is_set() and answer.result != "pass" else answer)

        def finish(result: CheckResult) -> None:
            if each := running.pop(result.name, None):
                seconds = round(time.monotonic() - each.began, 3)
                results[result.name] = replace(result, seconds=seconds, ended=time.time())
                report(results[result.name])

        while running or (waiting and not cancel.is_set()):
            while waiting and len(running) < _AT_ONCE and not cancel.is_set():
                check = waiting.popleft()
                seconds = self._timeout or check.timeout
                running[check.name] = _Running(check, time.monotonic(), seconds)
                report(described(check, "running"))
                # A daemon, so that a check stuck in a library call cannot delay exit.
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
