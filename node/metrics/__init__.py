"""The node as Prometheus metrics. No label names a port, and what is unknown is left out."""
