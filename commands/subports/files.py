"""Reads a list of subports from CSV, YAML or JSON."""

import re
from collections.abc import Iterator

from neutop.commands.input.faults import Faults
from neutop.commands.input.sheet import is_document, name_of, parse_sheet, read_text
from neutop.commands.subports import documents, request
from neutop.commands.subports.request import VLANS, Row
from neutop.node.common.errors import BadInput, nearest

MAX_BYTES = 2 << 20
_COLUMNS = {
    "port": ("port_id", "port_uuid", "id", "uuid", "subport"),
    "name": ("port_name",),
    "network": ("network_id", "network_name", "net", "net_id"),
    "vlan": ("segmentation_id", "vlan_id", "vid", "tag"),
    "segmentation_type": (),
    "mac_address": ("mac",),
}
_HEADINGS = {
    heading.replace("_", ""): column
    for column, more in _COLUMNS.items()
    for heading in (column, *more)
}
_USUAL = "port, network, name and vlan"

Record = tuple[int, dict[str, str]]


def read(path: str, faults: Faults) -> list[Row]:
    """Raises BadInput if the file cannot be read at all. A bad row goes to ``faults``."""
    name, text = name_of(path), read_text(path, MAX_BYTES)
    has_list = re.search(r"^[ \t]*[-\[]", text, re.M)  # Otherwise "Subports:" is a table's title.
    parse = (
        _from_document if is_document(path, text, r"\w+:$" if has_list else "$") else _from_sheet
    )
    records = parse(name, text, faults)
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
    return f"unknown column {heading[:40]!r}{hint}; use {_USUAL}, or remove it"


def _from_sheet(name: str, text: str, faults: Faults) -> Iterator[Record]:
    sheet = parse_sheet(name, text, _COLUMNS, ())
    if not sheet.header_line:
        raise BadInput(f"{sheet.name}, line 1: no header; begin with one such as port,vlan")
    for heading in sheet.other_columns:
        faults.add(_unknown(heading), f"{sheet.name}, line {sheet.header_line}")
    try:
        sheet.check()
    except BadInput as error:
        for fault in error.args:
            faults.add(fault)
    for line, cells in sheet.rows:
        if "".join(cells) != "```":  # As pasted from a wiki.
            yield line, dict(zip(_COLUMNS, cells, strict=True))


def _from_document(path: str, text: str, faults: Faults) -> Iterator[Record]:
    for line, pairs in documents.records(path, text, faults):
        cells: dict[str, str] = {}
        for key_line, key, value in pairs:
            column = _HEADINGS.get(re.sub(r"[\W_]+", "", key).lower())
            if column is None:
                faults.add(_unknown(key), f"{path}, line {key_line}")
            elif column in cells:
                faults.add(f"two keys mean {column}; remove one", f"{path}, line {key_line}")
            else:
                cells[column] = value
        yield line, cells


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
