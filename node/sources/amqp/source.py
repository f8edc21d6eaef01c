"""RPC calls and their replies, from captured packets."""

import heapq
import itertools
import logging
import math
import os
import socket
import time

from neutop.node.clients.discovery import Discovery
from neutop.node.common.errors import Unavailable
from neutop.node.model import Change
from neutop.node.model.agents import NEUTRON
from neutop.node.model.status import Loss
from neutop.node.sources.amqp import brokers
from neutop.node.sources.amqp.calls import Pairing
from neutop.node.sources.amqp.capture import Capture, Segment
from neutop.node.sources.amqp.stream import Body, Stream
from neutop.node.sources.source import Source

log = logging.getLogger(__name__)
USE_THE_LOGS = (
    "To see calls in the logs instead, add oslo_messaging=DEBUG to the agents'"
    " default_log_levels. With log_config_append, SIGHUP applies that without a restart."
)
_LOCATE_EVERY = 30.0
_Key = tuple[brokers.Address, int, bool]
"""The broker, the local port, and whether the stream is outgoing."""


class WireSource(Source):
    name = "amqp"
    longest_backoff = 5

    def __init__(self, discovery: Discovery) -> None:
        super().__init__(discovery)
        self._pairing = Pairing()
        self._streams: dict[_Key, tuple[Stream, float]] = {}
        self._with_gap: set[_Key] = set()
        self._brokers: set[brokers.Address] = set()
        self._owners: dict[int, tuple[str, int] | None] = {}
        self._owners_read = 0.0
        self._pids: dict[str, int] = {}
        self._dropped, self._locate_count = 0, itertools.count()

    def read(self) -> None:
        try:
            socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, 0).close()
        except PermissionError:
            reason = "capturing packets needs CAP_NET_RAW"
            remedy = f"Run neutop with sudo. {USE_THE_LOGS}"
            raise Unavailable(reason, remedy, denied=True) from None
        devices, ports = self._locate(), self._ports()
        captures: dict[str, Capture] = {}
        try:
            while ports == self._ports():
                for device in captures.keys() - devices:
                    captures.pop(device).socket.close()
                for device in devices - captures.keys():
                    captures[device] = Capture(device, ports)
                addresses = ", ".join(f"{host}:{port}" for host, port in sorted(self._brokers))
                self.live(f"calls to {addresses}, on {', '.join(sorted(devices))}")
                self.settled = True
                self._follow([*captures.values()], time.monotonic() + _LOCATE_EVERY)
                before, devices = devices, self._locate()
                if devices - before:
                    self.emit(self._pairing.doubt("its reply may have come by a new device"))
        finally:
            for capture in captures.values():
                capture.socket.close()
            self._streams.clear()
            self.emit(self._pairing.doubt("the capture was interrupted"))

    def _ports(self) -> set[int]:
        return {port for _, port in self._brokers}

    def _locate(self) -> set[str]:
        """Finds the brokers, and returns the devices that lead to them."""
        config = self.discovery.config_or_empty()
        if brokers.uses_tls(config):
            raise Unavailable("AMQP runs over TLS, which cannot be read", USE_THE_LOGS)
        if brokers.uses_another_driver(config):
            raise Unavailable("transport_url is not RabbitMQ's", USE_THE_LOGS)
        self._pairing.neutron_exchange = config.get("DEFAULT", "control_exchange") or NEUTRON
        configured = brokers.configured(config)
        ports = {port for _, port in configured} or {brokers.DEFAULT_PORT}
        self._brokers |= brokers.resolve(configured)
        # Listing the connections reads the kernel's full table, which takes tens of milliseconds.
        if not configured or next(self._locate_count) % 10 < 2:
            self._brokers |= {each.broker for each in brokers.connections(ports)}
        devices = brokers.devices_for({host for host, _ in self._brokers})
        log.debug(
            "%d brokers configured, %d known, on %s", len(configured), len(self._brokers), devices
        )
        if not devices:
            raise Unavailable(
                "no broker is configured or connected"
                if not configured
                else "no route to the broker",
                "Run neutop where Neutron's agents run, or give --config-file.",
                tried=["transport_url", *(f"connections to port {port}" for port in ports)],
            )
        return devices

    def _follow(self, captures: list[Capture], until: float) -> None:
        while (left := until - time.monotonic()) > 0:
            due = self._pids or self._with_gap
            if self.wait(1 if due else left, [capture.socket.fileno() for capture in captures]):
                self.wait(0.02)  # The kernel gives each packet's time, so times stay exact.
            changes: list[Change] = []
            segments = (capture.segments() for capture in captures)
            for segment in heapq.merge(*segments, key=lambda each: each.time):
                changes += self._segment(segment)
            if dropped := sum(capture.dropped() for capture in captures):
                self._dropped += dropped
                why = "packets were dropped; its reply may be among them"
                changes += self._pairing.missed(why, time.time())
                changes.append(Loss(self.name, self._dropped, "dropped packet"))
            self.emit(changes + self._check_waiting())
        self._pairing.expire(time.time())
        recent = time.time() - 600  # Forgets connections whose end was not captured.
        self._streams = {key: each for key, each in self._streams.items() if each[1] > recent}

    def _segment(self, segment: Segment) -> list[Change]:
        if segment.broker not in self._brokers:
            return []
        key = segment.broker, segment.local_port, segment.outgoing
        if segment.opens:
            self._streams.pop(key, None)
            self._owners.pop(segment.local_port, None)
        changes: list[Change] = []
        if segment.data:
            stream = self._streams[key][0] if key in self._streams else Stream()
            self._streams[key] = stream, segment.time
            bodies = stream.segment(segment.sequence, segment.data, segment.time)
            changes = self._bodies(key, bodies)
        if segment.closes and key in self._streams:
            changes += self._bodies(key, self._streams[key][0].advance(math.inf))
            del self._streams[key]
        return changes

    def _bodies(self, key: _Key, bodies: list[Body]) -> list[Change]:
        _, local_port, outgoing = key
        stream, last_seen = self._streams[key]
        changes: list[Change] = []
        for body in bodies:
            if not outgoing:
                changes += self._pairing.delivered(body, body.time)
                continue
            for call in self._pairing.published(
                body, body.time, lambda: self._caller(local_port), body.exchange
            ):
                changes.append(call)
                if owner := self._owners.get(local_port):
                    self._pids[call.message_id] = owner[1]
        if stream.lost and not outgoing:
            changes += self._pairing.missed("part of the broker's stream was missed", last_seen)
        stream.lost = False
        if stream.has_gap:
            self._with_gap.add(key)
        return changes

    def _caller(self, port: int) -> str | None:
        if port not in self._owners and time.monotonic() - self._owners_read > 0.5:
            services = self.discovery.services(fresh=True)
            self._owners = {**brokers.owners(services, self._ports())}
            self._owners.update((key[1], self._owners.get(key[1])) for key in self._streams)
            self._owners_read = time.monotonic()
        owner = self._owners.get(port)
        return owner[0] if owner else None

    def _check_waiting(self) -> list[Change]:
        """Skips gaps that nothing filled, and marks the calls whose caller has exited."""
        changes: list[Change] = []
        with_gap, self._with_gap = self._with_gap, set()
        for key in with_gap & self._streams.keys():
            changes += self._bodies(key, self._streams[key][0].advance(time.time()))
        self._pids = {key: pid for key, pid in self._pids.items() if key in self._pairing.open}
        dead = {pid for pid in set(self._pids.values()) if not os.path.exists(f"/proc/{pid}")}
        if dead:
            changes += self._pairing.doubt(
                "the caller has exited", lambda call: self._pids.get(call.message_id) in dead
            )
        return changes
