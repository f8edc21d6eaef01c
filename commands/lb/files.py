"""Reads load balancers from CSV, YAML or JSON."""

from neutop.commands.input import sheet
from neutop.commands.lb.request import BALANCER, COLUMNS, HOLDERS, Request, words
from neutop.node.common import text_files
from neutop.node.common.errors import BadInput

MAX_CHARACTERS = 16 << 20
USUAL = "name,vip,backends,protocol,group"


def read(path: str) -> Request:
    """Raises BadInput if the file cannot be read at all. Other faults wait in the request."""
    source, text = (
        text_files.name_of(path),
        text_files.read_text(path, 2 * MAX_CHARACTERS),
    )  # UTF-16.
    if len(text) > MAX_CHARACTERS:
        raise BadInput(f"{source} is over the limit of {MAX_CHARACTERS >> 20} MB; split it")
    if sheet.is_document(path, text, r"(?i:load.?balancers|groups):"):
        from neutop.commands.lb import documents  # YAML takes a while to import.

        request = documents.read(source, text)
    else:
        request = _from_sheet(source, text)
    if not request.lines:
        request.faults.check()
        raise BadInput(f"{source} lists no load balancers; a CSV has the columns {USUAL}")
    return request


def _from_sheet(source: str, text: str) -> Request:
    usual = USUAL.split(",")
    table = sheet.parse_sheet(source, text, COLUMNS, usual[:3], usual[3:], fewest=2)
    request = Request(table)
    for line, (name, vip, backends, protocol, *holders, _) in table.rows:
        if name.startswith("```") or not (balancer := request.name(BALANCER, (line, name))):
            continue
        if vip or backends:
            request.vip(balancer, (line, vip), words(line, backends) or None)
        if protocol:
            request.protocol(balancer, (line, protocol))
        for kind, cell in zip(HOLDERS, holders, strict=True):
            if cell:
                request.link(balancer, kind, words(line, cell))
    return request
