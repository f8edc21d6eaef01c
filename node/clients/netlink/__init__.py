"""The kernel's network namespaces, links and neighbours."""
