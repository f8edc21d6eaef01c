"""The OVN tab."""

from rich.text import Text
from textual.app import ComposeResult

from neutop.console.tui.pane import Pane
from neutop.console.tui.tabs.tab import Tab
from neutop.node.model.ovn import CONTROLLER, NORTHD, OVN_SOURCES
from neutop.node.model.status import Health
from neutop.node.views.balancers import OVN_BACKENDS, OVN_BALANCERS, OVN_GROUPS
from neutop.node.views.ovn import OVN, OVN_DAEMONS, OVN_STOPWATCHES
from neutop.node.views.propagation import OVN_PROPAGATION, OVN_SERVERS
from neutop.widgets import look
from neutop.widgets.label import Label


class OvnTab(Tab):
    """Its tables are on three pages, and Tab goes through them all. Only one page is computed."""

    key, title = "7", "OVN"

    def make_panes(self) -> list[Pane]:
        self._status, self._sections = Label(classes="line"), Label(classes="line")
        balancers = Pane(self.feed, OVN_BALANCERS, "Load balancers")
        self._pages = {
            "Engines": [
                Pane(self.feed, OVN, "Engine nodes, recomputing first", newest_first=True),
                Pane(self.feed, OVN_STOPWATCHES, "Stopwatches, slowest first", newest_first=True),
            ],
            "Propagation": [
                Pane(self.feed, OVN_PROPAGATION, "Sequence numbers", newest_first=True),
                Pane(self.feed, OVN_SERVERS, "Database servers"),
                Pane(self.feed, OVN_DAEMONS, "Daemons"),
            ],
            "Load balancers": [
                balancers,
                Pane(self.feed, OVN_BACKENDS, "Backends of", under=(balancers, "balancer_id")),
                Pane(self.feed, OVN_GROUPS, "Groups"),
            ],
        }
        return [pane for page in self._pages.values() for pane in page]

    def compose(self) -> ComposeResult:
        yield from (self._status, self._sections, *self.panes)

    def sync(self) -> None:
        in_use = any(self.feed.node.get(Health, name) for name in OVN_SOURCES)
        parts = []
        for name, page in self._pages.items():
            showing = in_use and self.current in page
            parts.append((f"[{name}] ", look.KEY) if showing else (f" {name}  ", look.DIM))
            for pane in page:
                pane.set_class(not showing, "hidden")
                if showing:
                    pane.filter = self.filter
                    pane.sync()
        if in_use:
            self._status.set(self._daemons())
            self._sections.set(look.safe(*parts, ("  tab: next table", look.DIM)))
        else:
            self._status.set(look.safe("This node does not use OVN."))
            self._sections.set(look.safe())

    def _daemons(self) -> Text:
        rows, parts = self.feed.engine.table(OVN_DAEMONS).rows, []
        health = self.feed.node.get(Health, "ovn-ctl")
        absence = "unknown" if health and health.state in ("starting", "denied") else "not here"
        for name in NORTHD, CONTROLLER:
            if row := rows.get(name):
                state = f"cut off from {row.cut_off}" if row.cut_off else row.state
                text = " ".join(filter(None, (name, row.version, state)))
                parts.append((f"{text}   ", look.TONES[OVN_DAEMONS.tone(row)]))
            else:
                parts.append((f"{name} {absence}   ", look.DIM))
        return look.safe(*parts)
