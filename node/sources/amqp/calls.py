"""Pairs oslo.messaging calls with their replies.

Bodies hold tokens. Only the method, the ids, the size and the times leave this module.
"""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from neutop.node.model.agents import MAX_RPC_TIMEOUT, WireCall

_WORD = re.compile(r"[\w.-]{1,100}")
_UUID = re.compile(r"[0-9a-f-]{36}")


def _message(body: bytes) -> dict[str, Any]:
    try:
        message = json.loads(body)
        message = json.loads(message["oslo.message"]) if "oslo.message" in message else message
    except (ValueError, TypeError, RecursionError):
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

    def published(self, body: bytes, now: float, caller: str | None) -> list[WireCall]:
        if b"_reply_q" not in body:  # A cast or a reply, which is not worth parsing.
            return []
        message = _message(body)
        message_id, method = _word(message.get("_msg_id")), _word(message.get("method"))
        if not (message_id and method) or message_id in self.open:
            return []
        subject, subports = _subject(message.get("args"))
        call = WireCall(message_id, method, now, len(body), caller, subject, subports=subports)
        self.open[message_id] = call
        return [call]

    def delivered(self, body: bytes, now: float) -> list[WireCall]:
        if not self.open or b"ending" not in body:
            return []
        message = _message(body)
        # A reply without "ending" is a heartbeat: the server is still at work.
        call = (
            self.open.pop(_word(message.get("_msg_id")) or "", None)
            if message.get("ending")
            else None
        )
        failed = bool(message.get("failure"))
        return [replace(call, replied=now, failed=failed, doubt=None)] if call else []

    def doubt(
        self, why: str, affects: Callable[[WireCall], bool] = lambda call: True
    ) -> list[WireCall]:
        """They stay open, so a reply that does turn up still settles them."""
        doubted = [replace(c, doubt=why) for c in self.open.values() if not c.doubt and affects(c)]
        self.open.update((call.message_id, call) for call in doubted)
        return doubted

    def expire(self, now: float) -> None:
        oldest = now - 3 * MAX_RPC_TIMEOUT
        self.open = {key: call for key, call in self.open.items() if call.started > oldest}
