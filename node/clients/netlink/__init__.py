"""The netlink client: the kernel's namespaces, links, addresses, routes and neighbours.

``iproute`` uses pyroute2. ``wire``, ``neighbours`` and ``tables`` pack their own messages, because
pyroute2 is several times slower for them; ``./dev bench own_netlink`` measures that.
"""
