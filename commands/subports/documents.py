"""Finds the subports in a YAML or JSON file, with their lines.

Aliases are never expanded beyond the one level that a record has.
"""

import re
from collections.abc import Iterator

import yaml

from neutop.commands.input.documents import MAX_DEPTH, compose, line_of, text_of
from neutop.commands.input.faults import Faults
from neutop.node.common.errors import BadInput

MAX_VALUES, MAX_KEYS = 100_000, 16
_WRAPPERS = "subports", "trunk", "trunkdetails", "port", "ports"
_SHAPE = "expected a list of subports, such as [{port: db-1, vlan: 100}]"

Pair = tuple[int, str, str]
"""A line, a key and its value."""


def records(path: str, text: str, faults: Faults) -> Iterator[tuple[int, list[Pair]]]:
    for document in compose(path, text, MAX_VALUES, _SHAPE):
        for item in _listed(path, document):
            with faults.catching(f"{path}, line {line_of(item)}"):
                yield line_of(item), _pairs(item)


def _listed(path: str, node: yaml.Node) -> list[yaml.Node]:
    """Unwraps what the API and the openstack client put around the list."""
    for _ in range(MAX_DEPTH):
        if not isinstance(node, yaml.MappingNode):
            break
        inside = {
            re.sub(r"[\W_]+", "", text_of(key)).lower(): value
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
    if isinstance(node, yaml.ScalarNode) and not text_of(node):
        return []
    raise BadInput(f"{path}, line {line_of(node)}: {_SHAPE}, alone or under sub_ports")


def _pairs(item: yaml.Node, *, merged: bool = False) -> list[Pair]:
    if isinstance(item, yaml.ScalarNode) and not merged:
        return [(line_of(item), "port", text_of(item))]
    if not isinstance(item, yaml.MappingNode) or len(item.value) > MAX_KEYS:
        raise ValueError("this is not a subport; write one like {port: db-1, vlan: 100}")
    own: list[Pair] = []
    inherited: list[Pair] = []
    for key, value in item.value:
        if key.tag.endswith(":merge") and not merged:
            inherited += _pairs(value, merged=True)
        else:
            own.append((line_of(key), text_of(key), text_of(value)))
    return own + [pair for pair in inherited if pair[1] not in {key for _, key, _ in own}]
