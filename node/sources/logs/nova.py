"""What nova-compute logs about a server and its ports. All but two of the lines are at INFO."""

import re

from neutop.node.common.secrets import mask
from neutop.node.model import UUID, Change
from neutop.node.model.timeline import BY_NOVA, IN_ERROR, LATE, REQUESTED, Mark
from neutop.node.sources.logs.marks import PORT, port_mark, quoted, server_of
from neutop.node.sources.logs.records import Record
from neutop.node.sources.logs.shapes import MessageReader, on

_PLUGGED = re.compile(rf"network-vif-plugged(?:[-:]|', u?')({UUID})")
_RECEIVED = re.compile(rf"network-vif-plugged-({UUID}): received")
_BINDING_FAILED = re.compile(rf"Binding failed for port ({UUID})")
# The network's id comes later, inside network=Network(...).
_VIF = rf".*?\bid={PORT}"
_VIF_TEXT = re.compile(r"VIF\w+\((?:[^()]|\([^()]*\))*\)")
_REMEMBERED = 2_000


class NovaReader(MessageReader):
    """os-vif does not name the server. Its lines share a request id with lines that do."""

    def __init__(self, origin: str) -> None:
        super().__init__(origin)
        self._servers: dict[str, str] = {}
        """By request. Empty if one request made several servers here."""

    def _server(self, record: Record) -> str:
        return server_of(record) or self._servers.get(record.request, "")

    def _server_mark(self, record: Record, event: str, detail: str = "") -> list[Change]:
        server, evidence = self._server(record), self._quote_without_vif(record)
        if not server:
            return []
        return [Mark(server, event, record.time, evidence, detail=detail, place=record.place)]

    def _quote_without_vif(self, record: Record) -> str:
        """A VIF's description is longer than a screen's line, and the error follows it."""
        text = _VIF_TEXT.sub("(...)", record.message[:4000].partition("\n")[0])
        return f"{self.origin}: {mask(text)[:300]}"

    def _port_mark(self, record: Record, event: str, port_id: str, detail: str = "") -> Mark:
        mark = port_mark(record, event, port_id, self._quote_without_vif(record), detail)
        return mark._replace(server=self._server(record))

    @on("Claim successful", action="create")
    @on("Rebooting instance", action="reboot")
    @on("Rebuilding instance", action="rebuild")
    @on("Evacuating instance", action="evacuation")
    @on("Unshelving", action="unshelve")
    @on("Rescuing", action="rescue")
    @on("Unrescuing", action="unrescue")
    @on("Resuming", action="resume")
    def request(self, record: Record, action: str) -> list[Change]:
        if record.request and (server := server_of(record)):
            known = self._servers.setdefault(record.request, server)
            self._servers[record.request] = server if known == server else ""
            if len(self._servers) > _REMEMBERED:
                del self._servers[next(iter(self._servers))]
        return self._server_mark(record, "request", action)

    @on("Migrating", r"(?:( instance to )(\S{1,255}) finished successfully|(\s*$))?")
    def migrating(
        self, record: Record, _: str | None, host: str, alone: str | None
    ) -> list[Change]:
        """The word alone is logged by the destination of a resize or a cold migration."""
        if alone is not None:
            return self.request(record, "resize")
        return self._server_mark(record, "moved", host) if host else []

    @on("During the sync_power process the instance has moved ", r"from host (\S{1,255}) to ")
    def elsewhere(self, record: Record, host: str) -> list[Change]:
        """The only line of a cold migration's source that names the destination. Nova has the
        two hosts the wrong way round: "from" is where the server is, and "to" is this host."""
        return [] if host == "None" else self._server_mark(record, "elsewhere", host)

    @on("Creating image", event="image")
    @on("VM Started (", event="started")
    @on("VM Paused (", event="paused")
    @on("VM Resumed (", event="resumed")
    @on("VM Stopped (", event="stopped")
    @on("Instance spawned successfully", event="spawned")
    @on("Instance rebooted successfully", event="spawned")
    @on("Instance soft rebooted successfully", event="spawned")
    @on("Instance running successfully", event="spawned")
    @on("Post operation of migration started", event="migrated-in")
    @on("Shelve offloading", event="shelved")
    @on("Terminating instance", event="terminated")
    def step(self, record: Record, event: str) -> list[Change]:
        return self._server_mark(record, event)

    @on("Instance failed to spawn")
    @on("Instance failed block device setup")
    @on("Instance failed network setup after ")
    @on("Failed to allocate network(s)")
    @on("Failed to build and run instance")
    @on("Failed to start libvirt guest")
    @on("Cannot reboot instance")
    @on("Error trying to Rescue Instance")
    @on("Failure prepping block device")
    @on("Neutron Reported failure on event ")
    def failed(self, record: Record) -> list[Change]:
        changes = self._server_mark(record, "failed")
        if found := _BINDING_FAILED.search(record.message):
            changes.append(self._port_mark(record, "unbound", found[1], BY_NOVA))
        elif "Failed to plug VIF" in record.message and (found := re.match(_VIF, record.message)):
            changes.append(self._port_mark(record, "plug-failed", found[1]))
        return changes

    @on("Setting instance vm_state to ERROR")
    def set_to_error(self, record: Record) -> list[Change]:
        """The only line about a rebuild, a resize or a deletion that failed."""
        return self._server_mark(record, "failed", IN_ERROR)

    @on("attach interface failed , try to deallocate port ", PORT)
    def attach_failed(self, record: Record, port_id: str) -> list[Change]:
        return [self._port_mark(record, "plug-failed", port_id)]

    @on("Successfully plugged vif ", _VIF)
    def plugged(self, record: Record, port_id: str) -> list[Change]:
        detail = REQUESTED if record.request in self._servers else ""
        return [self._port_mark(record, "plugged", port_id, detail)]

    @on("Successfully unplugged vif ", _VIF)
    def unplugged(self, record: Record, port_id: str) -> list[Change]:
        return [self._port_mark(record, "removed", port_id, BY_NOVA)]

    @on("Failed to plug vif ", _VIF)
    def plug_failed(self, record: Record, port_id: str) -> list[Change]:
        return [self._port_mark(record, "plug-failed", port_id)]

    @on("Preparing to wait for external event ", event="nova")
    @on("Received event ", event="told")
    @on("Received unexpected event ", event="told")
    @on("Creating event ", event="told")
    def external_event(self, record: Record, event: str) -> list[Change]:
        found = _PLUGGED.search(record.message)
        return quoted(self, record, event, found and found[1])

    @on("Timeout waiting for ")
    def timed_out(self, record: Record) -> list[Change]:
        """Before Yoga the line lists all the ports, and does not say which of them was late."""
        events, _, states = record.message.partition("Event states")
        ports, received = _PLUGGED.findall(events), _RECEIVED.findall(states)
        if not ports:
            return []
        late = [port for port in ports if port not in received]
        if "task_state migrating" in events:  # The source waits for the destination's ports.
            return [self._port_mark(record, "migration-timeout", port) for port in late]
        return [
            *self._server_mark(record, "gave-up"),
            *(self._port_mark(record, "received", port) for port in received),
            *(self._port_mark(record, "nova-timeout", p, LATE if states else "") for p in late),
        ]
