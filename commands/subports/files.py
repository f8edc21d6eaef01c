"""Reads a list of subports from CSV, YAML or JSON."""

import re
from collections.abc import Iterator

import yaml

from neutop.commands.input import sheet
from neutop.commands.input.faults import Faults
from neutop.commands.subports import request
from neutop.commands.subports.request import VLANS, Row
from neutop.node.common import text_files
from neutop.node.common.documents import MAX_DEPTH, compose, layers, line_of, text_of
from neutop.node.common.errors import BadInput, nearest

MAX_BYTES, MAX_VALUES, MAX_KEYS = 2 << 20, 100_000, 16
_WRAPPERS = "subports", "trunk", "trunkdetails", "port", "ports"
_SHAPE = "expected a list of subports, such as [{port: db-1, vlan: 100}]"
_COLUMNS = {
    "port": ("port_id", "port_uuid", "id", "uuid", "subport"),
    "name": ("port_name",),
    "network": ("network_id", "network_name", "net", "net_id"),
    "vlan": ("segmentation_id", "vlan_id", "vid", "tag"),
    "segmentation_type": (),
    "mac_address": ("mac",),
}
_HEADINGS = sheet.headings(_COLUMNS)
_USUAL = "port, network, name and vlan"

Record = tuple[int, dict[str, str]]
Pair = tuple[int, str, str]
"""A line, a key and its value."""


def read(path: str, faults: Faults) -> list[Row]:
    """Raises BadInput if the file cannot be read at all. A bad row goes to ``faults``."""
    name, text = text_files.name_of(path), text_files.read_text(path, MAX_BYTES)
    has_list = re.search(r"^[ \t]*[-\[]", text, re.M)  # Otherwise "Subports:" is a table's title.
    document = sheet.is_document(path, text, r"\w+:$" if has_list else "$")
    records = (_from_document if document else _from_sheet)(name, text, faults)
    rows = []
    for position, (line, cells) in enumerate(records):
        if position == len(VLANS):
            raise BadInput(f"{name}, line {line}: a trunk has at most {len(VLANS):,} subports")
        rows.append(_row(f"{name}, line {line}", cells, faults))
    if not rows:
        faults.check()
        raise BadInput(f"{name} lists no subports; its columns may be {_USUAL}")
    return [row for row in rows if row.port or row.network]


def _unknown(heading: str) -> str:
    hint = nearest(heading[:40].lower(), [*_COLUMNS, "segmentation_id"])
    return f"unknown key {heading[:40]!r}{hint}; use {_USUAL}, or remove it"


def _from_sheet(name: str, text: str, faults: Faults) -> Iterator[Record]:
    table = sheet.parse_sheet(name, text, _COLUMNS, ())
    if not table.header_line:
        raise BadInput(f"{table.name}, line 1: no header; begin with one such as port,vlan")
    faults.notes += table.notes
    for line, cells in table.rows:
        if "".join(cells) != "```":  # As pasted from a wiki.
            yield line, dict(zip(_COLUMNS, cells, strict=True))
    for line, fault in table.faults:
        faults.add(fault, f"{name}, line {line}")


def _from_document(path: str, text: str, faults: Faults) -> Iterator[Record]:
    for document in compose(path, text, MAX_VALUES, _SHAPE):
        for item in _listed(path, document):
            with faults.catching(f"{path}, line {line_of(item)}"):
                yield line_of(item), _cells(path, _pairs(item), faults)


def _cells(path: str, pairs: list[Pair], faults: Faults) -> dict[str, str]:
    cells: dict[str, str] = {}
    for line, key, value in pairs:
        column = _HEADINGS.get(sheet.plain(key))
        if column is None:
            faults.add(_unknown(key), f"{path}, line {line}")
        elif column in cells:
            faults.add(f"two keys mean {column}; remove one", f"{path}, line {line}")
        else:
            cells[column] = value
    return cells


def _listed(path: str, node: yaml.Node) -> list[yaml.Node]:
    """Unwraps what the API and the openstack client put around the list."""
    for _ in range(MAX_DEPTH):
        if not isinstance(node, yaml.MappingNode):
            break
        inside = {
            sheet.plain(text_of(key)): value
            for key, value in node.value
            if isinstance(key, yaml.ScalarNode) and isinstance(value, yaml.CollectionNode)
            if not key.tag.endswith(":merge")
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


def _pairs(item: yaml.Node) -> list[Pair]:
    if isinstance(item, yaml.ScalarNode):
        return [(line_of(item), "port", text_of(item))]
    if not isinstance(item, yaml.MappingNode) or len(item.value) > MAX_KEYS:
        raise ValueError("this is not a subport; write one like {port: db-1, vlan: 100}")
    pairs: list[Pair] = []
    for layer in layers(item, MAX_KEYS):
        taken = {key for _, key, _ in pairs}
        pairs += [(line_of(k), text_of(k), text_of(v)) for k, v in layer if text_of(k) not in taken]
    return pairs


def _row(where: str, cells: dict[str, str], faults: Faults) -> Row:
    port, name, network, number, kind, mac = (cells.get(column, "") for column in _COLUMNS)
    vlan = None
    if number:
        with faults.catching(where):
            vlan = request.parse_vlan(number)
    if kind.lower() not in ("", "vlan"):
        faults.add(f"the segmentation type is {kind[:40]!r}; only vlan is supported", where)
    if not (port or network):
        port, name = name, ""
    if not (port or network):
        faults.add("no port and no network; give one of them", where)
    elif mac and not port:
        faults.add("a new port cannot be given a MAC; remove it, or use --inherit-mac", where)
    if max(map(len, (port, name, network))) > 255:
        faults.add("a name is longer than Neutron's limit of 255 characters", where)
        return Row(where)
    return Row(where, port, network, name, vlan, mac.lower())
