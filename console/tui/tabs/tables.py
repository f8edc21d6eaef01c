"""The tabs that are a table, or a table above the rows that belong to it."""

from dataclasses import replace

from textual.app import ComposeResult

from neutop.console.tui.pane import Pane
from neutop.console.tui.tabs.tab import Tab
from neutop.node.common import units
from neutop.node.model.jobs import Job
from neutop.node.views.arp import ARP, ARP_TABLES
from neutop.node.views.bridges import BRIDGES, PORTS, BridgeRow, PortRow
from neutop.node.views.jobs import JOBS
from neutop.node.views.logs import LOGS
from neutop.node.views.namespaces import NAMESPACES
from neutop.node.views.subports import SUBPORTS
from neutop.node.views.trunks import TRUNKS
from neutop.widgets import look
from neutop.widgets.label import Label, ProgressBar


def _integration_bridge_first(row: BridgeRow) -> tuple[bool, bool, str]:
    return row.name != "br-int", row.name.startswith("tbr-"), row.name


def _vms_first(row: PortRow) -> tuple[bool, bool, str]:
    return row.vm_id is None, row.iface_id is None, row.name


class BridgesTab(Tab):
    key, title = "3", "Bridges"

    def make_panes(self) -> list[Pane]:
        bridges = Pane(self.feed, replace(BRIDGES, order=_integration_bridge_first), "Bridges")
        ports = replace(PORTS, order=_vms_first)
        return [bridges, Pane(self.feed, ports, "Ports on", under=(bridges, "bridge"))]

    def tick(self) -> None:
        self.feed.show([str(name) for name in self.panes[1].visible_keys])


class TrunksTab(Tab):
    key, title = "4", "Trunks"

    def make_panes(self) -> list[Pane]:
        trunks = Pane(self.feed, TRUNKS, "Trunks")
        return [trunks, Pane(self.feed, SUBPORTS, "Subports of", under=(trunks, "trunk_key"))]


class ArpTab(Tab):
    key, title = "5", "ARP"

    def make_panes(self) -> list[Pane]:
        self._kernel = Label(classes="line")
        namespaces = Pane(self.feed, NAMESPACES, "Namespaces")
        neighbours = Pane(self.feed, ARP, "Neighbours in", under=(namespaces, "namespace"))
        return [namespaces, neighbours]

    def compose(self) -> ComposeResult:
        yield from (*self.panes, self._kernel)

    def tick(self) -> None:
        tables = sorted(self.feed.engine.table(ARP_TABLES).rows.values())
        use = [f"{t.family} {units.count(t.entries)} of {units.count(t.limit)}" for t in tables]
        overflows = units.plural(sum(table.overflows for table in tables), "overflow")
        tone = "bad" if any(table.last_overflow for table in tables) else None
        text = f"Kernel table: {', '.join(use)}; {overflows}" if tables else "Kernel table: unknown"
        if (outage := ARP_TABLES.outage(self.feed.node)) and outage.state == "stale":
            text += " (NOT LIVE)"
        self._kernel.set(look.safe((text, look.TONES[tone])))


class JobsTab(Tab):
    key, title = "9", "Jobs"

    def make_panes(self) -> list[Pane]:
        self._bar = ProgressBar(id="job")
        self._bar.border_title = "Progress and log"
        return [Pane(self.feed, JOBS, "Jobs")]

    def compose(self) -> ComposeResult:
        yield from (*self.panes, self._bar)

    def sync(self) -> None:
        super().sync()
        if job := self.feed.node.get(Job, self.panes[0].cursor_key):
            width, room = max(self._bar.size.width, 20), max(self._bar.size.height - 1, 1)
            log = [line for entry in job.log[-room:] for line in look.wrap(entry, width)][-room:]
            # A total of 0 draws a full bar, which is wrong for a job that did not finish.
            self._bar.show(job.done, job.total or int(job.state not in ("done", "undone")), *log)
        else:
            self._bar.set(look.safe())


class LogsTab(Tab):
    key, title = "", "Logs"

    def make_panes(self) -> list[Pane]:
        return [Pane(self.feed, LOGS, "Log lines", newest_first=True)]
