"""Why an answer is only a part of the whole."""

from collections.abc import Collection, Iterator

from neutop.node.common import units
from neutop.node.engine.state import Node
from neutop.node.model import DROPPED_NOUNS, KEPT, STORED_NAMES
from neutop.node.model.status import Dropped, Gap, Loss


def of_sources(node: Node) -> Iterator[Gap]:
    yield from node.all(Gap).values()
    for loss in node.all(Loss).values():
        if loss.source != "logs":  # That source knows which of its skipped lines can matter.
            yield Gap(loss.source, "loss", f"{loss.source}: {units.plural(loss.count, loss.unit)}")


def dropped_until(node: Node, kind: type) -> float | None:
    dropped = node.get(Dropped, STORED_NAMES[kind])
    return dropped.until if dropped else None


def of_history(node: Node, kinds: Collection[type], since: float = 0) -> Iterator[str]:
    for kind in kinds:
        if (until := dropped_until(node, kind)) and until >= since:
            limit = f"only about {units.count(KEPT[kind])} {DROPPED_NOUNS[kind]} are kept"
            yield f"{limit}, so some up to {node.clock.show(until)} are missing"


def reasons(node: Node, sources: Collection[str], kinds: Collection[type] = ()) -> list[str]:
    """Each completes "incomplete, because ..."."""
    found = sorted({gap.reason for gap in of_sources(node) if gap.source in sources})
    return [*found, *of_history(node, kinds)]
