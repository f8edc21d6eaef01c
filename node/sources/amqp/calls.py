"""Pairs oslo.messaging calls with their replies.

Bodies contain tokens. Only the method, the ids, the size and the times leave this module.
"""

import bz2
import json
import logging
import re
import zlib
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from neutop.node.model import UUID
from neutop.node.model.agents import MAX_RPC_TIMEOUT, NEUTRON, WireCall, service_of
from neutop.node.sources.amqp.stream import MAX_BODY

log = logging.getLogger(__name__)
_WORD = re.compile(r"[\w.-]{1,100}")
_MAX_EARLY_REPLIES = 10_000
_UUID = re.compile(UUID)


def _decompressed(body: bytes) -> bytes:
    """``kombu_compression`` is bz2 or gzip. For gzip, kombu really uses zlib."""
    if body.startswith(b"x"):
        return zlib.decompressobj().decompress(body, MAX_BODY)
    if body.startswith(b"BZh"):
        return bz2.BZ2Decompressor().decompress(body, MAX_BODY)
    return body


def _message(body: bytes, required: bytes) -> dict[str, Any]:
    try:
        body = _decompressed(body)
        message = json.loads(body) if required in body else {}
        message = json.loads(message["oslo.message"]) if "oslo.message" in message else message
    except (ValueError, TypeError, RecursionError, OSError, zlib.error) as error:
        log.debug("a message body cannot be parsed: %s", type(error).__name__)
        return {}
    return message if isinstance(message, dict) else {}


def _word(value: object) -> str | None:
    return value if isinstance(value, str) and _WORD.fullmatch(value) else None


def _subject(arguments: Any) -> tuple[str | None, int]:
    """What the call is about, and how many subports it carries."""
    try:
        if subports := arguments.get("subports") or ():
            value = subports[0].get("versioned_object.data", subports[0])["trunk_id"]
        else:
            keys = "trunk_id", "port_id", "router_id", "device"
            value = next(filter(None, map(arguments.get, keys)), "")
        return value if _UUID.fullmatch(value) else None, len(subports)
    except (AttributeError, LookupError, TypeError):
        return None, 0


class Pairing:
    def __init__(self) -> None:
        self.open: dict[str, WireCall] = {}
        self.neutron_exchange = NEUTRON
        """Neutron's ``control_exchange``. Each service publishes its calls to its own."""
        self._early: OrderedDict[str, tuple[float, bool]] = OrderedDict()
        """Replies to no known call. They come on another connection, which may be read first."""
        self._missed_until, self._missed_why = 0.0, ""

    def published(
        self, body: bytes, now: float, caller: Callable[[], str | None], exchange: str = ""
    ) -> list[WireCall]:
        message = _message(body, b"_reply_q")  # A cast or a reply is not parsed.
        message_id, method = _word(message.get("_msg_id")), _word(message.get("method"))
        # After a reconnection the same call is sent again, and it keeps its first start time.
        if not (message_id and method) or message_id in self.open:
            return []
        subject, subports = _subject(message.get("args"))
        doubt = self._missed_why if now <= self._missed_until else None
        name = caller()
        self.open[message_id] = WireCall(
            message_id, method, now, len(body), name, subject,
            doubt=doubt, subports=subports, service=self._service(name, exchange),
        )  # fmt: skip
        early = self._early.pop(message_id, None)
        return [self._complete(message_id, *early) if early else self.open[message_id]]

    def _service(self, caller: str | None, exchange: str) -> str:
        """The process is known only for Neutron's services and nova-compute, and only to root."""
        if caller:
            return service_of(caller)
        if exchange in (self.neutron_exchange, ""):
            return NEUTRON
        return exchange if exchange in ("nova", "cinder") else "other"

    def delivered(self, body: bytes, now: float) -> list[WireCall]:
        message = _message(body, b"ending")
        message_id, failed = _word(message.get("_msg_id")), bool(message.get("failure"))
        # A reply without "ending" is a heartbeat: the server is still working.
        if not (message_id and message.get("ending")):
            return []
        if message_id in self.open:
            return [self._complete(message_id, now, failed)]
        self._early[message_id] = now, failed
        if len(self._early) > _MAX_EARLY_REPLIES:
            self._early.popitem(last=False)
        return []

    def _complete(self, message_id: str, now: float, failed: bool) -> WireCall:
        return replace(self.open.pop(message_id), replied=now, failed=failed, doubt=None)

    def missed(self, why: str, until: float) -> list[WireCall]:
        """The reply to any call made before ``until`` may be lost, even to a call not read yet."""
        self._missed_until, self._missed_why = max(until, self._missed_until), why
        return self.doubt(why)

    def doubt(
        self, why: str, affects: Callable[[WireCall], bool] = lambda call: True
    ) -> list[WireCall]:
        """Marks open calls as unknown. They stay open, so a later reply still completes them."""
        doubted = [replace(c, doubt=why) for c in self.open.values() if not c.doubt and affects(c)]
        self.open.update((call.message_id, call) for call in doubted)
        return doubted

    def expire(self, now: float) -> None:
        oldest = now - 3 * MAX_RPC_TIMEOUT
        self.open = {key: call for key, call in self.open.items() if call.started > oldest}
