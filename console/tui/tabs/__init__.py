"""The tabs, in order."""

from neutop.console.tui.tabs.boots import BootsTab
from neutop.console.tui.tabs.overview import OverviewTab
from neutop.console.tui.tabs.ovn import OvnTab
from neutop.console.tui.tabs.rpc import RpcTab
from neutop.console.tui.tabs.tab import Tab
from neutop.console.tui.tabs.tables import ArpTab, BridgesTab, JobsTab, LogsTab, TrunksTab
from neutop.node.feed.feed import Feed


def make_tabs(feed: Feed, checks: Tab) -> tuple[Tab, ...]:
    first = OverviewTab, BootsTab, BridgesTab, TrunksTab, ArpTab, RpcTab, OvnTab
    return (*(tab(feed) for tab in first), checks, JobsTab(feed), LogsTab(feed))
