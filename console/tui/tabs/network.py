"""More pages for the Bridges tab and the ARP tab. Tab goes through all their tables."""

from dataclasses import replace

from textual.app import ComposeResult

from neutop.console.tui.pane import Pane
from neutop.console.tui.tabs.tab import Tab
from neutop.console.tui.tabs.tables import ArpTab, BridgesTab
from neutop.node.views.bridges import PORTS
from neutop.node.views.dhcp import DHCP, DHCP_PORTS
from neutop.node.views.flows import FLOWS, PORT_FLOWS
from neutop.node.views.routers import FLOATING_IPS, ROUTERS
from neutop.node.views.underlay import TUNNELS, UPLINKS
from neutop.widgets import look
from neutop.widgets.label import Label

_VMS_FIRST = replace(PORTS, order=lambda row: (not row.vm_id, not row.iface_id, row.name))


class _Paged(Tab):
    """The panes of the next base class are its first page. Only one page is computed."""

    first_page = ""

    def more_pages(self) -> dict[str, list[Pane]]:
        raise NotImplementedError

    def make_panes(self) -> list[Pane]:
        self._sections = Label(classes="line")
        self._pages = {self.first_page: super().make_panes(), **self.more_pages()}
        panes = [pane for page in self._pages.values() for pane in page]
        for pane in panes[len(self._pages[self.first_page]) :]:
            pane.add_class("hidden")
        return panes

    def compose(self) -> ComposeResult:
        yield self._sections
        yield from super().compose()

    def shown_panes(self) -> list[Pane]:
        return next(page for page in self._pages.values() if self.current in page)

    def sync(self) -> None:
        parts = []
        for name, page in self._pages.items():
            showing = self.current in page
            parts.append((f"[{name}] ", look.KEY) if showing else (f" {name}  ", look.DIM))
            for pane in (each for each in page if each.has_class("hidden") == showing):
                pane.set_class(not showing, "hidden")
                pane.styles.height = None
        self._sections.set(look.safe(*parts, ("  tab: next table", look.DIM)))
        super().sync()


class SwitchTab(_Paged, BridgesTab):
    first_page = "Ports"

    def more_pages(self) -> dict[str, list[Pane]]:
        only = "name", "bridge", "tag", "ofport", "neutron_port"
        ports = Pane(self.feed, _VMS_FIRST, "Ports", only=only, id="flow-ports")
        self._flows = Pane(self.feed, PORT_FLOWS, "Flows of", under=(ports, "port"))
        return {
            "Flow tables": [Pane(self.feed, FLOWS, "Flow tables")],
            "Port flows": [ports, self._flows],
            "Uplinks, tunnels": [
                Pane(self.feed, UPLINKS, "Physical networks"),
                Pane(self.feed, TUNNELS, "Tunnels"),
            ],
        }

    def tick(self) -> None:
        super().tick()
        if self._flows.under and self._flows in self.shown_panes():
            chosen = self._flows.under[0].cursor_key or ""
            self.feed.want(PORT_FLOWS.wants_for(f"{self.filter} {chosen}"))


class RoutingTab(_Paged, ArpTab):
    first_page = "Neighbours"

    def more_pages(self) -> dict[str, list[Pane]]:
        routers, networks = Pane(self.feed, ROUTERS, "Routers"), Pane(self.feed, DHCP, "Networks")
        return {
            "Routers": [
                routers,
                Pane(self.feed, FLOATING_IPS, "Floating IPs of", under=(routers, "router")),
            ],
            "DHCP and metadata": [
                networks,
                Pane(self.feed, DHCP_PORTS, "VMs on", under=(networks, "network")),
            ],
        }
