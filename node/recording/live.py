"""Records a running engine: directly to a file, or its last minutes in memory."""

import socket
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any

from neutop.node.engine.state import Node
from neutop.node.engine.tables import Engine
from neutop.node.model import KEPT, Change, Delete, rank
from neutop.node.model.agents import Settings
from neutop.node.model.facts import Touched
from neutop.node.model.status import Clock
from neutop.node.recording import zone
from neutop.node.recording.layout import Origin
from neutop.node.recording.writer import Writer

RECENT_SECONDS = 15 * 60
_MOST_RECENT = 300_000
"""An update counts twice, so this keeps at most half as many old facts alive."""
_STEP_COST = 3

Facts = dict[type, dict[Hashable, Any]]


def origin_of(node: Node) -> Origin:
    from importlib.metadata import version

    settings = node.get(Settings, "")
    host = settings.host if settings else socket.gethostname()
    return Origin(host, zone.rule_of(node.clock), version("neutop"))


def _outcome(touched: Touched, after: Callable[[type], Mapping[Hashable, Any]]) -> list[Change]:
    """The final state of each key. A fact that expired becomes a normal deletion."""
    return [
        current[key] if key in current else Delete(kind, key)
        for kind, facts in touched.items()
        for current in [after(kind)]
        for key in dict.fromkeys(map(attrgetter("key"), facts))
    ]


def follow(engine: Engine, writer: Writer) -> Callable[[Touched], None]:
    """Returns the listener that it added to the engine."""
    node = engine.node
    kinds: list[type[Any]] = list(node.kinds)
    writer.add([fact for kind in kinds for fact in node.all(kind).values()])
    engine.listeners.append(lambda touched: writer.add(_outcome(touched, node.all)))
    return engine.listeners[-1]


class Recent:
    """Keeps only what the engine already made: its lists of added and removed facts. The
    state at the start is computed on demand, by undoing them."""

    def __init__(self, engine: Engine) -> None:
        self._node, self._size = engine.node, 0
        self._steps: deque[tuple[float, int, Touched]] = deque()
        engine.listeners.append(self._note)

    def _note(self, touched: Touched) -> None:
        now, size, steps = self._node.now, sum(map(len, touched.values())) + _STEP_COST, self._steps
        steps.append((now, size, touched))
        self._size += size
        while steps and (self._size > _MOST_RECENT or steps[0][0] < now - RECENT_SECONDS):
            self._size -= steps.popleft()[1]

    def steps(self) -> Iterator[Sequence[Change]]:
        """For a writer, which may be on another thread: only copying is done before it iterates."""
        facts = {kind: dict(self._node.all(kind)) for kind in self._node.kinds}
        return _rewound(facts, [touched for *_, touched in self._steps])


def _rewound(facts: Facts, steps: list[Touched]) -> Iterator[Sequence[Change]]:
    later = []
    for touched in reversed(steps):
        if len(touched.get(Clock, ())) == 1:  # The first tick: before it there is no moment.
            break
        later.append(_outcome(touched, lambda kind: facts.setdefault(kind, {})))
        for kind, changed in touched.items():
            _undo(facts[kind], changed)
    for kind in facts.keys() & KEPT:  # Expired facts were restored in the wrong order.
        facts[kind] = dict(sorted(facts[kind].items(), key=lambda item: rank(item[1])))
    yield [fact for each in facts.values() for fact in each.values()]
    yield from reversed(later)


def _undo(facts: dict[Hashable, Any], changed: list[Any]) -> None:
    """Going backwards, a fact that is present was added, and one that is absent was removed."""
    before: dict[Hashable, Any] = {}
    for fact in reversed(changed):
        key = fact.key
        before[key] = None if before.get(key, facts.get(key)) is fact else fact
    for key, fact in before.items():
        if fact is None:
            facts.pop(key, None)
        else:
            facts[key] = fact
