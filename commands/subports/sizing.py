"""Chooses each batch's size from what the earlier ones cost. Pure.

Every batch has a fixed cost, so larger is faster, until the binding call is close to the timeout.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from neutop.node.common import units

SHARE = 1 / 3
"""The part of the timeout that one call may use. So the server can safely become twice as slow."""
FIRST, LARGEST = 8, 128
_GROWTH = 3
_DECAY = 0.75
_SMALLEST_TAIL = 32
_PORTS_PER_REPORT = 20  # The agent's rpc_resources_processing_step.


@dataclass(frozen=True, slots=True)
class Measure:
    size: int
    seconds: float
    on_trunk: int = 0
    """How many subports the trunk had before."""
    lost: bool = False
    """The agent did not wire the batch, even if the call was fast."""
    exact: bool = False
    """Measured directly. Otherwise ``seconds`` is an upper bound."""
    alone: bool = False
    """The agent finished no other subport meanwhile, so the server did no other work for it."""

    @property
    def cost(self) -> float:
        return max(self.seconds, 0.001) / self.size


@dataclass(frozen=True, slots=True)
class Size:
    count: int
    why: str


def next_size(past: Sequence[Measure], left: int, timeout: float, fixed: int | None = None) -> Size:
    """A fixed size is kept until a batch of it has been lost."""
    if fixed and not any(each.lost for each in past):
        return Size(min(fixed, left), "as asked")
    size = _by_cost(past, timeout)
    count = min(size.count, fixed or LARGEST)
    if left <= count and left <= _SMALLEST_TAIL:
        return Size(left, "the rest")
    # Nothing overlaps the agent's work on the last batch, so that one should be small.
    if count > (half := max(math.ceil(left / 2), _SMALLEST_TAIL)):
        return Size(half, "half of the rest, to keep the agent busy")
    return Size(count, size.why if count == size.count else "the largest that is used")


def unpaced(left: int, fixed: int | None) -> Size:
    return Size(min(fixed or LARGEST, left), "the trunk is not running")


def _by_cost(past: Sequence[Measure], timeout: float) -> Size:
    budget = timeout * SHARE
    if not past:  # Until it is measured, a subport is assumed to cost a second.
        return Size(max(min(FIRST, int(budget)), 1), "starting small")
    last, cost = past[-1], expected_cost(past)
    fits = max(int(budget / cost), 1)
    if last.lost:
        return Size(max(min(fits, last.size // 2), 1), "shrunk, because a batch was lost")
    # A batch that was lost inside the timeout shows that the real timeout is shorter.
    lost = [each.size // 2 for each in past if each.lost and each.seconds < timeout]
    count = max(min(fits, last.size * _GROWTH, *lost), 1)
    each = f"{units.duration(cost)} per subport"
    if count == last.size:
        return Size(count, f"steady at {each}")
    return Size(count, f"{'grown' if count > last.size else 'shrunk'} to fit {each}")


def expected_cost(past: Sequence[Measure]) -> float:
    """Seconds per subport in the next call. It rises at once, and falls slowly."""
    last = past[-1]
    # A small batch is mostly fixed cost, which says little about a larger one.
    recent = max(
        each.cost * _DECAY**age * min(each.size / last.size, 1)
        for age, each in enumerate(reversed(past))
    )
    cheapest = min(past, key=lambda each: each.cost)
    grown = last.on_trunk - cheapest.on_trunk
    rise = (last.cost - cheapest.cost) / grown * last.size if grown > 0 else 0
    # The agent's reports on earlier batches will share the server's worker with later calls.
    load_factor = 2 if all(each.alone for each in past) else 1
    return (recent + min(rise, recent / 4)) * load_factor


def backlog(past: Sequence[Measure], size: int, timeout: float) -> int:
    """How many subports the agent may still be working on when the next batch is sent.

    It reports them as up in calls that have the same timeout, and cost about as much as binding.
    """
    if past and _PORTS_PER_REPORT * expected_cost(past) > timeout / 2:
        return size
    return max(2 * size, FIRST)


def timeout_for(seconds: float) -> int:
    """The ``rpc_response_timeout`` to set for a call that takes this long."""
    return math.ceil(seconds / SHARE / 10) * 10
