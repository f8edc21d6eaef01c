"""The API for a node that has no credentials. The node asks, and the operator's machine makes the
request, so no password and no token reaches the node."""

import copy
import json
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from neutop.node.clients.neutron import client
from neutop.node.common.errors import Unavailable
from neutop.node.common.options import Options
from neutop.node.remote.link import Link, LinkLost, Message

_READS = "has_extension", "quota_left", "sees_project", "servers"
_PATH = re.compile(r"(?:/[\w-]+)+", re.ASCII)
_WRITABLE = re.compile(r"/(?:ports|networks|subnets|trunks|security[-_]groups)(?:/|$)")
_AT_ONCE = 8
_LONGEST, _IN_QUEUE = 600.0, 30.0


class Response(NamedTuple):
    """What the client uses of a response."""

    status_code: int
    reason: str
    headers: dict[str, str]
    content: str

    def json(self) -> Any:
        return json.loads(self.content)


def relay_through(link: Link) -> None:
    """On the node. From now on, each API client of this process uses the link."""

    def relay(name: str, timeout: float, words: tuple[Any, ...], options: dict[str, Any]) -> Any:
        request = {"timeout": timeout, "words": words, "options": options}
        try:
            value = link.call(name, timeout + _IN_QUEUE, **request).fields["value"]
        except LinkLost as why:
            reason = f"the API is reached through the operator's machine, and {why.reason}"
            raise Unavailable(reason) from None
        if "refused" in value:
            status, message = value["refused"]
            raise client.Refused(Response(status, message, {}, ""))
        return Response(*value["result"]) if name == "send" else value["result"]

    client.relay = relay


class Gateway:
    """On the operator's machine, for all nodes. A node chooses only a path in Neutron's API, and
    never the server that gets the token."""

    def __init__(self, options: Options, *, may_write: bool) -> None:
        self._options, self._may_write = options, may_write
        self._api: client.Neutron | None = None
        self._refusal: Unavailable | None = None
        self._lock, self._pool = threading.Lock(), ThreadPoolExecutor(_AT_ONCE)

    def for_one_node(self, *, may_write: bool) -> "Gateway":
        return Gateway(self._options, may_write=may_write)

    def answer(self, link: Link, call: Message) -> None:
        self._pool.submit(self._answer, link, call, time.monotonic() + _IN_QUEUE)

    def _answer(self, link: Link, call: Message, deadline: float) -> None:
        # A write that waited in the queue must not be sent after its job has given up on it.
        if not link.lost.done() and time.monotonic() < deadline:
            link.answer(call, self.perform)

    def perform(
        self, name: str, timeout: float, words: list[Any], options: dict[str, Any]
    ) -> dict[str, Any]:
        if name == "send":
            method, path = words
            self._permit(method, path, options)
        elif name not in ("connect", *_READS) or options or not _are_names(name, words):
            raise Unavailable(f"a node may not ask the API for {name:.40}", denied=True)
        api = copy.copy(self._connected())
        api.timeout = min(float(timeout), _LONGEST)
        if name == "connect":
            return {"result": (api.endpoint, f"{api.cloud}, from the operator's machine")}
        try:
            result = getattr(api, name)(*words, **options)
        except client.Refused as error:
            return {"refused": (error.status, error.reason.partition(": ")[2])}
        if name == "send":
            headers = {"Date": result.headers.get("Date", "")}  # Others can hold a token.
            result = Response(result.status_code, result.reason, headers, result.text)
        return {"result": result}

    def _permit(self, method: str, path: str, options: dict[str, Any]) -> None:
        is_write = method in ("POST", "PUT", "DELETE") and _WRITABLE.match(path)
        is_allowed = method == "GET" or (is_write and self._may_write)
        if not (is_allowed and _PATH.fullmatch(path) and options.keys() <= {"params", "json"}):
            raise Unavailable(f"this command may not send {method:.10} {path:.80}", denied=True)

    def _connected(self) -> client.Neutron:
        with self._lock:
            if self._refusal:  # A wrong password, sent for each node, would lock the account.
                raise self._refusal
            try:
                self._api = self._api or client.Neutron(self._options)
            except Unavailable as problem:
                self._refusal = problem if problem.denied else None
                raise
            return self._api


def _are_names(name: str, words: list[Any]) -> bool:
    """A project's id becomes a part of a path. A server's name is only a filter."""
    return name == "servers" or all(re.fullmatch(r"[\w-]+", word) for word in words)


def gateway(options: Options, *, may_write: bool) -> Gateway | None:
    """None if this machine has no credentials. A node then uses its own, if it has any."""
    try:
        client.require_credentials(options)
    except Unavailable:
        return None
    return Gateway(options, may_write=may_write)
