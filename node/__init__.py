"""Knows the node. Nothing here changes it."""
