"""Column types, and values in the notation of RFC 7047, section 5.1."""

from typing import Any

Row = dict[str, Any]
Members = dict[Any, Any]
"""A map, or a set as a map to None. A UUID is a plain string."""

_ZEROS: dict[str, Any] = {
    "string": "",
    "integer": 0,
    "real": 0.0,
    "boolean": False,
    "uuid": "00000000-0000-0000-0000-000000000000",
}


def decode(value: Any) -> Any:
    """A map becomes a dictionary, and a UUID a string. A set becomes None if it is empty, its
    member if it has one, and otherwise a list; see ``members``."""
    if type(value) is not list:
        return value
    kind, content = value
    if kind == "set":
        return [each[1] if type(each) is list else each for each in content] or None
    return dict(content) if kind == "map" else content


def members(value: Any) -> list[Any]:
    """A decoded set, always as a list."""
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def apply_difference(target: Members, difference: Members) -> None:
    """In a difference, a pair that the target already has means that the pair was removed."""
    for key, item in difference.items():
        if key in target and target[key] == item:
            del target[key]
        else:
            target[key] = item


def _atomic_type(base: Any) -> str:
    return str(base if isinstance(base, str) else base["type"])


def _read_atom(kind: str, atom: Any) -> Any:
    if kind == "uuid":
        _, atom = atom
    if type(atom) is not type(_ZEROS[kind]) and (kind, type(atom)) != ("real", int):
        raise ValueError(f"a value is not of type {kind}")
    return atom


def _write_atom(kind: str, atom: Any) -> Any:
    return ["uuid", atom] if kind == "uuid" else atom


class Column:
    def __init__(self, definition: Any) -> None:
        kind = definition["type"]
        kind = {"key": kind} if isinstance(kind, str) else kind
        self._key = _atomic_type(kind["key"])
        self._value = _atomic_type(kind["value"]) if "value" in kind else None
        self.is_composite = kind.get("max", 1) != 1
        self.is_set = self.is_composite and not self._value
        zeros = {_ZEROS[self._key]: _ZEROS[self._value] if self._value else None}
        self.default: Members = zeros if kind.get("min", 1) else {}

    def read(self, value: Any) -> Members:
        """Raises ValueError or TypeError for a value of another type."""
        if type(value) is list and len(value) == 2 and value[0] in ("set", "map"):
            if self._value and value[0] == "map":
                return {_read_atom(self._key, k): _read_atom(self._value, v) for k, v in value[1]}
            if not self._value and value[0] == "set":
                return {_read_atom(self._key, each): None for each in value[1]}
        elif not self._value:
            return {_read_atom(self._key, value): None}
        raise ValueError("a map is given for a set, or a set for a map")

    def write(self, members: Members) -> Any:
        if self._value:
            keys = sorted(members)
            pairs = [
                [_write_atom(self._key, k), _write_atom(self._value, members[k])] for k in keys
            ]
            return ["map", pairs]
        if len(members) == 1:
            return _write_atom(self._key, next(iter(members)))
        return ["set", [_write_atom(self._key, each) for each in sorted(members)]]


UUID_COLUMN = Column({"type": "uuid"})
