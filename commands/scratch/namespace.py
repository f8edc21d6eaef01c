"""A scratch network namespace.

It has no name, so no agent can see it. The kernel removes it and its links when its last user
exits, even after ``kill -9``.
"""

from neutop.node.clients.netlink.namespaces import UnnamedNamespace

Namespace = UnnamedNamespace
