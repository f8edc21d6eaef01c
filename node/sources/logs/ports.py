"""What the logs of the L2 agent, ovs-vswitchd, OVN, Nova and the server say about ports."""

import re
from collections import deque

from neutop.node.model import UUID, Change, Delete
from neutop.node.model.agents import Loop
from neutop.node.model.ovn import Move
from neutop.node.model.timeline import STEM, Mark
from neutop.node.sources.logs.calls import TIMED_OUT_ID
from neutop.node.sources.logs.records import Record
from neutop.node.sources.logs.shapes import MessageReader, on

_PORT = f"({UUID})"
_UUIDS = re.compile(UUID)
_INTERFACE = re.compile(r"(tap|qvo|vhu|spt-)([0-9a-f]{8}-[0-9a-f]{2})")
_ALIASES = re.compile(r"'(?:mac_address|ip_address|device_id)': u?'([\w:.-]{1,45})'")
_OWNER = re.compile(r"'device_owner': u?'([\w:.-]{0,80})'")
_PLUGGED = re.compile(rf"network-vif-plugged(?:[-:]|', u?')({UUID})")
_REMEMBERED = 20_000


def _marks(
    reader: MessageReader, record: Record, event: str, *port_ids: str | None
) -> list[Change]:
    server = record.tag.removeprefix("instance: ") if record.tag.startswith("instance: ") else ""
    return [
        Mark(port_id[:STEM], event, record.time, reader.quote(record), port_id, aliases=server)
        for port_id in port_ids
        if port_id
    ]


class AgentReader(MessageReader):
    """The L2 agent logs the same lines for a new port as for any update of an old one. Only the
    count at the end of its loop distinguishes them, so lines about known ports wait for that."""

    def __init__(self, origin: str) -> None:
        super().__init__(origin)
        self._loop: Loop | None = None
        self._resyncing = False
        self._up: dict[str, None] = {}
        self._deferred: list[Change] = []
        self._new: list[Mark] = []
        self._failed: set[str] = set()

    @on(
        "Agent rpc_loop - iteration:",
        r"(\d{1,12}) (started|- |completed\.(.*)Elapsed: ?(\d{1,9}\.\d{3}))",
    )
    def loop(
        self, record: Record, iteration: str, event: str, counts: str, seconds: str | None
    ) -> list[Change]:
        if event == "- ":  # A step within the loop.
            return []
        # An iteration that never ended was interrupted by a restart, and its time is not known.
        changes: list[Change] = [Delete(Loop, self._loop.key)] if self._loop else []
        deferred, new, resyncing = self._deferred, self._new, self._resyncing
        self._loop, self._deferred, self._new, self._resyncing = None, [], [], False
        if seconds is None:
            self._loop = Loop(self.origin, int(iteration), record.time)
            return [*changes, self._loop]
        ports, took = sum(map(int, re.findall(r": (\d{1,9})", counts))), float(seconds)
        changes.append(Loop(self.origin, int(iteration), record.time - took, took, ports))
        if re.search(r"'added': [1-9]", counts):
            changes += deferred
            changes += new if iteration != "0" and not resyncing else ()
        return changes

    @on("Agent out of sync with plugin")
    @on("rpc_loop doing a full sync")
    def resync(self, record: Record) -> list[Change]:
        self._resyncing = True
        return []

    def _emit_or_defer(self, port_id: str, *marks: Mark) -> list[Change]:
        if port_id in self._up and self._loop:
            self._deferred += marks
            return []
        return list(marks)

    @on("Port ", rf"(?:{_PORT} updated\. Details)?")
    def details(self, record: Record, port_id: str | None) -> list[Change]:
        if port_id is None:
            return []
        owner = found[1] if (found := _OWNER.search(record.message)) else ""
        aliases = " ".join(_ALIASES.findall(record.message)[:8])
        evidence = f"{self.origin}: Port {port_id} updated"
        stem = port_id[:STEM]
        marks = [Mark(stem, "details", record.time, evidence, port_id, None, aliases, owner)]
        if self._loop:
            evidence = f"{self.origin}: iteration {self._loop.iteration} of its loop began"
            marks.append(Mark(port_id[:STEM], "picked", self._loop.started, evidence, port_id))
            if port_id not in self._up and owner.startswith("compute:"):
                self._new.append(marks[1]._replace(event="new"))
        return self._emit_or_defer(port_id, *marks)

    @on("Configuration for devices ", r"(up )?([^\]]*\]).*?(completed|failed)")
    def reported(self, record: Record, up: str | None, ids: str, outcome: str) -> list[Change]:
        # After a failure, the line that says "completed" still lists the ports that failed.
        failed, self._failed = self._failed, set() if up else set(_UUIDS.findall(ids))
        changes: list[Change] = []
        evidence = f"{self.origin}: Configuration for devices up [...] completed"
        for port_id in _UUIDS.findall(ids) if up else ():
            if port_id not in failed:
                mark = Mark(port_id[:STEM], "up", record.time, evidence, port_id)
                changes += self._emit_or_defer(port_id, mark)
                self._up[port_id] = None
        if len(self._up) > 2 * _REMEMBERED:
            self._up = dict.fromkeys(list(self._up)[-_REMEMBERED:])
        return changes

    @on("Device ", rf"(?:{_PORT} not defined on plugin)?")
    def unbound(self, record: Record, port_id: str | None) -> list[Change]:
        self._up.pop(port_id or "", None)
        return _marks(self, record, "unbound", port_id)

    @on("VIF port: ", rf"{_PORT} (admin state up disabled|has no)?")
    def not_wired(self, record: Record, port_id: str, why: str | None) -> list[Change]:
        self._up.pop(port_id, None)
        disabled = why is not None and why.startswith("admin")
        return _marks(self, record, "disabled", port_id) if disabled else []

    @on("Got messaging error while processing trunk bridge ", r"(tbr-[\w-]{1,11})")
    @on("Failed to get parent port for bridge ", r"(tbr-[\w-]{1,11})")
    def trunk_failed(self, record: Record, bridge: str) -> list[Change]:
        message_id = found[1] if (found := TIMED_OUT_ID.search(record.message)) else ""
        evidence = self.quote(record, 200)
        return [Mark(bridge, "trunk-failed", record.time, evidence, detail=message_id)]


class SwitchReader(MessageReader):
    def __init__(self, origin: str) -> None:
        super().__init__(origin)
        self._recent: deque[Mark] = deque(maxlen=_REMEMBERED)

    @on("bridge ", r"(?:(\S+): (added|deleted) interface (\S+) on port)?")
    def interface(self, record: Record, bridge: str, verb: str, name: str | None) -> list[Change]:
        return self._mark(record, "ofport" if verb == "added" else "removed", name or "", bridge)

    @on("could not open network device ", r"(\S+) ")
    def no_device(self, record: Record, name: str) -> list[Change]:
        return self._mark(record, "no-device", name, None)

    def _mark(self, record: Record, event: str, name: str, bridge: str | None) -> list[Change]:
        found = _INTERFACE.fullmatch(name)
        if not found or (found[1] == "spt-" and event != "ofport"):
            return []
        if found[1] == "spt-":
            mark = Mark(bridge or "", "subport", record.time, self.quote(record), detail=found[2])
        else:
            mark = Mark(found[2], event, record.time, self.quote(record), None, bridge, found[0])
        if self._recent and record.time - self._recent[-1].time > 10:
            self._recent.clear()
        self._recent.append(mark)
        return [mark]

    @on("ovs-vswitchd (Open vSwitch) ")
    def started(self, record: Record) -> list[Change]:
        """It logs this after it has added all existing interfaces again. Those are not boots."""
        recent, self._recent = self._recent, deque(maxlen=_REMEMBERED)
        return [Delete(Mark, mark.key) for mark in recent if record.time - mark.time < 60]


class StepReader(MessageReader):
    """The services whose lines do not depend on other lines."""

    @on("Preparing to wait for external event ")
    @on("Received event ")
    @on("Received unexpected event ")
    @on("Creating event ")
    @on("Timeout waiting for ")
    def nova_event(self, record: Record) -> list[Change]:
        events = {"Preparing": "nova", "Timeout": "nova-timeout"}
        ids = _PLUGGED.findall(record.message.partition("Event states")[0])
        return _marks(self, record, events.get(record.message.split()[0], "told"), *ids)

    # In the first of these, the network's id comes later, inside network=Network(...).
    @on("Successfully plugged vif ", rf".*?\bid={_PORT}", event="plugged")
    @on("Provisioning complete for port ", _PORT, event="provisioned")
    @on("Attempt 1 to provision port ", _PORT, event="provisioned")
    @on("Failed to bind port ", _PORT, event="unbound")
    @on("Refusing to bind port ", _PORT, event="unbound")
    @on("Claiming lport ", rf"{_PORT}?", event="claimed")
    def step(self, record: Record, port_id: str | None, event: str) -> list[Change]:
        return _marks(self, record, event, port_id)

    @on("Nova event")
    def nova_notified(self, record: Record) -> list[Change]:
        tag = re.search(rf"'tag': u?'{_PORT}", record.message)
        plugged = "network-vif-plugged" in record.message and record.level == "INFO"
        return _marks(self, record, "told", tag[1]) if tag and plugged else []

    @on("DHCP configuration for ports ", "(.*) is completed")
    def dhcp(self, record: Record, ids: str) -> list[Change]:
        evidence = f"{self.origin}: DHCP configuration for ports [...] is completed"
        return [Mark(i[:STEM], "dhcp", record.time, evidence, i) for i in _UUIDS.findall(ids)]

    @on("Provisioning for port ", rf"{_PORT}( completed by entity DHCP)?")
    def dhcp_block_removed(self, record: Record, port_id: str, dhcp: str | None) -> list[Change]:
        return _marks(self, record, "dhcp", port_id) if dhcp else []

    @on("Changing chassis for lport ", r"(\S{1,200})(?: from (\S{1,200}) to (\S{1,200})\.)?")
    def moved(self, record: Record, port: str, old: str | None, new: str) -> list[Change]:
        changes = _marks(self, record, "claimed", port) if _UUIDS.fullmatch(port) else []
        return [*changes, Move(port, record.time, old, new, True)] if old else changes

    @on("Setting lport ", rf"(?:{_PORT} (ovn-installed|up in))?")
    def installed(self, record: Record, port_id: str | None, what: str) -> list[Change]:
        return _marks(self, record, "installed" if what == "ovn-installed" else "ovn-up", port_id)
