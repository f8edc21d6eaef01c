"""Times a thing beside its peer, in one run, and says whether the target was met."""

import statistics
import subprocess
import time


def timed(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def process(*command, check=True, output=subprocess.DEVNULL):
    return lambda: subprocess.run(
        list(map(str, command)), check=check, stdout=output, stderr=output
    )


def medians(*actions, rounds=7, before=lambda: None):
    """They take turns, so that whatever else the machine is doing falls on all alike."""
    samples = [[] for _ in actions]
    for _ in range(rounds):
        for action, times in zip(actions, samples, strict=True):
            before()
            times.append(timed(action))
    return [statistics.median(times) for times in samples]


def report(what, ours, peer, theirs, *, at_most=None, faster=None):
    if faster:
        ratio, met = f"{theirs / ours:.1f}x as fast, target {faster}x", theirs / ours >= faster
    else:
        ratio, met = f"{ours / theirs:.2f}x the time, target {at_most}x", ours / theirs <= at_most
    print(f"{what}: {ours * 1000:.4g} ms\n  {peer}: {theirs * 1000:,.5g} ms")
    print(f"  {ratio}: {'met' if met else 'MISSED'}", flush=True)


def limit(what, value, most, unit=""):
    verdict = "met" if value <= most else "MISSED"
    print(f"{what}: {value:.3g}{unit}, target {most}{unit}: {verdict}", flush=True)
