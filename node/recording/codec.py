"""Facts as JSON and back, from their declarations. A file can name only registered facts."""

import dataclasses
import inspect
import json
import pkgutil
import types
import typing
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cache, partial
from importlib import import_module
from itertools import chain, islice, repeat
from operator import attrgetter, itemgetter
from typing import Any

import orjson

from neutop.node import model
from neutop.node.recording.layout import Damaged

Schema = Mapping[str, Sequence[str]]
"""Each kind's fields, in the order in which a file has them."""
ColumnReader = Callable[[Sequence[Any]], Iterable[Any]]
"""Checks and converts a complete column, which is several times as fast as value by value."""

_NONE = type(None)
_SCALARS: dict[object, set[type]] = {kind: {kind} for kind in (str, bool, _NONE)}
_SCALARS |= {int: {int, bool}, float: {float, int, bool}}
_LARGEST = {float: 1e13, int: 2**64}
"""A larger float would overflow as a date or a duration."""


class SchemaMismatch(Exception):
    """A value does not have the type of its field."""


def name_of(kind: type) -> str:
    return model.STORED_NAMES[kind]


@cache
def fields_of(kind: type) -> tuple[str, ...]:
    if dataclasses.is_dataclass(kind):
        return tuple(field.name for field in dataclasses.fields(kind))
    return getattr(kind, "_fields", ())


def defaults_of(kind: type) -> dict[str, Any]:
    parameters = inspect.signature(kind).parameters.values()
    return {each.name: each.default for each in parameters if each.default is not each.empty}


@cache
def kinds() -> dict[str, type]:
    """Every fact, and every part of one, by its stored name."""
    for module in pkgutil.iter_modules(model.__path__):
        import_module(f"{model.__name__}.{module.name}")
    return {name: kind for kind, name in sorted(model.STORED_NAMES.items(), key=itemgetter(1))}


def _plain(value: Any) -> object:
    if isinstance(value, frozenset):
        return sorted(value, key=repr)
    if isinstance(value, tuple):
        return tuple(value)
    kind: type = type(value)
    return [getattr(value, name) for name in fields_of(kind)]


def dumps(value: object) -> bytes:
    """A fact becomes the list of its fields' values."""
    try:
        return orjson.dumps(value, _plain, orjson.OPT_PASSTHROUGH_DATACLASS)
    except orjson.JSONEncodeError:  # A name that was not UTF-8 contains lone surrogates.
        return json.dumps(value, default=_plain, separators=(",", ":")).encode()


def loads(data: bytes | memoryview) -> Any:
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        try:
            return json.loads(bytes(data), parse_constant=lambda name: None)
        except (ValueError, RecursionError):
            raise Damaged("a record is not JSON") from None


def columns_of(kind: type, facts: Sequence[Any]) -> list[Sequence[Any]]:
    return [list(map(attrgetter(name), facts)) for name in fields_of(kind)]


def key_of(value: Any, depth: int = 4) -> Hashable:
    if isinstance(value, dict) or depth < 0:
        raise Damaged("a key has the wrong type")
    return tuple(key_of(each, depth - 1) for each in value) if type(value) is list else value


class Decoder:
    """A field that is not in the file gets its default, and an unknown field is ignored."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._readers: dict[type, dict[str, ColumnReader]] = {}

    def from_rows(self, kind: type, rows: Sequence[Any]) -> list[Any]:
        return self.from_columns(kind, _transposed(rows), len(rows)) if rows else []

    def from_columns(self, kind: type, columns: Sequence[Any], count: int) -> list[Any]:
        names = self._schema.get(name_of(kind))
        if names is None or len(names) != len(columns):
            raise SchemaMismatch
        if kind not in self._readers:
            hints = typing.get_type_hints(kind)
            self._readers[kind] = {name: self._reader(hints[name]) for name in fields_of(kind)}
        stored, values = dict(zip(names, columns, strict=True)), []
        for name, read in self._readers[kind].items():
            if name in stored:
                values.append(read(stored[name]))
            elif name in (defaults := defaults_of(kind)):
                values.append(repeat(defaults[name], count))
            else:
                raise SchemaMismatch
        if issubclass(kind, tuple):
            return list(map(tuple.__new__, repeat(kind), zip(*values, strict=True)))
        return list(map(kind, *values)) if values else [kind()] * count

    def _reader(self, hint: Any) -> ColumnReader:
        origin, arguments = typing.get_origin(hint), typing.get_args(hint)
        choices = arguments if origin in (typing.Union, types.UnionType) else (hint,)
        if all(choice in _SCALARS for choice in choices):
            return partial(_scalars, choices)
        if len(choices) == 2 and _NONE in choices:
            return partial(_optional, self._reader(next(c for c in choices if c is not _NONE)))
        if origin is typing.Literal:
            return partial(_one_of, arguments)
        if origin is frozenset or (origin is tuple and arguments[1:] == (...,)):
            return partial(_collections, origin, self._reader(arguments[0]))
        if origin is tuple and arguments:
            return partial(_tuples, [self._reader(each) for each in arguments])
        if hint in model.STORED_NAMES:
            return partial(self.from_rows, hint)
        raise NotImplementedError(f"a recording cannot store a field of type {hint}")


def _lists(column: Sequence[Any]) -> Sequence[list[Any]]:
    if not set(map(type, column)) <= {list}:
        raise SchemaMismatch
    return column


def _transposed(rows: Sequence[Any]) -> list[Sequence[Any]]:
    if len(set(map(len, _lists(rows)))) > 1:
        raise SchemaMismatch
    return list(zip(*rows, strict=True))


def _scalars(choices: Sequence[type], column: Sequence[Any]) -> Iterable[Any]:
    found = set(map(type, column))
    if not found <= set().union(*(_SCALARS[choice] for choice in choices)):
        raise SchemaMismatch
    largest = min((_LARGEST[choice] for choice in choices if choice in _LARGEST), default=0)
    numbers = [v for v in column if type(v) is not str] if largest and str in found else column
    if largest and max(map(abs, filter(None, numbers)), default=0) > largest:
        raise SchemaMismatch
    return column


def _optional(inner: ColumnReader, column: Sequence[Any]) -> Iterable[Any]:
    present = iter(inner([value for value in column if value is not None]))
    return [None if value is None else next(present) for value in column]


def _one_of(choices: Sequence[object], column: Sequence[Any]) -> Iterable[Any]:
    if not all(map(choices.__contains__, column)):
        raise SchemaMismatch
    return column


def _collections(make: type, inner: ColumnReader, column: Sequence[Any]) -> list[Any]:
    members, empty = iter(inner(list(chain.from_iterable(_lists(column))))), make()
    return [make(islice(members, len(each))) if each else empty for each in column]


def _tuples(readers: Sequence[ColumnReader], column: Sequence[Any]) -> Iterable[Any]:
    if not column:
        return []
    if len(parts := _transposed(column)) != len(readers):
        raise SchemaMismatch
    return list(zip(*(read(part) for read, part in zip(readers, parts, strict=True)), strict=True))
