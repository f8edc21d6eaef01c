"""The VMs tab."""

from neutop.console.tui.pane import Pane
from neutop.console.tui.tabs.tab import Tab
from neutop.node.evidence.vms import ports_of
from neutop.node.views.datapath import DATAPATH
from neutop.node.views.vms import VMS

_SMALLEST_DATAPATH = 7


class VmsTab(Tab):
    """The datapath has a few lines, and more while it has the focus."""

    key, title = "0", "VMs"

    def make_panes(self) -> list[Pane]:
        vms = Pane(self.feed, VMS, "VMs", newest_first=True)
        datapath = Pane(self.feed, DATAPATH, "Datapath")
        vms.marks_changes = datapath.marks_changes = False
        return [vms, datapath]

    def sync(self) -> None:
        datapath = self.panes[1]
        # A filter is for the table that it was typed in.
        for pane in self.panes:
            pane.filter = self.filter if pane is self.current else ""
            pane.sync()
        room = self.size.height * 2 // 3 if self.current is datapath else self.size.height // 3
        datapath.styles.height = max(min(len(datapath.rows) + 3, room), _SMALLEST_DATAPATH)

    def tick(self) -> None:
        vms = self.panes[0]
        if row := vms.row:
            ports = ports_of(self.feed.node, row.vm_key)
            self.feed.want([f"attachments {port.iface_id}" for port in ports])
