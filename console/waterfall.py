"""A boot's stages as bars, for the console and for ``why``."""

from collections.abc import Sequence

from neutop.node.common import units
from neutop.node.common.clock import WallClock
from neutop.node.evidence.boot import COUNTED, Boot
from neutop.node.evidence.timeline import LABELS, PARALLEL, Stage
from neutop.node.model.timeline import Mark
from neutop.widgets.waterfall import Bar


def bars(boot: Boot, clock: WallClock) -> list[Bar]:
    now = clock.now()
    steps = {"added", *COUNTED} - {"wired"}
    seen = [index for index, s in enumerate(boot.stages) if s.ended and s.name in steps]
    later = boot.stages[max(seen, default=-1) + 1 :]
    following = [s for s in later if s.name in COUNTED and not s.ended]
    open_stages = [*following[:1], *(s for s in boot.stages if s.name == "wired" and not s.ended)]
    failed = boot.timeline.first.get("trunk-failed")
    made = []
    for stage in boot.stages:
        label = LABELS[stage.name]
        if stage.ended is not None:
            slowest = stage == boot.slowest and (stage.seconds or 0) > 5
            made.append(_seen(stage, label, clock, slowest=slowest))
        elif stage.name == "wired" and failed and stage.began:
            figure = units.duration(failed.time - stage.began)
            made.append(Bar(label, stage.began, failed.time, f"{figure}, failed", "bad"))
        elif boot.outcome == "waiting" and stage in open_stages and stage.began:
            figure = units.duration(max(now - stage.began, 0))
            made.append(Bar(label, stage.began, now, f"{figure} so far", "warn"))
        else:
            made.append(Bar(label, None, None, "unseen"))
    return made


def with_moments(bars: list[Bar], steps: Sequence[tuple[str, Mark]], clock: WallClock) -> list[Bar]:
    """Each step goes before the first stage that ends after it."""
    merged = list(bars)
    for label, mark in sorted(steps, key=lambda step: step[1].time):
        later = (n for n, bar in enumerate(merged) if bar.end is not None and bar.end > mark.time)
        figure = f"{clock.local(mark.time):%T}"
        merged.insert(next(later, len(merged)), Bar(label, mark.time, mark.time, figure))
    return merged


def _seen(stage: Stage, label: str, clock: WallClock, *, slowest: bool) -> Bar:
    ended = stage.ended or 0
    if stage.began is None:
        return Bar(label, ended, ended, f"{clock.local(ended):%T}")
    if stage.name in PARALLEL and ended <= stage.began:
        return Bar(label, stage.began, stage.began, "earlier")
    figure = units.duration(stage.seconds or 0)
    if not stage.exact and stage.name not in ("dhcp", "provisioned"):
        figure = f"≤ {figure}"
    return Bar(label, min(stage.began, ended), ended, figure, "warn" if slowest else None)
