"""Changes the node. Every write goes through ``runner``."""
