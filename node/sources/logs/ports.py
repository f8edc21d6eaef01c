"""What the logs of the L2 agent, ovs-vswitchd, OVN and the server say about ports."""

import re
from collections import deque

from neutop.node.model import UUID, Change, Delete
from neutop.node.model.agents import Loop
from neutop.node.model.ovn import Move
from neutop.node.model.switch import STEM
from neutop.node.model.timeline import BY_SERVER, InterfaceChange, Mark, OpenPhase, OvnLogged, Phase
from neutop.node.sources.logs.calls import TIMED_OUT_ID
from neutop.node.sources.logs.marks import PORT, UUIDS, port_mark, quoted
from neutop.node.sources.logs.records import Record
from neutop.node.sources.logs.shapes import MessageReader, on

_INTERFACE = re.compile(r"(tap|qvo|vhu|spt-)([0-9a-f]{8}-[0-9a-f]{2})")
_ALIASES = re.compile(r"'(?:mac_address|ip_address|device_id)': u?'([\w:.-]{1,45})'")
_OWNER = re.compile(r"'device_owner': u?'([\w:.-]{0,80})'")
_DEVICE = re.compile(rf"'device_id': u?'({UUID})'")
_MONITORED = re.compile(
    r'"(insert|delete|new)","((?:tap|qvo|vhu)[0-9a-f-]{11})",(\d*)(.*?\]\]\]\])'
)
_EXTERNAL_ID = re.compile(r'\["(iface-id|vm-uuid|vm-id|attached-mac)","([0-9a-f:-]{17,36})"')
_OFPORT_WAS_SET = re.compile(r'"old",null,(?:\["set",\[\]\]|-1),')
_EVENT = re.compile(r"\{[^{}]*'network-vif-plugged'[^{}]*\}")
_TAG = re.compile(rf"'tag': u?'{PORT}")
_REMEMBERED = 20_000
_SLOW_PHASE = 1.5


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
        self._phase: OpenPhase | None = None
        self._has_details = False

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
        if seconds is not None:
            changes += self._end_phase(record, "other")
        deferred, new, resyncing = self._deferred, self._new, self._resyncing
        self._loop, self._deferred, self._new, self._resyncing = None, [], [], False
        if seconds is None:
            self._loop = Loop(self.origin, int(iteration), record.time)
            self._phase, self._has_details = OpenPhase("other", record.time), False
            return [*changes, self._loop]
        ports, took = sum(map(int, re.findall(r": (\d{1,9})", counts))), float(seconds)
        changes.append(Loop(self.origin, int(iteration), record.time - took, took, ports))
        if re.search(r"'added': [1-9]", counts):
            changes += deferred
            changes += new if iteration != "0" and not resyncing else ()
        return changes

    def _end_phase(self, record: Record, name: str, following: str = "other") -> list[Change]:
        """Each phase begins where the last one ended."""
        ended, self._phase = self._phase, OpenPhase(following, record.time)
        if self._loop is None or ended is None:
            return []
        changes: list[Change] = [self._phase] if following != ended.name else []
        if (seconds := record.time - ended.time) >= _SLOW_PHASE:
            evidence, iteration = self.quote(record, 100), self._loop.iteration
            changes.append(Phase(name, ended.time, seconds, iteration, evidence, record.place))
        return changes

    def _is_in(self, phase: str) -> bool:
        return self._phase is not None and self._phase.name == phase

    @on("process_network_ports - iteration:", r"\d+ ?- ?(\w+)")
    def phase(self, record: Record, word: str) -> list[Change]:
        if word == "treat_devices_added_or_updated":
            name = "ports" if self._has_details else "details"
            return self._end_phase(record, name, "firewall")
        if word == "agent":
            return self._end_phase(record, "firewall", "up")
        return self._end_phase(record, "removal" if word == "treat_devices_removed" else "down")

    @on("Output received from [ovsdb-client monitor ")
    def monitored(self, record: Record) -> list[Change]:
        """At DEBUG the agent logs each change of an Interface row, when it happens."""
        changes: list[Change] = []
        for action, name, ofport, rest in _MONITORED.findall(record.message):
            ids = dict(_EXTERNAL_ID.findall(rest))
            if action == "new" and not _OFPORT_WAS_SET.search(record.message):
                continue
            events = {"insert": ["added"], "delete": ["removed"], "new": []}[action]
            if ofport and action != "delete":
                events.append("ofport")
            server = ids.get("vm-uuid") or ids.get("vm-id", "")  # libvirt writes the second.
            for event in events if "iface-id" in ids else ():
                evidence = f"{self.origin}: its monitor of OVSDB shows {name}: {event}"
                mark = port_mark(record, event, ids["iface-id"], evidence)
                aliases = f"{name} {ids.get('attached-mac', '')}".strip()
                changes.append(mark._replace(aliases=aliases, server=server))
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

    @on("Port ", rf"(?:{PORT} (?:updated\. Details|is being migrated to host ([^\s,]{{1,255}})))?")
    def details(self, record: Record, port_id: str | None, host: str | None) -> list[Change]:
        if port_id is None:
            return []
        if host:
            return quoted(self, record, "leaving", port_id, host)
        phases = [] if self._has_details else self._end_phase(record, "details", "ports")
        self._has_details = True
        self._failed.discard(port_id)
        owner = found[1] if (found := _OWNER.search(record.message)) else ""
        device = _DEVICE.search(record.message) if owner.startswith("compute:") else None
        aliases = " ".join(_ALIASES.findall(record.message)[:8])
        mark = port_mark(
            record, "details", port_id, f"{self.origin}: Port {port_id} updated", owner
        )
        marks = [mark._replace(aliases=aliases, server=device[1] if device else "")]
        if self._loop:
            evidence = f"{self.origin}: iteration {self._loop.iteration} of its loop began"
            marks.append(Mark(port_id[:STEM], "picked", self._loop.started, evidence, port_id))
            if port_id not in self._up and owner.startswith("compute:"):
                self._new.append(marks[1]._replace(event="new"))
        return [*phases, *self._emit_or_defer(port_id, *marks)]

    @on("Configuration for devices ", r"(up )?([^\]]*\]).*?(completed|failed)")
    def reported(self, record: Record, up: str | None, ids: str, outcome: str) -> list[Change]:
        # After a failure, the line that says "completed" still lists the ports that failed.
        failed = self._failed
        self._failed = set() if up else failed.union(UUIDS.findall(ids))
        # Older releases log the end of the firewall's phase only at DEBUG.
        changes = self._end_phase(record, "up" if self._is_in("up") else "other")
        evidence = f"{self.origin}: Configuration for devices up [...] completed"
        for port_id in UUIDS.findall(ids) if up else ():
            if port_id not in failed:
                mark = port_mark(record, "up", port_id, evidence)
                changes += self._emit_or_defer(port_id, mark)
                self._up[port_id] = None
        if len(self._up) > 2 * _REMEMBERED:
            self._up = dict.fromkeys(list(self._up)[-_REMEMBERED:])
        return changes

    @on("Device ", rf"(?:{PORT} not defined on plugin)?")
    def unbound(self, record: Record, port_id: str | None) -> list[Change]:
        self._up.pop(port_id or "", None)
        return quoted(self, record, "unbound", port_id)

    @on("VIF port: ", rf"{PORT} (admin state up disabled|has no)?")
    def not_wired(self, record: Record, port_id: str, why: str | None) -> list[Change]:
        self._up.pop(port_id, None)
        if why == "has no" and len(self._failed) < _REMEMBERED:
            self._failed.add(port_id)  # 2024.1 reports it as up, although it has no device.
        disabled = why is not None and why.startswith("admin")
        return quoted(self, record, "disabled", port_id) if disabled else []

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
        if name is None:
            return []
        marks = self._mark(record, "ofport" if verb == "added" else "removed", name, bridge)
        return marks or [InterfaceChange(name[:64], record.time)]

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
        mark = mark._replace(place=record.place)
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

    @on("Provisioning complete for port ", PORT, event="provisioned")
    @on("Attempt 1 to provision port ", PORT, event="provisioned")
    @on("OVN reports status up for port: ", f"{PORT}?", event="active")
    @on("Failed to bind port ", PORT, event="unbound", detail=BY_SERVER)
    def step(
        self, record: Record, port_id: str | None, event: str, detail: str = ""
    ) -> list[Change]:
        return quoted(self, record, event, port_id, detail)

    @on("Not claiming lport ", rf"{PORT}?")
    def not_claimed(self, record: Record, port_id: str | None) -> list[Change]:
        return [OvnLogged(), *quoted(self, record, "not-claimed", port_id)]

    @on("OVNSB IDL reconnected")
    def ovn_controller(self, record: Record) -> list[Change]:
        return [OvnLogged()]

    @on("Provisioning metadata for network ", f"{PORT}?")
    @on("Provisioning datapath ", f"{PORT}?")
    def metadata_tap(self, record: Record, network: str | None) -> list[Change]:
        """OVN's metadata agent names its tap like a VM's: the start of the network's id, and 0."""
        stem = f"{(network or '')[: STEM - 1]}0"
        return [Mark(stem, "not-a-vm", record.time, self.quote(record))] if network else []

    @on("Refusing to bind port ", f"{PORT}?")
    def refused(self, record: Record, port_id: str | None) -> list[Change]:
        """One mechanism driver refused. Another one may still bind the port."""
        changes = quoted(self, record, "refused", port_id)
        return [OvnLogged(), *changes] if ".ovn." in record.logger else changes

    @on("Claiming lport ", rf"(?:{PORT}( for this additional)?)?")
    def claimed(self, record: Record, port_id: str | None, additional: str | None) -> list[Change]:
        detail = "additional" if additional else ""
        return [OvnLogged(), *quoted(self, record, "claimed", port_id, detail)]

    @on("Nova event")
    @on("Failed to notify nova on events")
    def nova_notified(self, record: Record) -> list[Change]:
        ports = [tag[1] for each in _EVENT.findall(record.message) if (tag := _TAG.search(each))]
        if record.level == "INFO":
            return [mark for port in ports for mark in quoted(self, record, "told", port)]
        # The error follows the list of events, which can be long.
        text = re.sub(r"\{[^{}]*\}(?:, \{[^{}]*\})*", "...", record.message.partition("\n")[0])
        if code := re.search(r"'code': (\d{3})", record.message):
            text += f" {code[1]}"
        evidence = self.quote(record._replace(message=text), 240)
        return [port_mark(record, "notify-failed", port, evidence) for port in ports]

    @on("DHCP configuration for ports ", "(.*) is completed")
    def dhcp(self, record: Record, ids: str) -> list[Change]:
        evidence = f"{self.origin}: DHCP configuration for ports [...] is completed"
        return [port_mark(record, "dhcp", port_id, evidence) for port_id in UUIDS.findall(ids)]

    @on("Provisioning for port ", rf"{PORT}( completed by entity DHCP)?")
    def dhcp_block_removed(self, record: Record, port_id: str, dhcp: str | None) -> list[Change]:
        return quoted(self, record, "dhcp", port_id) if dhcp else []

    @on("Changing chassis for lport ", r"(\S{1,200})(?: from (\S{1,200}) to (\S{1,200})\.)?")
    def moved(self, record: Record, port: str, old: str | None, new: str) -> list[Change]:
        changes = quoted(self, record, "claimed", port) if UUIDS.fullmatch(port) else []
        return [*changes, Move(port, record.time, old, new, True)] if old else changes

    @on("Setting lport ", rf"(?:{PORT} (ovn-installed|up in))?")
    def installed(self, record: Record, port_id: str | None, what: str) -> list[Change]:
        return quoted(self, record, "installed" if what == "ovn-installed" else "ovn-up", port_id)
