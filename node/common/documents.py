"""Parses a YAML or JSON file into nodes that know their lines.

One parser serves both. Values stay text, so ``010`` and ``no`` are not converted.
"""

import json
import re

import yaml

from neutop.node.common.errors import BadInput

MAX_DEPTH, MAX_ALIASES, MAX_MERGED = 10, 20_000, 16
_SURROGATES = re.compile(r"\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}", re.IGNORECASE)


def line_of(node: yaml.Node | yaml.Event) -> int:
    return int(node.start_mark.line) + 1 if node.start_mark else 1


def compose(path: str, text: str, max_values: int, shape: str) -> list[yaml.Node]:
    """``shape`` tells the user what such a file should look like."""
    text = re.sub(r"(?m)^```\w*$", "", text)  # As pasted from a wiki.
    if text.lstrip().startswith(("[", "{")):  # The two things in JSON that YAML does not have.
        text = _SURROGATES.sub(lambda pair: json.loads(f'"{pair[0]}"'), text.replace("\t", " "))
    try:
        _check_limits(path, text, max_values, shape)
        return list(yaml.compose_all(text, yaml.CSafeLoader))
    except yaml.YAMLError as error:
        # Its own message quotes the line, which in the wrong file may contain a password.
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None)
        line = mark.line if mark else text.count("\n", 0, getattr(error, "position", 0))
        why = problem or "it contains a control character"
        remedy = _remedy("".join(text.split("\n")[line : line + 1]))
        where = f"{path}, line {line + 1}"
        raise BadInput(f"{where}: not valid YAML or JSON: {why}; {remedy}") from None


def _remedy(line: str) -> str:
    if "\t" in line:
        return "indent with spaces, not tabs"
    if re.search(r"(?<![\"'])\[[0-9a-fA-F:]+\]:\d", line):
        return "put quotes around an IPv6 address in brackets"
    return "fix that line or the one before"


def _check_limits(path: str, text: str, max_values: int, shape: str) -> None:
    depth = aliases = 0
    for count, event in enumerate(yaml.parse(text, yaml.CSafeLoader)):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        aliases += isinstance(event, yaml.AliasEvent)
        for found, limit, what in (
            (depth, MAX_DEPTH, "levels of nesting"),
            (count, max_values, "values"),
            (aliases, MAX_ALIASES, "aliases"),
        ):
            if found > limit:
                where = f"{path}, line {line_of(event)}"
                raise BadInput(f"{where}: over the limit of {limit:,} {what}; {shape}")


def text_of(node: yaml.Node) -> str:
    if not isinstance(node, yaml.ScalarNode):
        raise ValueError("expected a single value, and found a list or a mapping; flatten it")
    return "" if node.tag.endswith(":null") else str(node.value).strip()


def layers(mapping: yaml.MappingNode, max_keys: int) -> list[list[tuple[yaml.Node, yaml.Node]]]:
    """Its own keys and values, and then those of each mapping that ``<<`` merges into it. An
    earlier layer wins. Raises ValueError."""
    found, waiting, seen = [], list[yaml.Node]([mapping]), set[int]()
    while waiting:
        node = waiting.pop(0)
        if not isinstance(node, yaml.MappingNode):
            raise ValueError("<< takes a mapping, or a list of mappings")
        if id(node) in seen:
            continue
        seen.add(id(node))
        merges = [value for key, value in node.value[:max_keys] if key.tag.endswith(":merge")]
        lists = [each.value if isinstance(each, yaml.SequenceNode) else [each] for each in merges]
        if (
            len(node.value) > max_keys
            or len(seen) + len(waiting) + sum(map(len, lists)) > MAX_MERGED
        ):
            raise ValueError(f"over the limit of {max_keys} keys or {MAX_MERGED} merged mappings")
        waiting[:0] = [each for merged in lists for each in merged]
        found.append([(key, value) for key, value in node.value if not key.tag.endswith(":merge")])
    return found
