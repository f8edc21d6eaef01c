"""Databases in files, behind a stand-in for the server that would hold them."""
