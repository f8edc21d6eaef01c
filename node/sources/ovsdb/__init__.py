"""OVSDB: the wire protocol, a mirror of monitored tables, and the switch built from it."""
