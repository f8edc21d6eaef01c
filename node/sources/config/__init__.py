"""Neutron's configuration."""
