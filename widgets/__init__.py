"""Reusable Textual parts that know nothing of Neutron."""
