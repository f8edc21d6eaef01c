"""A sosreport or any other copied tree, read in place of this host."""
