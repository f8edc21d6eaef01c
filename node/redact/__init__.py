"""Replaces names, addresses and MACs in facts and in text, each the same way every time."""

import dataclasses
from collections.abc import Callable, Hashable, Iterable
from functools import cache
from typing import Any, Literal, get_args, get_origin, get_type_hints

from neutop.node.common.secrets import mask
from neutop.node.engine.state import Node
from neutop.node.model import KEPT, Change, Delete
from neutop.node.recording.codec import fields_of, kinds
from neutop.node.redact.fields import KEEP, ROLES, TEXT, WORDS
from neutop.node.redact.names import Names

UNCLASSIFIED = "hidden"
"""The role of a text field that ``fields`` does not list: all of its value is replaced."""


def _leaves(hint: Any) -> set[Any]:
    if get_origin(hint) is Literal:
        return set()
    inner = get_args(hint)
    return {leaf for each in inner for leaf in _leaves(each)} if inner else {hint}


@cache
def roles(kind: Any) -> dict[str, str]:
    """The fields that may need a change. One that contains only other facts has no role."""
    hints, found = get_type_hints(kind), {}
    for name in fields_of(kind):
        leaves = _leaves(hints[name]) - {int, float, bool, type(None), ...}
        role = "" if all(map(fields_of, leaves)) else ROLES.get((kind.__name__, name), UNCLASSIFIED)
        if leaves and role != KEEP:
            found[name] = role
    return found


def _rewrite(value: Any, role: str, change: Callable[[str, str], str]) -> Any:
    if isinstance(value, str):
        return change(role, value)
    kind: Any = type(value)
    if kind in (tuple, frozenset):
        return kind(_rewrite(each, role, change) for each in value)
    if value is None or not fields_of(kind):
        return value
    new = {
        name: rewritten
        for name, each in roles(kind).items()
        if (rewritten := _rewrite(old := getattr(value, name), each, change)) != old
    }
    replace = kind._replace if isinstance(value, tuple) else dataclasses.replace
    return replace(value, **new) if new else value


class Redactor:
    """Each has a random key of its own, so that nobody can undo it by trying addresses."""

    def __init__(self) -> None:
        self._names = Names()
        self._keys: dict[tuple[type, Hashable], Hashable] = {}

    def text(self, text: str) -> str:
        """Knows the names that it has seen in ``changes``, and those that the text introduces."""
        text = mask(text)
        self._names.learn(text)
        return self._names.within(text)

    def node(self, node: Node) -> list[Change]:
        """All facts of a node, as changes for a new one."""
        ordered: list[Any] = [kind for _, kind in sorted(kinds().items())]
        return self.changes(fact for kind in ordered for fact in node.all(kind).values())

    def changes(self, changes: Iterable[Change]) -> list[Change]:
        """A name is replaced in all text of the same call, so pass a first load in one call."""
        changes = list(changes)
        facts = [each for each in changes if not isinstance(each, Delete)]
        # Fields first, because a field shows what kind of thing has the name.
        texts: dict[str, str] = {}
        for fact in facts:
            _rewrite(fact, "", lambda role, old: self._collect(role, old, texts))
        for text in texts.values():
            self._names.learn(text)
        texts = {old: self._names.within(masked) for old, masked in texts.items()}

        def change(role: str, old: str) -> str:
            return texts[old] if role == TEXT else self._name(role, old)

        return [new for each in changes for new in self._change(each, change)]

    def _collect(self, role: str, value: str, texts: dict[str, str]) -> str:
        if role == TEXT:
            texts[value] = mask(value)
        elif role != "address":
            self._name(role, value)
        return value

    def _name(self, role: str, value: str) -> str:
        if role == WORDS:
            return " ".join(self._names.replace("name", word) for word in value.split())
        return self._names.replace(role, value)

    def _change(self, old: Change, change: Callable[[str, str], str]) -> list[Change]:
        if isinstance(old, Delete):
            key = self._keys.pop((old.kind, old.key), None)
            return [Delete(old.kind, key or _rewrite(old.key, TEXT, lambda _, s: self.text(s)))]
        kind, new = type(old), _rewrite(old, "", change)
        if kind in KEPT:  # History is dropped with no Delete, so its keys would accumulate here.
            return [new]
        # A key with text in it changes when a name in that text becomes known.
        before = self._keys.get((kind, old.key), new.key)
        self._keys[kind, old.key] = new.key
        return [new] if before == new.key else [Delete(kind, before), new]
