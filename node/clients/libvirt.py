"""libvirt's domain XML, in which Nova writes each server's name and ports."""

import re
from collections.abc import Iterable, Iterator
from xml.etree import ElementTree

from neutop.node.common.debug_log import ignored
from neutop.node.model import UUID
from neutop.node.model.kernel import canonical_ip
from neutop.node.model.switch import STEM
from neutop.node.model.timeline import Guest

DEFINED, RUNNING = "/etc/libvirt/qemu", "/run/libvirt/qemu"
LARGEST = 1 << 20
_INTERFACE = re.compile(r"(?:tap|vhu)([0-9a-f]{8}-[0-9a-f]{2})")


def guest_in(text: str, now: float, *, states_known: bool) -> Guest | None:
    """From a domain's definition, or from the status file that exists while it runs."""
    with ignored(ElementTree.ParseError, ValueError):
        root = ElementTree.fromstring(text)
        domain = root.find("domain") if root.tag == "domstatus" else root
        server = (domain.findtext("uuid") or "").strip() if domain is not None else ""
        if domain is None or not re.fullmatch(UUID, server):
            return None
        name = domain.findtext("metadata/{*}instance/{*}name") or ""
        ports = [each.get("uuid", "") for each in domain.iterfind("metadata/{*}instance//{*}port")]
        for target in domain.iterfind("devices/interface/target"):  # Older releases list no ports.
            named = _INTERFACE.fullmatch(target.get("dev", ""))
            if named and not any(port[:STEM] == named[1] for port in ports):
                ports.append(named[1])
        state = "running" if domain is not root else "stopped" if states_known else "unknown"
        ids, project = tuple(filter(None, ports)), _project(domain)
        return Guest(server, name[:255], state, now, ids, project, tuple(_addresses(domain)))
    return None


def _project(domain: ElementTree.Element) -> str:
    project = domain.find("metadata/{*}instance/{*}owner/{*}project")
    if project is None:
        return ""
    name = (project.text or "").strip()  # It is N/A if Nova's own request made the domain.
    return (project.get("uuid", "") if name in ("", "N/A") else name)[:255]


def _addresses(domain: ElementTree.Element) -> Iterator[str]:
    for each in domain.iterfind("metadata/{*}instance//{*}ip"):
        with ignored(OSError, ValueError):
            yield canonical_ip(each.get("address", ""))


def merged(guests: Iterable[Guest | None]) -> dict[str, Guest]:
    """A running domain has two files, and its status file is the more recent."""
    ordered = sorted(filter(None, guests), key=lambda guest: guest.state == "running")
    return {guest.id: guest for guest in ordered}
