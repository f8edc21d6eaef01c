"""Named tables. A view's module is imported when the view is first asked for."""

from importlib import import_module
from typing import Any

from neutop.node.views.view import View

_MODULES = {
    "overview": "overview",
    "findings": "overview",
    "sources": "overview",
    "pressure": "host",
    "daemons": "host",
    "boots": "boots",
    "boot-stages": "boots",
    "vms": "vms",
    "datapath": "datapath",
    "connections": "datapath",
    "bridges": "bridges",
    "ports": "bridges",
    "flows": "flows",
    "port-flows": "flows",
    "tunnels": "underlay",
    "uplinks": "underlay",
    "trunks": "trunks",
    "subports": "subports",
    "namespaces": "namespaces",
    "links": "namespaces",
    "arp": "arp",
    "arp-tables": "arp",
    "routers": "routers",
    "floating-ips": "routers",
    "dhcp": "dhcp",
    "dhcp-ports": "dhcp",
    "rpc": "rpc",
    "rpc-methods": "rpc_totals",
    "rpc-histogram": "rpc_totals",
    "stacks": "host",
    "agent-loops": "loops",
    "ovn": "ovn",
    "ovn-stopwatches": "ovn",
    "ovn-daemons": "ovn",
    "ovn-propagation": "propagation",
    "ovn-servers": "propagation",
    "ovn-balancers": "balancers",
    "ovn-backends": "balancers",
    "ovn-groups": "balancers",
    "traces": "traces",
    "logs": "logs",
    "jobs": "jobs",
}
NAMES = tuple(_MODULES)


def named(name: str) -> View[Any]:
    module = import_module(f"{__name__}.{_MODULES[name]}")
    view: View[Any] = getattr(module, name.upper().replace("-", "_"))
    return view
