"""What cannot be seen."""

from neutop.node.engine.state import Node
from neutop.node.model.status import Health


def not_live(node: Node, *sources: str) -> list[str]:
    """A line for each of these sources that was started and is not live."""
    return [
        f"{health.source} is {health.state}: {health.reason or 'no answer yet'}"
        for health in (node.get(Health, source) for source in sources)
        if health and health.state != "live"
    ]
