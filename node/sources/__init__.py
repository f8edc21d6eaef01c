"""Each source turns one outside thing into a stream of changes."""

from importlib import import_module

from neutop.node.clients.discovery import Discovery
from neutop.node.sources.source import Source

# Imported on demand, so that a command pays only for the sources that it reads.
_CLASSES = {
    "ovsdb": "ovsdb.source.SwitchSource",
    "netlink": "netlink.source.KernelSource",
    "amqp": "amqp.source.WireSource",
    "logs": "logs.source.LogSource",
    "history": "logs.history.HistorySource",
    "api": "api.source.ApiSource",
    "config": "config.source.ConfigSource",
    "ovn-nb": "ovn.north.NorthSource",
    "ovn-sb": "ovn.south.SouthSource",
    "ovn-ctl": "ovn.daemons.DaemonSource",
}
NAMES = tuple(_CLASSES)


def create(name: str, discovery: Discovery) -> Source:
    if discovery.copy:
        from neutop.node.sources.tree.sources import replacement

        if other := replacement(name, discovery):
            return other
    module, _, attribute = _CLASSES[name].rpartition(".")
    source: Source = getattr(import_module(f"{__name__}.{module}"), attribute)(discovery)
    return source
