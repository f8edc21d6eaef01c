"""A column's type, and its values in the notation of RFC 7047, section 5.1."""

from typing import Any

Members = dict[Any, Any]
"""A map, or a set as a map to None. An atom is bare, so a UUID is a string."""

_ZEROS: dict[str, Any] = {
    "string": "",
    "integer": 0,
    "real": 0.0,
    "boolean": False,
    "uuid": "00000000-0000-0000-0000-000000000000",
}


def _atomic_type(base: Any) -> str:
    name: str = base if isinstance(base, str) else base["type"]
    return name


def _bare(kind: str, atom: Any) -> Any:
    if kind == "uuid":
        _, atom = atom
    if type(atom) is not type(_ZEROS[kind]) and (kind, type(atom)) != ("real", int):
        raise ValueError(f"a value is not of type {kind}")
    return atom


def _written(kind: str, atom: Any) -> Any:
    return ["uuid", atom] if kind == "uuid" else atom


class Column:
    def __init__(self, definition: Any) -> None:
        kind = definition["type"]
        kind = {"key": kind} if isinstance(kind, str) else kind
        self._key = _atomic_type(kind["key"])
        self._value = _atomic_type(kind["value"]) if "value" in kind else None
        self.is_composite = kind.get("max", 1) != 1
        zeros = {_ZEROS[self._key]: _ZEROS[self._value] if self._value else None}
        self.default: Members = zeros if kind.get("min", 1) else {}

    def read(self, value: Any) -> Members:
        """Raises ValueError or TypeError for a value of another type."""
        if type(value) is list and len(value) == 2 and value[0] in ("set", "map"):
            if self._value and value[0] == "map":
                return {_bare(self._key, k): _bare(self._value, v) for k, v in value[1]}
            if not self._value and value[0] == "set":
                return {_bare(self._key, each): None for each in value[1]}
        elif not self._value:
            return {_bare(self._key, value): None}
        raise ValueError("a map and a set are mixed up")

    def write(self, members: Members) -> Any:
        if self._value:
            pairs = sorted(members.items())
            return ["map", [[_written(self._key, k), _written(self._value, v)] for k, v in pairs]]
        if len(members) == 1:
            return _written(self._key, next(iter(members)))
        return ["set", [_written(self._key, each) for each in sorted(members)]]


UUID_COLUMN = Column({"type": "uuid"})
