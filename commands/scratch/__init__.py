"""Temporary things that checks and probes make, and then remove."""
