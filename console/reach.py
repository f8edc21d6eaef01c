"""What a VM can reach now, as the console and ``why`` show it."""

from collections.abc import Iterator, Sequence

from neutop.node.common import units
from neutop.node.model.trace import Reach


def lines(found: Sequence[Reach]) -> Iterator[tuple[str, str]]:
    """A label and a text for each. The result comes first, so that it needs no colour."""
    several = len({each.port_id for each in found if each.port_id}) > 1
    for each in found:
        name = each.port_name or units.short(each.port_id)
        port = f" ({name})" if several and name else ""
        result = each.result.upper() if each.result == "dropped" else each.result
        yield each.what, f"{result}{port}: {each.text}"
