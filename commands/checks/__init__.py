"""Sanity checks: can this host do what its config asks?"""
