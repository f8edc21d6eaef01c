"""The tabs, in order."""

from neutop.console.tui.tabs.boots import BootsTab
from neutop.console.tui.tabs.network import RoutingTab, SwitchTab
from neutop.console.tui.tabs.overview import OverviewTab
from neutop.console.tui.tabs.ovn import OvnTab
from neutop.console.tui.tabs.rpc import RpcTab
from neutop.console.tui.tabs.tab import Tab
from neutop.console.tui.tabs.tables import JobsTab, LogsTab, TrunksTab
from neutop.console.tui.tabs.vms import VmsTab
from neutop.node.feed.feed import Feed


def make_tabs(feed: Feed, checks: Tab) -> tuple[Tab, ...]:
    first = OverviewTab, BootsTab, SwitchTab, TrunksTab, RoutingTab, RpcTab, OvnTab
    return (*(tab(feed) for tab in first), checks, JobsTab(feed), VmsTab(feed), LogsTab(feed))
