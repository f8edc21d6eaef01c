"""Follows a packet through what is installed on the node. It never sends one."""
