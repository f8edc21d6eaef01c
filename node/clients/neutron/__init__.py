"""The Neutron API."""
