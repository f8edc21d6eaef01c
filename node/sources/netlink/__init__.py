"""The kernel: namespaces, links and neighbours, over rtnetlink."""
