"""The tabs, in order."""

from neutop.console.tui.tabs.boots import BootsTab
from neutop.console.tui.tabs.checks import ChecksTab
from neutop.console.tui.tabs.overview import OverviewTab
from neutop.console.tui.tabs.ovn import OvnTab
from neutop.console.tui.tabs.rpc import RpcTab
from neutop.console.tui.tabs.tab import Tab
from neutop.console.tui.tabs.tables import ArpTab, BridgesTab, JobsTab, LogsTab, TrunksTab

TABS: tuple[type[Tab], ...] = (
    OverviewTab,
    BootsTab,
    BridgesTab,
    TrunksTab,
    ArpTab,
    RpcTab,
    OvnTab,
    ChecksTab,
    JobsTab,
    LogsTab,
)
