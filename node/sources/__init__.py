"""Each source turns one outside thing into a stream of changes."""

from importlib import import_module

from neutop.node.clients.discovery import Discovery
from neutop.node.common.options import Options
from neutop.node.sources.source import Source

# Imported on demand, so that a command loads only the sources that it reads.
_CLASSES = {
    "ovsdb": "ovsdb.source.SwitchSource",
    "netlink": "netlink.source.KernelSource",
    "amqp": "amqp.source.WireSource",
    "logs": "logs.source.LogSource",
    "history": "logs.history.HistorySource",
    "api": "api.source.ApiSource",
    "config": "config.source.ConfigSource",
    "libvirt": "guests.GuestSource",
    "datapath": "datapath.source.DatapathSource",
    "host": "host.source.HostSource",
    "stacks": "stacks.source.StackSource",
    "network": "network.source.NetworkSource",
    "ovn-nb": "ovn.north.NorthSource",
    "ovn-sb": "ovn.south.SouthSource",
    "ovn-ctl": "ovn.daemons.DaemonSource",
}
NAMES = tuple(_CLASSES)


def discover(options: Options) -> Discovery:
    """For this host, or for the tree that ``options.root`` names. Raises BadInput for any file
    that the user named and that cannot be read."""
    discovery = Discovery(options)
    if options.root is not None:
        from neutop.node.sources.tree.copy import Copy

        discovery = Copy(options)
    discovery.check()
    for remote in options.ovsdb, options.ovn_nb, options.ovn_sb:
        if remote and remote.startswith("file:/"):
            from neutop.node.clients.ovsdb.stored import remotes

            remotes.check_file(remote.removeprefix("file:"))
    return discovery


def create(name: str, discovery: Discovery) -> Source:
    if discovery.options.root is not None:
        from neutop.node.sources.tree.sources import replacement

        if other := replacement(name, discovery):
            return other
    module, _, attribute = _CLASSES[name].rpartition(".")
    source: Source = getattr(import_module(f"{__name__}.{module}"), attribute)(discovery)
    return source
