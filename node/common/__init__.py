"""Errors, units, options and other small parts that every layer uses."""
