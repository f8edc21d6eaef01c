"""On the node: answers the calls of a `why` or a `trace` that spans several nodes."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from typing import Any

from neutop.console.context import Context


class Queries(ExitStack):
    """Nothing is opened before the first call, so that a fault is that call's answer."""

    def __init__(self, query: str, make_context: Callable[[], Context], timeout: float) -> None:
        super().__init__()
        self._query, self._make_context, self._timeout = query, make_context, timeout

    def perform(self, name: str, **arguments: Any) -> object:
        return getattr(self._answerer, name)(**arguments)

    @cached_property
    def _answerer(self) -> object:
        context = self._make_context()
        if self._query == "trace":
            from neutop.node.remote.legs import Legs

            return Legs(context.discovery, self._timeout)
        from neutop.node.queries.why import SOURCES
        from neutop.node.remote.evidence import Evidence

        feed = context.feed(SOURCES, once=True, ports_only=True, on_demand=True)
        discovery = None if context.elsewhere else context.discovery
        return Evidence(self.enter_context(feed), discovery, self._timeout)
