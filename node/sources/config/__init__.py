"""Neutron's configuration, and finding things on a node."""
