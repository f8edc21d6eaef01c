"""Finds the records in a YAML or JSON file, with their lines.

One parser serves both. Values stay text, so ``010`` and ``no`` mean what they say, and aliases are
never expanded beyond the one level that a record has.
"""

import json
import re
from collections.abc import Iterator

import yaml

from neutop.commands.subports.request import Faults
from neutop.node.errors import BadInput

MAX_DEPTH, MAX_VALUES, MAX_ALIASES, MAX_KEYS = 10, 100_000, 20_000, 16
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WRAPPERS = "subports", "trunk", "trunkdetails", "port", "ports"
_SHAPE = "expected a list of subports, such as [{port: db-1, vlan: 100}]"
_SURROGATES = re.compile(r"\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}", re.IGNORECASE)

Pair = tuple[int, str, str]
"""A line, a key and its value."""


def records(path: str, text: str, faults: Faults) -> Iterator[tuple[int, list[Pair]]]:
    for document in _compose(path, text):
        for item in _listed(path, document):
            with faults.catching(f"{path}, line {_line(item)}"):
                yield _line(item), _pairs(item)


def _line(node: yaml.Node | yaml.Event) -> int:
    return int(node.start_mark.line) + 1 if node.start_mark else 1


def _compose(path: str, text: str) -> list[yaml.Node]:
    text = re.sub(r"(?m)^```\w*$", "", text)  # As pasted from a wiki.
    if text.lstrip().startswith(("[", "{")):  # The two things in JSON that YAML lacks.
        text = _SURROGATES.sub(lambda pair: json.loads(f'"{pair[0]}"'), text.replace("\t", " "))
    try:
        _check_limits(path, text)
        return list(yaml.compose_all(text, _LOADER))
    except yaml.YAMLError as error:
        # Its own message quotes the line, which in the wrong file may hold a password.
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None)
        line = mark.line if mark else text.count("\n", 0, getattr(error, "position", 0))
        why = problem or "it holds a control character"
        tabbed = "\t" in "".join(text.split("\n")[line : line + 1])
        cure = "indent with spaces, not tabs" if tabbed else "mend that line or the one before"
        raise BadInput(f"{path}, line {line + 1}: not valid YAML or JSON: {why}; {cure}") from None


def _check_limits(path: str, text: str) -> None:
    depth = aliases = 0
    for count, event in enumerate(yaml.parse(text, _LOADER)):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        aliases += isinstance(event, yaml.AliasEvent)
        for found, limit, what in (
            (depth, MAX_DEPTH, "levels of nesting"),
            (count, MAX_VALUES, "values"),
            (aliases, MAX_ALIASES, "aliases"),
        ):
            if found > limit:
                where = f"{path}, line {_line(event)}"
                raise BadInput(f"{where}: over the limit of {limit:,} {what}; {_SHAPE}")


def _listed(path: str, node: yaml.Node) -> list[yaml.Node]:
    """Unwraps what the API and the openstack client put around the list."""
    for _ in range(MAX_DEPTH):
        if not isinstance(node, yaml.MappingNode):
            break
        inside = {
            re.sub(r"[\W_]+", "", _text(key)).lower(): value
            for key, value in node.value
            if isinstance(key, yaml.ScalarNode) and isinstance(value, yaml.CollectionNode)
        }
        wrapper = next((name for name in _WRAPPERS if name in inside), None)
        if wrapper is None and not inside:
            return [node]
        if wrapper is None:
            break
        node = inside[wrapper]
    if isinstance(node, yaml.SequenceNode):
        return list(node.value)
    if isinstance(node, yaml.ScalarNode) and not _text(node):
        return []
    raise BadInput(f"{path}, line {_line(node)}: {_SHAPE}, alone or under sub_ports")


def _text(node: yaml.Node) -> str:
    if not isinstance(node, yaml.ScalarNode):
        raise ValueError("a list or a mapping stands where a single value should; flatten it")
    return "" if node.tag.endswith(":null") else str(node.value).strip()


def _pairs(item: yaml.Node, *, merged: bool = False) -> list[Pair]:
    if isinstance(item, yaml.ScalarNode) and not merged:
        return [(_line(item), "port", _text(item))]
    if not isinstance(item, yaml.MappingNode) or len(item.value) > MAX_KEYS:
        raise ValueError("this is not a subport; write one like {port: db-1, vlan: 100}")
    own: list[Pair] = []
    inherited: list[Pair] = []
    for key, value in item.value:
        if key.tag.endswith(":merge") and not merged:
            inherited += _pairs(value, merged=True)
        else:
            own.append((_line(key), _text(key), _text(value)))
    return own + [pair for pair in inherited if pair[1] not in {key for _, key, _ in own}]
