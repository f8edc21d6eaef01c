"""What the DHCP servers and the metadata agents answered to VMs."""

import re

from neutop.node.model import Change
from neutop.node.model.routing import DhcpAnswer, MetadataAnswer
from neutop.node.sources.logs.records import Record
from neutop.node.sources.logs.shapes import MessageReader, on

REQUEST = ',<local> "'
"""This follows the client's address, in the line that an agent on eventlet logs for a request."""
_REQUEST_LINE = re.compile(r'([0-9a-f.:]{3,45}),<local> "[^"]*" status: (\d{3})')
_MAC = r"([0-9a-f]{2}(?::[0-9a-f]{2}){5})"
_BY_OVN = rf"(?:{_MAC} ([\d.]{{7,15}}))?"
_BY_DNSMASQ = rf"[^)]*\) (?:([\d.]{{7,15}}) {_MAC})?"
_LONGEST_PAUSE = 600
"""A client that has no lease tries again within five minutes."""
_MOST_CLIENTS = 5000


class DhcpReader(MessageReader):
    def __init__(self, origin: str) -> None:
        super().__init__(origin)
        self._open: dict[str, DhcpAnswer] = {}

    @on("DHCPOFFER ", _BY_OVN, kind="OFFER")
    @on("DHCPACK ", _BY_OVN, kind="ACK")
    @on("DHCPNAK ", _BY_OVN, kind="NAK")
    def answer(self, record: Record, mac: str | None, ip: str | None, kind: str) -> list[Change]:
        if not mac:
            return []
        last = self._open.pop(mac, None)
        if last and not 0 <= record.time - last.time <= _LONGEST_PAUSE:
            last = None
        tries = 0 if kind == "ACK" else 1 + (last.tries if last else 0)
        first, quote = last.first if last else record.time, self.quote(record)
        answer = DhcpAnswer(mac, kind, ip or "", record.time, tries, first, quote)
        if tries:
            self._open[mac] = answer
            if len(self._open) > _MOST_CLIENTS:
                del self._open[next(iter(self._open))]
        return [answer]

    @on("DHCPOFFER(", _BY_DNSMASQ, kind="OFFER")
    @on("DHCPACK(", _BY_DNSMASQ, kind="ACK")
    @on("DHCPNAK(", _BY_DNSMASQ, kind="NAK")
    def dnsmasq(self, record: Record, ip: str | None, mac: str | None, kind: str) -> list[Change]:
        return self.answer(record, mac, ip, kind)

    @on("DHCPDISCOVER(", rf"[^)]*\) (?:(?:[\d.]+ )?{_MAC} (?:no address available|ignored))?")
    def no_address(self, record: Record, mac: str | None) -> list[Change]:
        return self.answer(record, mac, "", "NONE")


class MetadataReader(MessageReader):
    def __init__(self, origin: str) -> None:
        super().__init__(origin)
        self._last: MetadataAnswer | None = None
        self._reason, self._logs_requests = "", False

    def request(self, record: Record) -> list[Change]:
        if not (found := _REQUEST_LINE.match(record.message)):
            return []
        self._logs_requests = True
        return self._answer(record, found[1], int(found[2]))

    def _answer(self, record: Record, client: str, status: int) -> list[Change]:
        """404 is normal: cloud-init asks for user data that a VM may not have."""
        last, reason, self._reason = self._last, self._reason, ""
        if last and not (last.failures and 0 <= record.time - last.time <= _LONGEST_PAUSE):
            last = None
        failures = 1 + (last.failures if last else 0) if status >= 500 or status == 403 else 0
        first = last.first if last and failures else record.time
        quote = self.quote(record)
        self._last = MetadataAnswer(client, status, record.time, failures, first, reason, quote)
        return [self._last]

    @on("Unexpected error.", r"(?:.*?Pool\(host='([\w.:-]{1,253})', port=(\d{1,5})\))?")
    def unreachable(self, record: Record, host: str | None, port: str | None) -> list[Change]:
        if host:
            self._reason = f"Nova's metadata API at {host}:{port} cannot be reached"
        return []

    @on(
        "The remote metadata server is temporarily unavailable",
        status="503",
        reason="Nova's metadata API cannot be reached",
    )
    @on(
        "The remote metadata server responded with Forbidden",
        status="403",
        reason="Nova refuses the shared secret",
    )
    @on(
        "Remote metadata server experienced an internal server error",
        status="500",
        reason="Nova's metadata API has an internal error",
    )
    def warning(self, record: Record, status: str, reason: str) -> list[Change]:
        self._reason = reason
        return [] if self._logs_requests else self._answer(record, "", int(status))
